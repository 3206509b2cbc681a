"""What the steps of `weekly_reports` and `prompt_evaluations` share: a row and a few files for each week."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.reports.timeline import Timeline, load_timeline
from reflection_assets.reports.weeks import last_finished_week, week_start_of
from reflection_assets.runner import Run
from reflection_assets.storage.disk import publish
from reflection_assets.storage.schemas.spec import DATE, TableSpec
from reflection_assets.storage.tables import WHOLE, Summary


class WeekUpdate:
    """Decides which weeks one run must write, and keeps the table and the files in step.

    `weeks` are those to write, in ascending order. Call `store` with their rows, then write each week's files
    and call `finish`, and end with `summary`.
    """

    def __init__(
        self,
        run: Run,
        spec: TableSpec,
        folder: str,
        suffixes: Sequence[str],
        digest: Callable[[Timeline, date], object],
    ) -> None:
        """Choose the weeks that are stale, of those that the run named, or else of all.

        A week is *stale* if it was never written, or if its `digest` has changed since. It is *active* if it
        lies between the first decision and the last decision or result. A stale week before the first
        decision is deleted, since the picks that it spoke of were removed.
        """
        home = run.home
        self._run = run
        self._table = home.warehouse.table(spec)
        self._folder = folder
        self._suffixes = suffixes
        self.timeline = load_timeline(home)
        self.newest = last_finished_week(home)

        stored = set(self._table.read(["week_start"])["week_start"].to_pylist())
        # These started on another weekday, before a setting changed.
        misaligned = {week for week in stored if week != week_start_of(week, home.settings)}
        # A run as of an earlier day hides later weeks from the table, and leaves their files.
        kept = {week for week in stored - misaligned if week <= self.newest}
        active = self.timeline.active_weeks(self.newest)
        named = {week_start_of(day, home.settings) for day in run.options.weeks or ()}
        named = {week for week in named if week <= self.newest}

        digests = {str(week): digest(self.timeline, week) for week in {*kept, *active, *named}}
        stale = set(map(date.fromisoformat, run.stale_pieces(digests)))
        without_picks = {week for week in (kept & stale) - named if week < min(active, default=date.max)}
        self._obsolete = misaligned | without_picks
        self._stale = stale - without_picks
        asked = {*kept, *active} - without_picks if run.options.weeks is None else named
        self.weeks = sorted(asked if run.options.full else asked & stale)
        self._kept = kept - without_picks - {*self.weeks}

    def files(self, week: date) -> list[Path]:
        """Return the path of each file that the week may have, in the order of the suffixes."""
        return [self._run.home.path(self._folder) / f"{week}.{suffix}" for suffix in self._suffixes]

    def store(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Write the rows of `weeks` into the table.

        Weeks that start on the wrong weekday, or whose picks are gone, are deleted with their files.
        """
        for path in chain.from_iterable(map(self.files, self._obsolete)):
            publish(path, None)
        spec = self._table.spec
        old = self._table.read().cast(spec.schema)
        kept = old.filter(pc.is_in(old["week_start"], pa.array(self._kept, DATE)))
        self._table.write({WHOLE: pa.concat_tables([kept, spec.from_rows(rows)]).sort_by("week_start")})

    def finish(self, week: date) -> None:
        """Note that the week's files are written."""
        self._run.finish_piece(str(week), filter(Path.exists, self.files(week)))
        self._stale.discard(week)

    def summary(self) -> Summary:
        """Return the step's counts, and tell the run whether any week is still stale.

        `weeks_left` are those weeks, which the run did not ask for.
        """
        self._run.is_complete = not self._stale
        return {
            "rows": self._table.row_count(),
            "written": len(self.weeks),
            "weeks_written": list(map(str, self.weeks)),
            "weeks_left": sorted(map(str, self._stale)),
            "folder": self._folder,
        }
