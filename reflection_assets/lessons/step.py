"""Brings `lesson_events` and `lessons` up to date, by replaying the known outcomes."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from reflection_assets.domain.clock import NEVER
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import SOURCES, in_known_order, read_part_evidence
from reflection_assets.lessons.history import History, read_events
from reflection_assets.lessons.replay import replay
from reflection_assets.outcomes.returns.step import returns_progress
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.freshness import Due, fingerprint
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.storage.tables import WHOLE, Summary, year_of
from reflection_assets.storage.threads import in_threads


def update_lesson_events(home: Home) -> Summary:
    warehouse = home.warehouse
    table = warehouse.table(LESSON_EVENTS)
    with warehouse.lock(LESSON_EVENTS.name):
        closes = sorted(returns_progress(home).closes_resolved)
        inputs = _inputs(home)
        state, settings = warehouse.load_state(LESSON_EVENTS.name), home.settings.review_agent
        parts = state["parts"] if state.get("output") == fingerprint(table.signatures(), settings) else {}
        changed = [
            part for part in {*inputs, *parts} if parts.get(part, {}).get("inputs") != inputs.get(part)
        ]
        if changed or not parts:
            # No outcome precedes its decision, so the years before the first changed one stand.
            parts = _replay_from(home, min(year_of(part) for part in changed) if parts else 0, inputs, parts)
        output = fingerprint(table.signatures(), settings)
        warehouse.save_state(LESSON_EVENTS.name, {"output": output, "parts": parts, "closes": closes})
    return {
        "rows": table.row_count(),
        "outcomes_learned_from": sum(notes["outcomes"] for notes in parts.values()),
    }


def lessons_due(home: Home) -> Iterator[Due]:
    progress = returns_progress(home)
    if progress.rows and _lags(home):
        yield Due("a run stopped before the lessons", progress.resolved)


def _lags(home: Home) -> bool:
    """Whether outcomes or events are stored that the next table has not taken in."""
    warehouse = home.warehouse
    replayed = warehouse.load_state(LESSON_EVENTS.name).get("parts", {})
    if {part: notes["inputs"] for part, notes in replayed.items()} != _inputs(home):
        return True
    return warehouse.load_state(LESSONS.name).get("events") != fingerprint(
        warehouse.table(LESSON_EVENTS).signatures()
    )


def _inputs(home: Home) -> dict[str, str]:
    sources = [home.warehouse.table(spec).signatures() for spec in SOURCES]
    return {part: fingerprint([source.get(part) for source in sources]) for part in sources[0]}


def _replay_from(
    home: Home, year: int, inputs: dict[str, str], noted: dict[str, Summary]
) -> dict[str, Summary]:
    """Rewrites the events from `year` on, and gives the notes on each part of the evidence."""
    table = home.warehouse.table(LESSON_EVENTS)
    needed = [part for part in inputs if year_of(part) >= year or noted[part]["last_year"] >= year]
    evidence = in_threads(partial(read_part_evidence, home), needed)
    notes = {part: noted[part] for part in inputs if part not in needed}
    for position, (part, rows) in enumerate(zip(needed, evidence, strict=True)):
        years = _years(rows["exit_day"].to_numpy())
        notes[part] = {
            "inputs": inputs[part],
            "outcomes": rows.num_rows,
            "last_year": int(years.max(initial=0)),
        }
        evidence[position] = rows.drop_columns("decision_id").filter(years >= year)

    standing = [part for part in table.parts() if int(part) < year]
    events = LESSON_EVENTS.schema.empty_table()
    if evidence:
        events = replay(in_known_order(evidence), home.settings.review_agent, read_events(table, standing))
    years = _years(integers(events["date"]))
    for part in sorted({*table.parts(), *map(str, np.unique(years))} - set(standing)):
        table.write_part(part, events[slice(*np.searchsorted(years, [int(part), int(part) + 1]))])
    table.create()
    return notes


def _years(days: np.ndarray) -> np.ndarray:
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970


def update_lessons(home: Home) -> Summary:
    warehouse, win_measure = home.warehouse, home.settings.review_agent.win_measure
    events, table = warehouse.table(LESSON_EVENTS), warehouse.table(LESSONS)
    with warehouse.lock(LESSONS.name):
        inputs = {"events": fingerprint(events.signatures()), "win_measure": win_measure}
        if warehouse.load_state(LESSONS.name) != inputs | {"output": table.signature(WHOLE)}:
            history = History(read_events(events), win_measure)
            standing = history.at(NEVER)
            table.write(
                {WHOLE: LESSONS.from_rows(map(vars, history.lessons(standing, NEVER, standing.learned)))}
            )
            warehouse.save_state(LESSONS.name, inputs | {"output": table.signature(WHOLE)})
    rows = table.read(["lesson_type", "active"])
    types = rows["lesson_type"].filter(rows["active"]).to_pylist()
    return {
        "rows": rows.num_rows,
        "active": len(types),
        **{name: types.count(name) for name in ("positive", "negative")},
    }
