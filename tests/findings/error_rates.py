"""Measures how often a planted habit is warned of, and how often a picker without one is given an order.

python -m tests.findings.error_rates PRICES_FOLDER --seeds 40 --first-seed 1000
"""

import argparse
import logging
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from reflection_assets import ReviewAgent
from tests.findings import journals, traders

HABITS = {
    **{
        habit: partial(journals.planted, habit=habit)
        for habit in ("tag", "phrase", "number", "pair", "run-up")
    },
    "after a loss": journals.day_trader,
    "loses more": lambda _, seed: traders.costly_habit(seed, "loses more"),
    "wins often": lambda _, seed: traders.costly_habit(seed, "wins often"),
}
NO_HABIT = {
    **{
        kind: partial(journals.coin_flipper, kind=kind)
        for kind in ("plain", "crowded", "long holds", "rising market", "hindsight", "one stock")
    },
    "day trader": partial(journals.day_trader, revenge_loses=journals.LOSS_RATES[False]),
    "fair setups": lambda _, seed: traders.fair_setups(seed),
    "heavy tails": lambda _, seed: traders.fair_setups(seed, spread=1.2),
    "long records": lambda _, seed: traders.pooled_accounts(seed, accounts=10),
    "short records": lambda _, seed: traders.pooled_accounts(seed, accounts=150),
    "open losers": traders.leaves_losers_open,
    "unpriced open losers": partial(traders.leaves_losers_open, is_priced=False),
    "averages down": lambda _, seed: traders.averages_down(seed),
}
ORDER = re.compile(r"(?i)\b(avoid|do not|favour|look for it again|known mistake)\b")
NEXT_CALLS = {600: 100, 1000: 200, 2000: 200}


def one_file(folder, target, tickers=40):
    """Real closes of SPY and of the first stocks that have all of its days."""
    files = {path.stem: pd.read_csv(path, index_col=0) for path in sorted(folder.glob("*.csv"))}
    read = {
        ticker: bars.rename(columns=str.title)["Close"].set_axis(bars.index.str[:10])
        for ticker, bars in files.items()
    }
    closes = pd.DataFrame(read).drop(columns="BTC-USD").dropna(subset=["SPY", "AAPL"]).dropna(axis="columns")
    closes = closes[[*closes.columns.drop("SPY")[:tickers], "SPY"]].rename_axis(
        index="date", columns="ticker"
    )
    closes.stack().rename("close").reset_index().to_parquet(target)
    return target


def trial(prices, name, seed):
    """Every call is checked as of its own moment, so with only what had been found by then."""
    logging.disable(logging.WARNING)
    calls = (HABITS | NO_HABIT)[name](prices, seed)
    with tempfile.TemporaryDirectory() as folder:
        agent = ReviewAgent(journals.learned(Path(folder), prices, calls))
        if name in HABITS:
            return [
                {
                    "name": name,
                    "after": after,
                    "habit": call["_habit"],
                    "warned": journals.check(agent, call).verdict == "avoid",
                }
                for after, count in NEXT_CALLS.items()
                for call in calls[after : after + count]
            ]
        return [
            {
                "name": name,
                "prompts": bool(ORDER.search(agent.vft_section(call["ticker"], call["date"]))),
                "checks": journals.check(agent, call).verdict != "no evidence",
            }
            for call in calls[200::10]
        ]


def measure(prices, names, seeds):
    trials = [(prices, name, seed) for name in names for seed in seeds]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return pd.DataFrame(row for rows in pool.map(trial, *zip(*trials, strict=True)) for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", type=Path)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", default=[*HABITS, *NO_HABIT])
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with tempfile.TemporaryDirectory() as folder:
        prices = one_file(options.prices, Path(folder) / "prices.parquet")
        for name in options.only:
            rows = measure(prices, [name], seeds)
            rates = (
                rows.groupby(["habit", "after"])["warned"].mean()
                if name in HABITS
                else rows[["prompts", "checks"]].mean()
            )
            print(name, {key: f"{rate:.1%}" for key, rate in rates.items()}, flush=True)


if __name__ == "__main__":
    main()
