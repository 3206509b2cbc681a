"""One bucket's stored bars as arrays, and the moves in them that cannot be trusted.

A *bar* is one ticker's prices for one session. A *bucket* is the share of all tickers that is stored in one
file.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from reflection_assets.domain.benchmarks import is_share
from reflection_assets.domain.calendars import LONG_WEEKEND_DAYS, calendar_of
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
_DAYS_OWN_MOVE = 0.06  # as a logarithm: how far a jump may be from a whole ratio, and still look like a split
_ALWAYS_READ = ("ticker", "date", "close", "adj_close", "dividends", "splits", "only_adjusted")
_MARKS = ("unchecked_join", "contradictory")  # the columns that flag a bar as it is stored


class Bars:
    """The stored bars of one bucket, sorted by ticker and date.

    Each array holds every stored bar, even those after `now`. `known` says which had closed by then. `days`
    are day numbers, `prices` are adjusted closes, and `columns` names any others to read.
    """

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
        """Return the positions of the ticker's bars that had closed by `now`."""
        span = self._stored[ticker]
        if self.days[span.stop - 1] < now // DAY:
            return span
        closed = np.searchsorted(self.days[span], calendar_of(ticker).last_closed_day(now), "right")
        return slice(span.start, span.start + int(closed))

    def known(self, ticker: str) -> slice:
        """Return the positions of the ticker's bars that had closed by `now`. A ticker may have none."""
        return self._known.get(ticker, slice(0, 0))

    def stored(self, ticker: str) -> slice:
        """Return the positions of all the ticker's bars, even those after `now`.

        The later ones matter because their splits have already rescaled the earlier ones.
        """
        return self._stored.get(ticker, slice(0, 0))

    @cached_property
    def closes(self) -> np.ndarray:
        """The close of each bar as it was quoted, adjusted only for later splits."""
        return self.column("close")

    @cached_property
    def dividends(self) -> np.ndarray:
        """The dividend that went ex on each bar, or NaN if the source lists none."""
        return self.column("dividends")

    def split_factors(self, ticker: str, days: np.ndarray) -> np.ndarray:
        """Return how many shares one share of each of these days has since become."""
        factors = np.ones(len(days))
        span = self.stored(ticker)
        for split in span.start + np.flatnonzero(self.splits[span] > 0):
            factors[days < self.days[split]] *= self.splits[split]
        return factors

    def column(self, name: str) -> np.ndarray:
        """Return one of the columns that were read, as floats with NaN for null."""
        return numbers(self.rows[name])

    def _moves(self) -> np.ndarray:
        """Return each adjusted close over that of the bar before, which may be another ticker's."""
        moves = np.ones(len(self.prices))
        np.divide(self.prices[1:], self.prices[:-1], out=moves[1:])
        return moves

    @cached_property
    def unlisted_splits(self) -> np.ndarray:
        """The positions of the bars on which a share's price is divided or multiplied by a whole number.

        That counts only in a source which neither lists splits nor says that its closes are adjusted. There a
        split cannot be told from a crash.
        """
        moves = self._moves()
        jumps = np.flatnonzero((moves > 1.5) | (moves < 1 / 1.5))
        ratios = np.maximum(moves[jumps], 1 / moves[jumps])
        is_whole = np.abs(np.log(ratios / np.round(ratios))) < _DAYS_OWN_MOVE
        is_overnight = self.days[jumps] - self.days[jumps - 1] <= LONG_WEEKEND_DAYS
        is_no_tick = np.maximum(self.prices[jumps], self.prices[jumps - 1]) >= 1  # as from 0.01 to 0.02
        rows = self.rows.select(["ticker", "splits", "only_adjusted"]).take(jumps)
        is_unstated = flags(rows["splits"].is_null()) & flags(rows["only_adjusted"].is_null())
        of_a_share = np.array(list(map(is_share, rows["ticker"].to_pylist())), bool)
        return jumps[is_whole & is_overnight & is_no_tick & is_unstated & of_a_share]

    def suspects(self, vouched: Mapping[str, Sequence[date]]) -> np.ndarray:
        """Return the positions of the known bars whose move from the bar before cannot be trusted.

        Such a bar jumps as if its unit had changed, jumps by about the ratio of a split that is nearby or may
        be unlisted, or was flagged when it was stored. `vouched` lists, by ticker, the days whose moves the
        user has confirmed.
        """
        moves = self._moves()
        suspect = (moves >= UNIT_JUMP) | (moves <= 1 / UNIT_JUMP)
        suspect[self.unlisted_splits] = True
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
    """Return the positions of each ticker's rows in a column that is grouped by ticker."""
    if not len(tickers):
        return {}
    codes, names = factorize(tickers)
    bounds = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
    return {names[codes[start]]: slice(start, stop) for start, stop in pairwise(bounds)}


def at_bars(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the value at each position, and NaN where the position is NO_BAR."""
    if not len(values):
        return np.full(len(positions), np.nan)
    return np.where(positions == NO_BAR, np.nan, values[positions])


def first_within(marks: np.ndarray, *, after: np.ndarray, through: np.ndarray) -> np.ndarray:
    """Return the first of the sorted `marks` in each span from `after` to `through`, or NaN for none.

    A span leaves out its start and includes its end.
    """
    following = np.append(marks, np.nan)[np.searchsorted(marks, after, "right")]
    return np.where(following <= through, following, np.nan)
