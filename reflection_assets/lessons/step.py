"""Brings `lesson_events` and `lessons` up to date, by replaying every known outcome."""

import numpy as np
import pyarrow.compute as pc

from reflection_assets.clock import NEVER
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import SOURCES, read_evidence
from reflection_assets.lessons.history import History
from reflection_assets.lessons.replay import replay
from reflection_assets.warehouse.arrays import integers
from reflection_assets.warehouse.incremental import Summary, part_notes
from reflection_assets.warehouse.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.warehouse.schemas.market import REALIZED_RETURNS
from reflection_assets.warehouse.store import WHOLE, fingerprint


def update_lesson_events(home: Home) -> Summary:
    warehouse, settings = home.warehouse, home.settings.review_agent
    table = warehouse.table(LESSON_EVENTS)
    with warehouse.lock(LESSON_EVENTS.name):
        closes = sorted(
            close for notes in part_notes(warehouse, REALIZED_RETURNS) for close in notes["closes"]
        )
        inputs = fingerprint([warehouse.table(spec).signatures() for spec in SOURCES], settings)
        state = warehouse.load_state(LESSON_EVENTS.name)
        if state.get("tables") != [inputs, fingerprint(table.signatures())]:
            evidence = read_evidence(home)
            events = replay(evidence, settings)
            years, starts = np.unique(integers(pc.year(events["date"])), return_index=True)
            stops = [*starts[1:], events.num_rows]
            table.write(
                {
                    str(year): events[start:stop]
                    for year, start, stop in zip(years, starts, stops, strict=False)
                }
            )
            state = {"tables": [inputs, fingerprint(table.signatures())], "outcomes": evidence.num_rows}
        warehouse.save_state(LESSON_EVENTS.name, state | {"closes": closes})
    return {"rows": table.row_count(), "outcomes_learned_from": state["outcomes"]}


def update_lessons(home: Home) -> Summary:
    warehouse, win_measure = home.warehouse, home.settings.review_agent.win_measure
    events, table = warehouse.table(LESSON_EVENTS), warehouse.table(LESSONS)
    with warehouse.lock(LESSONS.name):
        inputs = fingerprint(events.signatures(), win_measure)
        if warehouse.load_state(LESSONS.name).get("tables") != [inputs, table.signature(WHOLE)]:
            history = History(events.read(), win_measure)
            standing = history.at(NEVER)
            table.write(
                {WHOLE: LESSONS.from_rows(map(vars, history.lessons(standing, NEVER, standing.learned)))}
            )
            warehouse.save_state(LESSONS.name, {"tables": [inputs, table.signature(WHOLE)]})
    rows = table.read(["lesson_type", "active"])
    types = rows["lesson_type"].filter(rows["active"]).to_pylist()
    return {
        "rows": rows.num_rows,
        "active": len(types),
        **{name: types.count(name) for name in ("positive", "negative")},
    }
