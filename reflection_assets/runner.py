"""The runner: a step declares what it reads and writes, and this module decides what is stale.

There are three kinds of step.

- A step that reads the world outside the home, or writes to it, always runs.
- A step *by part* has one row per decision. It is handed only the parts whose inputs changed.
- Any other step is skipped while its inputs stay the same, and its module is then not even imported.

Another run may change an input while a step reads it, and a later one may change it back. So the inputs are
fingerprinted again after the work, and the stamps of work whose inputs have moved are void.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from reflection_assets.bucket.writer import Writer
from reflection_assets.domain.clock import NEVER, seconds
from reflection_assets.errors import ReflectionError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.stamps import Due, Stamps, fingerprint, updating
from reflection_assets.storage.tables import BUCKETS, Summary
from reflection_assets.storage.threads import in_threads

_WHOLE_STEP = ""  # the piece whose stamp covers all that a step does
# The counts of a summary that tell of one run's work, with their values in a run that does none.
_NO_WORK: Summary = {"written": 0, "searches_run": 0, "weeks_written": []}
# Settings that change no table by themselves. A step that depends on one names it in `also_reads`.
_NO_RULES: Any = {
    "as_of": True,
    "llm": True,
    "execution": True,
    "inputs": True,
    "notify": True,
    "prices": {"source", "asset"},
    "review_agent": {"weekly_reflection_hour"},
}


class Group(StrEnum):
    """The groups of assets in the Dagster UI, in the order in which they run."""

    INPUTS = "inputs"
    OUTCOMES = "outcomes"
    MEMORY = "memory"
    REVIEW = "review"
    DELIVERY = "delivery"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a run was asked for. Each step takes what concerns it."""

    files: Sequence[Path] = ()  # to import
    replace: bool = False  # lets other content win over a stored decision
    vanished: str | None = None  # "remove" or "keep", for the picks that their files no longer hold
    scope: Scope = EVERYTHING
    refresh: bool = False  # gets whole price histories again
    upstream_prices: str | None = None  # changes when the asset that `prices.asset` names is materialized
    upgrade: bool = False  # also asks the model about rule-based reflections
    call_model: bool = True
    weeks: Sequence[date] | None = None  # by default, from the first decision to the last result
    full: bool = False  # asks the model for prose on every week
    bucket: int | None = None  # one worker's share of a step by part


@dataclass(frozen=True, kw_only=True)
class Step:
    """How some tables are brought up to date. No other step writes them."""

    writes: Sequence[TableSpec]  # the first gives the step its name
    group: Group
    build: str  # `module:function`. The function takes a `Run`, and returns the step's counts.
    version: int = 1  # raise it when the same inputs give other rows
    reads: Sequence[TableSpec] = ()
    also_reads: Callable[[Home], object] = lambda home: None  # its inputs beside tables and settings
    by_part: bool = False
    due: Callable[[Home], Iterable[Due]] = lambda home: ()  # for a step that always runs
    outage: type[ReflectionError] | tuple[()] = ()  # the failure of its service, which stops no later step
    checks: Sequence[Callable[[Home], Any]] = ()
    weekly_switch: str | None = None  # for a step by week, the setting under `review_agent` that turns it on

    @property
    def name(self) -> str:
        """The name of the step's first table, and of its op in Dagster."""
        return self.writes[0].name

    @property
    def always_runs(self) -> bool:
        """Whether it is a step by part, or one that deals with the world outside the home."""
        return self.by_part or self.group in (Group.INPUTS, Group.DELIVERY)


@dataclass(frozen=True)
class WrittenPart:
    """What a step by part reports of a part that it has written."""

    notes: Any = None  # plain JSON, which `part_notes` gives back
    since: int = 0  # the part holds from this second to just before `until`
    until: int = NEVER
    is_narrowed: bool = False  # the run's scope left rows out, so it holds for that scope alone


class Run:
    """One run of one step: what the step's function is handed.

    A function whose result depends on the clock sets `holds_since` and `holds_until`, in seconds. One that
    leaves work for a later run sets `is_complete` to False.
    """

    def __init__(self, home: Home, step: Step, options: Options, stamps: Stamps) -> None:
        self.home = home
        self.options = options
        self.version = step.version
        self.now = seconds(home.now())
        self.holds_since, self.holds_until = 0, NEVER
        self.is_complete = True
        self.finished: list[str] = []  # the pieces that this run has made
        self._step = step
        self._stamps = stamps
        self._rules = fingerprint(step.version, home.settings.model_dump(exclude=_NO_RULES))
        self._inputs: dict[str, str] = {}

    def stale_pieces(self, inputs: Mapping[str, object]) -> list[str]:
        """Take the inputs of every piece that should exist, and return the pieces to make again.

        A piece is stale too if one of its files is lost. The stamps of all other pieces are dropped.
        """
        self._inputs = {piece: fingerprint(self._rules, own) for piece, own in inputs.items()}
        notes = self._stamps.notes
        stale = [
            piece
            for piece, own in self._inputs.items()
            if not (self._stamps.is_fresh(piece, own) and self._has_files(notes[piece]))
        ]
        outdated = (notes.keys() - inputs.keys()) | set(stale)
        # Saved before any file is rewritten, since the old inputs may come back after a crash.
        self._stamps.void(outdated)
        self._stamps.save()
        for piece in outdated:
            self._stamps.forget(piece)
        return stale

    def finish_piece(self, piece: str, files: Iterable[Path] = (), **notes: Any) -> None:
        """Note that a piece is done, with the files that it consists of."""
        root = self.home.root
        names = [str(path.relative_to(root) if root in path.parents else path) for path in files]
        self._stamps.record(piece, self._inputs[piece], {"files": names, **notes})
        self.finished.append(piece)

    @property
    def pieces(self) -> dict[str, dict[str, Any]]:
        """The notes and `files` of each finished piece."""
        return {piece: notes for piece, notes in self._stamps.notes.items() if piece != _WHOLE_STEP}

    def part_versions(self, bucket: int | None = None) -> dict[str, list[str | None]]:
        """Return, for each part of the decisions, the version of that part in each table that is read."""
        warehouse = self.home.warehouse
        tables = [warehouse.table(spec).versions(bucket) for spec in self._step.reads]
        parts = warehouse.table(DECISION_ENTRIES).parts(bucket)
        return {part: [versions.get(part) for versions in tables] for part in parts}

    def update_parts(
        self,
        write: Callable[[int, list[str]], Mapping[str, WrittenPart]],
        also_reads: Callable[[str], object],
        table: TableSpec | None = None,
    ) -> None:
        """Call `write` with each bucket's stale parts, in threads, and drop the parts that are gone.

        `also_reads` gives a part's inputs beside the same part of the tables that the step reads. `table`
        stands in for the step's own, where the settings add columns to it.
        """
        stored = self.home.warehouse.table(table or self._step.writes[0])

        def inputs_of(bucket: int) -> dict[str, str]:
            versions = self.part_versions(bucket)
            return {part: fingerprint(self._rules, own, also_reads(part)) for part, own in versions.items()}

        def update_bucket(bucket: int) -> None:
            with updating(self.home.warehouse, self._step.name, [stored.spec], bucket) as stamps:
                whole = inputs_of(bucket)
                for gone in {*stored.parts(bucket), *stamps.notes} - whole.keys():
                    stored.write_part(gone, stored.spec.no_rows)
                    stamps.forget(gone)
                narrowed = {part: fingerprint(inputs, self.options.scope) for part, inputs in whole.items()}
                is_fresh = partial(stamps.is_fresh, now=seconds(self.home.now()))
                stale = [part for part in whole if not is_fresh(part, whole[part])]
                stale = [part for part in stale if not is_fresh(part, narrowed[part])]
                if not stale:
                    return
                for part, done in write(bucket, stale).items():
                    inputs = narrowed if done.is_narrowed else whole
                    stamps.record(part, inputs[part], done.notes, done.since, done.until)
                afterwards = inputs_of(bucket)
                stamps.void(part for part in stale if afterwards.get(part) != whole[part])

        in_threads(update_bucket, BUCKETS if self.options.bucket is None else [self.options.bucket])
        stored.create()

    def inputs(self) -> str:
        """Fingerprint all that the step reads."""
        tables = [self.home.warehouse.table(spec).versions() for spec in self._step.reads]
        return fingerprint(self._rules, tables, self._step.also_reads(self.home))

    def is_needless(self, inputs: str) -> bool:
        """Return whether the step's last run was made from these inputs, and all that it wrote is intact."""
        is_fresh = self._stamps.is_fresh(_WHOLE_STEP, inputs, self.now)
        return is_fresh and all(map(self._has_files, self.pieces.values()))

    def _has_files(self, notes: Mapping[str, Any]) -> bool:
        """Return whether a piece's files are there. They are not synced, so a power cut may empty one."""
        paths = (self.home.root / name for name in notes["files"])
        return all(path.is_file() and path.stat().st_size for path in paths)


def run_step(home: Home, step: Step, options: Options) -> Summary:
    """Bring the step's tables up to date, and return its counts."""
    assert home.bucket is None or isinstance(home.bucket, Writer), "steps run within `Home.writing`"
    if step.always_runs:
        return resolve_name(step.build)(Run(home, step, options, Stamps(home.warehouse, step.name)))
    with updating(home.warehouse, step.name, step.writes) as stamps:
        run = Run(home, step, options, stamps)
        inputs = run.inputs()
        names_weeks = step.weekly_switch and (options.weeks is not None or options.full)
        if run.is_needless(inputs) and not names_weeks:
            summary = stamps.notes[_WHOLE_STEP]
            summary = summary | {name: _NO_WORK[name] for name in summary.keys() & _NO_WORK}
        else:
            stamps.forget(_WHOLE_STEP)
            try:
                summary = resolve_name(step.build)(run)
            except step.outage:
                stamps.save()  # the pieces that did without the service are done
                raise
            if run.is_complete:
                stamps.record(_WHOLE_STEP, inputs, summary, run.holds_since, run.holds_until)
            if run.inputs() != inputs:
                stamps.void([_WHOLE_STEP, *run.finished])
        for spec in step.writes:
            home.warehouse.table(spec).create()
    return summary


def due_work(home: Home, step: Step) -> list[Due]:
    """Return the reasons why running the step now would get something done. It writes nothing."""
    if step.always_runs:
        return list(step.due(home))
    run = Run(home, step, Options(), Stamps(home.warehouse, step.name, step.writes))
    inputs = run.inputs()
    return [] if run.is_needless(inputs) else [Due(f"{step.name} is out of date", inputs)]


def part_notes(home: Home, table: TableSpec) -> dict[str, Any]:
    """Return what a step by part noted of each part of its table, which spares reading the table."""
    buckets = (Stamps(home.warehouse, table.name, bucket=bucket) for bucket in BUCKETS)
    return {part: notes for stamps in buckets for part, notes in stamps.notes.items()}
