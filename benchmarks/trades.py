"""Seeded bars with gaps and ranges, and trades on them, in the form that `baselines` takes."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import session_days, ticker_names
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import from_day_number

Bars = dict[str, list[dict[str, Any]]]
_SESSION_SECONDS = 23_400
_MIDDAY = 4 * 3600  # before the close


def random_bars(tickers: int, sessions: int, seed: int = 0) -> Bars:
    rng = np.random.default_rng(seed)
    calendar = calendar_of("SPY")
    days = session_days()[-sessions:].tolist()
    bars = {}
    for ticker in ["SPY", *ticker_names(tickers)]:
        prices = 50 * np.exp(np.cumsum(rng.normal(0, 0.012, 2 * len(days)))).reshape(-1, 2)
        reach = 1 + rng.exponential(0.005, (len(days), 2))
        bars[ticker] = [
            {
                "date": from_day_number(day),
                "opened_at": int(calendar.closes[day]) - _SESSION_SECONDS,
                "closed_at": int(calendar.closes[day]),
                "open": first,
                "high": max(first, last) * up,
                "low": min(first, last) / down,
                "close": last,
            }
            for day, (first, last), (up, down) in zip(days, prices.tolist(), reach.tolist(), strict=True)
        ]
    return bars


def random_trades(bars: Bars, count: int, seed: int = 0, *, timed: bool = True) -> list[dict[str, Any]]:
    """Held for up to 20 sessions. Timed ones open and close around midday, and the others at the close."""
    rng = np.random.default_rng(seed)
    tickers = list(bars)[1:]
    trades = []
    for number in range(count):
        ticker = tickers[rng.integers(len(tickers))]
        first_bar, sessions = int(rng.integers(1, len(bars[ticker]) - 21)), int(rng.integers(not timed, 21))
        first, last = bars[ticker][first_bar], bars[ticker][first_bar + sessions]
        entry, exit_price = (
            rng.uniform(bar["low"], bar["high"]) if timed else bar["close"] for bar in (first, last)
        )
        before_close = sorted(rng.choice(_MIDDAY, 2, replace=False) + 60, reverse=True) if timed else (0, 0)
        trades.append(
            {
                "trade_id": number,
                "ticker": ticker,
                "side": int(rng.choice([1, -1])),
                "entry": entry,
                "exit_price": exit_price,
                "size": int(rng.integers(10, 200)),
                "fees": 1.0,
                "first_bar": first_bar,
                "sessions": sessions,
                "day": first["date"],
                "exit_day": last["date"],
                "entered_at": first["closed_at"] - int(before_close[0]),
                "left_at": last["closed_at"] - int(before_close[1]),
            }
        )
    return trades


def write_bars(path: Path, bars: Bars) -> Path:
    rows = pd.concat(pd.DataFrame(own).assign(ticker=ticker) for ticker, own in bars.items())
    rows.drop(columns=["opened_at", "closed_at"]).to_parquet(path, index=False)
    return path


def write_trades(path: Path, trades: list[dict[str, Any]], *, timed: bool = True) -> Path:
    rows = pd.DataFrame(trades)
    when = {"date": rows["day"], "exit_date": rows["exit_day"]}
    if timed:
        instants = {"time": "entered_at", "exit_time": "left_at"}
        when = {name: [datetime.fromtimestamp(at, UTC) for at in rows[own]] for name, own in instants.items()}
    stated = rows[["trade_id", "ticker", "entry", "exit_price", "size", "fees"]]
    stated.assign(**when, rating=rows["side"].map({1: "Buy", -1: "Sell"})).to_parquet(path, index=False)
    return path
