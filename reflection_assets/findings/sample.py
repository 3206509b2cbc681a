"""A home's closed calls, and the moments at which they are searched. Both depend on the data alone."""

import math
import zlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.analysis.calls import calls_in, read_calls
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.findings import conduct
from reflection_assets.findings.cells import Cells
from reflection_assets.findings.conduct import Conduct
from reflection_assets.findings.facts import Column, Facts
from reflection_assets.findings.features import FEATURES, Origin
from reflection_assets.findings.history import FIRST_SEARCH
from reflection_assets.findings.reference import Reference
from reflection_assets.findings.scan import Pool, pool_of
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.indicators import REPORTED
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.arrays import align, flags, integers, numbers
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.threads import in_threads

MOST_SEARCHED = 30_000  # of more calls, an even sample is searched. Tallies count them all.

_RESULT = ["holding_days", "raw_return", "alpha", "alpha_known_at", "pnl", "currency"]
_OUTLINE = ["decision_id", *conduct.COLUMNS, *_RESULT]
_DETAILS = ["text", "extra", "conviction", "stop", "target", "prompt_version", "regime", *REPORTED]
COLUMNS = _OUTLINE + _DETAILS
_CALLS_AT_A_TIME = 100_000
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, and keep step with no habit


class ClosedCalls:
    """The long and short calls that have a result, in the order in which they got it."""

    def __init__(
        self,
        home: Home,
        source: str | None = None,
        given: pa.Table | None = None,
        markets: LiveMarkets | None = None,
    ) -> None:
        """`given` are calls that are not stored, with all of COLUMNS."""
        self._home = home
        self._calls = _stored_calls(home) if given is None else given
        if source is not None:
            self._calls = self._calls.filter(pc.field("source") == source)
        self.conduct = Conduct.of(self._calls)
        scored = np.flatnonzero(flags(self._calls["won"].is_valid()) & (self.conduct.direction != 0))
        known_at = integers(self._calls["known_at"])
        self.rows = scored[np.lexsort((self.conduct.decided_at[scored], known_at[scored]))]
        self.known_at = known_at[self.rows]
        self.won = ~self.conduct.lost[self.rows]
        self.reference = Reference(home)
        self._markets = markets or LiveMarkets(home)

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> pa.ChunkedArray:
        return self._calls[name].take(self.rows)

    def facts(self, places: np.ndarray) -> Facts:
        rows = self.rows[places]
        calls = self._calls.take(rows)
        if _DETAILS[0] not in calls.column_names:
            calls = self._with_details(calls)
        return Facts(calls, self.conduct, rows, self.reference, self._markets)

    def in_batches(self) -> Iterator[tuple[np.ndarray, Facts]]:
        """All of them, a few stored parts at a time, as theses may be long."""
        as_stored = np.argsort(self.rows)
        for start in range(0, len(self), _CALLS_AT_A_TIME):
            places = as_stored[start : start + _CALLS_AT_A_TIME]
            yield places, self.facts(places)

    def search_moments(self) -> list[int]:
        """Each time the calls have grown by a tenth, or by a third once only a sample is searched."""
        counts = [1]
        due = FIRST_SEARCH
        while due <= len(self):
            counts.append(due)
            due += math.ceil(due / (10 if due < MOST_SEARCHED else 3))
        return np.unique(self.known_at[np.array(counts) - 1]).tolist() if len(self) else []

    def _with_details(self, calls: pa.Table) -> pa.Table:
        ids = calls["decision_id"].combine_chunks()
        parts = rows_by_part(calls)

        def read(part: str) -> pa.Table:
            return align(calls_in(self._home, part, ["decision_id", *_DETAILS]), ids.take(parts[part]))

        details = pa.concat_tables(in_threads(read, list(parts)))
        details = details.take(np.argsort(np.concatenate(list(parts.values()))))
        return pa.table({name: table[name] for table in (details, calls) for name in table.column_names})


class Sample:
    """The calls that any search sees."""

    def __init__(self, calls: ClosedCalls) -> None:
        self._calls = calls
        numbered = np.arange(1, len(calls) + 1)
        lots = numbered * _GOLDEN % 1
        self._places = np.flatnonzero(lots * numbered < MOST_SEARCHED)
        self._lots = lots[self._places]
        self.facts = calls.facts(self._places)
        self.is_everything = len(self._places) == len(calls)
        self.move = np.round(self.facts.number("raw_return") * self.facts.direction, 4)
        self.held = calls.known_at[self._places] - self.facts.decided_at

    def closed_by(self, moment: int) -> int:
        return int(self._calls.known_at.searchsorted(moment, "right"))

    def pool(self, moment: int) -> Pool:
        closed = self.closed_by(moment)
        rows = np.flatnonzero((self._places < closed) & (self._lots * closed < MOST_SEARCHED))
        facts = self.facts
        held = numbers(facts.calls["holding_days"])[rows]
        return pool_of(
            rows, self._calls.won[self._places[rows]], facts.direction[rows], facts.days[rows], held
        )

    def digest(self, moment: int) -> str:
        """Changes with anything that a search at this moment, or before it, would see."""
        closed = self.closed_by(moment)
        return fingerprint(closed, zlib.crc32(self._hashes[: self._places.searchsorted(closed)].tobytes()))

    @cached_property
    def _hashes(self) -> np.ndarray:
        facts = self.facts
        features = [one for one in FEATURES if one.origin != Origin.THESIS]
        measured = in_threads(lambda one: one.of(facts), features)
        texts = [facts.text(name) for name in ("decision_id", "text", "extra")]
        results = [self._calls.won[self._places], self.move, self.held, facts.number("holding_days")]
        hashes = np.zeros(len(self._places), np.uint64)
        for column in (*measured, *texts, *results):
            hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + _bits(column)
            hashes ^= hashes >> np.uint64(29)
        return hashes


def _stored_calls(home: Home) -> pa.Table:
    is_small = home.warehouse.table(DECISION_ENTRIES).row_count() <= _CALLS_AT_A_TIME
    return read_calls(home, COLUMNS if is_small else _OUTLINE)


def _bits(column: Column) -> np.ndarray:
    if isinstance(column, Cells):
        return column.each(lambda text: zlib.crc32(text.encode())).astype(np.uint64)
    return np.nan_to_num(column.astype(float), nan=-0.123).view(np.uint64)
