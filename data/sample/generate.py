"""Rebuilds picks.csv from prices.csv. --prices first rebuilds those, after `pip install skfolio`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
INDEX = "^GSPC"
FIRST_PRICE, FIRST_PICK, LAST_DAY = "2018-06-01", "2019-01-07", "2021-12-17"
HELD = 5  # sessions
STAKE = 10_000
RUN_UP = 0.05
SHARES = {"revenge": 0.12, "hype": 0.12, "chase": 0.12, "none": 0.64}
WIN_RATES = {"revenge": 0.22, "hype": 0.2, "chase": 0.25, "none": 0.6}
NOTES = [
    "Holding above support.",
    "Cheap against its peers.",
    "The sector is strong.",
    "Estimates are moving up.",
    "Tight range, with a clear stop.",
    "The trend is intact.",
]
HYPE = ["Riding the earnings hype.", "Earnings hype is everywhere.", "Too much earnings hype to miss."]


def generate_picks(prices: pd.DataFrame) -> Iterator[dict[str, object]]:
    """It plants a habit by looking ahead: the result is drawn first, and then a stock that had it."""
    rng = np.random.default_rng(0)
    stocks = prices.drop(columns=INDEX)
    exits = stocks.shift(-HELD)
    exit_days = stocks.index.to_series().shift(-HELD)
    has_run_up = stocks.pct_change(5).shift(1) >= RUN_UP
    for day in stocks.loc[FIRST_PICK:].index:
        is_closed = pd.notna(exit_days[day])
        rises = exits.loc[day] > stocks.loc[day]
        ticker = None
        for source in ("generated desk A", "generated desk B"):
            habit = rng.choice(list(SHARES), p=list(SHARES.values()))
            wins = rng.random() < WIN_RATES[habit]
            fitting = stocks.columns[
                (has_run_up.loc[day] == (habit == "chase")) & ((rises == wins) | (not is_closed))
            ]
            fitting = fitting[fitting != ticker]
            if fitting.empty:
                continue
            ticker = rng.choice(fitting)
            notes = [*rng.choice(NOTES, 2, replace=False), *([rng.choice(HYPE)] if habit == "hype" else [])]
            yield {
                "date": f"{day:%Y-%m-%d}",
                "ticker": ticker,
                "source": source,
                "rating": "Buy",
                "conviction": f"{rng.integers(4, 10)}/10",
                "entry": stocks.at[day, ticker],
                "size": round(STAKE / stocks.at[day, ticker]),
                "exit_date": f"{exit_days[day]:%Y-%m-%d}" if is_closed else "",
                "exit_price": exits.at[day, ticker],
                "setup": rng.choice(["breakout", "pullback", "range"]),
                "mood": "revenge" if habit == "revenge" else rng.choice(["calm", "focused", "tired"]),
                "thesis": " ".join(notes[-2:]),
            }


if __name__ == "__main__":
    if "--prices" in sys.argv:
        from skfolio.datasets import load_sp500_dataset, load_sp500_index

        closes = load_sp500_dataset().assign(**{INDEX: load_sp500_index()["SP500"]})
        closes.loc[FIRST_PRICE:LAST_DAY].to_csv(FOLDER / "prices.csv", lineterminator="\n")
    closes = pd.read_csv(FOLDER / "prices.csv", index_col=0, parse_dates=True)
    pd.DataFrame(generate_picks(closes)).to_csv(FOLDER / "picks.csv", index=False, lineterminator="\n")
