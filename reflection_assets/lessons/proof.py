"""Decides which lessons may give an order. They pass the same bar as findings, by resting on one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reflection_assets.calls.features import Origin
from reflection_assets.domain.setups import OVER, UNDER
from reflection_assets.findings.history import Finding
from reflection_assets.findings.rules import Condition, Kind
from reflection_assets.lessons.catalog import CATALOG, ROW_OF_ID, LessonType, Statement
from reflection_assets.lessons.history import Lesson

_KIND_OF = {LessonType.NEGATIVE: Kind.AVOID, LessonType.POSITIVE: Kind.FAVOUR}
_TYPICAL_RSI = (25, 37.5, 50, 62.5, 75)  # the middle of each band


def with_proof(lesson: Lesson, standing: Sequence[Finding]) -> Lesson:
    """Return the lesson, marked as proven if a standing finding says the same and its own calls agree."""
    if lesson.helpful <= lesson.harmful or could_be_chance(lesson):
        return lesson
    statement = CATALOG[ROW_OF_ID[lesson.lesson_id]]
    return replace(lesson, proven=True) if any(_covers(one, statement) for one in standing) else lesson


def could_be_chance(lesson: Lesson) -> bool:
    """Return whether the calls for and against a lesson are within two standard errors of a tie."""
    return (lesson.helpful - lesson.harmful) ** 2 < 4 * (lesson.helpful + lesson.harmful)


def _covers(finding: Finding, statement: Statement) -> bool:
    """Return whether a finding gives the same order as a lesson, for the lesson's side and market."""
    agrees = finding.kind == _KIND_OF.get(statement.lesson_type) and finding.side in (None, statement.side)
    return agrees and all(_holds(condition, statement) for condition in finding.rule.conditions)


def _holds(condition: Condition, statement: Statement) -> bool:
    """Return whether a finding's condition is true of the calls that a lesson speaks of."""
    setup, regime = statement.market
    if condition.origin not in (Origin.MARKET, Origin.THESIS):
        return False
    if condition.feature == "rsi":
        return setup.band is not None and bool(condition.admits(np.array(_TYPICAL_RSI[setup.band])))
    trend = {OVER: "over", UNDER: "under"}.get(setup.trend)
    stated = {"regime": regime, "trend": trend, "thesis_basis": statement.basis}
    return stated.get(condition.feature) == condition.value
