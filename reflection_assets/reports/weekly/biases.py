"""A week's outcome biases: the findings that stand, and the habits that the diagnosis proves."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from reflection_assets.calls.features import AT_LEAST, AT_MOST
from reflection_assets.diagnosis.catalog import Row, stands_out
from reflection_assets.diagnosis.habits import MORE_THAN_CHANCE
from reflection_assets.domain.terms import Side
from reflection_assets.findings.history import Finding
from reflection_assets.reports.weeks import TRAILING_WEEKS

_NAMES = {
    ("rsi", AT_LEAST): "rsi_band",
    ("rsi", AT_MOST): "rsi_band",
    ("conviction", AT_LEAST): "overconfidence",
}


class BiasKind(StrEnum):
    """How much evidence a bias has."""

    OUTCOME = "outcome"  # has passed a test
    HABIT = "habit"  # is only described


@dataclass(frozen=True)
class Bias:
    """An entry of a report's `biases`."""

    kind: BiasKind
    name: str
    side: Side | None
    title: str
    description: str
    calls: int
    p_value: float | None = None


def outcome_biases(findings: Sequence[Finding], points: Sequence[Row]) -> list[Bias]:
    """Return a week's tested biases: its standing findings, and then its proven habits."""
    return [*map(_from_finding, findings), *map(_from_habit, filter(stands_out, points))]


def _from_finding(finding: Finding) -> Bias:
    """Word a finding as a bias, which is named after the feature of its first condition."""
    first = finding.rule.conditions[0]
    name = _NAMES.get((first.feature, first.operator), first.feature)
    title = f"{finding.subject[0].upper()}{finding.subject[1:]} keep losing"
    description = f"{finding.evidence.removesuffix('.')} ({finding.finding_id})."
    return Bias(BiasKind.OUTCOME, name, finding.rule.side, title, description, finding.calls, finding.p_value)


def _from_habit(point: Row) -> Bias:
    """Word a habit that the trailing weeks prove as a bias."""
    description = (
        f"This is of the last {TRAILING_WEEKS} weeks. {point['detail'].replace(MORE_THAN_CHANCE, '')}"
    )
    return Bias(
        BiasKind.OUTCOME,
        point["name"],
        None,
        point["headline"],
        description,
        point["calls"],
        point["p_value"],
    )
