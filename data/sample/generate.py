"""Rebuilds picks.csv from prices.csv. --prices first rebuilds those, after `pip install skfolio`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
INDEX = "^GSPC"
FIRST_PRICE, FIRST_PICK, LAST_DAY = "2018-06-01", "2019-01-07", "2021-12-17"
HELD = 5  # sessions
HOPED = 40  # sessions for which a loser is held, if it is held on
HELD_ON = 0.4  # the share of the losers that go on to fall by up to a tenth
STAKE = 10_000
RUN_UP = 0.05


class Habit(NamedTuple):
    """How often it is drawn, how often it is to win, and its ranges in standard deviations of the stock."""

    share: float
    win_rate: float
    wins: tuple[float, float] = (0, np.inf)
    losses: tuple[float, float] = (-np.inf, 0)


HABITS = {
    "revenge": Habit(0.11, 0.18),
    "hype": Habit(0.11, 0.18),
    "chase": Habit(0.12, 0.18),
    "breakout": Habit(0.18, 0.42, wins=(1.2, np.inf), losses=(-0.25, 0)),
    "fade": Habit(0.16, 0.5, wins=(0, 0.3), losses=(-np.inf, -1.2)),
    "none": Habit(0.32, 0.58),
}
NOTES = [
    "Holding above support.",
    "Cheap against its peers.",
    "The sector is strong.",
    "Estimates are moving up.",
    "Tight range, with a clear stop.",
    "The trend is intact.",
]
HYPE = ["Riding the earnings hype.", "Earnings hype is everywhere.", "Too much earnings hype to miss."]


def sessions_held(path: pd.Series, rng: np.random.Generator) -> int:
    """Some losers are held on in hope, and fall a little further."""
    moves = (path / path.iloc[0] - 1).to_numpy()
    goes_on_falling = len(moves) > HOPED and moves[HELD] < 0 and -0.1 < moves[HOPED] - moves[HELD] < 0
    return HOPED if goes_on_falling and rng.random() < HELD_ON else HELD


def generate_picks(prices: pd.DataFrame) -> Iterator[dict[str, object]]:
    """It plants a habit by looking ahead: the result is drawn first, and then a stock that had it."""
    rng = np.random.default_rng(0)
    hope = np.random.default_rng(1)
    stocks = prices.drop(columns=INDEX)
    exits = stocks.shift(-HELD)
    returns = exits / stocks - 1
    moves = returns / returns.std()
    exit_days = stocks.index.to_series().shift(-HELD)
    has_run_up = stocks.pct_change(5).shift(1) >= RUN_UP
    for day in stocks.loc[FIRST_PICK:].index:
        is_closed = pd.notna(exit_days[day])
        ticker = None
        for source in ("generated desk A", "generated desk B", "generated desk C"):
            habit = rng.choice(list(HABITS), p=[one.share for one in HABITS.values()])
            drawn = HABITS[habit]
            bounds = drawn.wins if rng.random() < drawn.win_rate else drawn.losses
            has_result = moves.loc[day].between(*bounds, inclusive="right") | (not is_closed)
            fitting = stocks.columns[(has_run_up.loc[day] == (habit == "chase")) & has_result]
            fitting = fitting[fitting != ticker]
            if fitting.empty:
                continue
            ticker = rng.choice(fitting)
            notes = [*rng.choice(NOTES, 2, replace=False), *([rng.choice(HYPE)] if habit == "hype" else [])]
            path = stocks.loc[day:, ticker]
            held = HELD if habit == "breakout" or not is_closed else sessions_held(path, hope)
            yield {
                "date": f"{day:%Y-%m-%d}",
                "ticker": ticker,
                "source": source,
                "rating": "Buy",
                "conviction": f"{rng.integers(4, 10)}/10",
                "entry": stocks.at[day, ticker],
                "size": round(STAKE / stocks.at[day, ticker]),
                "exit_date": f"{path.index[held]:%Y-%m-%d}" if is_closed else "",
                "exit_price": path.iloc[held] if is_closed else np.nan,
                "setup": habit if habit in ("breakout", "fade") else rng.choice(["pullback", "range"]),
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
