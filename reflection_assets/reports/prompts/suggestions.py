"""What to add to the picker's prompt when a mistake repeats or a measure is weak, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reflection_assets.domain.wording import count
from reflection_assets.findings.history import Finding
from reflection_assets.reports.phrases import fine_share, points, share
from reflection_assets.reports.prompts.measures import Measures
from reflection_assets.reports.weeks import TRAILING_WEEKS

_WEAK_BELOW = {
    "fincot_completeness": 0.9,
    "lesson_citation_rate": 0.5,
    "decision_consistency": 0.5,
    "confidence_calibration": 0.05,
}
_TITLES = {
    "fincot_completeness": "Steps are left out",
    "lesson_citation_rate": "Lessons are not cited",
    "decision_consistency": "Conviction does not match the results",
    "confidence_calibration": "Higher conviction does not win more often",
}
_MOST_FINDINGS = 3
_THIN = 30  # graded calls


@dataclass(frozen=True)
class Suggestion:
    """An `instruction` for the prompt, against the `problem` that a weak measure or a finding shows."""

    measure: str  # or the id of a finding
    problem: str
    instruction: str
    subject: str = ""  # of a finding

    @property
    def title(self) -> str:
        """The suggestion's heading in a report."""
        return _TITLES.get(self.measure, f"Your {self.subject} lose more often")


def suggest(week: Measures, trailing: Measures, omissions: Sequence[tuple[str, int]]) -> Iterator[Suggestion]:
    """Yield a suggestion for each weak measure.

    `omissions` has every step, with the number of the week's theses that left it out.
    """
    if _is_weak("fincot_completeness", week):
        left_out = ", ".join(f"{number:,} left out {step}" for step, number in omissions if number)
        yield Suggestion(
            "fincot_completeness",
            f"Theses named {fine_share(week.fincot_completeness)} of the steps, against an aim of "
            f"{_aim('fincot_completeness')}. Of {week.with_steps:,}, {left_out}.",
            "Write every step under its own name, even if only to say that you have no data for it: "
            f"{', '.join(step for step, _ in omissions)}.",
        )
    if _is_weak("lesson_citation_rate", week):
        silent = week.had_lessons - week.cited
        yield Suggestion(
            "lesson_citation_rate",
            f"{silent:,} of {count(week.had_lessons, 'decision')} that had lessons to use cited none. "
            f"The aim is that {_aim('lesson_citation_rate')} cite one.",
            "Name at least one of the lessons shown by its id, and say whether you follow it and why.",
        )

    # One week's outcomes are mostly luck, so the next two must be weak over the trailing weeks as well.
    sample = f"over {count(trailing.graded, 'call')} in {TRAILING_WEEKS} weeks"
    caveat = " That is thin evidence." if trailing.graded < _THIN else ""
    claimed, won = share(trailing.mean_conviction), share(trailing.hit_rate)
    claim = f"On average the calls claimed {claimed} and won {won}."
    if _is_weak("decision_consistency", week, trailing):
        yield Suggestion(
            "decision_consistency",
            f"Conviction agreed with the outcome in {fine_share(week.decision_consistency)} of this week's "
            f"calls, and in {fine_share(trailing.decision_consistency)} {sample}, against an aim of "
            f"{_aim('decision_consistency')}. {claim}{caveat}",
            "Treat conviction as the chance that the call wins. Your calls have won more often than you "
            "said, so go above 5/10 whenever you expect a call to win."
            if trailing.is_too_modest
            else "Treat conviction as the chance that the call wins. Before you go above 5/10, state the "
            "strongest case against the call and why it fails.",
        )
    if _is_weak("confidence_calibration", week, trailing):
        yield Suggestion(
            "confidence_calibration",
            f"Confident calls did little or no better than the rest: {points(week.confidence_calibration)} "
            f"points of hit rate this week, and {points(trailing.confidence_calibration)} {sample}, against "
            f"an aim of {points(_WEAK_BELOW['confidence_calibration'])}. {claim}{caveat}",
            "Your calls below 7/10 have won about as often as the others, or more. Do not mark a call down "
            "unless you can name what is likely to make it lose."
            if trailing.is_too_modest
            else "Give a conviction of 7/10 or more only when two independent signals agree and no lesson "
            "warns against the call.",
        )


def against_findings(standing: Sequence[Finding]) -> Iterator[Suggestion]:
    """Yield a suggestion for each of the costliest mistakes.

    A prompt is a template, so a user's braces must not reach it.
    """
    for finding in standing[:_MOST_FINDINGS]:
        subject = finding.subject.replace("{", "(").replace("}", ")")
        yield Suggestion(
            finding.finding_id,
            finding.evidence,
            f"Avoid {subject}: they have lost in all, and done worse than your others. If you make one, "
            f"say why it differs. ({finding.finding_id})",
            finding.subject,
        )


def _aim(measure: str) -> str:
    """Return the level below which a measure is weak, as a percentage."""
    return share(_WEAK_BELOW[measure])


def _is_weak(measure: str, *periods: Measures) -> bool:
    """Return whether a measure has data and is below its aim in each of these periods."""
    values = [getattr(period, measure) for period in periods]
    return all(value is not None and value < _WEAK_BELOW[measure] for value in values)
