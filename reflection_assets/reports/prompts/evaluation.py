"""Evaluates the prompt for many weeks at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

from reflection_assets.home import Home
from reflection_assets.reports.by_week import looking_back, of_weeks, records_by_week, sum_by, window
from reflection_assets.reports.pending import Pending
from reflection_assets.reports.prompts.measures import Measures, graded, measures, reliability, tallies
from reflection_assets.reports.prompts.suggestions import (
    OF_CONVICTION,
    TOO_MODEST,
    Suggestion,
    against_findings,
    examples,
    suggest,
)
from reflection_assets.reports.theses import step_columns, with_quotes
from reflection_assets.reports.timeline import Timeline

_EXAMPLE_COLUMNS = ["decision_id", "ticker", "date", "prompt_version", "conviction", "won", "was_prompted"]


@dataclass(frozen=True)
class Period:
    """The measures of a week or of its trailing weeks."""

    overall: Measures
    by_version: dict[str, Measures]


@dataclass(frozen=True)
class Evaluation:
    """All that a week's row, report and patch are made from."""

    week_start: date
    grades_a_prompt: bool  # if not, no decision of the trailing weeks was made with one
    pending: Pending
    week: Period
    trailing: Period
    reliability: list[dict[str, Any]]
    suggestions: list[Suggestion]
    examples: list[dict[str, Any]]  # decisions, each with its `thesis` and the `measure` that it shows

    def examples_of(self, measure: str) -> list[dict[str, Any]]:
        """A picker that is too modest is shown its modest wins, and not its confident losses."""
        is_modest = measure in OF_CONVICTION and self.trailing.overall.is_too_modest
        return [call for call in self.examples if call["measure"] == (TOO_MODEST if is_modest else measure)]

    def row(self) -> dict[str, Any]:
        """For `prompt_evaluations`, which takes the fields that its schema names."""
        versions = self.week.by_version
        return {
            "week_start": self.week_start,
            **vars(self.week.overall),
            "reliability": self.reliability,
            "by_prompt_version": [{"prompt_version": name, **vars(versions[name])} for name in versions],
            "suggestions": [
                {**vars(own), "examples": [call["decision_id"] for call in self.examples_of(own.measure)]}
                for own in self.suggestions
            ],
        }


def evaluate(home: Home, timeline: Timeline, weeks: Sequence[date]) -> list[Evaluation]:
    """`weeks` are in ascending order. A thesis counts in the week it was written, a call when it closed.

    Only decisions that were made with a prompt grade it. Weeks without any are only described.
    """
    steps = step_columns(home)
    made = window(timeline.made, weeks[0], weeks[-1], trailing=True)
    theses = made.loc[made["has_thesis"], [*_EXAMPLE_COLUMNS, "had_lessons", "cites", *steps]]
    theses["steps_named"] = theses[list(steps)].mean(axis="columns")
    calls = graded(window(timeline.closed[_EXAMPLE_COLUMNS], weeks[0], weeks[-1], trailing=True))
    prompted = [rows[rows["was_prompted"]] for rows in (theses, calls)]
    with_prompt = [
        week
        for week in weeks
        if any(len(window(rows["was_prompted"], week, trailing=True)) for rows in prompted)
    ]
    without = sorted(set(weeks) - set(with_prompt))
    evaluations = [
        *_evaluate(home, timeline, with_prompt, *prompted, grades_a_prompt=True),
        *_evaluate(home, timeline, without, theses, calls, grades_a_prompt=False),
    ]
    return sorted(evaluations, key=lambda evaluation: evaluation.week_start)


def _evaluate(
    home: Home,
    timeline: Timeline,
    weeks: Sequence[date],
    theses: pd.DataFrame,
    calls: pd.DataFrame,
    *,
    grades_a_prompt: bool,
) -> list[Evaluation]:
    if not weeks:
        return []
    steps = step_columns(home)
    weekly = tallies(theses, calls)
    own_weeks = _periods(timeline, weeks, of_weeks(weekly, weeks).reset_index("prompt_version"))
    trailing_weeks = _periods(timeline, weeks, looking_back(weekly, weeks))
    bands = records_by_week(reliability(calls, within=["week"]))
    omitted = records_by_week((~theses[list(steps)]).groupby("week").sum())
    quoted: dict[date, list[dict[str, Any]]] = {}
    if grades_a_prompt:
        shown = of_weeks(examples(theses, calls), weeks)[[*_EXAMPLE_COLUMNS, "measure"]]
        quoted = records_by_week(with_quotes(home, shown))

    def evaluation_of(week: date) -> Evaluation:
        own = own_weeks[week]
        trailing = trailing_weeks[week]
        omissions = [(step, counts[column]) for counts in omitted[week] for column, step in steps.items()]
        suggestions: list[Suggestion] = []
        if grades_a_prompt:
            suggestions += against_findings(timeline.findings(week).standing)
            suggestions += suggest(own.overall, trailing.overall, omissions)
        pending = timeline.pending_by_period(week)
        shown = quoted.get(week, [])
        return Evaluation(week, grades_a_prompt, pending, own, trailing, bands[week], suggestions, shown)

    return [evaluation_of(week) for week in weeks]


def _periods(timeline: Timeline, weeks: Sequence[date], rows: pd.DataFrame) -> dict[date, Period]:
    """Adds up the tallies that stand under each week, for each prompt version and for all."""
    sums = sum_by(rows, ["week", "prompt_version"])
    by_version = records_by_week(measures(sums).assign(pending=timeline.pending_in(sums.index)))
    overall = records_by_week(measures(sum_by(sums, ["week"])))
    periods = {}
    for week in weeks:
        figures = overall[week][0] if overall[week] else {}
        versions = {}
        for version in by_version[week]:
            name = version.pop("prompt_version")
            versions[name] = Measures(**version)
        periods[week] = Period(Measures(**figures, pending=timeline.pending(week)), versions)
    return periods
