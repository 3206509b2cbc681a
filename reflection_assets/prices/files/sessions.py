"""Gives each bar of a price file its session, keeps one bar a session, and sorts them into histories."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.exchanges import UNKNOWN, exchange_of
from reflection_assets.errors import InputError
from reflection_assets.prices.bars import ticker_slices
from reflection_assets.prices.store import Histories, as_price_rows
from reflection_assets.storage.arrays import factorize, integers, numbers, with_column
from reflection_assets.tabular.columns.dates import NO_OFFSET, SECOND, WHOLE_DAY, Moments, utc_to_wall
from reflection_assets.tabular.columns.symbols import Tickers
from reflection_assets.tabular.sheet import Sheet

_FRIDAY = 1  # day numbers modulo 7
_SUNDAY = 3
_LARGEST_GRID = 2**27  # of tickers by days


def session_days(moments: Moments, tickers: Tickers, label: str) -> np.ndarray:
    """Return the day of each row's session.

    It is the date as written, unless the time shows that it was converted out of the exchange's zone.
    """
    written = moments.days  # of each distinct moment; `moments.codes` spreads those over the rows
    days = written[moments.codes]
    has_time = moments.past_midnight
    if not has_time.any():
        return days
    has_offset = moments.offset != NO_OFFSET
    instants = moments.wall - np.where(has_offset, moments.offset, 0) * SECOND
    has_exchange = np.array([exchange_of(name) != UNKNOWN for name in tickers.names])[tickers.codes]
    for zone, in_zone in tickers.by_timezone().items():
        rows = in_zone & has_exchange
        local = utc_to_wall(instants, zone)
        midnight_in_utc = has_time & ~has_offset & (local % WHOLE_DAY == 0)
        # 16:00 is Hong Kong's close, and its midnight in UTC too. Only the latter falls on Sundays.
        shows_sundays = (midnight_in_utc & (written % 7 == _SUNDAY))[moments.codes[rows]].any()
        converted = (midnight_in_utc & shows_sundays) | (has_time & has_offset)
        days[rows] = np.where(converted, local // WHOLE_DAY, written)[moments.codes[rows]]
    weekdays = np.bincount(days[has_time[moments.codes] & has_exchange] % 7, minlength=7)
    if weekdays[_SUNDAY] > 1 + 4 * weekdays[_FRIDAY]:
        raise InputError(
            f"{label} has bars on Sundays and none on Fridays, so its times are in another zone than its "
            "exchange's. Write the sessions' own dates, or add the exchange's suffix to the ticker."
        )
    return days


def bar_keys(ticker_codes: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Number each bar by its cell in a grid of tickers by days, so that keys sort by ticker, then day."""
    width = int(days.max() - days.min()) + 1
    is_small = (int(ticker_codes.max()) + 1) * width <= _LARGEST_GRID
    keys: np.ndarray = ticker_codes.astype(np.int32 if is_small else np.int64)
    keys *= width  # in place, as a file may hold millions
    keys += days - days.min()
    return keys


def one_bar_a_session(bars: pa.Table, keys: np.ndarray, sheet: Sheet, warnings: list[str]) -> pa.Table:
    """Keep the first bar of each ticker and session, given the `bar_keys`.

    Where the bars of one session differ none can be trusted, so the close becomes null, with a warning.
    """
    if keys.max() < _LARGEST_GRID:  # shows that there are no repeats, without a sort
        seen = np.zeros(keys.max() + 1, bool)
        seen[keys] = True
        if np.count_nonzero(seen) == len(keys):
            return bars
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    earlier = order[repeats]
    later = order[repeats + 1]
    differ = np.zeros(len(repeats), bool)
    for column in bars.columns:
        if column.type == pa.float64():
            one = numbers(column.take(earlier))
            differ |= ~np.isclose(one, numbers(column.take(later)), rtol=0, atol=0, equal_nan=True)
    if differ.any():
        pair = [earlier[differ][0], later[differ][0]]
        first_row, second_row = sheet.rows.take(pair, mode="wrap")  # a wide file's series lie end to end
        bar = bars.take(pair).to_pylist()[0]
        disputed = np.unique(keys[later[differ]])
        more = f" (and {len(disputed) - 1:,} more sessions)" if len(disputed) > 1 else ""
        warnings.append(
            f"{sheet.label}, rows {first_row} and {second_row}: two different bars for "
            f"{bar['ticker']} on {bar['date']}{more}. Neither is used."
        )
        for name in ("close", "adj_close"):
            bars = with_column(bars, name, pc.if_else(np.isin(keys, disputed), None, bars[name]))
    return bars.take(np.delete(np.arange(len(bars)), later))


def histories_in(bars: pa.Table) -> Histories:
    """Split the bars that were read into a history for each ticker, as rows of the table."""
    codes, _ = factorize(bars["ticker"])
    keys = bar_keys(codes, integers(bars["date"]))
    if (keys[1:] < keys[:-1]).any():
        bars = bars.take(np.argsort(keys, kind="stable"))
    rows = as_price_rows({name: bars[name] for name in bars.column_names})
    return {ticker: rows[span] for ticker, span in ticker_slices(bars["ticker"]).items()}
