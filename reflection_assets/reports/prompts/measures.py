"""The four measures of a picker's prompt, with the Brier score and reliability."""

from dataclasses import dataclass

import polars as pl
import polars.selectors as cs
from polars import col

from reflection_assets.reports.by_week import sum_by

HIGH_CONVICTION = 0.7
IS_CONFIDENT = col("conviction") >= HIGH_CONVICTION
IS_CONSISTENT = (col("conviction") > 0.5) == col("won")  # the conviction was on the side of the outcome

_BAND_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9)
_BANDS = ("below 0.5", "0.5 to 0.6", "0.6 to 0.7", "0.7 to 0.8", "0.8 to 0.9", "0.9 and up")


@dataclass(frozen=True)
class Measures:
    """How well the picker followed its prompt in a period, and how well its conviction was calibrated.

    `fincot_completeness` is the mean share of the prompt's reasoning steps, the setting `fincot_steps`, that
    a thesis names. `cited` counts the theses that name a lesson which they had. `mean_conviction` and
    `hit_rate` are of the graded calls. The schema of `prompt_evaluations` describes the rest. The defaults
    are those of no data.
    """

    theses: int = 0
    with_steps: int = 0  # the theses whose prompt asked for the steps
    fincot_completeness: float | None = None
    had_lessons: int = 0
    cited: int = 0
    lesson_citation_rate: float | None = None
    graded: int = 0
    decision_consistency: float | None = None
    confidence_calibration: float | None = None
    brier_score: float | None = None
    mean_conviction: float | None = None
    hit_rate: float | None = None
    pending: int = 0

    @property
    def is_too_modest(self) -> bool:
        """Whether its calls won more often than their conviction claimed."""
        return (self.hit_rate or 0) > (self.mean_conviction or 0)


def reliability(graded: pl.DataFrame) -> pl.DataFrame:
    """Return the `calls`, `mean_conviction` and `hit_rate` of graded calls, by week and `band`."""
    band = pl.lit(pl.Series(_BAND_EDGES)).search_sorted(col("conviction"), "right")
    sums = sum_by(graded.select("week", "conviction", "won", band=band, calls=1), "week", "band")
    return sums.select(
        "week",
        col("band").replace_strict(dict(enumerate(_BANDS)), return_dtype=pl.String),
        "calls",
        mean_conviction=col("conviction") / col("calls"),
        hit_rate=col("won") / col("calls"),
    )


def tallies(theses: pl.DataFrame, graded: pl.DataFrame) -> pl.DataFrame:
    """Return the sums behind the measures, by week and prompt version. They add up over both.

    `theses` are the decisions that have one. Each says what share of the reasoning steps it names
    (`steps_named`), and whether it `cites` a lesson by its id. `graded` are the long and short calls that
    have a result and a conviction.
    """
    keys = ["week", "prompt_version"]
    cited = col("had_lessons") & col("cites")
    of_theses = theses.select(
        *keys, "steps_named", "had_lessons", theses=1, with_steps=col("had_steps"), cited=cited
    )
    of_calls = graded.select(
        *keys,
        "conviction",
        "won",
        graded=1,
        consistent=IS_CONSISTENT,
        confident=IS_CONFIDENT,
        confident_wins=IS_CONFIDENT & col("won"),
        squared_errors=(col("conviction") - col("won")) ** 2,
    )
    return sum_by(pl.concat([of_theses, of_calls], how="diagonal"), *keys)


def measures(sums: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Add `tallies` up by the keys, and return the fields of Measures for each, except for `pending`."""
    graded = col("graded")
    cautious_hit_rate = (col("won") - col("confident_wins")) / (graded - col("confident"))
    totals = sum_by(sums.select(*keys, cs.numeric()), *keys)
    return totals.select(
        *keys,
        col("theses", "with_steps", "had_lessons", "cited", "graded"),
        fincot_completeness=col("steps_named") / col("with_steps"),
        lesson_citation_rate=col("cited") / col("had_lessons"),
        decision_consistency=col("consistent") / graded,
        confidence_calibration=col("confident_wins") / col("confident") - cautious_hit_rate,
        mean_conviction=col("conviction") / graded,
        hit_rate=col("won") / graded,
        brier_score=col("squared_errors") / graded,
    )
