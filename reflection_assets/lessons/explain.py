"""Why a lesson has its confidence: the decisions behind it."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from reflection_assets.domain.clock import from_day_number
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import HOLD, LESSON_IDS
from reflection_assets.lessons.evidence import Evidence, read_evidence
from reflection_assets.lessons.history import History, Lesson, read_events
from reflection_assets.lessons.learning import LOWER, RAISE, Rules
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS


@dataclass(frozen=True)
class Contribution:
    decision_id: str
    exit_date: date
    borne_out: bool | None  # None: made in a similar market, not under the lesson's own conditions
    factor: float
    confidence_after: float  # after all the calls of that close


def explain_lesson(home: Home, lesson_id: str, cutoff: int) -> tuple[Lesson, list[Contribution]]:
    settings = home.settings.review_agent
    history = History(read_events(home.warehouse.table(LESSON_EVENTS)), settings.win_measure)
    standing, canonical = history.at(cutoff), "L-" + lesson_id.strip().lower().removeprefix("l-")
    if canonical not in LESSON_IDS or not standing.learned[code := LESSON_IDS.index(canonical)]:
        raise InputError(f"There is no lesson {lesson_id}. `reflection-assets lessons` lists them.")
    rows = read_evidence(home)
    outcomes = Evidence.of(rows)
    moved = Rules(settings).moved_by(code, outcomes, history.was_active(code, outcomes.seen_until()))
    own = (outcomes.taught() == code) | (outcomes.contradicted() == code)
    borne_out = np.where(outcomes.side == HOLD, outcomes.good, outcomes.taught() == code)
    behind = np.flatnonzero((own | (moved != 0)) & (outcomes.known_at <= cutoff))
    after = history.confidence_of(code, outcomes.known_at[behind]).tolist()
    return history.lesson(code, standing, cutoff), [
        Contribution(
            key,
            from_day_number(outcomes.exit_day[row]),
            bool(borne_out[row]) if own[row] else None,
            (1.0, RAISE, LOWER)[moved[row]],
            confidence,
        )
        for row, key, confidence in zip(
            behind, rows["decision_id"].take(behind).to_pylist(), after, strict=True
        )
    ]
