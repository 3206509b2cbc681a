"""Replays outcomes in the order in which they became known, and records each change as an event.

A *close* here is a moment at which some results became known. An *event* is a row of `lesson_events`: one
lesson as a close left it.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from reflection_assets.domain.claims import claims_a_result
from reflection_assets.domain.clock import NEVER
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import LESSON_IDS
from reflection_assets.lessons.evidence import Outcomes, exit_days
from reflection_assets.lessons.history import LessonHistory
from reflection_assets.lessons.updates import Learner
from reflection_assets.storage.arrays import dates, instants, integers, labels
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS


def replayed_from(home: Home, events: pa.Table, evidence: pl.DataFrame, moment: int) -> LessonHistory:
    """Return a history that keeps the `events` before a moment, and replays the evidence from then on."""
    review = home.settings.review_agent
    past = LessonHistory(events[: integers(events["known_at"]).searchsorted(moment)], review.win_measure)
    later = replay(evidence.filter(pl.col("known_at") >= moment), Learner(review), past)
    return LessonHistory(pa.concat_tables([past.events, later]), review.win_measure)


def replay(evidence: pl.DataFrame, learner: Learner, past: LessonHistory) -> pa.Table:
    """Return the `lesson_events` that follow `past`, from evidence that is sorted by `known_at`."""
    if evidence.is_empty():
        return LESSON_EVENTS.no_rows
    by_close = list(_events_by_close(Outcomes.of(evidence), learner, past))
    events = {name: np.concatenate([close[name] for close in by_close]) for name in by_close[0]}
    changes = {
        "learned": ~events["was_learned"],
        "returned": events["active"] & ~events["was_active"],
        "retired": events["was_active"] & ~events["active"],
        "updated": events["was_learned"],
    }
    first_that_holds = np.argmax(list(changes.values()), axis=0)
    columns = {
        **{name: values for name, values in events.items() if name in LESSON_EVENTS.schema.names},
        "lesson_id": labels(events["lesson"], LESSON_IDS),
        "date": dates(exit_days(events["close"])),
        "known_at": instants(events["close"]),
        "change": labels(first_that_holds, list(changes)),
        "advice": _first_advice(evidence, past, events["lesson"], events["close"]),
    }
    return LESSON_EVENTS.build(columns)


def _events_by_close(
    outcomes: Outcomes, learner: Learner, past: LessonHistory
) -> Iterator[dict[str, np.ndarray]]:
    """Learn from each close in turn, and yield columns with a row for every lesson that it changed."""
    closes, starts = np.unique(outcomes.known_at, return_index=True)
    # A call moves the lessons that were active when it was made, after so many closes.
    closes_seen = np.searchsorted(np.append(past.closes, closes), outcomes.seen_until(), "right")
    active_after = list(past.active_by_close())
    before = past.at(NEVER)
    for close, (start, stop) in zip(closes, pairwise([*starts, None]), strict=True):
        closing = outcomes[start:stop]
        seen = closes_seen[start:stop]
        moves = [learner.moves(closing[seen == count], active_after[count]) for count in np.unique(seen)]
        raised, lowered = sum(moves[1:], moves[0])
        after = learner.learn(before, closing, raised, lowered)
        counted = after.helpful + after.harmful != before.helpful + before.harmful
        moved = raised + lowered > 0
        changed = np.flatnonzero(after.learned & (counted | moved | (after.active != before.active)))
        by_lesson = {"was_learned": before.learned, "was_active": before.active, **vars(after)}
        by_lesson |= {"raised": raised, "lowered": lowered}
        columns = {name: values[changed] for name, values in by_lesson.items()}
        yield columns | {"lesson": changed, "close": np.full(len(changed), close)}
        active_after.append(after.active)
        before = after


def _first_advice(
    evidence: pl.DataFrame, past: LessonHistory, lessons: np.ndarray, closes: np.ndarray
) -> pa.Array:
    """Return, for each event, the model's advice if its close is the first to give the lesson any.

    Advice that claims a result is left out, since only the lesson's own counts may do that.
    """
    firsts = evidence.drop_nulls("advice").unique("taught", keep="first")
    sound = [advice for advice in firsts["advice"] if not claims_a_result(advice)]
    firsts = firsts.select("taught", "known_at", "advice").filter(
        ~pl.col("taught").is_in(list(past.advised_at)), pl.col("advice").is_in(sound)
    )
    events = pl.DataFrame({"taught": lessons, "known_at": closes})
    return events.join(firsts, on=events.columns, how="left", maintain_order="left")["advice"].to_arrow()
