"""What to add to the picker's prompt when a measure is weak, and the decisions that show why."""

from dataclasses import dataclass

import numpy as np

from reflection_assets.domain.wording import count
from reflection_assets.review.calls import HIGH_CONVICTION
from reflection_assets.review.phrases import points, share
from reflection_assets.review.prompts.measures import Measures, graded, is_consistent
from reflection_assets.review.timeline import Timeline
from reflection_assets.review.weeks import TRAILING_WEEKS

_WEAK_BELOW = {
    "fincot_completeness": 0.9,
    "lesson_citation_rate": 0.5,
    "decision_consistency": 0.5,
    "confidence_calibration": 0.05,
}
_EXAMPLES = 2
_THIN = 30  # graded calls


@dataclass(frozen=True)
class Suggestion:
    measure: str
    problem: str
    instruction: str
    examples: list[int]  # rows of the calls


def suggest(
    timeline: Timeline, made: np.ndarray, closed: np.ndarray, week: Measures, trailing: Measures
) -> list[Suggestion]:
    calls, suggestions = timeline.calls, []
    theses, rows = made[timeline.has_thesis[made]], graded(calls, closed)
    rows = rows[np.argsort(-calls.conviction[rows], kind="stable")]
    sample = f"over {count(trailing.graded, 'call')} in {TRAILING_WEEKS} weeks"
    caveat = " That is thin evidence." if trailing.graded < _THIN else ""

    def add(measure: str, problem: str, instruction: str, examples: np.ndarray) -> None:
        suggestions.append(Suggestion(measure, problem, instruction, examples[:_EXAMPLES].tolist()))

    if _is_weak("fincot_completeness", week):
        missing = ~timeline.has_step[theses]
        skipped = [
            (step, number) for step, number in zip(timeline.steps, missing.sum(axis=0), strict=True) if number
        ]
        add(
            "fincot_completeness",
            f"Theses named {share(week.fincot_completeness)} of the steps. Of {week.theses:,}, "
            + ", ".join(f"{number:,} left out {step}" for step, number in skipped)
            + ".",
            "Write every step under its own name, even if only to say that you have no data for it: "
            f"{', '.join(timeline.steps)}.",
            theses[np.argsort(-missing.sum(axis=1), kind="stable")[: missing.any(axis=1).sum()]],
        )
    if _is_weak("lesson_citation_rate", week):
        silent = theses[timeline.had_lessons[theses] & ~timeline.cites[theses]]
        add(
            "lesson_citation_rate",
            f"{len(silent):,} of {count(week.had_lessons, 'decision')} that had lessons to use cited none.",
            "Name at least one of the lessons shown by its id, and say whether you follow it and why.",
            silent,
        )
    # One week's outcomes are mostly luck, so these two must be weak over the trailing weeks as well.
    if _is_weak("decision_consistency", week, trailing):
        add(
            "decision_consistency",
            f"Conviction agreed with the outcome in {share(week.decision_consistency)} of this week's calls, "
            f"and in {share(trailing.decision_consistency)} {sample}.{caveat}",
            "Treat conviction as the chance that the call wins. Before you go above 5/10, state the "
            "strongest case against the call and why it fails.",
            rows[~is_consistent(calls, rows)],
        )
    if _is_weak("confidence_calibration", week, trailing):
        sure_losses = (calls.conviction[rows] >= HIGH_CONVICTION) & (calls.won[rows] == 0)
        unsure_wins = (calls.conviction[rows] < HIGH_CONVICTION) & (calls.won[rows] == 1)
        add(
            "confidence_calibration",
            f"Confident calls did little or no better than the rest: {points(week.confidence_calibration)} "
            f"points of hit rate this week, and {points(trailing.confidence_calibration)} {sample}.{caveat}",
            "Give a conviction of 7/10 or more only when two independent signals agree and no lesson warns "
            "against the call.",
            rows[sure_losses | unsure_wins],
        )
    return suggestions


def _is_weak(measure: str, *periods: Measures) -> bool:
    values = [getattr(period, measure) for period in periods]
    return all(value is not None and value < _WEAK_BELOW[measure] for value in values)
