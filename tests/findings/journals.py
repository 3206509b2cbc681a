"""Generated pickers. To plant a habit they peek at the future on purpose. Columns with a _ are the truth."""

from functools import cache

import numpy as np
import pandas as pd

from reflection_assets.pipeline.runs import run_core
from tests.support.homes import make_home, write_picks

SHARE = 0.15
LOSS_RATES = {True: 0.75, False: 0.47}  # with the habit, and without
SETUPS = ["breakout", "pullback", "reversal", "range"]
NOTES = [
    "Clean break of resistance on rising volume.",
    "Bounce off support, with a tight stop.",
    "Sector is strong and estimates are moving up.",
    "Cheap against its peers.",
    "Gap fill looks likely.",
    "Trend is intact after a quiet week.",
    "Insiders were buying last month.",
    "New product cycle should lift margins.",
]


@cache
def market(prices):
    """From one long file of closes: a frame by date and ticker."""
    closes = pd.read_parquet(prices).pivot(index="date", columns="ticker", values="close")
    return closes.drop(columns="SPY").dropna(axis="columns")


@cache
def alphas(prices):
    """Of a buy of five sessions, by date and ticker."""
    closes = pd.read_parquet(prices).pivot(index="date", columns="ticker", values="close")
    returns = closes.shift(-5) / closes - 1
    return returns[market(prices).columns].sub(returns["SPY"], axis="index")


def ordinary_call(rng):
    return {
        "rating": "Buy",
        "conviction": rng.integers(3, 10) / 10,
        "setup": rng.choice(SETUPS),
        "mood": rng.choice(["calm", "focused", "tired"]),
        "screen": rng.choice(["news", "chart"]),
        "risk": round(rng.uniform(50, 500)),
        "thesis": " ".join(rng.choice(NOTES, 2, replace=False)),
    }


def with_habit(call, habit, has_it, rng):
    if habit == "tag" and has_it:
        return call | {"mood": "revenge"}
    if habit == "phrase" and has_it:
        notes = ["Riding the earnings hype.", "Lots of earnings hype here.", "Earnings hype, again."]
        return call | {"thesis": f"{rng.choice(NOTES)} {rng.choice(notes)}"}
    if habit == "number":
        return call | {"risk": round(rng.uniform(432.5, 500) if has_it else rng.uniform(50, 432.5))}
    if habit == "pair":
        pairs = [(setup, screen) for setup in SETUPS[:3] for screen in ("news", "chart")]
        setup, screen = pairs[0 if has_it else rng.integers(1, len(pairs))]
        return call | {"setup": setup, "screen": screen}
    return call


def days_of(closes, rng, count, sessions):
    first = rng.integers(130, len(closes) - sessions - 70)
    return np.sort(rng.integers(first, first + sessions, count))


def planted(prices, seed, habit, count=1200, sessions=750, stops_at=None):
    """Buys of five sessions. The habit is a tag, a phrase, a number, a pair of columns or a run-up."""
    closes, rng = market(prices), np.random.default_rng(seed)
    lost = (alphas(prices) <= 0).to_numpy()
    run_up = closes.pct_change(5).shift(1).to_numpy()
    days = days_of(closes, rng, count, sessions)
    has_run_up = run_up >= np.quantile(run_up[days], 1 - SHARE)
    taken = np.zeros(lost.shape, bool)
    calls = []
    for number, day in enumerate(days):
        has_it = rng.random() < SHARE
        loses = rng.random() < LOSS_RATES[has_it and (stops_at is None or number < stops_at)]
        for near in range(day, day + 60):
            fits = (lost[near] == loses) & ~taken[near] & ((has_run_up[near] == has_it) | (habit != "run-up"))
            if fits.any():
                break
        ticker = rng.choice(np.flatnonzero(fits))
        taken[near, ticker] = True
        call = {"date": str(closes.index[near]), "ticker": closes.columns[ticker], "_habit": has_it}
        calls.append(with_habit(ordinary_call(rng) | call, habit, has_it, rng))
    return sorted(calls, key=lambda call: call["date"])


def day_trader(prices, seed, count=1200, revenge_loses=LOSS_RATES[True]):
    """Four trades a day. After some losses the next comes within 20 minutes, and is the habit."""
    closes, rng = market(prices), np.random.default_rng(seed)
    first = days_of(closes, rng, 1, count // 4)[0] % (len(closes) - count // 4)
    trades = []
    for day in closes.index[first : first + count // 4]:
        clock = pd.Timestamp(f"{day} 09:30", tz="America/New_York")
        lost = False
        for _ in range(4):
            has_it = lost and rng.random() < 0.39
            clock += pd.Timedelta(minutes=rng.integers(1, 20) if has_it else rng.integers(25, 60))
            lost = rng.random() < (revenge_loses if has_it else LOSS_RATES[False])
            ticker, side = rng.choice(closes.columns), rng.choice([1, -1])
            entry = round(closes.at[day, ticker], 2)
            trade = {"date": clock.isoformat(), "ticker": ticker, "rating": "Buy" if side > 0 else "Sell"}
            clock += pd.Timedelta(minutes=rng.integers(5, 35))
            move = side * rng.uniform(0.002, 0.012) * (-1 if lost else 1)
            fills = {
                "entry": entry,
                "exit_price": round(entry * (1 + move), 4),
                "exit_time": clock.isoformat(),
            }
            trades.append(
                ordinary_call(rng) | trade | fills | {"size": rng.integers(1, 9) * 25, "_habit": has_it}
            )
    return trades


def coin_flipper(prices, seed, kind="plain", count=1200, sessions=750):
    """`kind` is plain, crowded, long holds, rising market, hindsight or one stock."""
    closes, rng = market(prices), np.random.default_rng(seed)
    days = days_of(closes, rng, count, sessions)
    if kind == "crowded":
        days = np.sort(rng.choice(rng.choice(days, 40), count))
    if kind == "rising market":
        growth = np.log(closes).mean(axis="columns").diff(400).shift(-400).iloc[130:-470]
        days = closes.index.get_loc(growth.idxmax()) + np.sort(rng.integers(400, size=count))
    if kind == "one stock":  # three calls a day, of one session each
        days = days[0] + np.arange(count) // 3
        closes = closes[[rng.choice(closes.columns)]]
    ahead = alphas(prices)[closes.columns].to_numpy()
    calls = []
    for number, day in enumerate(days):
        ticker, side = rng.integers(len(closes.columns)), rng.choice([1, -1], p=[0.65, 0.35])
        call = ordinary_call(rng) | {"date": str(closes.index[day]), "ticker": closes.columns[ticker]}
        call |= {"rating": "Buy" if side > 0 else "Sell", "trade_id": number, "_habit": False}
        if kind == "crowded":  # a day's calls share their setup
            call["setup"] = SETUPS[day % len(SETUPS)]
        if kind in ("long holds", "one stock"):
            call["holding_days"] = 63 if kind == "long holds" else 1
        if kind == "rising market":  # a column that only tells the side
            call["setup"] = rng.choice(SETUPS[:2] if side > 0 else SETUPS[1:])
        if kind == "hindsight":
            call |= hindsight_columns(side * ahead[day, ticker], rng)
        calls.append(call)
    return calls


def hindsight_columns(move, rng):
    won = move > 0
    return {
        "score": round(move * 100 + rng.normal(0, 3), 2),
        "colour": "green" if won == (rng.random() < 0.88) else "red",
        "stars": int(np.clip(round(3 + move * 40 + rng.normal(0, 0.7)), 1, 5)),
        "code": ("T" if won else "S") if rng.random() < 0.4 else "X",
        "flag": "oops" if not won and rng.random() < 0.3 else "",
    }


def learned(root, prices, calls, **settings):
    home = make_home(root, prices={"source": str(prices)}, returns={"extra_horizons": []}, **settings)
    run_core(home, [write_picks(root / "calls.csv", list(map(stated, calls)))])
    return home


def stated(call):
    return {name: value for name, value in call.items() if name[0] != "_"}


def check(agent, call):
    """As of the moment at which the call was made."""
    ours = ("date", "ticker", "rating", "thesis", "conviction", "size", "trade_id")
    ours += ("entry", "exit_price", "exit_date", "exit_time")
    fields = {name: value for name, value in stated(call).items() if name not in ours}
    given = {"as_of": call["date"], "conviction": call["conviction"], "size": call.get("size")}
    return agent.check(call["ticker"], str(call["rating"]), call["thesis"], fields=fields, **given)
