"""Finds the newest resolved decisions, keeping in memory what it has read."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from heapq import merge
from itertools import islice

import numpy as np
import pyarrow as pa

from reflection_assets.decisions.log.file import LogIndex
from reflection_assets.decisions.log.format import LogEntry, Outcome
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.decisions.lookup import StoredKeys
from reflection_assets.domain.clock import DAY, day_number, from_day_number
from reflection_assets.home import Home
from reflection_assets.prices.bars import ticker_slices
from reflection_assets.reflection.imported import imported_known_at
from reflection_assets.storage.arrays import align, integers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.spec import INSTANT
from reflection_assets.storage.tables import bucket_of, part_name, year_of
from reflection_assets.storage.watch import TableWatch

_COLUMNS = [
    "decision_id",
    "date",
    "ticker",
    "rating",
    "raw_return",
    "alpha",
    "holding_days",
    "known_at",
    "text",
]
_PARTS_KEPT = 64


@dataclass(frozen=True)
class Analysis:
    decision_id: str
    date: date
    ticker: str
    rating: str
    thesis: str
    outcome: Outcome


class _Part:
    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows
        self.columns = {name: rows[name].combine_chunks() for name in _COLUMNS}
        self.days, self.known_at = integers(rows["date"]), integers(rows["known_at"])
        self.tickers = ticker_slices(rows["ticker"])
        self.theses: pa.Array | None = None
        self.theses_from: str | None = None  # the signature of the decisions that they were read from

    def analysis(self, row: int, *, with_thesis: bool = False) -> Analysis:
        key, ticker, rating, raw_return, alpha, days, text = (
            self.columns[name][row].as_py() for name in _COLUMNS if name not in ("date", "known_at")
        )
        thesis = self.theses[row].as_py() if with_thesis and self.theses else ""
        return Analysis(
            key,
            from_day_number(self.days[row]),
            ticker,
            rating,
            thesis or "",
            Outcome(raw_return, alpha, days, text),
        )


class _Year:
    """All buckets of one year, in the order of date and ticker."""

    def __init__(self, parts: list[_Part]) -> None:
        ranks = {
            name: rank for rank, name in enumerate(sorted(name for part in parts for name in part.tickers))
        }
        ticker = np.concatenate(
            [
                np.full(span.stop - span.start, ranks[name])
                for part in parts
                for name, span in part.tickers.items()
            ]
        )
        days = np.concatenate([part.days for part in parts])
        order = np.lexsort((ticker, days))
        self._parts, self._ranks, self._ticker = parts, ranks, ticker[order]
        self._part = np.repeat(np.arange(len(parts)), [len(part.days) for part in parts])[order]
        self._row = np.concatenate([np.arange(len(part.days)) for part in parts])[order]
        self._known_at = np.concatenate([part.known_at for part in parts])[order]
        self._earliest_from = np.minimum.accumulate(self._known_at[::-1])[::-1].copy()

    def newest_besides(self, ticker: str, cutoff: int) -> Iterator[Analysis]:
        stop, size = int(self._earliest_from.searchsorted(cutoff, "right")), 16
        while stop > 0:
            span = slice(max(stop - size, 0), stop)
            wanted = (self._known_at[span] <= cutoff) & (self._ticker[span] != self._ranks.get(ticker, -1))
            for position in (span.start + wanted.nonzero()[0][::-1]).tolist():
                yield self._parts[self._part[position]].analysis(int(self._row[position]))
            stop, size = span.start, 4 * size


class ContextIndex:
    def __init__(self, home: Home, log: LogIndex) -> None:
        self._home, self._log = home, log
        self._watch = TableWatch(home.warehouse.table(REFLECTIONS))
        self._decisions = home.warehouse.table(DECISION_ENTRIES)
        self._reflected, self._own = StoredKeys(self._watch.table), OwnOutcomes(home)
        self._guard = threading.Lock()
        self._part = lru_cache(_PARTS_KEPT)(self._read_part)
        self._year = lru_cache(_PARTS_KEPT // 16)(self._read_year)
        self._signatures: dict[str, str] | None = None
        self._resolved: list[LogEntry] | None = None
        self._years: dict[int, tuple[tuple[str, str], ...]] = {}
        self._arrivals: list[tuple[int, Analysis]] = []

    def newest(
        self, ticker: str, cutoff: int, n_same: int, n_cross: int
    ) -> tuple[list[Analysis], list[Analysis]]:
        with self._guard:
            self._refresh()
            years = [year for year in self._years if year <= from_day_number(cutoff // DAY).year]
            same = self._of_ticker(ticker, cutoff, years)
            cross = (
                found
                for year in years
                for found in self._year(self._years[year]).newest_besides(ticker, cutoff)
            )
            if not self._arrivals:
                return list(islice(same, n_same)), list(islice(cross, n_cross))
            known = [analysis for known_at, analysis in self._arrivals if known_at <= cutoff]
            return _newest(same, (found for found in known if found.ticker == ticker), n_same), _newest(
                cross, (replace(found, thesis="") for found in known if found.ticker != ticker), n_cross
            )

    def _of_ticker(self, ticker: str, cutoff: int, years: list[int]) -> Iterator[Analysis]:
        bucket, signatures = bucket_of(ticker), self._signatures or {}
        for name in (part_name(bucket, year) for year in years):
            part = self._part(name, signatures[name]) if name in signatures else None
            if part and (span := part.tickers.get(ticker)):
                if part.theses_from != (current := self._decisions.signature(name)):
                    part.theses_from = current
                    theses = align(
                        self._decisions.read_part(name, ["decision_id", "text"]), part.rows["decision_id"]
                    )
                    part.theses = theses["text"].combine_chunks()
                for row in (span.start + (part.known_at[span] <= cutoff).nonzero()[0][::-1]).tolist():
                    yield part.analysis(row, with_thesis=True)

    def _refresh(self) -> None:
        self._log.refresh()
        signatures = self._watch.signatures()
        if signatures is self._signatures and self._log.resolved is self._resolved:
            return
        self._signatures, self._resolved = signatures, self._log.resolved
        self._years = {
            year: tuple(item for item in signatures.items() if year_of(item[0]) == year)
            for year in sorted({year_of(part) for part in signatures}, reverse=True)
        }
        # An entry that arrived resolved is shown at once, before any run has imported it.
        unimported = [entry for entry in self._resolved if entry.key not in self._reflected]
        own = self._own.refresh() if unimported else self._own
        arrivals = [entry for entry in unimported if not own.include(entry.decision_id, entry.outcome)]
        arrivals.sort(key=lambda entry: (entry.date, entry.ticker, entry.notes.source), reverse=True)
        known_at = []
        if arrivals:
            unmeasured = rows_of(arrivals).append_column("known_at", pa.nulls(len(arrivals), INSTANT))
            known_at = imported_known_at(unmeasured, self._home.settings.returns.entry).tolist()
        self._arrivals = [
            (
                known,
                Analysis(
                    entry.decision_id, entry.date, entry.ticker, entry.rating, entry.text, entry.outcome
                ),
            )
            for known, entry in zip(known_at, arrivals, strict=True)
            if entry.outcome
        ]

    def _read_part(self, name: str, signature: str) -> _Part:
        return _Part(self._watch.table.read_part(name, _COLUMNS))

    def _read_year(self, parts: tuple[tuple[str, str], ...]) -> _Year:
        return _Year([self._part(*part) for part in parts])


def _newest(stored: Iterator[Analysis], arrived: Iterator[Analysis], count: int) -> list[Analysis]:
    def order(analysis: Analysis) -> tuple[int, str, str]:
        return day_number(analysis.date), analysis.ticker, analysis.decision_id

    return list(islice(merge(stored, arrived, key=order, reverse=True), count))
