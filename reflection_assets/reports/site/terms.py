"""The small print that says what a page's figures are of."""

import numpy as np
import polars as pl

from reflection_assets.calls.frame import IS_SCORED
from reflection_assets.domain.benchmarks import benchmark_of
from reflection_assets.domain.clock import DAY, from_day_number, seconds
from reflection_assets.domain.wording import count, long_date
from reflection_assets.home import Home
from reflection_assets.reference.benchmarks import settings_with_benchmarks

_MOST_BENCHMARKS = 3


def clock_note(home: Home) -> str:
    """Return a sentence that names the home's as-of date, or nothing in a home that stands at today."""
    last_day = from_day_number((seconds(home.now()) - 1) // DAY)
    return f"This shows only what was known by {long_date(last_day)}." if home.as_of == home.now() else ""


def terms_of(calls: pl.DataFrame, home: Home) -> str:
    """Say how the scored calls, if any, were measured. For example: held for 5 sessions · against SPY."""
    scored = calls.select("ticker", "holding_days", "alpha", "won").filter(IS_SCORED)
    if scored.is_empty():
        return ""
    held = scored["holding_days"].to_numpy()
    usual = int(np.median(held))
    length = f"for {count(usual, 'session')}" if usual else "within one session"
    terms = [f"{'' if held.min() == held.max() else 'typically '}held {length}"]
    if scored["alpha"].count():
        returns = settings_with_benchmarks(home).returns
        tickers = scored["ticker"].unique()
        names = sorted({benchmark_of(ticker, returns.benchmark, returns.benchmarks) for ticker in tickers})
        terms.append(f"against {'their own indexes' if names[_MOST_BENCHMARKS:] else ' or '.join(names)}")
    return " \N{MIDDLE DOT} ".join(terms)
