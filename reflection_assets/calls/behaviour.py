"""How the picker was behaving when it made a call. Each measure looks only at what was known by then."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.exchanges import exchange_of
from reflection_assets.domain.ratings import RATINGS, directions
from reflection_assets.outcomes.cutoffs import decision_cutoffs
from reflection_assets.storage.arrays import Values, codes_in, flags, integers, numbers

COLUMNS = [
    "ticker",
    "source",
    "account",
    "rating",
    "date",
    "time",
    "size",
    "entry",
    "multiplier",
    "known_at",
    "won",
]

_TIME_BITS = 32
_STILL_OPEN = 2**_TIME_BITS - 1
_LOOK_BACK = 20  # calls that make a usual size, and the longest streak that is counted
_CROWD_DAYS = 30
_UNTIMED = -1


class Order:
    """Some calls, sorted by a key and then by a time, to find those of one key in a period."""

    def __init__(self, keys: np.ndarray, times: np.ndarray, among: np.ndarray) -> None:
        rows = np.flatnonzero(among)
        self._keys, ranks = np.unique(keys[rows], return_inverse=True)
        stamps = (ranks << _TIME_BITS) + times[rows]
        order = np.argsort(stamps, kind="stable")
        self.rows = rows[order]
        self._stamps = stamps[order]

    def span(
        self, keys: np.ndarray, since: np.ndarray | int, until: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where in `rows` each key's calls start and stop, both ends of the period included."""
        rank = self._keys.searchsorted(keys)
        first, last = (rank << _TIME_BITS) + np.maximum(since, 0), (rank << _TIME_BITS) + until
        in_order = np.argsort(last)  # a search for many is several times quicker in order
        start, stop = np.empty((2, len(keys)), np.intp)
        start[in_order] = self._stamps.searchsorted(first[in_order])
        stop[in_order] = self._stamps.searchsorted(last[in_order], "right")
        is_known = self._keys.take(rank, mode="clip") == keys if len(self._keys) else False
        return start, np.where(is_known, stop, start)

    def total(self, values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        running = np.append(0, values[self.rows].cumsum())
        return running[stop] - running[start]

    def last(self, values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """NaN for an empty span."""
        return np.where(stop > start, np.append(np.nan, values[self.rows])[stop], np.nan)


@dataclass(frozen=True)
class Behaviour:
    """Every decision of a home, as arrays. A *picker* is a source with an account. Names are hashed."""

    ticker: np.ndarray
    source: np.ndarray
    picker: np.ndarray
    rank: np.ndarray  # the rating's place from Buy down, or -1
    direction: np.ndarray
    stake: np.ndarray  # size times entry
    decided_at: np.ndarray
    clock: np.ndarray  # seconds into the day at its exchange
    closed_at: np.ndarray
    lost: np.ndarray

    @classmethod
    def of(cls, calls: pa.Table) -> "Behaviour":
        decided_at = decision_cutoffs(calls)
        source = _hashed(calls["source"])
        entry = numbers(calls["entry"])
        is_closed = flags(calls["won"].is_valid())
        return cls(
            ticker=_hashed(calls["ticker"]),
            source=source,
            picker=_paired(source, _hashed(calls["account"])),
            rank=codes_in(calls["rating"], RATINGS).astype(np.int8),
            direction=directions(calls["rating"]).astype(np.int8),
            stake=numbers(calls["size"])
            * np.where(np.isnan(entry), 1, entry)
            * numbers(calls["multiplier"].fill_null(1)),
            decided_at=decided_at,
            clock=_clocks(calls),
            # A trade that closes in the second that it opens must not meet its own result.
            closed_at=np.where(
                is_closed, np.maximum(integers(calls["known_at"]), decided_at + 1), _STILL_OPEN
            ),
            lost=is_closed & ~flags(calls["won"]),
        )

    @classmethod
    def joined(cls, *parts: "Behaviour") -> "Behaviour":
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def take(self, rows: np.ndarray) -> "Behaviour":
        return Behaviour(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def bearing_on(self, draft: "Behaviour") -> np.ndarray:
        """The few rows that the measures of one more call depend on."""
        now = draft.decided_at
        reaches = [
            (self._closes, draft.picker, DAY),
            (self._calls, draft.picker, DAY),
            (self._sized_calls, draft.picker, 0),
            (self._closes_on_ticker, _paired(draft.picker, draft.ticker), 0),
            (self._ratings_of_ticker, _paired(draft.source, draft.ticker), 0),
            (self._crowd, draft.ticker, _CROWD_DAYS * DAY),
        ]
        rows = []
        for order, key, seconds in reaches:
            (start,), (stop,) = order.span(key, now - seconds, now)
            rows.append(order.rows[max(start - _LOOK_BACK, 0) : stop])
        return np.unique(np.concatenate(rows))

    def hour(self, rows: np.ndarray) -> np.ndarray:
        return self._if_timed(rows, self.clock[rows] // 3600)

    def losing_streak(self, rows: np.ndarray) -> np.ndarray:
        start, stop = self._closes.span(self.picker[rows], 0, self.decided_at[rows])
        wins = np.append(-1, np.flatnonzero(~self.lost[self._closes.rows]))
        after_last_win = np.maximum(wins[wins.searchsorted(stop) - 1] + 1, start)
        return np.minimum(stop - after_last_win, _LOOK_BACK).astype(float)

    def minutes_after_loss(self, rows: np.ndarray) -> np.ndarray:
        """Infinite unless the picker's last close was a loss."""
        return self._if_timed(rows, self._minutes_after_loss(self._closes, self.picker[rows], rows))

    def minutes_after_loss_on_ticker(self, rows: np.ndarray) -> np.ndarray:
        return self._minutes_after_loss(self._closes_on_ticker, _paired(self.picker, self.ticker)[rows], rows)

    def losses_today(self, rows: np.ndarray) -> np.ndarray:
        now = self.decided_at[rows]
        today = self._closes.span(self.picker[rows], now - self.clock[rows], now)
        return self._if_timed(rows, self._closes.total(self.lost, *today))

    def nth_of_day(self, rows: np.ndarray) -> np.ndarray:
        now = self.decided_at[rows]
        start, stop = self._calls.span(self.picker[rows], now - self.clock[rows], now - 1)
        return self._if_timed(rows, stop - start + 1)

    def size_after_loss(self, rows: np.ndarray) -> np.ndarray:
        """The stake over the usual one, if it is larger and follows a loss. Else 0."""
        start, stop = self._sized_calls.span(self.picker[rows], 0, self.decided_at[rows] - 1)
        start = np.maximum(start, stop - _LOOK_BACK)
        # Whole numbers add up to the same total wherever a sum starts.
        logs = np.rint(np.log(np.where(self.stake > 0, self.stake, 1)) * 1000).astype(np.int64)
        usual = self._sized_calls.total(logs, start, stop) / np.maximum(stop - start, 1)
        ratio = np.round(np.exp((logs[rows] - usual) / 1000), 2)
        raised = np.where((ratio > 1) & (stop > start) & (self.losing_streak(rows) > 0), ratio, 0)
        return np.where(self.stake[rows] > 0, raised, np.nan)

    def rating_change(self, rows: np.ndarray) -> TextColumn:
        order = self._ratings_of_ticker
        earlier = order.span(_paired(self.source, self.ticker)[rows], 0, self.decided_at[rows] - 1)
        step = order.last(self.rank, *earlier) - self.rank[rows]
        return TextColumn.choice({"upgrade": step > 0, "downgrade": step < 0, "repeat": step == 0})

    def crowd(self, rows: np.ndarray) -> TextColumn:
        """Whether the call sides with what most other sources lately said of its ticker."""
        period = (self.decided_at[rows] - _CROWD_DAYS * DAY, self.decided_at[rows] - 1)
        everyone = self._crowd.total(self.direction, *self._crowd.span(self.ticker[rows], *period))
        order = self._ratings_of_ticker
        own = order.total(self.direction, *order.span(_paired(self.source, self.ticker)[rows], *period))
        agreement = (everyone - own) * self.direction[rows]
        return TextColumn.choice({"with": agreement > 0, "against": agreement < 0})

    def _minutes_after_loss(self, order: Order, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        closed = order.span(keys, 0, self.decided_at[rows])
        minutes = (self.decided_at[rows] - order.last(self.closed_at, *closed)) // 60
        return np.where(order.last(self.lost, *closed) == 1, minutes, np.inf)

    def _if_timed(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(self.clock[rows] == _UNTIMED, np.nan, values)

    @cached_property
    def _closes(self) -> Order:
        return Order(self.picker, self.closed_at, self.closed_at != _STILL_OPEN)

    @cached_property
    def _closes_on_ticker(self) -> Order:
        return Order(_paired(self.picker, self.ticker), self.closed_at, self.closed_at != _STILL_OPEN)

    @cached_property
    def _calls(self) -> Order:
        return Order(self.picker, self.decided_at, (self.direction != 0) & (self.clock != _UNTIMED))

    @cached_property
    def _sized_calls(self) -> Order:
        return Order(self.picker, self.decided_at, self.stake > 0)

    @cached_property
    def _ratings_of_ticker(self) -> Order:
        return Order(_paired(self.source, self.ticker), self.decided_at, self.rank >= 0)

    @cached_property
    def _crowd(self) -> Order:
        return Order(self.ticker, self.decided_at, self.direction != 0)


def _hashed(names: Values) -> np.ndarray:
    return TextColumn.of(names).each(hash).astype(np.int64)


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * 1_000_003 + second


def _clocks(calls: pa.Table) -> np.ndarray:
    clocks = np.full(len(calls), _UNTIMED, np.int32)
    timed = np.flatnonzero(flags(calls["time"].is_valid()))
    tickers = TextColumn.of(calls["ticker"].take(timed))
    zones = np.array([exchange_of(ticker).timezone for ticker in tickers.texts])
    for zone in set(zones):
        rows = timed[(zones == zone)[tickers.codes]]
        local = pc.local_timestamp(calls["time"].take(rows).cast(pa.timestamp("us", str(zone))))
        clocks[rows] = local.cast(pa.int64()).to_numpy() // 1_000_000 % DAY
    return clocks
