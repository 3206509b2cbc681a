"""Brings `lesson_events` and `lessons` up to date, by replaying the known outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reflection_assets.calls.stored import CALL_TABLES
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
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.stamps import Due, Stamps, fingerprint, updating
from reflection_assets.storage.tables import WHOLE, Summary, year_of
from reflection_assets.storage.threads import in_threads


@dataclass(frozen=True)
class _Replayed:
    """The facts of one part of the calls."""

    sources: str  # the fingerprint of its files
    outcomes: int
    last_year: int  # of an exit


def update_lesson_events(home: Home) -> Summary:
    """Replays from the first year whose calls changed. No outcome precedes its call, so the others stand."""
    with updating(home.warehouse, LESSON_EVENTS, _Replayed) as freshness:
        closes = ReplayedCloses(sorted(returns_progress(home).closes_resolved))
        sources = _sources(home)
        inputs = {part: fingerprint(files, home.settings.review_agent) for part, files in sources.items()}
        fresh = {part for part in inputs if freshness.is_fresh(part, inputs[part])}
        stale = {*inputs, *freshness.facts} - fresh
        if stale or not fresh:
            year = min(map(year_of, stale)) if fresh else 0
            done = {
                part for part, facts in freshness.facts.items() if max(year_of(part), facts.last_year) < year
            }
            for part in stale:
                freshness.forget(part)
            needed = {part: files for part, files in sources.items() if part not in done}
            for part, facts in _replay_from(home, year, needed).items():
                freshness.record(part, inputs[part], facts)
        replayed_closes(home).save(closes)
    outcomes = sum(facts.outcomes for facts in freshness.facts.values())
    return {"rows": home.warehouse.table(LESSON_EVENTS).row_count(), "outcomes_learned_from": outcomes}


def _sources(home: Home) -> dict[str, str]:
    """For each measured part of the calls, a fingerprint of its files."""
    tables = [home.warehouse.table(spec).signatures() for spec in CALL_TABLES]
    parts = home.warehouse.table(REALIZED_RETURNS).parts()
    return {part: fingerprint([signatures.get(part) for signatures in tables]) for part in parts}


def _replay_from(home: Home, year: int, sources: dict[str, str]) -> dict[str, _Replayed]:
    """Rewrites the events from `year` on. `sources` are the parts of the calls that reach that far."""
    facts = {}

    def read_recent(part: str) -> pa.Table:
        evidence = evidence_in(home, part).drop_columns("decision_id")
        years = _years(exit_days(evidence["known_at"].to_numpy()))
        facts[part] = _Replayed(sources[part], len(evidence), last_year=int(years.max(initial=0)))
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
    table.create()
    return facts


def _years(days: np.ndarray) -> np.ndarray:
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970


def update_lessons(home: Home) -> Summary:
    """Writes the memory as it stands after the last event."""
    table = home.warehouse.table(LESSONS)
    with updating(home.warehouse, LESSONS, str) as freshness:
        events = _events_fingerprint(home)
        inputs = fingerprint(
            events, home.warehouse.table(FINDING_EVENTS).signatures(), home.settings.review_agent.win_measure
        )
        if not freshness.is_fresh(WHOLE, inputs):
            history = read_history(home)
            standing = history.at(NEVER)
            findings = FindingHistory.read(home).standing(NEVER)
            lessons = [
                with_proof(one, findings) for one in history.lessons(standing, NEVER, standing.learned)
            ]
            table.write({WHOLE: LESSONS.from_rows(map(vars, lessons))})
            freshness.record(WHOLE, inputs, facts=events)
    rows = table.read(["lesson_type", "active"])
    types = rows["lesson_type"].filter(rows["active"]).to_pylist()
    by_type = {name: types.count(name) for name in ("positive", "negative")}
    return {"rows": rows.num_rows, "active": len(types), **by_type}


def lessons_give_orders(home: Home) -> bool:
    """Return whether a prompt can get some lesson as an order. Only then does it matter if they help."""
    lessons = home.warehouse.table(LESSONS).read(["active", "proven"])
    has_proven = any(lessons["proven"].filter(lessons["active"]).to_pylist())
    return has_proven or home.settings.review_agent.offer_unproven_lessons


def _events_fingerprint(home: Home) -> str:
    return fingerprint(home.warehouse.table(LESSON_EVENTS).signatures())


def lessons_due(home: Home) -> Iterator[Due]:
    """If outcomes or events are stored that the next table has not taken in. Settings play no part."""
    progress = returns_progress(home)
    replayed = Stamps(home.warehouse, LESSON_EVENTS, _Replayed).facts
    events_lag = {part: facts.sources for part, facts in replayed.items()} != _sources(home)
    lessons_lag = Stamps(home.warehouse, LESSONS, str).facts.get(WHOLE) != _events_fingerprint(home)
    if progress.rows and (events_lag or lessons_lag):
        yield Due("a run stopped before the lessons", progress.resolved)
