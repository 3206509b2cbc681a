"""Works out the reports of many weeks at once."""

from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import date

import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_SCORED
from reflection_assets.diagnosis.point import Kind
from reflection_assets.home import Home
from reflection_assets.reports.by_week import looking_back, of_weeks, records_by_week, window
from reflection_assets.reports.pending import pending_at_ends, pending_by_period
from reflection_assets.reports.theses import with_quotes
from reflection_assets.reports.timeline import Timeline
from reflection_assets.reports.weekly.biases import outcome_biases
from reflection_assets.reports.weekly.chart import weekly_bars
from reflection_assets.reports.weekly.habits import find_habits
from reflection_assets.reports.weekly.money import trailing_points
from reflection_assets.reports.weekly.report import NotableCall, WeekReport
from reflection_assets.reports.weekly.results import Results, results_by_week, results_of, weekly_sums

_BREAKDOWNS = ("rating", "regime", "source")
_MOST_SOURCES = 25
_NOTABLE_CALLS = 3
_NOTABLE = [field.name for field in fields(NotableCall) if field.name not in ("merit", "thesis")]


def week_reports(home: Home, timeline: Timeline, weeks: Sequence[date]) -> list[WeekReport]:
    """Return the report of each of these weeks, which are in ascending order."""
    made, closed = (window(rows, weeks[0], weeks[-1]) for rows in (timeline.made, timeline.closed))
    recent = window(timeline.closed, weeks[0], weeks[-1], trailing=True)
    sums = weekly_sums(recent)
    calls, trailing_calls = _totals(sums), _totals(looking_back(sums, weeks))
    pending = pending_by_period(pending_at_ends(timeline.made, weeks), weeks)
    breakdowns = {column: results_by_week(_breakdown(made, closed, column)) for column in _BREAKDOWNS}
    notable = records_by_week(with_quotes(home, of_weeks(_best_and_worst(closed), weeks)))
    habits = find_habits(timeline, weeks)

    def report_of(week: date) -> WeekReport:
        ranked = [NotableCall(**call) for call in notable[week]]
        own, trailing = calls.get(week, Results()), trailing_calls.get(week, Results())
        points = trailing_points(timeline, week, home.settings)
        return WeekReport(
            week_start=week,
            win_measure=home.settings.review_agent.win_measure,
            made=len(window(made, week)),
            pending=pending[week],
            week=replace(own, pending=sum(pending[week].week.values())),
            trailing=replace(trailing, pending=sum(pending[week].trailing.values())),
            outcome_biases=outcome_biases(timeline.findings(week).standing, points),
            money=[point["text"] for point in points if point["kind"] == Kind.FACT],
            tests_run=timeline.findings(week).rules_tested,
            why_untested=timeline.findings(week).why_untested,
            habits=habits[week],
            breakdowns={column: groups[week] for column, groups in breakdowns.items()},
            best=[call for call in reversed(ranked) if call.merit > 0],
            worst=[call for call in ranked if call.merit < 0],
            lessons=timeline.lesson_changes(week),
            chart=weekly_bars(week, calls),
        )

    return list(map(report_of, weeks))


def _totals(sums: pl.DataFrame) -> dict[date, Results]:
    """Return the results of each week that has any of these `weekly_sums`."""
    return {week: results for week, (results,) in results_by_week(results_of(sums)).items()}


def _breakdown(made: pl.DataFrame, closed: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return the results by week for each value of a column that closed a decision or left one open."""
    still_open = made.filter(col("closed_in").ne_missing(col("week"))).group_by("week", column).len("pending")
    sums = pl.concat([weekly_sums(closed, column), still_open], how="diagonal")
    results = results_of(sums, column)
    if column == "source":
        busiest_first = results.sort("closed", descending=True, maintain_order=True)
        results = busiest_first.group_by("week", maintain_order=True).head(_MOST_SOURCES)
    return results.rename({column: "name"})


def _best_and_worst(closed: pl.DataFrame) -> pl.DataFrame:
    """Return each week's calls of the lowest and the highest `merit`, in ascending order.

    A call's merit is its P&L in a week whose calls all have one in one currency. Otherwise it is its signed
    alpha, or its signed return if it has no alpha.
    """
    in_one_currency = col("currency").n_unique().over("week") == 1
    signed_return = col("raw_return") * col("direction")
    merit = pl.coalesce(pl.when(in_one_currency).then("pnl"), "signed_alpha", signed_return)
    ranked = closed.filter(IS_SCORED).select("week", "move", *_NOTABLE, merit=merit)
    # One call of each move, or twenty analysts on one stock would fill the list.
    ranked = ranked.filter(pl.struct("week", "move").is_first_distinct())
    ranked = ranked.sort("merit", "ticker", "date", "decision_id")
    place = pl.int_range(pl.len()).over("week")
    from_its_end = pl.when(col("merit") > 0).then(pl.len().over("week") - 1 - place).otherwise(place)
    return ranked.filter(from_its_end < _NOTABLE_CALLS).drop("move")
