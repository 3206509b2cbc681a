"""How often replays err, and what they say of plain rules.

    python -m tests.replays.error_rates PRICES FIRST LAST

PRICES is a folder with a CSV file for each ticker and for SPY, from 2017 to 2024.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from reflection_assets import replay
from tests.replays.pickers import alphas_ahead, noisy, with_a_habit
from tests.support.homes import make_home


def heeding(rule):
    """Makes the rule's call unless a finding warns of it."""

    def picker(brief):
        rating = len(brief.prices) > 60 and rule(brief.prices["adj_close"].to_numpy())
        return {"rating": rating} if rating and brief.check(rating).verdict != "avoid" else None

    return picker


RULES = {
    "momentum: with the last 60 sessions": lambda closes: "Buy" if closes[-1] > closes[-61] else "Sell",
    "mean reversion: against the last 5": lambda closes: "Sell" if closes[-1] > closes[-6] else "Buy",
    "breakout: buy a 20-session high": lambda closes: "Buy" if closes[-1] >= closes[-20:].max() else None,
    "always buy": lambda closes: "Buy",
}


def main(prices, seeds):
    names = sorted(path.stem for path in prices.glob("*.csv") if path.stem not in ("SPY", "BTC-USD"))
    with tempfile.TemporaryDirectory() as folder:
        home = make_home(Path(folder), prices={"source": str(prices)}, review_agent={"win_measure": "alpha"})
        for name, rule in RULES.items():
            span = {"tickers": names[::3], "start": "2018-01-02", "end": "2024-12-31"}
            print(f"{name}: {replay(heeding(rule), home, quiet=True, **span).finding}", flush=True)
        verdicts = {"habit": Counter(), "noisy": Counter()}
        for seed in seeds:
            tickers = list(np.random.default_rng(seed).choice(names, 10, replace=False))
            pickers = {"habit": with_a_habit(alphas_ahead(prices, tickers), seed), "noisy": noisy(seed)}
            for kind, picker in pickers.items():
                span = {"tickers": tickers, "start": "2022-01-03", "end": "2024-12-31"}
                verdicts[kind][replay(picker, home, quiet=True, **span).verdict] += 1
        print(verdicts)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), range(int(sys.argv[2]), int(sys.argv[3])))
