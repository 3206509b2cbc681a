"""Computes the facts of many weeks at once."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from reflection_assets.home import Home
from reflection_assets.review.by_week import of_weeks, records_by_week, sum_by, window
from reflection_assets.review.frame import pnl_by_group, total_pnl
from reflection_assets.review.theses import with_quotes
from reflection_assets.review.timeline import Timeline
from reflection_assets.review.weekly.biases import outcome_biases
from reflection_assets.review.weekly.facts import NotableCall, Results, WeekFacts
from reflection_assets.review.weekly.habits import find_habits
from reflection_assets.review.weeks import WEEK

_BREAKDOWNS = ("rating", "regime", "source")
_MOST_SOURCES = 25
_NOTABLE_CALLS = 3


def gather_facts(home: Home, timeline: Timeline, weeks: Sequence[date]) -> list[WeekFacts]:
    """`weeks` are in ascending order."""
    closed = window(timeline.closed, weeks[0], weeks[-1])
    biases = outcome_biases(timeline, weeks)
    habits = find_habits(timeline, weeks)
    breakdowns = {column: records_by_week(_breakdown(timeline, closed, column)) for column in _BREAKDOWNS}
    notable = records_by_week(with_quotes(home, of_weeks(_best_and_worst(closed), weeks)))
    outcomes = timeline.closed[["won", "signed_alpha", "pnl", "currency"]]
    profits = {column: pnl_by_group(closed, ["week", column]) for column in _BREAKDOWNS}
    closing_days = timeline.made["closed_on"]

    def facts_of(week: date) -> WeekFacts:
        pending = timeline.pending(week)
        calls = [NotableCall(**call) for call in notable[week]]
        return WeekFacts(
            week_start=week,
            win_measure=home.settings.review_agent.win_measure,
            made=len(window(closing_days, week)),
            long_pending=pending - _still_pending(window(closing_days, week, trailing=True), week),
            week=_results(window(outcomes, week), pending),
            trailing=_results(window(outcomes, week, trailing=True), pending),
            outcome_biases=biases[week],
            tests_run=timeline.findings(week).rules_tested,
            habits=habits[week],
            breakdowns={
                column: [
                    Results(**group, pnl=profits[column].get((pd.Timestamp(week), group["name"]), {}))
                    for group in groups[week]
                ]
                for column, groups in breakdowns.items()
            },
            best=[call for call in reversed(calls) if call.merit > 0],
            worst=[call for call in calls if call.merit < 0],
            lessons=timeline.lesson_changes(week),
        )

    return [facts_of(week) for week in weeks]


def _results(closed: pd.DataFrame, pending: int) -> Results:
    """In NumPy, as it runs twice for every week."""
    won = _known(closed["won"])
    alphas = _known(closed["signed_alpha"])
    return Results(
        name="all",
        closed=len(closed),
        scored=len(won),
        wins=int(won.sum()),
        hit_rate=float(won.mean()) if len(won) else None,
        mean_alpha=float(alphas.mean()) if len(alphas) else None,
        pending=pending,
        pnl=total_pnl(closed),
    )


def _known(figures: pd.Series) -> np.ndarray:
    values = figures.to_numpy()
    return values[~np.isnan(values)]


def _still_pending(closing_days: pd.Series, week: date) -> int:
    has_closed = closing_days.to_numpy() < np.datetime64(week + WEEK)
    return int((~has_closed).sum())


def _breakdown(timeline: Timeline, closed: pd.DataFrame, column: str) -> pd.DataFrame:
    """The fields of Results, for each week and each value of `column` that closed a decision in it."""
    terms = closed[[column, "won", "signed_alpha"]].assign(
        closed=1, scored=closed["won"].notna(), has_alpha=closed["signed_alpha"].notna()
    )
    sums = sum_by(terms, ["week", column])
    results = sums[["closed", "scored", "won"]].astype(int).rename(columns={"won": "wins"})
    results["hit_rate"] = sums["won"] / sums["scored"]
    results["mean_alpha"] = sums["signed_alpha"] / sums["has_alpha"]
    results["pending"] = timeline.pending_in(sums.index)
    if column == "source":
        busiest_first = results.sort_values("closed", ascending=False, kind="stable")
        results = busiest_first.groupby("week").head(_MOST_SOURCES)
    return results.rename_axis(["week", "name"])


def _best_and_worst(closed: pd.DataFrame) -> pd.DataFrame:
    """Each week's calls of the lowest and the highest merit, in ascending order."""
    closed = closed.assign(merit=_merits(closed))
    ranked = closed[["call", "merit"]].reset_index().dropna()
    # One of each call, or twenty analysts on one stock would fill the list.
    ranked = ranked.drop_duplicates(["week", "call"])
    ranked = ranked.sort_values("call").sort_values("merit", kind="stable")
    weekly = ranked.groupby("week")
    is_worst = weekly.cumcount() < _NOTABLE_CALLS
    is_best = weekly.cumcount(ascending=False) < _NOTABLE_CALLS
    is_notable = is_best.where(ranked["merit"] > 0, is_worst)
    columns = [
        "decision_id",
        "ticker",
        "date",
        "source",
        "rating",
        "raw_return",
        "signed_alpha",
        "pnl",
        "currency",
        "merit",
    ]
    return closed[columns].iloc[ranked.index[is_notable]]


def _merits(closed: pd.DataFrame) -> np.ndarray:
    """P&L in a week whose calls all have one in one currency. Else alpha, or the return if there is none."""
    is_scored = closed["won"].notna()
    signed_return = (closed["raw_return"] * closed["direction"]).where(is_scored)
    in_one_currency = closed["currency"].where(is_scored).groupby("week").transform("nunique") == 1
    by_pnl = in_one_currency & closed["pnl"].notna()
    return np.select(
        [by_pnl, closed["signed_alpha"].notna()], [closed["pnl"], closed["signed_alpha"]], signed_return
    )
