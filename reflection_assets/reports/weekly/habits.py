"""Describes how the picker leans. A habit is not tested, and proves no harm."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
import polars as pl
from polars import col

from reflection_assets.domain.terms import Side
from reflection_assets.domain.wording import count
from reflection_assets.reports.by_week import window
from reflection_assets.reports.phrases import share
from reflection_assets.reports.timeline import Timeline, WeekFindings
from reflection_assets.reports.weekly.biases import Bias, BiasKind
from reflection_assets.reports.weeks import TRAILING_WEEKS

_FEWEST_CALLS = 20
_ONE_SIDED = 0.9
_CONCENTRATED = 0.3


def find_habits(timeline: Timeline, weeks: Sequence[date]) -> dict[date, list[Bias]]:
    """Return the habits of the long and short calls, at the end of each of these ascending weeks."""
    made = window(timeline.made, weeks[0], weeks[-1], trailing=True)
    calls = made.select("week", "direction", "ticker").filter(col("direction") != 0)
    return {
        week: [*_leanings(window(calls, week, trailing=True)), *_repeats(timeline.findings(week))]
        for week in weeks
    }


def _leanings(calls: pl.DataFrame) -> Iterator[Bias]:
    """Yield a habit if nearly all of these calls are on one side, and one if many are on one ticker."""
    if len(calls) < _FEWEST_CALLS:
        return

    def of_all(number: int) -> str:
        period = f"the last {TRAILING_WEEKS} weeks"
        return f"{number:,} of the {len(calls):,} calls made in {period} ({share(number / len(calls))})"

    longs = int((calls["direction"].to_numpy() > 0).sum())
    for side, number in {Side.LONG: longs, Side.SHORT: len(calls) - longs}.items():
        if number / len(calls) >= _ONE_SIDED:
            description = f"{of_all(number)} were {side}."
            yield Bias(BiasKind.HABIT, "one_sided", side, "One-sided", description, number)

    most = int(np.bincount(calls["ticker"].to_physical().to_numpy()).max())
    if most / len(calls) >= _CONCENTRATED:
        description = f"{of_all(most)} were on {min(calls['ticker'].mode())}."
        yield Bias(BiasKind.HABIT, "concentrated", None, "Concentrated", description, most)


def _repeats(findings: WeekFindings) -> Iterator[Bias]:
    """Yield a habit for each finding whose warning a call of the week went against."""
    for finding in findings.standing:
        if repeats := findings.repeats[finding.finding_id]:
            description = (
                f"{count(repeats, 'call')} that closed this week went ahead after {finding.finding_id} had "
                f"warned of {finding.subject}."
            )
            title = "Repeats a known mistake"
            yield Bias(BiasKind.HABIT, "repeats_mistake", None, title, description, repeats)
