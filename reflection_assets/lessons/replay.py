"""Replays outcomes in the order in which they became known, and records each change."""

import numpy as np
import pyarrow as pa

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.domain.clock import NEVER
from reflection_assets.lessons.catalog import LESSON_IDS, SIZE
from reflection_assets.lessons.evidence import Evidence
from reflection_assets.lessons.history import History
from reflection_assets.lessons.learning import Rules, Standing
from reflection_assets.storage.arrays import dates, instants, labels
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS

_CHANGES = ("updated", "learned", "returned", "retired")


def replay(rows: pa.Table, settings: ReviewSettings, earlier: pa.Table | None = None) -> pa.Table:
    """The `lesson_events` of evidence rows that are sorted by `known_at`, and follow the `earlier` events."""
    if not rows.num_rows:
        return LESSON_EVENTS.schema.empty_table()
    past = History(LESSON_EVENTS.schema.empty_table() if earlier is None else earlier, settings.win_measure)
    evidence, rules, standing = Evidence.of(rows), Rules(settings), past.at(NEVER)
    closes, starts = np.unique(evidence.known_at, return_index=True)
    # For each call, the last close that the memory had seen when it was made.
    moments = np.concatenate([[-1], past.closes, closes])
    seen = moments[np.searchsorted(moments, evidence.seen_until(), "right") - 1]
    active_after = {close: past.at(close).active for close in np.unique(seen[seen < closes[0]]).tolist()}
    events = []
    for close, start, stop in zip(closes.tolist(), starts, [*starts[1:], len(evidence)], strict=True):
        outcomes, made_after = evidence[start:stop], seen[start:stop]
        moves = np.zeros((2, SIZE), np.int64)
        for moment in np.unique(made_after).tolist():
            moves += rules.moves(outcomes[made_after == moment], active_after[moment])
        before, standing = standing, rules.learn(standing, outcomes, moves)
        active_after[close] = standing.active
        events.append(_events(before, standing, moves))

    columns = {name: np.concatenate([event[name] for event in events]) for name in events[0]}
    steps = np.repeat(np.arange(len(closes)), [len(event["lesson"]) for event in events])
    lessons = columns.pop("lesson")
    return LESSON_EVENTS.build(
        columns
        | {
            "lesson_id": labels(lessons, LESSON_IDS),
            "date": dates(evidence.exit_day[starts][steps]),
            "known_at": instants(closes[steps]),
            "change": labels(columns["change"], _CHANGES),
            "advice": _first_advice(rows, past, closes[steps] * SIZE + lessons),
        }
    )


def _events(before: Standing, after: Standing, moves: np.ndarray) -> dict[str, np.ndarray]:
    counted = after.helpful + after.harmful != before.helpful + before.harmful
    changed = np.flatnonzero(after.learned & (counted | moves.any(0) | (after.active != before.active)))
    was, now = before.active[changed], after.active[changed]
    return {
        "lesson": changed,
        "change": np.where(before.learned[changed], 2 * (now & ~was) + 3 * (was & ~now), 1),
        "raised": moves[0, changed],
        "lowered": moves[1, changed],
        "confidence": after.confidence[changed],
        "helpful": after.helpful[changed],
        "harmful": after.harmful[changed],
        "active": now,
    }


def _first_advice(rows: pa.Table, past: History, event_keys: np.ndarray) -> pa.ChunkedArray:
    """The model's advice, on the event of the first outcome that gave its lesson any."""
    advised = np.flatnonzero(rows["advice"].is_valid().to_numpy())
    outcomes = Evidence.of(rows)[advised]
    lessons, first = np.unique(outcomes.taught(), return_index=True)
    first = first[~np.isin(lessons, list(past.advice))]
    source = np.full(len(event_keys), -1)
    source[np.searchsorted(event_keys, outcomes.known_at[first] * SIZE + outcomes.taught()[first])] = advised[
        first
    ]
    return rows["advice"].take(pa.array(source, mask=source < 0))
