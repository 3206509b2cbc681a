"""A week's outcome biases: the findings that stand, and a test of holding losers too long."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any

import pandas as pd

from reflection_assets.calls.features import AT_LEAST, AT_MOST
from reflection_assets.calls.statistics import block_weeks, bonferroni, compare_means
from reflection_assets.domain.terms import Side
from reflection_assets.findings.history import Finding
from reflection_assets.reports.by_week import looking_back, records_by_week, window
from reflection_assets.reports.timeline import Timeline
from reflection_assets.reports.weeks import TRAILING_WEEKS

_FALSE_ALARM_RATE = 0.01  # of the test of holding times, which comes on top of the findings
_FEWEST_CALLS = 10  # losers, and winners
_NAMES = {
    ("rsi", AT_LEAST): "rsi_band",
    ("rsi", AT_MOST): "rsi_band",
    ("conviction", AT_LEAST): "overconfidence",
}


class Kind(StrEnum):
    OUTCOME = "outcome"  # has passed a test
    HABIT = "habit"  # is only described


@dataclass(frozen=True)
class Bias:
    """An entry of a report's `biases`."""

    kind: Kind
    name: str
    side: Side | None
    title: str
    description: str
    calls: int
    p_value: float | None = None


def outcome_biases(timeline: Timeline, weeks: Sequence[date]) -> dict[date, list[Bias]]:
    """At the end of each of these ascending weeks, the costliest first."""
    held = records_by_week(_holding_tests(timeline, weeks))
    return {
        week: [*map(_from_finding, timeline.findings(week).standing), *map(_holds_losers, held[week])]
        for week in weeks
    }


def _from_finding(finding: Finding) -> Bias:
    first = finding.rule.conditions[0]
    name = _NAMES.get((first.feature, first.operator), first.feature)
    title = f"{finding.subject[0].upper()}{finding.subject[1:]} keep losing"
    description = f"{finding.evidence.removesuffix('.')} ({finding.finding_id})."
    return Bias(Kind.OUTCOME, name, finding.rule.side, title, description, finding.calls, finding.p_value)


def _holding_tests(timeline: Timeline, weeks: Sequence[date]) -> pd.DataFrame:
    """The weeks and sides whose losers were held longer than their winners, over the trailing weeks.

    A holding time is known only afterwards, so no finding can say this.
    """
    closed = window(timeline.closed, weeks[0], weeks[-1], trailing=True)
    calls = closed[closed["is_evidence"] & closed["holding_days"].notna()]
    lost = calls["won"] == 0
    scores = -calls["holding_days"]
    terms = {
        "direction": calls["direction"],
        "calls": lost,
        "total": scores * lost,
        "other_calls": ~lost,
        "other_total": scores * ~lost,
        "squares": scores**2,
    }
    trailing = looking_back(pd.DataFrame(terms).groupby(["week", "direction"]).sum(), weeks)
    lengths = [block_weeks(window(calls["holding_days"], week, trailing=True)) for week in weeks]
    length = pd.Series(lengths, pd.DatetimeIndex(weeks)).reindex(trailing.index)
    trailing["block"] = trailing.pop("weeks_back") // length
    tested = compare_means(trailing.groupby(["week", "direction", "block"]).sum(), _FEWEST_CALLS)
    tested["p_value"] = bonferroni(tested["p_value"], tested.groupby("week").transform("size"))
    return tested[tested["p_value"] <= _FALSE_ALARM_RATE]


def _holds_losers(found: dict[str, Any]) -> Bias:
    side = Side.LONG if found["direction"] > 0 else Side.SHORT
    description = (
        f"Over the last {TRAILING_WEEKS} weeks, {found['calls']:,} losing {side} calls were held "
        f"{abs(found['mean']):.1f} sessions on average, against {abs(found['other_mean']):.1f} for "
        f"{found['other_calls']:,} winners."
    )
    title = f"Losing {side} calls are held too long"
    return Bias(Kind.OUTCOME, "holds_losers", side, title, description, found["calls"], found["p_value"])
