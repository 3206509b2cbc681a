"""A table with a row and some files for each week, and notes on which weeks are up to date."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.home import Home
from reflection_assets.review.timeline import REVIEW_TABLES, Timeline, load_timeline
from reflection_assets.review.upkeep import inputs_signature
from reflection_assets.review.weeks import week_start_of, weeks_between
from reflection_assets.storage.disk import replace_file, writing
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.schemas.spec import DATE, TableSpec
from reflection_assets.storage.tables import WHOLE, StoredTable

Notes = dict[str, Any]


@dataclass(frozen=True)
class WeeklyTable:
    """Hold the table's lock to write. `stale` needs none."""

    home: Home
    spec: TableSpec
    newest: date  # the last finished week, read from the clock once
    digest: Callable[[Timeline, date], object]  # of all that a week's row and files are made from
    files: Callable[[date], Sequence[Path]]  # that a week may have
    other_inputs: object = None  # whatever the digests read beside the tables and the settings

    @property
    def table(self) -> StoredTable:
        return self.home.warehouse.table(self.spec)

    def finished(self, weeks: Iterable[date]) -> list[date]:
        starts = {week_start_of(week, self.home.settings) for week in weeks}
        return sorted(week for week in starts if week <= self.newest)

    def notes(self) -> dict[date, Notes]:
        """Of each week that was written. They are void if the table is not the one they describe."""
        state = self.home.warehouse.load_state(self.spec.name)
        if state.get("output") != self.table.signature(WHOLE):
            return {}
        return {date.fromisoformat(week): notes for week, notes in state["weeks"].items()}

    def stale(self) -> list[date]:
        """Finished weeks that are missing, or whose inputs or files changed."""
        notes = self.notes()
        lost_files = [
            week
            for week in self.finished(notes)
            if not all(_has_content(self.home.root / name) for name in notes.get(week, {}).get("files", ()))
        ]
        return sorted({*self._changed(notes), *lost_files})

    def misplaced(self) -> list[date]:
        """Rows of weeks that are not over at this home's clock, or that start on another weekday."""
        stored = self._stored()
        return sorted(set(stored) - set(self.finished(stored)))

    def to_redo(self, weeks: Sequence[date]) -> list[date]:
        current = set(self.notes()) - set(self.stale())
        return [week for week in weeks if week not in current]

    def upsert(self, rows: Sequence[Mapping[str, Any]]) -> dict[date, Notes]:
        """Also drops what can only be wrong. Gives the notes of the weeks that it left alone."""
        redone = {row["week_start"] for row in rows}
        notes, dropped = self.notes(), set(self.misplaced())
        if outdated := set(self._changed(notes)) & set(self._stored()) - redone:
            dropped |= outdated - set(self._expected(load_timeline(self.home)))
        for week in dropped:
            for path in self.files(week):
                publish(path, None)
        old = self.table.read_part(WHOLE).cast(self.spec.schema)
        kept = old.filter(pc.invert(pc.is_in(old["week_start"], pa.array(redone | dropped, DATE))))
        self.table.write({WHOLE: pa.concat_tables([kept, self.spec.from_rows(rows)]).sort_by("week_start")})
        return {week: notes[week] for week in notes.keys() - redone - dropped}

    def note(self, timeline: Timeline, week: date, **more: Any) -> Notes:
        """Take it once the week's files are written."""
        files = [self.home.label(path) for path in self.files(week) if path.exists()]
        return {"digest": fingerprint(self.digest(timeline, week)), "files": files, **more}

    def save_notes(self, notes: Mapping[date, Notes]) -> None:
        weeks = {week.isoformat(): notes[week] for week in sorted(notes)}
        self.home.warehouse.save_state(
            self.spec.name, {"output": self.table.signature(WHOLE), "weeks": weeks}
        )
        self._changed(dict(notes))  # while the timeline is at hand, so that the next run need not load it

    def _stored(self) -> list[date]:
        return self.table.read_part(WHOLE, ["week_start"])["week_start"].to_pylist()

    def _expected(self, timeline: Timeline) -> list[date]:
        span = timeline.span()
        return weeks_between(span[0], min(span[1], self.newest)) if span else []

    def _changed(self, notes: Mapping[date, Notes]) -> list[date]:
        warehouse, name = self.home.warehouse, f"{self.spec.name}-changed"
        digests = {week: notes[week]["digest"] for week in sorted(notes)}
        inputs = inputs_signature(self.home, REVIEW_TABLES), self.other_inputs, self.newest
        signature = fingerprint(inputs, list(digests.items()), self.table.signature(WHOLE))
        survey = warehouse.load_state(name)
        if survey.get("signature") == signature:
            return [date.fromisoformat(week) for week in survey["weeks"]]
        timeline = load_timeline(self.home)
        stored = [week for week in self._stored() if week_start_of(week, self.home.settings) == week]
        changed = [
            week
            for week in self.finished([*self._expected(timeline), *stored])
            if week not in digests or digests[week] != fingerprint(self.digest(timeline, week))
        ]
        with warehouse.lock(name):
            warehouse.save_state(name, {"signature": signature, "weeks": [str(week) for week in changed]})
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
