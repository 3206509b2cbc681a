"""A home's calls as each search sees them, and the moments of the searches. Both depend on data alone."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls import behaviour
from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import Column, EntryFacts
from reflection_assets.calls.features import FEATURES, Origin
from reflection_assets.calls.open_positions import POSITION_COLUMNS, overdue_positions
from reflection_assets.calls.reference import Reference
from reflection_assets.calls.results import RESULT_COLUMNS, results_of
from reflection_assets.calls.stored import calls_in, read_calls
from reflection_assets.calls.text_column import TextColumn
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.trades import stakes_of
from reflection_assets.findings.history import FIRST_SEARCH
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.indicators import REPORTED
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.arrays import align, flags, integers, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.threads import in_threads

MOST_SEARCHED = 30_000  # of more calls, an even sample is searched. Tallies count them all.

_OUTCOME = [*RESULT_COLUMNS, "date", "holding_days", "known_at"]
_OUTLINE = list(dict.fromkeys(["decision_id", *behaviour.COLUMNS, *_OUTCOME, *POSITION_COLUMNS]))
_DETAILS = ["text", "extra", "conviction", "stop", "target", "prompt_version", "regime", *REPORTED]
COLUMNS = _OUTLINE + _DETAILS
_CALLS_AT_A_TIME = 100_000
_DECIMALS = 8  # of a result. Beyond them lies the noise of a rescaled price history.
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
        self.conduct = Behaviour.of(self._calls)
        scored = np.flatnonzero(flags(self._calls["won"].is_valid()) & (self.conduct.direction != 0))
        known_at = integers(self._calls["known_at"])
        self.rows = scored[np.lexsort((self.conduct.decided_at[scored], known_at[scored]))]
        self.known_at = known_at[self.rows]
        self.reference = Reference(home)
        self._markets = markets or LiveMarkets(home)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_open_positions(self) -> bool:
        return bool(flags(pc.and_(self._calls["entry"].is_valid(), self._calls["known_at"].is_null())).any())

    def select(self, names: list[str], places: np.ndarray | slice = slice(None)) -> pa.Table:
        return self._calls.select(names).take(self.rows[places])

    def outcomes(self, places: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """Return the closed calls at these places, with the columns that `Sample.snapshot` describes."""
        rows = self.rows[places]
        calls = self._calls.select(_OUTCOME).take(rows)
        results = results_of(calls, self._home.settings.review_agent.win_measure)
        return self._described(rows, results).assign(
            holding_days=numbers(calls["holding_days"]),
            known_at=self.known_at[places],
            closes_at=self.known_at[places],
            won=~self.conduct.lost[rows],
            is_open=False,
        )

    def overdue_outcomes(self, moments: Sequence[int]) -> pd.DataFrame:
        """Return the same for each of these moments, and each position that was overdue then."""
        if self._calls["entry"].null_count == len(self._calls):
            return self.outcomes(slice(0)).assign(age_ratio=np.nan)
        overdue = overdue_positions(self._home, self._calls, self.conduct, moments)
        return self._described(overdue["row"].to_numpy(), overdue).assign(
            won=overdue["result"] > 0, is_open=True
        )

    def _described(self, rows: np.ndarray, results: pd.DataFrame) -> pd.DataFrame:
        calls = self._calls.select(["date", "size", "entry", "multiplier"]).take(rows)
        return results.assign(
            result=results["result"].round(_DECIMALS),
            row=rows,
            picker=self.conduct.picker[rows],
            ticker=self.conduct.ticker[rows],
            direction=self.conduct.direction[rows],
            decided_at=self.conduct.decided_at[rows],
            day=integers(calls["date"]),
            stake=stakes_of(calls),
        )

    def facts(self, rows: np.ndarray) -> EntryFacts:
        """Return what was known of these rows of the table of calls, closed or not, when they were made."""
        calls = self._calls.take(rows)
        if _DETAILS[0] not in calls.column_names:
            calls = self._with_details(calls)
        return EntryFacts(calls, self.conduct, rows, self.reference, self._markets)

    def in_batches(self) -> Iterator[tuple[np.ndarray, EntryFacts]]:
        """All of them, a few stored parts at a time, as theses may be long."""
        as_stored = np.argsort(self.rows)
        for start in range(0, len(self), _CALLS_AT_A_TIME):
            places = as_stored[start : start + _CALLS_AT_A_TIME]
            yield places, self.facts(self.rows[places])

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
    """The calls that any search sees. Its facts hold the closed calls, and then the overdue positions."""

    def __init__(self, calls: ClosedCalls) -> None:
        self._calls = calls
        numbered = np.arange(1, len(calls) + 1)
        lots = numbered * _GOLDEN % 1
        self._places = np.flatnonzero(lots * numbered < MOST_SEARCHED)
        self._lots = lots[self._places]
        self._closed = calls.outcomes(self._places)
        overdue = calls.overdue_outcomes(calls.search_moments())
        position, position_rows = pd.factorize(overdue["row"])
        self._overdue = overdue.set_axis(len(self._places) + position)
        self.facts = calls.facts(np.append(calls.rows[self._places], position_rows))

    def closed_by(self, moment: int) -> int:
        return int(self._calls.known_at.searchsorted(moment, "right"))

    def snapshot(self, moment: int) -> pd.DataFrame:
        """Return the calls that the search at this moment sees, indexed by their rows in `facts`.

        row                        The call's row in the table of calls.
        picker, ticker, direction  Who made it and on what, as numbers, and 1 for long or -1 for short.
        day, decided_at, stake     When it was made, and what the position was worth.
        is_open                    True for an overdue position, which has the columns of `overdue_positions`.
        known_at, closes_at        When its result or its mark was known, and when it closed.
        holding_days, won          In sessions; and whether it won, or stands at a gain.
        result, gain, unit         As in `results_of`.
        """
        calls = self.closed_by(moment)
        closed = self._closed[(self._places < calls) & (self._lots * calls < MOST_SEARCHED)]
        overdue = self._overdue[self._overdue["known_at"] == moment]
        if overdue.empty:
            return closed
        lots = np.arange(1, len(overdue) + 1) * _GOLDEN % 1
        return pd.concat([closed, overdue[lots * calls < MOST_SEARCHED]])

    def in_batches(self) -> Iterable[tuple[np.ndarray, EntryFacts]]:
        """As `ClosedCalls.in_batches`, without reading anything again if the sample holds every call."""
        is_everything = len(self._places) == len(self._calls)
        return [(self._places, self.facts)] if is_everything else self._calls.in_batches()

    def digest(self, moment: int) -> str:
        """Changes with anything that a search at this moment, or before it, would see."""
        calls = self.closed_by(moment)
        closed, overdue = self._hashes
        seen = [closed[: self._places.searchsorted(calls)], overdue[self._overdue["known_at"] <= moment]]
        return fingerprint(calls, [zlib.crc32(hashes.tobytes()) for hashes in seen])

    @cached_property
    def _hashes(self) -> tuple[np.ndarray, np.ndarray]:
        """One for each closed call, and one for each row of the overdue positions."""
        facts = self.facts
        features = [one for one in FEATURES if one.origin != Origin.THESIS]
        measured = in_threads(lambda one: one.of(facts), features)
        texts = [facts.text(name) for name in ("decision_id", "text", "extra")]
        of_facts = _hashed(np.zeros(len(facts.rows), np.uint64), [*measured, *texts])

        def with_results(calls: pd.DataFrame, *more: str) -> np.ndarray:
            figures = [calls[name].to_numpy() for name in ("won", "result", "known_at", *more)]
            return _hashed(
                of_facts[calls.index], [*figures, TextColumn.of(pa.array(calls["unit"], pa.string()))]
            )

        return with_results(self._closed, "holding_days"), with_results(self._overdue, "age_ratio")


def _hashed(hashes: np.ndarray, columns: list[Column]) -> np.ndarray:
    for column in columns:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + _bits(column)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _stored_calls(home: Home) -> pa.Table:
    is_small = home.warehouse.table(DECISION_ENTRIES).row_count() <= _CALLS_AT_A_TIME
    return read_calls(home, COLUMNS if is_small else _OUTLINE)


def _bits(column: Column) -> np.ndarray:
    if isinstance(column, TextColumn):
        return column.each(lambda text: zlib.crc32(text.encode())).astype(np.uint64)
    return np.nan_to_num(column.astype(float), nan=-0.123).view(np.uint64)
