"""Pickers for replays. The one with a habit peeks at the future on purpose, to plant it."""

import zlib

import numpy as np
import pandas as pd

from tests.support.homes import make_home, random_walk, sessions, write_prices

START = "2021-01-04"
DAYS = sessions(START, 900)
TICKERS = [f"T{number}" for number in range(10)]


def market_home(root, seed, tickers=TICKERS, **settings):
    for number, ticker in enumerate([*tickers, "SPY"]):
        write_prices(root, ticker, random_walk(1000 * seed + number, len(DAYS)), START)
    return make_home(
        root, review_agent={"win_measure": "alpha", "instant_reflection_enabled": True}, **settings
    )


def alphas_ahead(prices_folder, tickers):
    closes = pd.DataFrame(
        {
            name: pd.read_csv(prices_folder / f"{name}.csv", index_col="Date")["Close"]
            for name in [*tickers, "SPY"]
        }
    )
    ahead = closes.shift(-5) / closes - 1
    return ahead.sub(ahead["SPY"], axis=0)


def with_a_habit(alphas, seed, heeds=True):
    """A quarter of its calls are made in a mood of revenge, and three in four of those lose."""

    def picker(brief):
        rng = np.random.default_rng([seed, zlib.crc32(f"{brief.ticker}{brief.date}".encode())])
        mood = "revenge" if rng.random() < 0.25 else "calm"
        wins = rng.random() < (0.25 if mood == "revenge" else 0.5)
        rating = "Buy" if wins == (alphas.at[str(brief.date), brief.ticker] > 0) else "Sell"
        call = {"rating": rating, "text": "The chart looks right.", "fields": {"mood": mood}}
        return None if heeds and brief.check(**call).verdict == "avoid" else call

    return picker


def noisy(seed):
    rng = np.random.default_rng(seed)
    return lambda brief: {"rating": str(rng.choice(["Buy", "Hold", "Sell"]))}


def momentum(brief):
    closes = brief.prices["adj_close"]
    return {"rating": "Buy" if closes.iloc[-1] > closes.iloc[-21] else "Sell"}
