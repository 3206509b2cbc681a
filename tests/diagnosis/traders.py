"""Traders who flip coins, some of them with one planted habit. Only the overconfident one looks ahead."""

from functools import cache

import numpy as np
import pandas as pd

from reflection_assets import ReviewAgent
from reflection_assets.pipeline.runs import THROUGH_FINDINGS, run_steps
from tests.support.homes import make_home

HABITS = ("holds_losers", "sizes_up_after_loss", "adds_to_losers", "overconfident")
COIN_FLIPPERS = {
    "long and short": {},
    "only buys": {"sides": [1]},
    "three stocks": {"sides": [1], "tickers": 3},
    "day trader": {"sessions": 120, "mean_hold": 0},
    "slow, with open trades": {"mean_hold": 25, "sides": [1], "leaves_open": True},
}


@cache
def bars_in(prices):
    """Opens and closes by date and ticker, from a folder of files or one Parquet file."""
    if prices.is_dir():
        paths = [path for path in sorted(prices.glob("*.csv")) if path.stem != "BTC-USD"]
        rows = pd.concat(
            pd.read_csv(path).rename(columns=str.lower).assign(ticker=path.stem) for path in paths
        )
    else:
        rows = pd.read_parquet(prices)
    rows = rows[rows["ticker"] != "SPY"].assign(date=lambda rows: rows["date"].astype(str).str[:10])
    return [
        rows.pivot(index="date", columns="ticker", values=name).dropna(axis=1) for name in ("open", "close")
    ]


def trader(
    prices,
    seed,
    habit=None,
    *,
    count=300,
    sessions=500,
    tickers=40,
    sides=(1, -1),
    mean_hold=6,
    leaves_open=False,
    target=None,
):
    """Rows of a journal. With a `mean_hold` of 0, each trade runs from a day's open to its close.

    With a `target`, a trade is held until it has gained so much, or for 40 sessions.
    """
    rng = np.random.default_rng(seed)
    opens, closes = bars_in(prices)
    names = rng.choice(closes.columns, min(tickers, closes.shape[1]), replace=False)
    start = len(closes) - sessions - 1 if leaves_open else rng.integers(1, len(closes) - sessions - 100)
    trades = []
    for number, day in enumerate(np.sort(rng.integers(start, start + sessions, count)).tolist()):
        ticker, side = rng.choice(names), rng.choice(sides)
        held = [one for one in trades if one["_day"] < day < one["_exit"]]
        losing = [one for one in held if one["_side"] * (closes[one["ticker"]].iat[day] - one["entry"]) < 0]
        if habit == "adds_to_losers" and losing and rng.random() < 0.3:
            ticker, side = losing[-1]["ticker"], losing[-1]["_side"]
        path = closes[ticker].to_numpy()
        entry = path[day] if mean_hold else opens[ticker].iat[day]
        exit_day = day + bool(mean_hold)
        while mean_hold and exit_day < len(path):
            is_losing = side * (path[exit_day] - entry) < 0
            patience = (2 if is_losing else 1 / 2) if habit == "holds_losers" else 1
            has_target = target and (side * (path[exit_day] / entry - 1) >= target or exit_day - day >= 40)
            if has_target or (not target and rng.random() < 1 / (mean_hold * patience)):
                break
            exit_day += 1
        is_closed = exit_day < len(path)
        won = is_closed and side * (path[exit_day] - entry) > 0
        earlier = [one for one in trades if one["_exit"] < day]
        follows_loss = bool(earlier) and not max(earlier, key=lambda one: one["_exit"])["_won"]
        stake = 5000 * rng.lognormal(0, 0.4) * (1.5 if habit == "sizes_up_after_loss" and follows_loss else 1)
        is_sure = rng.random() < ((0.25 if won else 0.5) if habit == "overconfident" else 0.4)
        opened, closed = ("", "") if mean_hold else (f" 09:30:{number % 50:02d}", f" 16:00:{number % 50:02d}")
        trades.append(
            {
                "account": f"seed {seed}",
                "trade_id": f"{seed}-{number}",
                "date": closes.index[day] + opened,
                "ticker": ticker,
                "rating": "Buy" if side > 0 else "Sell",
                "conviction": rng.integers(8, 10) / 10 if is_sure else rng.integers(4, 7) / 10,
                "entry": entry,
                "size": stake / entry,
                "fees": 1.0,
                "exit_date": closes.index[exit_day] + closed if is_closed else None,
                "exit_price": path[exit_day] if is_closed else None,
                **{"_day": day, "_exit": exit_day, "_side": side, "_won": won},
            }
        )
    return [{name: value for name, value in one.items() if name[0] != "_"} for one in trades]


def measured(root, prices, rows, as_of=None, **settings):
    """A home with these rows, measured and no more."""
    home = make_home(root, as_of, prices={"source": str(prices)}, **settings)
    pd.DataFrame(rows).to_csv(root / "journal.csv", index=False)
    run_steps(home, THROUGH_FINDINGS[:-1], files=[root / "journal.csv"])
    return home


def points_of(home, **asked):
    """The points of the first picker, or of the whole home, by name."""
    return {row["name"]: row for row in reversed(ReviewAgent(home).diagnose(**asked))}


def named(root, prices, seeds, habit=None, **kind):
    """What is proven of each seed's trader. Each has an account of its own, and is tested alone."""
    rows = [row for seed in seeds for row in trader(prices, seed, habit, **kind)]
    found = ReviewAgent(measured(root, prices, rows)).diagnose()
    proven = [row for row in found if row["shown"] and row["kind"] != "fact"]
    return [{row["name"] for row in proven if row["account"] == f"seed {seed}"} for seed in seeds]
