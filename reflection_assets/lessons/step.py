"""Brings `lesson_events` and `lessons` up to date, by replaying the known outcomes."""

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import NEVER
from reflection_assets.findings.history import FindingHistory
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import evidence_in, exit_days, in_known_order
from reflection_assets.lessons.history import read_history
from reflection_assets.lessons.proof import with_proof
from reflection_assets.lessons.provisional import ReplayedCloses, replayed_closes
from reflection_assets.lessons.replay import replay
from reflection_assets.lessons.updates import Learner
from reflection_assets.outcomes.returns.progress import returns_progress
from reflection_assets.runner import Run
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.storage.tables import WHOLE, Summary, year_of
from reflection_assets.storage.threads import in_threads


def update_lesson_events(run: Run) -> Summary:
    """Replay from the first year whose calls changed. No outcome precedes its call, so earlier years stand."""
    home = run.home
    closes = ReplayedCloses(sorted(returns_progress(home).closes_resolved))
    parts = run.part_versions()
    gone = run.pieces.keys() - parts.keys()
    changed = {*run.stale_pieces(parts), *gone}
    if changed or not run.pieces:
        year = min(map(year_of, changed)) if run.pieces else 0
        done = {part for part, notes in run.pieces.items() if max(year_of(part), notes["last_year"]) < year}
        _replay_from(run, year, sorted(parts.keys() - done))
    replayed_closes(home).save(closes)
    outcomes = sum(notes["outcomes"] for notes in run.pieces.values())
    return {"rows": home.warehouse.table(LESSON_EVENTS).row_count(), "outcomes_learned_from": outcomes}


def _replay_from(run: Run, year: int, sources: list[str]) -> None:
    home = run.home

    def read_recent(part: str) -> pa.Table:
        evidence = evidence_in(home, part).drop_columns("decision_id")
        years = _years(exit_days(evidence["known_at"].to_numpy()))
        run.finish_piece(part, outcomes=len(evidence), last_year=int(years.max(initial=0)))
        return evidence.filter(years >= year)

    table = home.warehouse.table(LESSON_EVENTS)
    earlier = [part for part in table.parts() if int(part) < year]
    events = LESSON_EVENTS.schema.empty_table()
    if sources:
        evidence = in_known_order(in_threads(read_recent, list(sources)))
        events = replay(evidence, Learner(home.settings.review_agent), read_history(home, earlier))
    years = _years(integers(events["date"]))
    for part in sorted({*table.parts(), *map(str, np.unique(years))} - set(earlier)):
        start, stop = np.searchsorted(years, [int(part), int(part) + 1])
        table.write_part(part, events[start:stop])


def _years(days: np.ndarray) -> np.ndarray:
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970


def update_lessons(run: Run) -> Summary:
    """Write the lessons as they stand after the last event."""
    history = read_history(run.home)
    state = history.at(NEVER)
    findings = FindingHistory.read(run.home).standing(NEVER)
    lessons = [with_proof(one, findings) for one in history.lessons(state, NEVER, state.learned)]
    table = run.home.warehouse.table(LESSONS)
    table.write({WHOLE: LESSONS.from_rows(map(vars, lessons))})
    rows = table.read(["lesson_type", "active"])
    types = rows["lesson_type"].filter(rows["active"]).to_pylist()
    by_type = {name: types.count(name) for name in ("positive", "negative")}
    return {"rows": rows.num_rows, "active": len(types), **by_type}


def lessons_give_orders(home: Home) -> bool:
    """Return whether a prompt can get some lesson as an order. Only then does it matter if they help."""
    lessons = home.warehouse.table(LESSONS).read(["active", "proven"])
    has_proven = any(lessons["proven"].filter(lessons["active"]).to_pylist())
    return has_proven or home.settings.review_agent.offer_unproven_lessons
