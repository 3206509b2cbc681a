"""Replays outcomes in the order in which they became known, and records each change as an event."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import NEVER
from reflection_assets.lessons.catalog import CATALOG, LESSON_IDS
from reflection_assets.lessons.evidence import Outcomes, exit_days
from reflection_assets.lessons.history import History
from reflection_assets.lessons.updates import Learner, Moves
from reflection_assets.storage.arrays import dates, instants, labels
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS


def replay(evidence: pa.Table, learner: Learner, past: History) -> pa.Table:
    """The `lesson_events` that follow `past`, from evidence that is sorted by `known_at`."""
    if not evidence.num_rows:
        return LESSON_EVENTS.schema.empty_table()
    by_close = list(_events_by_close(Outcomes.of(evidence), learner, past))
    events = {name: np.concatenate([close[name] for close in by_close]) for name in by_close[0]}
    changes = {
        "learned": ~events["was_learned"],
        "returned": events["active"] & ~events["was_active"],
        "retired": events["was_active"] & ~events["active"],
        "updated": events["was_learned"],
    }
    first_that_holds = np.argmax(list(changes.values()), axis=0)
    return LESSON_EVENTS.build(
        {
            **{name: values for name, values in events.items() if name in LESSON_EVENTS.schema.names},
            "lesson_id": labels(events["lesson"], LESSON_IDS),
            "date": dates(exit_days(events["close"])),
            "known_at": instants(events["close"]),
            "change": labels(first_that_holds, list(changes)),
            "advice": _first_advice(evidence, past, events["lesson"], events["close"]),
        }
    )


def _events_by_close(outcomes: Outcomes, learner: Learner, past: History) -> Iterator[dict[str, np.ndarray]]:
    """For each close, columns with a row for every lesson that it changed."""
    closes, starts = np.unique(outcomes.known_at, return_index=True)
    # A call moves the lessons that were active when it was made, after so many closes.
    closes_seen = np.searchsorted(np.append(past.closes, closes), outcomes.seen_until(), "right")
    active_after = list(past.active_by_close())
    before = past.at(NEVER)
    for close, (start, stop) in zip(closes, pairwise([*starts, None]), strict=True):
        closing = outcomes[start:stop]
        seen = closes_seen[start:stop]
        cohorts = (learner.moves(closing[seen == count], active_after[count]) for count in np.unique(seen))
        moves = reduce(Moves.plus, cohorts)
        after = learner.learn(before, closing, moves)
        counted = after.helpful + after.harmful != before.helpful + before.harmful
        moved = moves.raised + moves.lowered > 0
        changed = np.flatnonzero(after.learned & (counted | moved | (after.active != before.active)))
        by_lesson = {"was_learned": before.learned, "was_active": before.active, **vars(moves), **vars(after)}
        columns = {name: values[changed] for name, values in by_lesson.items()}
        yield columns | {"lesson": changed, "close": np.full(len(changed), close)}
        active_after.append(after.active)
        before = after


def _first_advice(evidence: pa.Table, past: History, lessons: np.ndarray, closes: np.ndarray) -> pa.Array:
    """For each event: the model's advice if this close is the first to give the lesson any, else null."""
    advised = evidence.filter(evidence["advice"].is_valid())
    texts: list[str | None] = [None] * len(CATALOG)
    advised_at = np.full(len(CATALOG), NEVER)
    for lesson, first in zip(*np.unique(advised["taught"].to_numpy(), return_index=True), strict=True):
        if lesson not in past.advised_at:
            texts[lesson] = advised["advice"][first].as_py()
            advised_at[lesson] = advised["known_at"][first].as_py()
    return pa.array(texts, pa.string()).take(pa.array(lessons, mask=advised_at[lessons] != closes))
