"""Chooses the decisions that a prompt evaluation quotes to show why a measure is weak."""

import polars as pl
from polars import col

from reflection_assets.reports.prompts.measures import IS_CONFIDENT, IS_CONSISTENT, Measures

_OF_CONVICTION = ("decision_consistency", "confidence_calibration")
_TOO_MODEST = "too_modest"
_EXAMPLES = 2


def examples(theses: pl.DataFrame, graded: pl.DataFrame) -> pl.DataFrame:
    """Return, for each week and `measure`, the decisions that pull the measure down most plainly."""
    surest_first = graded.sort("conviction", descending=True, maintain_order=True)
    faults = {
        "fincot_completeness": theses.filter(col("steps_named") < 1).sort("steps_named", maintain_order=True),
        "lesson_citation_rate": theses.filter("had_lessons", ~col("cites")),
        "decision_consistency": surest_first.filter(~IS_CONSISTENT),
        "confidence_calibration": surest_first.filter(col("won") != IS_CONFIDENT),
        _TOO_MODEST: surest_first.filter(~IS_CONFIDENT, "won").reverse(),
    }
    firsts = []
    for measure, rows in faults.items():
        by_week = rows.select(graded.columns).group_by("week", maintain_order=True)
        firsts.append(by_week.head(_EXAMPLES).with_columns(measure=pl.lit(measure)))
    return pl.concat(firsts)


def kind_of_example(measure: str, trailing: Measures) -> str:
    """Return the `measure` of the `examples` to show. A picker that is too modest sees its modest wins."""
    return _TOO_MODEST if measure in _OF_CONVICTION and trailing.is_too_modest else measure
