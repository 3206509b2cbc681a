"""What a result comes to in money, in risk, and in its moves along the way.

Each function returns a value for each of the placed decisions, with NaN or null where it cannot be told.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.trades import stakes_of
from reflection_assets.domain.exchanges import currency_of
from reflection_assets.domain.instruments import put_signs
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.outcomes.returns.windows import Window
from reflection_assets.prices.bars import NO_BAR, at_bars
from reflection_assets.storage.arrays import Values, flags, integers, labels, numbers

_PNL_DECIMALS = 10  # beyond them lies the noise that would make a flat trade a win
_OUTSIDE_BAR = 1.1  # a fill this far from its session's range is on another scale than the bars


def profits(placed: Placement, window: Window) -> np.ndarray:
    """Return the P&L of each trade with a size and a side: direction · stake · return − fees.

    A figure that the trade's own file states wins.
    """
    decisions = placed.decisions
    fees = np.nan_to_num(numbers(decisions["fees"]))
    pnl = placed.direction * stakes_of(decisions) * window.raw_return - fees
    pnl = np.where(flags(decisions["stated_pnl"].is_valid()), numbers(decisions["stated_pnl"]), pnl)
    return np.where(placed.is_filled & (placed.direction != 0), np.round(pnl, _PNL_DECIMALS) + 0.0, np.nan)


def currencies(placed: Placement, pnl: np.ndarray) -> Values:
    """Return the currency of each P&L: the one that was stated, or else that of the listing."""
    if np.isnan(pnl).all():
        return pa.nulls(len(pnl), pa.string())
    of_listing = labels(placed.ticker_code, list(map(currency_of, placed.tickers)))
    return pc.if_else(np.isnan(pnl), None, pc.coalesce(placed.decisions["currency"], of_listing))


def r_multiples(placed: Placement, window: Window, pnl: np.ndarray) -> np.ndarray:
    """Return each R multiple: the result over the loss at the stop, both as shares of the entry.

    A stop that is in profit is no risk, and gives none.
    """
    entry = numbers(placed.decisions["entry"])
    held = placed.direction * put_signs(placed.decisions["instrument"])
    risk = held * (1 - numbers(placed.decisions["stop"]) / entry)
    after_fees = pnl / stakes_of(placed.decisions)
    result = np.where(np.isnan(pnl), placed.direction * window.raw_return, after_fees)
    return result / np.where(risk > 0, risk, np.nan)


def extreme_moves(placed: Placement, window: Window, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the worst and the best move in each call's direction, for the decisions that `among` flags.

    They come from the highs and lows after the entry session. A trade's exit session counts only by its fill,
    as the rest of that bar may have come after the exit.
    """
    bars, entry_bar = placed.bars, placed.entry_bar
    if "high" not in bars.rows.column_names or bars.rows["high"].null_count == len(bars.rows):
        unknown = np.full(len(placed.direction), np.nan)
        return unknown, unknown
    sessions = placed.exit_session - placed.is_filled - placed.entry_session
    last_bar = placed.grid.bar(placed.entry_session + np.maximum(sessions, 0))
    is_whole = (sessions > 0) & (entry_bar != NO_BAR) & (last_bar - entry_bar == sessions)
    rows = np.flatnonzero(is_whole & among & (placed.direction != 0))

    # Fills are compared with prices as quoted, and a pick's adjusted close with adjusted ones.
    highs = bars.column("high")
    lows = np.where(bars.column("low") > 0, bars.column("low"), np.nan)
    quoted_on = integers(placed.decisions["date"])
    fill = placed.on_scale_of_bars(numbers(placed.decisions["entry"]), quoted_on, entry_bar)
    fits = fill <= at_bars(highs, entry_bar) * _OUTSIDE_BAR
    fits &= fill >= at_bars(lows, entry_bar) / _OUTSIDE_BAR
    adjustment = bars.prices / bars.column("close")
    rise = np.full(len(sessions), np.nan)
    fall = np.full(len(sessions), np.nan)
    for kind, scale, entry in (
        (rows[(placed.is_filled & fits)[rows]], 1.0, fill),
        (rows[~placed.is_filled[rows]], adjustment, window.stock.entry_price),
    ):
        first = entry_bar[kind] + 1
        rise[kind] = _over_spans(np.maximum, highs * scale, first, last_bar[kind]) / entry[kind] - 1
        fall[kind] = _over_spans(np.minimum, lows * scale, first, last_bar[kind]) / entry[kind] - 1
    rise = np.maximum(rise, np.maximum(window.raw_return, 0))
    fall = np.minimum(fall, np.minimum(window.raw_return, 0))
    is_long = placed.direction > 0
    return np.where(is_long, fall, 0 - rise), np.where(is_long, rise, 0 - fall)


def _over_spans(extreme: np.ufunc, values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return the `extreme` of `values[first : last + 1]` for each pair, or NaN if one of those values is."""
    if not len(first):
        return np.zeros(0)
    bounds = np.column_stack([first, last + 1]).ravel()
    return extreme.reduceat(np.append(values, np.nan), bounds)[::2]
