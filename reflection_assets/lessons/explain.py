"""Explains a lesson's counts and confidence by the decisions behind them."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from reflection_assets.calls.frame import load_calls
from reflection_assets.errors import InputError
from reflection_assets.findings.history import FindingHistory
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import IS_HOLD, OPPOSITE, ROW_OF_ID
from reflection_assets.lessons.evidence import Outcomes, evidence_of, exit_days
from reflection_assets.lessons.history import Lesson, read_history
from reflection_assets.lessons.proof import with_proof
from reflection_assets.lessons.updates import Learner
from reflection_assets.storage.arrays import dates


@dataclass(frozen=True)
class Contribution:
    """What one closed call did to a lesson. `factor` is what it multiplied the confidence by."""

    decision_id: str
    exit_date: date
    borne_out: bool | None  # None: made in a similar market, not under the lesson's own conditions
    factor: float
    confidence_after: float  # after all the calls of that close


def explain_lesson(home: Home, lesson_id: str, cutoff: int) -> tuple[Lesson, list[Contribution]]:
    """Return a lesson as of the cutoff, and each call that counted for it or moved it, oldest first."""
    history = read_history(home)
    state = history.at(cutoff)
    row = ROW_OF_ID.get("L-" + lesson_id.strip().lower().removeprefix("l-"))
    if row is None or not state.learned[row]:
        raise InputError(f"There is no lesson {lesson_id}. `reflection-assets lessons` lists them.")
    evidence = evidence_of(home, load_calls(home))
    outcomes = Outcomes.of(evidence)
    was_active = history.active_by_close()[history.closes_seen(outcomes.seen_until()), row]
    factors = Learner(home.settings.review_agent).factors(row, outcomes, was_active)
    is_counted = np.isin(outcomes.taught, [row, OPPOSITE[row]])
    borne_out = outcomes.good if IS_HOLD[row] else outcomes.taught == row
    columns = {
        "decision_id": evidence["decision_id"].to_arrow(),
        "exit_date": dates(exit_days(outcomes.known_at)),
        "borne_out": pa.array(borne_out, mask=~is_counted),
        "factor": factors,
        "confidence_after": history.confidence_of(row, outcomes.known_at),
    }
    behind = pa.table(columns).filter((is_counted | (factors != 1)) & (outcomes.known_at <= cutoff))
    lesson = with_proof(history.lesson(row, state, cutoff), FindingHistory.read(home).standing(cutoff))
    return lesson, [Contribution(**call) for call in behind.to_pylist()]
