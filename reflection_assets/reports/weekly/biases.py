"""A week's outcome biases: the findings that stand, and a test of holding losers too long."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any

import polars as pl
from polars import col

from reflection_assets.calls.features import AT_LEAST, AT_MOST
from reflection_assets.domain.terms import Side
from reflection_assets.findings.history import Finding
from reflection_assets.reports.by_week import looking_back, records_by_week, sum_by, window
from reflection_assets.reports.timeline import Timeline
from reflection_assets.reports.weeks import TRAILING_WEEKS
from reflection_assets.stats.blocks import block_weeks
from reflection_assets.stats.significance import bonferroni, compare_means

_FALSE_ALARM_RATE = 0.01  # of the test of holding times, which comes on top of the findings
_FEWEST_CALLS = 10  # losers, and winners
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


def outcome_biases(timeline: Timeline, weeks: Sequence[date]) -> dict[date, list[Bias]]:
    """Return the tested biases at the end of each of these ascending weeks.

    First come the findings, the costliest first. A finding is a kind of call that has lost beyond chance, and
    that later calls still bear out. The test of holding times comes last.
    """
    held = records_by_week(_holding_tests(timeline, weeks))
    return {
        week: [*map(_from_finding, timeline.findings(week).standing), *map(_holds_losers, held[week])]
        for week in weeks
    }


def _from_finding(finding: Finding) -> Bias:
    """Word a finding as a bias, which is named after the feature of its first condition."""
    first = finding.rule.conditions[0]
    name = _NAMES.get((first.feature, first.operator), first.feature)
    title = f"{finding.subject[0].upper()}{finding.subject[1:]} keep losing"
    description = f"{finding.evidence.removesuffix('.')} ({finding.finding_id})."
    return Bias(BiasKind.OUTCOME, name, finding.rule.side, title, description, finding.calls, finding.p_value)


def _holding_tests(timeline: Timeline, weeks: Sequence[date]) -> pl.DataFrame:
    """Return the weeks and sides whose losers were held longer than their winners, over the trailing weeks.

    A holding time is known only afterwards, so no finding can say this.
    """
    closed = window(timeline.closed, weeks[0], weeks[-1], trailing=True)
    holdings = closed.select("week", "direction", "won", held=col("holding_days").cast(pl.Float64))
    calls = holdings.filter(closed["is_evidence"]).drop_nulls()
    won, held = col("won"), col("held")
    terms = calls.select(
        "week",
        "direction",
        calls=~won,
        total=held * ~won,
        other_calls=won,
        other_total=held * won,
        squares=held**2,
    )
    lengths = {week: block_weeks(window(calls, week, trailing=True)["held"]) for week in weeks}
    block = col("weeks_back") // col("week").replace_strict(lengths, return_dtype=pl.Int64)
    trailing = looking_back(sum_by(terms, "week", "direction"), weeks).with_columns(block=block)
    blocks = sum_by(trailing, "week", "direction", "block")
    tested = compare_means(blocks, ["week", "direction"], _FEWEST_CALLS)
    corrected = tested.with_columns(bonferroni(col("p_value")).over("week"))
    return corrected.filter(col("p_value") <= _FALSE_ALARM_RATE)


def _holds_losers(found: dict[str, Any]) -> Bias:
    """Word a row of `_holding_tests` as a bias."""
    side = Side.LONG if found["direction"] > 0 else Side.SHORT
    description = (
        f"Over the last {TRAILING_WEEKS} weeks, {found['calls']:,} losing {side} calls were held "
        f"{found['mean']:.1f} sessions on average, against {found['other_mean']:.1f} for "
        f"{found['other_calls']:,} winners."
    )
    title = f"Losing {side} calls are held too long"
    return Bias(BiasKind.OUTCOME, "holds_losers", side, title, description, found["calls"], found["p_value"])
