"""Prices as they were quoted: splits since then, and whether target or stop came first."""

import numpy as np
import pyarrow as pa

from reflection_assets.outcomes.returns.windows import Picks, at_bars
from reflection_assets.prices.bars import Bars
from reflection_assets.storage.arrays import integers, labels, numbers

BAR_COLUMNS = ["close", "high", "low", "dividends"]
_HITS = ["neither", "target", "stop", "both", None]
_UNKNOWN = 4


def split_factors(bars: Bars, tickers: list[str], rows: np.ndarray, days: np.ndarray) -> np.ndarray:
    """How many shares each share of `days` has since become."""
    factors = np.ones(len(rows))
    for row in np.unique(rows):
        span = bars.stored(tickers[row])
        for split in span.start + np.flatnonzero(bars.splits[span] > 0):
            factors[(rows == row) & (days < bars.days[split])] *= bars.splits[split]
    return factors


def first_hits(picks: Picks, decisions: pa.Table, exit_: np.ndarray, direction: np.ndarray) -> pa.Array:
    """`direction` is 0 for the decisions to leave null."""
    hits = np.full(len(direction), _UNKNOWN)
    target, stop = numbers(decisions["target"]), numbers(decisions["stop"])
    open_ = np.flatnonzero((direction != 0) & ~(np.isnan(target) & np.isnan(stop)))
    if len(open_):
        bars = picks.bars
        open_ = open_[_on_quoted_scale(picks, open_)]
        factor = np.ones(len(direction))
        factor[open_] = split_factors(
            bars, picks.tickers, picks.rows[open_], integers(decisions["date"])[open_]
        )
        target, stop, close = target / factor, stop / factor, bars.column("close")
        highs, lows = np.fmax(bars.column("high"), close), np.fmin(bars.column("low"), close)
        lows = np.where(lows > 0, lows, close)
        hits[open_] = 0
        session = picks.entry + 1
        while len(open_ := open_[session[open_] <= exit_[open_]]):
            bar, side = picks.grid.bar(session[open_]), direction[open_]
            high, low = at_bars(highs, bar), at_bars(lows, bar)
            best, worst = np.where(side > 0, high, low), np.where(side > 0, low, high)
            hit = (side * (best - target[open_]) >= 0) + 2 * (side * (worst - stop[open_]) <= 0)
            hits[open_] = np.where(bar < 0, _UNKNOWN, hit)
            open_, session = open_[hits[open_] == 0], session + 1
    return labels(hits, _HITS)


def _on_quoted_scale(picks: Picks, chosen: np.ndarray) -> np.ndarray:
    """The source must list splits, and must not have folded later dividends into its closes."""
    bars, entry_bar = picks.bars, picks.grid.bar(picks.entry[chosen])
    paid = np.append(0, np.cumsum(bars.column("dividends") > 0))
    ends = np.array([bars.stored(ticker).stop for ticker in picks.tickers])[picks.rows[chosen]]
    folded = (paid[ends] > paid[entry_bar + 1]) & (
        at_bars(bars.column("close"), entry_bar) == at_bars(bars.prices, entry_bar)
    )
    return ~np.isnan(at_bars(bars.splits, entry_bar)) & ~folded
