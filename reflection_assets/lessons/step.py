"""Brings `lesson_events` and `lessons` up to date, by replaying the known outcomes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import chain

import pyarrow.compute as pc
from polars import col

from reflection_assets.calls.frame import day_ended_by, load_calls, read_frame
from reflection_assets.domain.clock import DAY, NEVER, day_number
from reflection_assets.findings.history import FindingHistory
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import evidence_of
from reflection_assets.lessons.history import read_history
from reflection_assets.lessons.proof import with_proof
from reflection_assets.lessons.replay import replayed_from
from reflection_assets.outcomes.returns.progress import returns_progress
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.storage.state import StateFile
from reflection_assets.storage.tables import WHOLE, Summary, year_of


@dataclass(frozen=True)
class ReplayedCloses:
    """The ids of the exits from `record_close` that `lesson_events` has taken in."""

    ids: list[str] = field(default_factory=list)


def replayed_closes(home: Home) -> StateFile[ReplayedCloses]:
    """Return the note that tells a reader which recorded closes it need not take in itself."""
    return home.warehouse.state("replayed_closes", ReplayedCloses)


def update_lesson_events(run: Run) -> Summary:
    """Replay the outcomes from the first year whose calls changed, and write `lesson_events`.

    No outcome precedes its call, so the events of earlier years stand.
    """
    home = run.home
    closes = ReplayedCloses(sorted(returns_progress(home).closes_resolved))
    versions: dict[str, dict[str, object]] = defaultdict(dict)  # by year, then part
    for part, own in run.part_versions().items():
        versions[str(year_of(part))][part] = own
    gone = run.pieces.keys() - versions.keys()
    changed = [*run.stale_pieces(versions), *gone]
    if changed or not run.pieces:
        first_year = min(map(int, changed)) if run.pieces else 1
        closed_earlier = {year for year, notes in run.pieces.items() if notes["last_year"] < first_year}
        parts = {year: list(versions[year]) for year in versions.keys() - closed_earlier}
        _replay_from(run, first_year, parts)
    replayed_closes(home).save(closes)
    outcomes = sum(notes["outcomes"] for notes in run.pieces.values())
    return {"rows": home.warehouse.table(LESSON_EVENTS).row_count(), "outcomes_learned_from": outcomes}


def _replay_from(run: Run, first_year: int, parts: Mapping[str, list[str]]) -> None:
    """Rewrite the events from one year on. `parts` are those of the calls that reach that far, by year."""
    home = run.home
    needed = sorted(chain.from_iterable(parts.values()))
    is_everything = needed == home.warehouse.table(DECISION_ENTRIES).parts()
    evidence = evidence_of(home, load_calls(home) if is_everything else read_frame(home, needed))
    table = home.warehouse.table(LESSON_EVENTS)
    earlier = [part for part in table.parts() if int(part) < first_year]
    moment = day_number(date(first_year, 1, 1)) * DAY + 1
    events = replayed_from(home, table.read(parts=earlier), evidence, moment).events
    years = pc.year(events["date"])
    for year in sorted({*table.parts(), *map(str, years.unique().to_pylist())} - {*earlier}):
        table.write_part(year, events.filter(pc.equal(years, int(year))))
    exits = evidence.select(made=col("date").dt.year(), closed=day_ended_by("known_at").dt.year())
    for year in parts:
        closed = exits.filter(made=int(year))["closed"]
        run.finish_piece(year, outcomes=len(closed), last_year=closed.max() or int(year))


def update_lessons(run: Run) -> Summary:
    """Write the lessons as they stand after the last event."""
    history = read_history(run.home)
    state = history.at(NEVER)
    findings = FindingHistory.read(run.home).standing(NEVER)
    lessons = [with_proof(one, findings) for one in history.lessons(state, NEVER, state.learned)]
    run.home.warehouse.table(LESSONS).write({WHOLE: LESSONS.from_rows(map(vars, lessons))})
    active = [lesson.lesson_type for lesson in lessons if lesson.active]
    return {
        "rows": len(lessons),
        "active": len(active),
        **{name: active.count(name) for name in ("positive", "negative")},
        "give_orders": gives_orders(run.home),
    }


def gives_orders(home: Home) -> bool:
    """Return whether a prompt can get some lesson as an order. Only then does it matter if they help."""
    lessons = home.warehouse.table(LESSONS).read(["active", "proven"])
    has_proven = any(lessons["proven"].filter(lessons["active"]).to_pylist())
    return has_proven or home.settings.review_agent.offer_unproven_lessons
