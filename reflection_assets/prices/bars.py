"""One bucket's stored bars as arrays, and the moves in them that cannot be trusted."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.prices.soundness import SMALLEST_SPLIT
from reflection_assets.storage.arrays import factorize, flags, integers, numbers
from reflection_assets.storage.tables import StoredTable, part_name

NO_BAR = -1  # in an array of positions; `at_bars` turns it into NaN
# Pence read as pounds is 100x. With a wild day on top, it is still beyond this.
UNIT_JUMP = 60
_UNEXPLAINED = 0.4  # at most this share of a split's size is left of a jump that it mostly explains
_NEARBY_BARS = 5
# A jump as large as a 3-for-2 split is rare enough to be laid at the door of one that is listed further off.
_LARGE_SPLIT = np.log(1.49)
_NEARBY_BARS_IF_LARGE = 30
_ALWAYS_READ = ("ticker", "date", "close", "adj_close", "dividends", "splits")
_MARKS = ("unchecked_join", "contradictory")  # the columns that flag a bar as it is stored


class Bars:
    """Sorted by ticker and date. Arrays hold every stored bar; `known` gives those closed by `now`."""

    def __init__(self, table: StoredTable, bucket: int, now: int, columns: Sequence[str] = ()) -> None:
        names = [*_ALWAYS_READ, *_MARKS, *columns]
        self.rows: pa.Table = table.read_part(part_name(bucket), names, dictionary=["ticker"])
        self.days = integers(self.rows["date"])
        self.prices = numbers(self.rows["adj_close"])
        self.splits = numbers(self.rows["splits"])
        self._stored = ticker_slices(self.rows["ticker"])
        self._known = {ticker: self._closed_by(ticker, now) for ticker in self._stored}
        self.holds_later_bars = self._known != self._stored

    def _closed_by(self, ticker: str, now: int) -> slice:
        span = self._stored[ticker]
        if self.days[span.stop - 1] < now // DAY:
            return span
        closed = np.searchsorted(self.days[span], calendar_of(ticker).last_closed_day(now), "right")
        return slice(span.start, span.start + int(closed))

    def known(self, ticker: str) -> slice:
        """Where the ticker's bars lie that had closed by `now`."""
        return self._known.get(ticker, slice(0, 0))

    def stored(self, ticker: str) -> slice:
        """Where all of its bars lie, later ones too: their splits have already rescaled the earlier."""
        return self._stored.get(ticker, slice(0, 0))

    @cached_property
    def closes(self) -> np.ndarray:
        """As quoted, but for later splits."""
        return self.column("close")

    @cached_property
    def dividends(self) -> np.ndarray:
        return self.column("dividends")

    def split_factors(self, ticker: str, days: np.ndarray) -> np.ndarray:
        """Return how many shares one share of each of these days has since become."""
        factors = np.ones(len(days))
        span = self.stored(ticker)
        for split in span.start + np.flatnonzero(self.splits[span] > 0):
            factors[days < self.days[split]] *= self.splits[split]
        return factors

    def column(self, name: str) -> np.ndarray:
        return numbers(self.rows[name])

    def suspects(self, vouched: Mapping[str, Sequence[date]]) -> np.ndarray:
        """Positions of bars that jump by a unit, or like a split nearby, or that are marked."""
        moves = np.ones(len(self.prices))
        np.divide(self.prices[1:], self.prices[:-1], out=moves[1:])
        suspect = (moves >= UNIT_JUMP) | (moves <= 1 / UNIT_JUMP)
        for mark in _MARKS:
            suspect |= flags(self.rows[mark])
        for split in np.flatnonzero(self.splits > 0).tolist():
            span = self.known(self.rows["ticker"][split].as_py())
            size = abs(np.log(self.splits[split]))
            if size >= SMALLEST_SPLIT and split < span.stop:
                reach = _NEARBY_BARS_IF_LARGE if size >= _LARGE_SPLIT else _NEARBY_BARS
                near = slice(max(split - reach, span.start), min(split + reach + 1, span.stop))
                suspect[near] |= np.abs(np.abs(np.log(moves[near])) - size) <= _UNEXPLAINED * size
        for ticker, span in self._stored.items():
            suspect[span.start] = False  # the bar before is another ticker's
            suspect[self._known[ticker].stop : span.stop] = False
            if ticker in vouched:
                suspect[span] &= ~np.isin(self.days[span], [day_number(day) for day in vouched[ticker]])
        return np.flatnonzero(suspect)


def ticker_slices(tickers: pa.ChunkedArray) -> dict[str, slice]:
    """Where each ticker's rows lie in a column that is grouped by ticker."""
    if not len(tickers):
        return {}
    codes, names = factorize(tickers)
    bounds = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
    return {names[codes[start]]: slice(start, stop) for start, stop in pairwise(bounds)}


def at_bars(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`values[positions]`, with NaN for NO_BAR."""
    if not len(values):
        return np.full(len(positions), np.nan)
    return np.where(positions == NO_BAR, np.nan, values[positions])


def first_within(marks: np.ndarray, *, after: np.ndarray, through: np.ndarray) -> np.ndarray:
    """The first of the sorted `marks` in each span, or NaN."""
    following = np.append(marks, np.nan)[np.searchsorted(marks, after, "right")]
    return np.where(following <= through, following, np.nan)
