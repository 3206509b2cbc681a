"""A made-up market with picks of every kind, for tests of the whole loop."""

import numpy as np

from reflection_assets.outcomes.contexts.market import MarketIndicators
from reflection_assets.storage.tables import bucket_of
from tests.support.homes import random_walk, sessions, write_prices

START = "2023-01-03"
TICKERS = ["AAA", "BBB", "CORE", "DYNE"]  # two share a bucket
THESES = ["RSI and volume say so.", "The news feels right.", "The RSI is fine and the news is good.", ""]


def write_market(root, seed, length=260, change_from=None):
    """`change_from` is a session's position. From there on, every close is another."""
    for number, ticker in enumerate([*TICKERS, "SPY"]):
        closes = np.array(random_walk(seed * 10 + number, length))
        if change_from is not None:
            closes[change_from:] *= np.random.default_rng(number).uniform(0.7, 1.3, length - change_from)
        write_prices(root, ticker, closes.tolist(), START)


def make_picks(seed, count, first=125, last=250):
    """With distinct keys, in date order. Some have a time, and some their own holding period."""
    rng, days, picks = np.random.default_rng(seed), sessions(START, last)[first:], {}
    while len(picks) < count:
        key = (str(rng.choice(days)), str(rng.choice(TICKERS)), str(rng.choice(["north", "south"])))
        picks[key] = {
            "date": key[0] + str(rng.choice(["", "", "T10:00:00-05:00", "T17:00:00-05:00"])),
            "ticker": key[1],
            "source": key[2],
            "rating": str(rng.choice(["Buy", "Buy", "Overweight", "Hold", "Sell"])),
            "conviction": f"{rng.integers(3, 10)}/10",
            "holding_days": str(rng.choice(["", "", "", "2", "12"])),
            "thesis": str(rng.choice(THESES)),
        }
    return [picks[key] for key in sorted(picks)]


def current_context(home, ticker, cutoff):
    return MarketIndicators(home, bucket_of(ticker), cutoff).context(ticker, cutoff)
