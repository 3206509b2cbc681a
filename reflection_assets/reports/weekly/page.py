"""One HTML page for a week, with no scripts and nothing to fetch, so that it can be mailed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from reflection_assets.domain.wording import money
from reflection_assets.reports.frame import hide_results, total_pnl
from reflection_assets.reports.groups.scorecards import score
from reflection_assets.reports.jinja import render
from reflection_assets.reports.phrases import share
from reflection_assets.reports.prompts.measures import graded, reliability, squared_errors
from reflection_assets.reports.savings import evaluate_heeding
from reflection_assets.reports.timeline import Timeline
from reflection_assets.reports.weekly.facts import WeekReport
from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK, weeks_between

_MOST_CURRENCIES = 3


@dataclass(frozen=True)
class _Line:
    """A running total. Places are in percent of the plot, from its top left."""

    points: str
    zero: float
    shaded_from: float
    high: str
    low: str
    first_day: date
    last_day: date


@dataclass(frozen=True)
class _Rate:
    """A hit rate as a dot, with its interval and a mark to compare it with."""

    label: str
    hit_rate: float
    calls: int
    mark: float
    low: float | None = None
    high: float | None = None
    pending: int | None = None


@dataclass(frozen=True)
class _Chart:
    """The template draws it. Its words stay text, so they are legible at any width and in print."""

    title: str
    caption: str
    line: _Line | None = None
    rates: Sequence[_Rate] = ()


def render_page(timeline: Timeline, facts: WeekReport, prose: str | None) -> str:
    """The week's facts, and charts of the whole record up to its end."""
    record = _record(timeline, facts.week_start)
    return render("weekly.html.j2", facts=facts, prose=prose, zip=zip, **record)


def _record(timeline: Timeline, week: date) -> dict[str, Any]:
    closed = timeline.closed.loc[
        : pd.Timestamp(week), ["date", "conviction", "won", "signed_alpha", "pnl", "currency"]
    ]
    scored = closed.dropna(subset="won")
    if scored.empty:
        return {"charts": []}
    made = timeline.made.loc[: pd.Timestamp(week)].reset_index(drop=True)
    calls = hide_results(made, unless=made["closed_on"] < pd.Timestamp(week + WEEK))
    overall, *cards = score(calls, ("all", "regime", "rating")).to_pylist()
    pnl = total_pnl(scored)
    busiest = scored.dropna(subset="pnl")["currency"].value_counts().index[: min(len(pnl), _MOST_CURRENCIES)]
    totals = [_cumulative_pnl(scored, week, currency) for currency in busiest]
    if scored["signed_alpha"].notna().any():
        totals.append(_cumulative_alpha(scored, week))
    return {
        "pnl": pnl,
        "record": overall,
        "since": scored["date"].min(),
        "heeding": evaluate_heeding(calls).heeding,
        "charts": [
            *totals,
            _hit_rates(cards, "regime"),
            _hit_rates(cards, "rating"),
            _calibration(graded(scored)),
        ],
    }


def _cumulative_alpha(scored: pd.DataFrame, last_week: date) -> _Chart:
    caption = "The alpha of every call, added up, in percent of one call's stake."
    return _cumulative(
        scored["signed_alpha"], last_week, _Chart("Cumulative alpha", caption), "{:+,.0%}".format
    )


def _cumulative_pnl(scored: pd.DataFrame, last_week: date, currency: str) -> _Chart:
    pnl = scored["pnl"].where(scored["currency"] == currency)
    chart = _Chart(f"Cumulative P&L in {currency}", "After fees.")
    return _cumulative(pnl, last_week, chart, lambda amount: money(amount, currency))


def _cumulative(figures: pd.Series, last_week: date, chart: _Chart, show: Callable[[float], str]) -> _Chart:
    weeks = weeks_between(figures.index[0].date(), last_week)
    weekly = figures.groupby("week").sum().reindex(pd.DatetimeIndex(weeks), fill_value=0)
    totals = np.append(0, weekly.cumsum())
    across = np.linspace(0, 100, len(totals))
    down = 100 * (totals.max() - totals) / (np.ptp(totals) or 1)
    is_shaded = len(weeks) > TRAILING_WEEKS
    line = _Line(
        points=" ".join(f"{x:.2f},{y:.2f}" for x, y in zip(across, down, strict=True)),
        zero=down[0],
        shaded_from=across[-TRAILING_WEEKS - 1] if is_shaded else 100,
        high=show(totals.max()),
        low=show(totals.min()),
        first_day=weeks[0],
        last_day=last_week + WEEK,
    )
    shaded = f" The last {TRAILING_WEEKS} weeks are shaded." if is_shaded else ""
    return _Chart(chart.title, f"It ends at {show(totals[-1])}. {chart.caption}{shaded}", line)


def _hit_rates(all_cards: Sequence[dict[str, Any]], grouping: str) -> _Chart:
    cards = [card for card in all_cards if card["group_by"] == grouping and card["scored"]]
    caption = "Bars are 95% intervals. One that crosses the dashed line cannot be told from a coin toss."
    if any(card["hit_rate_low"] is None for card in cards):
        caption += " A dot without a bar rests on too few weeks for one."
    rates = [
        _Rate(
            card["group"].capitalize(),
            card["hit_rate"],
            card["scored"],
            mark=0.5,
            low=card["hit_rate_low"],
            high=card["hit_rate_high"],
            pending=card["pending"],
        )
        for card in cards
    ]
    return _Chart(f"Hit rate by {grouping}", caption, rates=rates)


def _calibration(calls: pd.DataFrame) -> _Chart:
    if calls.empty:
        return _Chart("Calibration", "No closed call has a conviction, so there is nothing to draw.")
    rates = [
        _Rate(
            f"{share(band['mean_conviction'])} sure",
            band["hit_rate"],
            band["calls"],
            mark=band["mean_conviction"],
        )
        for band in reliability(calls).to_dict("records")
    ]
    caption = (
        "Left of its dashed line, calls won less often than their conviction claimed. The Brier score is "
        f"{squared_errors(calls).mean():.3f}: lower is better, and always saying 50% scores 0.250."
    )
    return _Chart("Calibration", caption, rates=rates)
