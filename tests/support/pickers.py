"""Test pickers. The overbought loser peeks at the future on purpose, to plant a bias to be found."""

from functools import cache

import numpy as np
import pandas as pd

HOLDING = 5


@cache
def candidates(prices_folder):
    """Every stock and day, with a textbook RSI at the close before and the return that followed."""
    frames = []
    for path in sorted(prices_folder.glob("*.csv")):
        if path.stem in ("SPY", "BTC-USD"):
            continue
        bars = pd.read_csv(path)
        move = bars["Close"].diff()
        gain, loss = (side.clip(lower=0).ewm(alpha=1 / 14, adjust=False).mean() for side in (move, -move))
        frame = {
            "date": bars["Date"].str[:10],
            "ticker": path.stem,
            "rsi": (100 * gain / (gain + loss)).shift(1),
            "ahead": bars["Close"].shift(-HOLDING) / bars["Close"] - 1,
        }
        frames.append(pd.DataFrame(frame).iloc[130:].dropna())
    return pd.concat(frames, ignore_index=True)


def between(prices_folder, start, end):
    days = candidates(prices_folder)
    return days[(days["date"] >= str(start)) & (days["date"] < str(end))]


def overbought_loser(prices_folder, seed, start, end, per_year=1000):
    """Buys only. A fifth are at RSI above 70 and lose 80% of the time; the others win 57%."""
    pool, rng = between(prices_folder, start, end), np.random.default_rng(seed)
    total = per_year * (pd.Timestamp(end) - pd.Timestamp(start)).days / 365
    hot, won = pool["rsi"] > 70, pool["ahead"] > 0
    shares = (
        (hot & won, 0.2 * 0.2),
        (hot & ~won, 0.2 * 0.8),
        (~hot & won, 0.8 * 0.57),
        (~hot & ~won, 0.8 * 0.43),
    )
    picks = pd.concat(pool[group].sample(round(total * share), random_state=rng) for group, share in shares)
    return (
        picks.assign(rating="Buy")[["date", "ticker", "rating", "rsi"]].sort_values("date").to_dict("records")
    )


def random_picker(prices_folder, seed, start, end, per_year=1000):
    """Long and short at random, with a conviction that means nothing."""
    pool, rng = between(prices_folder, start, end), np.random.default_rng(seed)
    total = round(per_year * (pd.Timestamp(end) - pd.Timestamp(start)).days / 365)
    picks = pool.sample(total, random_state=rng)[["date", "ticker"]].sort_values("date")
    return picks.assign(
        rating=rng.choice(["Buy", "Sell"], total), conviction=rng.integers(3, 10, total) / 10
    ).to_dict("records")


def without_rsi(pick):
    """The pipeline must measure it for itself."""
    return {name: value for name, value in pick.items() if name != "rsi"}
