"""The chart on a week's page: what each of the trailing weeks made."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from reflection_assets.domain.wording import amounts, long_date
from reflection_assets.reports.weekly.results import Results
from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK


class Bar(NamedTuple):
    """One week in a chart. Its height is a share of the chart's, and negative for a loss."""

    weeks_back: int
    height: float
    label: str


class WeeklyBars(NamedTuple):
    """A chart of the trailing weeks. `top` is the height of the highest bar, or 0."""

    caption: str
    bars: list[Bar]
    top: float


def weekly_bars(week: date, results: Mapping[date, Results]) -> WeeklyBars | None:
    """Chart the P&L of the weeks up to `week` if it is in one currency, and otherwise their mean alpha.

    There is no chart of fewer than two weeks.
    """
    weeks = {back: results[day] for back in range(TRAILING_WEEKS) if (day := week - back * WEEK) in results}
    currencies = {currency for one in weeks.values() for currency in one.pnl}
    if len(currencies) == 1:
        measure = f"P&L in {min(currencies)}"
        figures = {back: (sum(one.pnl.values()), amounts(one.pnl)) for back, one in weeks.items() if one.pnl}
    else:
        measure = "Mean alpha"
        measured = {back: one for back, one in weeks.items() if one.with_alpha}
        figures = {back: (one.mean_alpha or 0.0, one.alpha_text) for back, one in measured.items()}
    heights = [0.0, *(figure for figure, _ in figures.values())]
    low, high = min(heights), max(heights)
    if len(figures) < 2 or low == high:
        return None
    bars = [
        Bar(back, round(figure / (high - low), 4), f"Week of {long_date(week - back * WEEK)}: {words}")
        for back, (figure, words) in figures.items()
    ]
    worst, best = min(figures.values())[1], max(figures.values())[1]
    caption = f"{measure} in each of the last {TRAILING_WEEKS} weeks, from {worst} to {best}."
    return WeeklyBars(f"{caption} This week is on the right.", bars, round(high / (high - low), 4))
