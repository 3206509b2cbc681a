"""A table with a row and some files for each week, which knows the weeks that are up to date."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.home import Home
from reflection_assets.reports.upkeep import REVIEW_TABLES, inputs_signature
from reflection_assets.reports.weeks import week_start_of, weeks_between
from reflection_assets.storage.disk import replace_file, writing
from reflection_assets.storage.schemas.spec import DATE, TableSpec
from reflection_assets.storage.stamps import Stamps, fingerprint, updating
from reflection_assets.storage.tables import WHOLE, StoredTable

if TYPE_CHECKING:
    from reflection_assets.reports.timeline import Timeline


@dataclass(frozen=True)
class WrittenWeek:
    """What is noted of a week when its row and files are written."""

    digest: str
    files: list[str]
    lacks_prose: bool


@dataclass(frozen=True)
class _Survey:
    changed_weeks: list[date]


@dataclass(frozen=True)
class WeeklyTable:
    """Each week is a piece of `freshness`. To write, take that from `updating`; `stale` needs no lock."""

    home: Home
    spec: TableSpec
    freshness: Stamps[WrittenWeek]
    newest: date  # the last finished week, read from the clock once
    digest: Callable[[Timeline, date], object]  # of all that a week's row and files are made from
    files: Callable[[date], Sequence[Path]]  # that a week may have
    other_inputs: object = None  # whatever the digests read beside the tables and the settings

    @property
    def stored(self) -> StoredTable:
        return self.home.warehouse.table(self.spec)

    def timeline(self) -> Timeline:
        """Loads the calls, and pandas with them. A run with nothing to do never gets here."""
        from reflection_assets.reports.timeline import load_timeline

        return load_timeline(self.home)

    def finished(self, days: Iterable[date]) -> list[date]:
        """The starts of the weeks of these days, of those that are over."""
        starts = {week_start_of(day, self.home.settings) for day in days}
        return sorted(week for week in starts if week <= self.newest)

    def written(self) -> dict[date, WrittenWeek]:
        """The weeks that were written, but none from before the table changed behind the step's back."""
        return {
            date.fromisoformat(piece): week
            for piece, week in sorted(self.freshness.facts.items())
            if self.freshness.is_fresh(piece, week.digest)
        }

    def stale(self) -> list[date]:
        """Finished weeks that are missing, or whose inputs or files changed."""
        written = self.written()
        lost_files = [
            week
            for week in written.keys() & self.finished(written)
            if not all(_has_content(self.home.root / name) for name in written[week].files)
        ]
        return sorted({*self._changed(), *lost_files})

    def misplaced(self) -> set[date]:
        """Rows of weeks that are not over at this home's clock, or that start on another weekday."""
        stored = self._stored_weeks()
        return stored - set(self.finished(stored))

    def to_redo(self, weeks: Sequence[date]) -> list[date]:
        """Those of `weeks` that are not up to date."""
        current = self.written().keys() - self.stale()
        return [week for week in weeks if week not in current]

    def upsert(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Writes these rows, whose weeks are stale until they are recorded. Drops what can only be wrong."""
        redone = {row["week_start"] for row in rows}
        dropped = self.misplaced()
        # A run as of an earlier day hides later weeks from the table, and leaves their files.
        obsolete = {week for week in dropped if week != week_start_of(week, self.home.settings)}
        if outdated := self._stored_weeks().intersection(self._changed()) - redone:
            first = min(self._expected_weeks(), default=date.max)
            obsolete |= {week for week in outdated if week < first}  # their picks were removed
        dropped |= obsolete
        for week in obsolete:
            for path in self.files(week):
                publish(path, None)
        for week in redone | dropped:
            self.freshness.forget(str(week))
        old = self.stored.read_part(WHOLE).cast(self.spec.schema)
        kept = old.filter(pc.invert(pc.is_in(old["week_start"], pa.array(redone | dropped, DATE))))
        self.stored.write({WHOLE: pa.concat_tables([kept, self.spec.from_rows(rows)]).sort_by("week_start")})

    def record(self, timeline: Timeline, week: date, *, lacks_prose: bool = False) -> None:
        """Call it once the week's files are written."""
        digest = fingerprint(self.digest(timeline, week))
        files = [self.home.label(path) for path in self.files(week) if path.exists()]
        self.freshness.record(str(week), digest, WrittenWeek(digest, files, lacks_prose))

    def finish(self) -> None:
        """Surveys the weeks while the timeline is at hand, so that the next run need not load it."""
        self._changed()

    def _stored_weeks(self) -> set[date]:
        return set(self.stored.read_part(WHOLE, ["week_start"])["week_start"].to_pylist())

    def _expected_weeks(self) -> set[date]:
        span = self.timeline().span()
        if span is None:
            return set()
        first, last = span
        return set(weeks_between(first, min(last, self.newest)))

    def _changed(self) -> list[date]:
        """The weeks whose digest is not the one written. Digests need the calls, so the answer is kept."""
        warehouse = self.home.warehouse
        name = f"{self.spec.name}-changed"
        digests = [(week, written.digest) for week, written in self.written().items()]
        tables = (inputs_signature(self.home, REVIEW_TABLES), self.stored.signature(WHOLE))
        inputs = fingerprint(tables, self.other_inputs, self.newest, digests)
        survey = Stamps(warehouse, self.spec, _Survey, name=name)
        if survey.is_fresh(WHOLE, inputs):
            return survey.facts[WHOLE].changed_weeks

        timeline = self.timeline()
        changed = [
            week
            for week in sorted(self._expected_weeks() | (self._stored_weeks() - self.misplaced()))
            if not self.freshness.is_fresh(str(week), fingerprint(self.digest(timeline, week)))
        ]
        with updating(warehouse, self.spec, _Survey, name=name) as survey:
            survey.record(WHOLE, inputs, _Survey(changed))
        return changed


def publish(path: Path, content: str | bytes | None) -> None:
    """Makes `content` the file's content, touching it only if that differs. None removes the file."""
    encoded = content.encode(errors="replace") if isinstance(content, str) else content
    if encoded is None:
        if path.exists():
            with writing(path):
                path.unlink()
    elif not path.is_file() or path.read_bytes() != encoded:
        # Not synced, as a backfill writes thousands. One that a power cut empties is redone.
        replace_file(path, encoded, durable=False)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
