"""Finds the newest resolved decisions. It keeps what it has read, since pickers ask in a hot loop."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property, lru_cache
from heapq import merge
from itertools import chain, groupby, islice
from operator import attrgetter

import numpy as np
import pyarrow as pa

from reflection_assets.calls.sources import source_key
from reflection_assets.decisions.log.file import LogIndex
from reflection_assets.decisions.log.format import LogEntry, Outcome
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.decisions.lookup import StoredKeys
from reflection_assets.domain.clock import DAY, from_day_number
from reflection_assets.home import Home
from reflection_assets.prices.bars import ticker_slices
from reflection_assets.reference.actions import actions_of
from reflection_assets.reflection.imported import imported_known_at
from reflection_assets.storage.arrays import align, factorize, integers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.spec import INSTANT
from reflection_assets.storage.tables import BUCKETS, bucket_of, part_name, year_of
from reflection_assets.storage.watch import TableWatch

_SHOWN = ["decision_id", "ticker", "rating", "raw_return", "alpha", "holding_days", "text"]
_READ = [*_SHOWN, "source", "date", "known_at", "alpha_known_at"]
_YEARS_KEPT = 4
_IN_TIME = attrgetter("date", "ticker", "decision_id")

SourceTest = Callable[[str], bool] | None  # whether a source, as it was typed, is wanted. None wants all.
_PartVersions = tuple[tuple[str, str], ...]  # names and content hashes, so that a change misses the cache


@dataclass(frozen=True)
class Analysis:
    """A resolved decision, as a prompt shows it."""

    decision_id: str
    date: date
    ticker: str
    rating: str
    thesis: str
    outcome: Outcome


_Arrival = tuple[int, str, Analysis]  # when it became known, its source, and itself


class _Rows:
    """Some rows of `reflections`, in the forms from which one row is quickest to get."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.days = integers(table["date"])
        self.known_at = integers(table["known_at"])
        self._alpha_known_at = integers(table["alpha_known_at"])
        self._columns = {name: table[name] for name in _SHOWN}

    def is_from(self, wanted: SourceTest, rows: np.ndarray | slice) -> np.ndarray | bool:
        """Flag those of the rows whose source is wanted."""
        if wanted is None:
            return True
        codes, sources = self._sources
        return np.array(list(map(wanted, sources)))[codes[rows]]

    @cached_property
    def _sources(self) -> tuple[np.ndarray, list[str]]:
        """Each row's code of its source, and the names that the codes point to."""
        return factorize(self.table["source"])

    def analysis(self, row: int, cutoff: int, thesis: str = "") -> Analysis:
        """Return one row as a prompt shows it. Its alpha is left out unless it was known at the cutoff."""
        cell = {name: column[row].as_py() for name, column in self._columns.items()}
        alpha = cell["alpha"] if self._alpha_known_at[row] <= cutoff else None
        outcome = Outcome(cell["raw_return"], alpha, cell["holding_days"], cell["text"])
        day = from_day_number(self.days[row])
        return Analysis(cell["decision_id"], day, cell["ticker"], cell["rating"], thesis, outcome)


class _Part(_Rows):
    """One bucket of one year, in which each ticker's rows stand together, oldest first."""

    def __init__(self, table: pa.Table) -> None:
        super().__init__(table)
        self.spans = ticker_slices(table["ticker"])

    def newest_of(
        self, ticker: str, cutoff: int, source: SourceTest, theses: pa.ChunkedArray
    ) -> Iterator[Analysis]:
        """Yield the ticker's analyses that were known at the cutoff, the newest first."""
        span = self.spans[ticker]
        known = span.start + np.flatnonzero((self.known_at[span] <= cutoff) & self.is_from(source, span))
        for row in reversed(known.tolist()):
            yield self.analysis(row, cutoff, theses[row].as_py() or "")


class _Year(_Rows):
    """All buckets of one year. Its own arrays are in the order of date and ticker."""

    def __init__(self, table: pa.Table) -> None:
        super().__init__(table)
        codes, tickers = factorize(table["ticker"])
        self._ranks = {ticker: rank for rank, ticker in enumerate(sorted(tickers))}
        ticker_rank = np.array([self._ranks[ticker] for ticker in tickers])[codes]
        self._row = np.lexsort((ticker_rank, self.days))
        self._ticker_rank = ticker_rank[self._row]
        self._known_at = self.known_at[self._row]
        # The first moment at which this row or any later one was known. It rises, so it can be bisected.
        self._first_known_from = np.minimum.accumulate(self._known_at[::-1])[::-1].copy()

    def newest_besides(self, ticker: str, cutoff: int, source: SourceTest) -> Iterator[Analysis]:
        """Yield the other tickers' analyses that were known at the cutoff, the newest first.

        It scans backward in growing spans, since the few rows that a prompt needs are usually the last.
        """
        own_rank = self._ranks.get(ticker, len(self._ranks))
        stop = int(self._first_known_from.searchsorted(cutoff, "right"))
        size = 16
        while stop > 0:
            span = slice(max(stop - size, 0), stop)
            wanted = (self._known_at[span] <= cutoff) & (self._ticker_rank[span] != own_rank)
            wanted &= self.is_from(source, self._row[span])
            yield from (self.analysis(row, cutoff) for row in reversed(self._row[span][wanted].tolist()))
            stop = span.start
            size *= 4


class ContextIndex:
    """A home's resolved decisions: those in the table, and the arrivals.

    An arrival is an entry that came into the log with its outcome, and that no run has imported yet.
    """

    def __init__(self, home: Home, log: LogIndex) -> None:
        self._home = home
        self._log = log
        self._watch = TableWatch(home.warehouse.table(REFLECTIONS))
        self._decisions = home.warehouse.table(DECISION_ENTRIES)
        self._reflected = StoredKeys(self._watch.table)
        self._own = OwnOutcomes(home)
        self._guard = threading.Lock()
        self._part = lru_cache(_YEARS_KEPT * len(BUCKETS))(self._read_part)
        self._theses = lru_cache(_YEARS_KEPT * len(BUCKETS))(self._read_theses)
        self._year = lru_cache(_YEARS_KEPT)(self._read_year)
        self._versions: dict[str, str] = {}
        self._resolved: list[LogEntry] = []
        self._years: dict[int, _PartVersions] = {}  # newest first
        self._arrivals: list[_Arrival] = []  # newest first

    def newest(
        self, ticker: str, cutoff: int, n_same: int, n_cross: int, source: str | None = None
    ) -> tuple[list[Analysis], list[Analysis]]:
        """Return the newest analyses known at the cutoff: the ticker's, and others' without their theses."""
        wanted = None if source is None else _source_test(source, self._home.settings.imports.aliases)
        with self._guard:
            self._refresh()
            last_year = from_day_number(cutoff // DAY).year
            years = [year for year in self._years if year <= last_year]
            names = actions_of(self._home).names_of(ticker)
            by_name = [self._of_ticker(name, cutoff, wanted, years) for name in names]
            same: Iterable[Analysis] = (
                merge(*by_name, key=_IN_TIME, reverse=True) if names[1:] else by_name[0]
            )
            cross: Iterable[Analysis] = chain.from_iterable(
                self._year(self._years[year]).newest_besides(ticker, cutoff, wanted) for year in years
            )
            if self._arrivals:
                arrived = [
                    analysis
                    for known_at, by, analysis in self._arrivals
                    if known_at <= cutoff and (wanted is None or wanted(by))
                ]
                own = (analysis for analysis in arrived if analysis.ticker in names)
                others = (replace(analysis, thesis="") for analysis in arrived if analysis.ticker != ticker)
                same = merge(same, own, key=_IN_TIME, reverse=True)
                cross = merge(cross, others, key=_IN_TIME, reverse=True)
            cross = (analysis for analysis in cross if analysis.ticker not in names)
            return list(islice(same, n_same)), list(islice(_different_moves(cross), n_cross))

    def _of_ticker(
        self, ticker: str, cutoff: int, source: SourceTest, years: list[int]
    ) -> Iterator[Analysis]:
        """Yield the ticker's stored analyses of these years, reading each year's part only when it is due."""
        for year in years:
            name = part_name(bucket_of(ticker), year)
            version = self._versions.get(name)
            if version and ticker in (part := self._part(name, version)).spans:
                theses = self._theses(name, version, self._decisions.version(name))
                yield from part.newest_of(ticker, cutoff, source, theses)

    def _refresh(self) -> None:
        """List the years and the arrivals again, if the table or the log has changed."""
        self._log.refresh()
        versions = self._watch.versions()
        # Each stays the same object until it changes.
        if versions is self._versions and self._log.resolved is self._resolved:
            return
        self._versions = versions
        self._resolved = self._log.resolved
        newest_first = sorted(versions, key=year_of, reverse=True)
        self._years = {
            year: tuple((name, versions[name]) for name in names)
            for year, names in groupby(newest_first, year_of)
        }
        self._arrivals = list(self._read_arrivals())

    def _read_arrivals(self) -> Iterator[_Arrival]:
        """Yield the arrivals, the newest first, so that they are shown before any run has imported them."""
        unimported = [entry for entry in self._resolved if entry.key not in self._reflected]
        if unimported:
            self._own.refresh()
        entries = [entry for entry in unimported if not self._own.include(entry.decision_id, entry.outcome)]
        if not entries:
            return
        entries.sort(key=_IN_TIME, reverse=True)
        unmeasured = rows_of(entries).append_column("known_at", pa.nulls(len(entries), INSTANT))
        moments = imported_known_at(unmeasured, self._home.settings.returns.entry).tolist()
        for known_at, one in zip(moments, entries, strict=True):
            assert one.outcome
            analysis = Analysis(one.decision_id, one.date, one.ticker, one.rating, one.text, one.outcome)
            yield known_at, one.notes.source, analysis

    def _read_part(self, name: str, _version: str) -> _Part:
        """Read one part of `reflections`. The version is only part of the cache's key."""
        return _Part(self._watch.table.read_part(name, _READ))

    def _read_theses(self, name: str, version: str, _decisions_version: str) -> pa.ChunkedArray:
        """Read the thesis of each row of a part of `reflections`, from the same part of the decisions."""
        decisions = self._decisions.read_part(name, ["decision_id", "text"])
        return align(decisions, self._part(name, version).table["decision_id"])["text"]

    def _read_year(self, parts: _PartVersions) -> _Year:
        """Join the parts of one year."""
        return _Year(pa.concat_tables([self._part(name, version).table for name, version in parts]))


def _source_test(source: str, aliases: Mapping[str, str]) -> SourceTest:
    """Return a test of whether a typed name is a spelling or an alias of the source."""
    return cache(lambda name: source_key(name, aliases) == source_key(source, aliases))


def _different_moves(analyses: Iterable[Analysis]) -> Iterator[Analysis]:
    """Yield the first analysis of each ticker and day. They come sorted, so those of one stand together."""
    return (next(alike) for _, alike in groupby(analyses, attrgetter("date", "ticker")))
