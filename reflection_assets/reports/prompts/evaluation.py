"""Evaluates the prompt for many weeks at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl
from polars import col

from reflection_assets.home import Home
from reflection_assets.reports.by_week import looking_back, of_weeks, records_by_week, sum_by, window
from reflection_assets.reports.pending import Pending, pending_at_ends, pending_by_period
from reflection_assets.reports.prompts.examples import examples, kind_of_example
from reflection_assets.reports.prompts.measures import Measures, measures, reliability, tallies
from reflection_assets.reports.prompts.suggestions import Suggestion, against_findings, suggest
from reflection_assets.reports.theses import step_columns, with_quotes
from reflection_assets.reports.timeline import Timeline

_COLUMNS = [
    "week",
    "decision_id",
    "ticker",
    "date",
    "prompt_version",
    "conviction",
    "won",
    "was_prompted",
    "had_steps",
]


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
    is_our_prompt: bool  # some were made with ours, so the suggestions come as a patch of it
    pending: Pending
    week: Period
    trailing: Period
    reliability: list[dict[str, Any]]
    suggestions: list[Suggestion]
    examples: list[dict[str, Any]]  # decisions, each with its `thesis` and the `measure` that it shows

    def examples_of(self, measure: str) -> list[dict[str, Any]]:
        """Return the decisions that show a weak measure."""
        kind = kind_of_example(measure, self.trailing.overall)
        return [call for call in self.examples if call["measure"] == kind]

    def row(self) -> dict[str, Any]:
        """Return the week's row of `prompt_evaluations`, which takes the fields that its schema names."""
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
    """Evaluate these ascending weeks. A thesis counts in the week it was written, and a call when it closed.

    Only decisions that were made with a prompt grade it. Weeks without any are only described.
    """
    steps = step_columns(home)
    made = window(timeline.made, weeks[0], weeks[-1], trailing=True)
    closed = window(timeline.closed, weeks[0], weeks[-1], trailing=True)
    # A step that was never asked for is neither named nor left out.
    named = [pl.when("had_steps").then(step) for step in steps]
    marks = made.select(*_COLUMNS, "had_lessons", "cites", *named, steps_named=pl.mean_horizontal(*named))
    theses = marks.filter(made["has_thesis"])
    graded = closed.select(_COLUMNS).drop_nulls(["won", "conviction"])
    prompted = [rows.filter("was_prompted") for rows in (theses, graded)]
    with_prompt = [week for week in weeks if any(len(window(rows, week, trailing=True)) for rows in prompted)]
    without = sorted(set(weeks) - set(with_prompt))
    evaluations = [
        *_evaluate(home, timeline, with_prompt, *prompted, grades_a_prompt=True),
        *_evaluate(home, timeline, without, theses, graded, grades_a_prompt=False),
    ]
    return sorted(evaluations, key=lambda evaluation: evaluation.week_start)


def _evaluate(
    home: Home,
    timeline: Timeline,
    weeks: Sequence[date],
    theses: pl.DataFrame,
    graded: pl.DataFrame,
    *,
    grades_a_prompt: bool,
) -> Iterator[Evaluation]:
    """Evaluate some weeks by these decisions. Only weeks that grade a prompt get suggestions and examples."""
    if not weeks:
        return
    steps = step_columns(home)
    weekly = tallies(theses, graded)
    pending = pending_at_ends(timeline.made, weeks)
    by_period = pending_by_period(pending, weeks)
    own_weeks = _periods(of_weeks(weekly, weeks), pending, by_period)
    trailing_weeks = _periods(looking_back(weekly, weeks), pending, by_period)
    bands = records_by_week(reliability(graded))
    left_out = theses.select("week", *(~col(step) for step in steps))
    omitted = records_by_week(sum_by(left_out, "week"))
    shown = of_weeks(examples(theses, graded), weeks if grades_a_prompt else [])
    quoted = records_by_week(with_quotes(home, shown))
    for week in weeks:
        own, trailing = own_weeks[week], trailing_weeks[week]
        suggestions: list[Suggestion] = []
        if grades_a_prompt:
            omissions = [(step, counts[column]) for counts in omitted[week] for column, step in steps.items()]
            suggestions += against_findings(timeline.findings(week).standing)
            suggestions += suggest(own.overall, trailing.overall, omissions)
        is_ours = any(window(rows, week, trailing=True)["had_steps"].any() for rows in (theses, graded))
        yield Evaluation(
            week,
            grades_a_prompt,
            is_ours,
            by_period[week],
            own,
            trailing,
            bands[week],
            suggestions,
            quoted[week],
        )


def _periods(
    sums: pl.DataFrame, pending: pl.DataFrame, by_period: Mapping[date, Pending]
) -> dict[date, Period]:
    """Turn the tallies under each week of `by_period` into measures, by prompt version and for all."""
    keys = ["week", "prompt_version"]
    still_open = sum_by(pending.select(*keys, "pending"), *keys)
    versions = measures(sums, *keys).join(still_open, on=keys, how="left", maintain_order="left")
    by_version = records_by_week(versions.with_columns(col("pending").fill_null(0)))
    overall = records_by_week(measures(sums, "week"))
    return {
        week: Period(
            Measures(**next(iter(overall[week]), {}), pending=own.total),
            {version.pop("prompt_version"): Measures(**version) for version in by_version[week]},
        )
        for week, own in by_period.items()
    }
