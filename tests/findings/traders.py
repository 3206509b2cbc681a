"""Generated traders whose win rates mislead. Columns with a _ are the truth."""

import numpy as np
import pandas as pd

from tests.findings.journals import SETUPS, SHARE, days_of, market, ordinary_call

DAYS = pd.bdate_range("2019-01-07", periods=1500)
WIN_RATES = dict(zip([*SETUPS, "gap", "scalp"], np.linspace(0.2, 0.8, 6), strict=True))


def trade(rng, day, result, **columns):
    """A trade of one to three days in a stock that has no prices, which returned `result`."""
    entry, side = round(rng.uniform(20, 200), 2), rng.choice([1, -1], p=[0.7, 0.3])
    fills = {
        "date": str(DAYS[day].date()),
        "ticker": f"Z{rng.integers(40)}",
        "rating": "Buy" if side > 0 else "Sell",
        "entry": entry,
        "exit_price": round(entry * (1 + side * np.clip(result, -0.9, 0.9)), 4),
        "exit_date": str(DAYS[day + rng.integers(1, 4)].date()),
        "size": round(rng.uniform(2000, 8000) / entry),
    }
    return ordinary_call(rng) | fills | {"_habit": False} | columns


def numbered(trades):
    in_order = sorted(trades, key=lambda one: one["date"])
    return [one | {"trade_id": number} for number, one in enumerate(in_order)]


def bet(rng, win_rate, win, loss, spread=0.3):
    """Wins `win` or loses `loss`, on average. The sizes are lognormal, with `spread` as their sigma."""
    size = rng.lognormal(-(spread**2) / 2, spread)
    return size * (win if rng.random() < win_rate else -loss)


def fair_setups(seed, count=1200, spread=0.3):
    """Six setups that win 20% to 80% of the time, and each make nothing on average."""
    rng = np.random.default_rng(seed)
    trades = []
    for number in range(count):
        setup = rng.choice(list(WIN_RATES))
        rate = WIN_RATES[setup]
        trades.append(
            trade(rng, number // 2, bet(rng, rate, 0.04 * (1 - rate), 0.04 * rate, spread), setup=setup)
        )
    return numbered(trades)


def pooled_accounts(seed, accounts, count=1500):
    """Each account has its own skill, boldness and favourite setup, and none has a habit."""
    rng = np.random.default_rng(seed)
    trades = []
    for account in range(accounts):
        skill, boldness, favourite = rng.uniform(0.3, 0.7), rng.uniform(0.01, 0.04), rng.choice(SETUPS)
        calls = count // accounts
        days = rng.integers(max(1, 700 - 4 * calls)) + 4 * np.arange(calls)
        for day in days:
            setup = favourite if rng.random() < 0.6 else rng.choice(SETUPS)
            trades.append(
                trade(rng, day, bet(rng, skill, boldness, boldness), setup=setup, account=f"A{account}")
            )
    return numbered(trades)


def costly_habit(seed, habit, count=2200):
    """Fair bets, but for a tag that "loses more" each time, or "wins often" and loses ten times as much."""
    rng = np.random.default_rng(seed)
    bets = {"loses more": (0.5, 0.01, 0.03), "wins often": (0.75, 0.005, 0.05)}
    trades = []
    for number in range(count):
        if rng.random() < SHARE:
            trades.append(trade(rng, number // 3, bet(rng, *bets[habit], 0.6), mood="revenge", _habit=True))
        else:
            trades.append(trade(rng, number // 3, bet(rng, 0.5, 0.01, 0.01, 0.6)))
    return numbered(trades)


def breakouts_and_fades(seed, count=1500):
    """A breakout seldom wins, and pays. A fade mostly wins, and loses money. The other setups are fair."""
    rng = np.random.default_rng(seed)
    bets = {"breakout": (0.25, 0.07, 0.01), "fade": (0.78, 0.004, 0.05)}
    setups = rng.choice(["breakout", "fade", "pullback", "reversal", "range"], count)
    return numbered(
        trade(rng, number // 2, bet(rng, *bets.get(setup, (0.5, 0.015, 0.015))), setup=setup)
        for number, setup in enumerate(setups)
    )


def leaves_losers_open(prices, seed, count=1200, is_priced=True, left_open=0.6):
    """Buys at random, and sells after five sessions. A share of one setup's losers is never sold."""
    closes, rng = market(prices), np.random.default_rng(seed)
    trades = []
    for day in days_of(closes, rng, count, 750):
        ticker, setup = rng.choice(closes.columns), rng.choice(SETUPS[:2])
        entry, exit_price = closes[ticker].iloc[[day, day + 5]].round(4)
        call = {"date": str(closes.index[day]), "ticker": ticker if is_priced else f"Z{ticker}"}
        call |= {"setup": setup, "entry": entry, "size": round(5000 / entry, 2), "_habit": False}
        stays_open = setup == SETUPS[0] and exit_price < entry and rng.random() < left_open
        sale = {"exit_price": exit_price, "exit_date": str(closes.index[day + 5])}
        trades.append(ordinary_call(rng) | call | (dict.fromkeys(sale) if stays_open else sale))
    return numbered(trades)


def averages_down(seed, count=1200):
    """A bot on a random walk. It doubles its position at each fall of 2%, and lists the final size."""
    rng = np.random.default_rng(seed)
    clock = pd.Timestamp("2021-01-04", tz="UTC")
    trades = []
    for _ in range(count):
        clock += pd.Timedelta(minutes=rng.integers(5, 300))
        opened, price, bought, paid, last_buy, buys = clock, 100.0, 1.0, 100.0, 100.0, 1
        while 0.92 < price * bought / paid < 1.015:
            price *= 1 + rng.normal(0, 0.004)
            clock += pd.Timedelta(minutes=5)
            if buys < 4 and price < 0.98 * last_buy:
                paid, bought, last_buy, buys = paid + price * bought, 2 * bought, price, buys + 1
        fills = {"entry": round(paid / bought, 4), "exit_price": round(price, 4), "size": bought}
        call = {
            "date": opened.isoformat(),
            "ticker": f"Z{rng.integers(4)}-USD",
            "exit_time": clock.isoformat(),
        }
        trades.append(ordinary_call(rng) | call | fills | {"stake_amount": round(paid, 2), "_habit": False})
    return numbered(trades)


def revenge_among_setups(seed, count=1000):
    """Breakouts and fades, and among the other setups a mood that loses both more often and in all."""
    rng = np.random.default_rng(seed)
    trades = breakouts_and_fades(seed, count)
    for number, one in enumerate(trades):
        if one["setup"] == "range" and rng.random() < 0.6:
            revenge = trade(rng, number // 2, bet(rng, 0.2, 0.015, 0.015), setup=rng.choice(SETUPS[1:]))
            trades[number] = revenge | {"mood": "revenge", "trade_id": number}
    return trades
