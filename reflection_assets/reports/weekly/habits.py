"""Describes how the picker leans. A habit is not tested, and proves no harm."""

from collections.abc import Iterator, Sequence
from datetime import date

import pandas as pd

from reflection_assets.domain.terms import Side
from reflection_assets.domain.wording import count
from reflection_assets.reports.by_week import window
from reflection_assets.reports.phrases import share
from reflection_assets.reports.timeline import Timeline, WeekFindings
from reflection_assets.reports.weekly.biases import Bias, Kind
from reflection_assets.reports.weeks import TRAILING_WEEKS

_FEWEST_CALLS = 20
_ONE_SIDED = 0.9
_CONCENTRATED = 0.3


def find_habits(timeline: Timeline, weeks: Sequence[date]) -> dict[date, list[Bias]]:
    """The habits in the long and short calls that were made by the end of each of these ascending weeks."""
    made = window(timeline.made, weeks[0], weeks[-1], trailing=True)
    calls = made.loc[made["direction"] != 0, ["direction", "ticker"]]
    return {
        week: [*_leanings(window(calls, week, trailing=True)), *_repeats(timeline.findings(week))]
        for week in weeks
    }


def _leanings(calls: pd.DataFrame) -> Iterator[Bias]:
    if len(calls) < _FEWEST_CALLS:
        return

    def of_all(number: int) -> str:
        period = f"the last {TRAILING_WEEKS} weeks"
        return f"{number:,} of the {len(calls):,} calls made in {period} ({share(number / len(calls))})"

    longs = int((calls["direction"].to_numpy() > 0).sum())
    for side, number in {Side.LONG: longs, Side.SHORT: len(calls) - longs}.items():
        if number / len(calls) >= _ONE_SIDED:
            yield Bias(Kind.HABIT, "one_sided", side, "One-sided", f"{of_all(number)} were {side}.", number)

    by_ticker = calls["ticker"].value_counts(sort=False)
    most = int(by_ticker.max())
    if most / len(calls) >= _CONCENTRATED:
        description = f"{of_all(most)} were on {by_ticker.idxmax()}."
        yield Bias(Kind.HABIT, "concentrated", None, "Concentrated", description, most)


def _repeats(findings: WeekFindings) -> Iterator[Bias]:
    for finding in findings.standing:
        if repeats := findings.repeats[finding.finding_id]:
            description = (
                f"{count(repeats, 'call')} that closed this week went ahead after {finding.finding_id} had "
                f"warned of {finding.subject}."
            )
            yield Bias(Kind.HABIT, "repeats_mistake", None, "Repeats a known mistake", description, repeats)
