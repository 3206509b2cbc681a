"""Computes the facts of many weeks at once."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from reflection_assets.home import Home
from reflection_assets.reports.by_week import of_weeks, records_by_week, sum_by, window
from reflection_assets.reports.frame import pnl_by_group, total_pnl
from reflection_assets.reports.theses import with_quotes
from reflection_assets.reports.timeline import Timeline
from reflection_assets.reports.weekly.biases import outcome_biases
from reflection_assets.reports.weekly.facts import NotableCall, Results, WeekReport
from reflection_assets.reports.weekly.habits import find_habits
from reflection_assets.reports.weeks import WEEK

_BREAKDOWNS = ("rating", "regime", "source")
_MOST_SOURCES = 25
_NOTABLE_CALLS = 3


def gather_reports(home: Home, timeline: Timeline, weeks: Sequence[date]) -> list[WeekReport]:
    """`weeks` are in ascending order."""
    closed = window(timeline.closed, weeks[0], weeks[-1])
    biases = outcome_biases(timeline, weeks)
    habits = find_habits(timeline, weeks)
    made = window(timeline.made, weeks[0], weeks[-1])
    has_closed = made["closed_on"].to_numpy() < (made.index + WEEK).to_numpy()
    still_open = made.loc[~has_closed, list(_BREAKDOWNS)]
    breakdowns = {column: records_by_week(_breakdown(closed, still_open, column)) for column in _BREAKDOWNS}
    notable = records_by_week(with_quotes(home, of_weeks(_best_and_worst(closed), weeks)))
    outcomes = timeline.closed[["won", "signed_alpha", "pnl", "currency"]]
    profits = {column: pnl_by_group(closed, ["week", column]) for column in _BREAKDOWNS}
    moves = outcomes[timeline.closed["is_evidence"]]

    def facts_of(week: date) -> WeekReport:
        pending = timeline.pending_by_period(week)
        calls = [NotableCall(**call) for call in notable[week]]
        return WeekReport(
            week_start=week,
            win_measure=home.settings.review_agent.win_measure,
            made=len(window(timeline.made["direction"], week)),
            pending=pending,
            week=_results(window(outcomes, week), sum(pending.week.values())),
            trailing=_results(window(outcomes, week, trailing=True), sum(pending.trailing.values())),
            week_moves=_results(window(moves, week), 0),
            trailing_moves=_results(window(moves, week, trailing=True), 0),
            outcome_biases=biases[week],
            tests_run=timeline.findings(week).rules_tested,
            why_untested=timeline.findings(week).why_untested,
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
    """In NumPy, as it runs several times for every week."""
    won = _known(closed["won"])
    alphas = _known(closed["signed_alpha"])
    return Results(
        name="all",
        closed=len(closed),
        scored=len(won),
        wins=int(won.sum()),
        hit_rate=float(won.mean()) if len(won) else None,
        mean_alpha=float(alphas.mean()) if len(alphas) else None,
        with_alpha=len(alphas),
        pending=pending,
        pnl=total_pnl(closed),
    )


def _known(figures: pd.Series) -> np.ndarray:
    values = figures.to_numpy()
    return values[~np.isnan(values)]


def _breakdown(closed: pd.DataFrame, still_open: pd.DataFrame, column: str) -> pd.DataFrame:
    """The fields of Results, for each week and each value of `column` that closed or left open a decision."""
    terms = closed[[column, "won", "signed_alpha"]].assign(
        closed=1, scored=closed["won"].notna(), with_alpha=closed["signed_alpha"].notna()
    )
    keys = ["week", column]
    pending = sum_by(still_open[[column]].assign(pending=1), keys)
    sums = sum_by(pd.concat([sum_by(terms, keys), pending]), keys)
    results = sums[["closed", "scored", "won", "with_alpha", "pending"]].astype(int)
    results["hit_rate"] = sums["won"] / sums["scored"]
    results["mean_alpha"] = sums["signed_alpha"] / sums["with_alpha"]
    if column == "source":
        busiest_first = results.sort_values("closed", ascending=False, kind="stable")
        results = busiest_first.groupby("week").head(_MOST_SOURCES)
    return results.rename(columns={"won": "wins"}).rename_axis(["week", "name"])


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
