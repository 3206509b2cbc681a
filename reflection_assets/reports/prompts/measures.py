"""The four measures of a picker's prompt, with the Brier score and reliability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reflection_assets.reports.by_week import sum_by
from reflection_assets.reports.frame import HIGH_CONVICTION

_BAND_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9)
_BANDS = ("below 0.5", "0.5 to 0.6", "0.6 to 0.7", "0.7 to 0.8", "0.8 to 0.9", "0.9 and up")


@dataclass(frozen=True)
class Measures:
    """Of a period. The schema of `prompt_evaluations` describes them. The defaults are those of no data."""

    theses: int = 0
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


def graded(closed: pd.DataFrame) -> pd.DataFrame:
    """The long and short calls that have a result and a conviction."""
    return closed.dropna(subset=["won", "conviction"])


def is_consistent(calls: pd.DataFrame) -> pd.Series:
    """Whether a graded call's conviction was on the side of its outcome."""
    return (calls["conviction"] > 0.5) == (calls["won"] == 1)


def is_confident(calls: pd.DataFrame) -> pd.Series:
    return calls["conviction"] >= HIGH_CONVICTION


def squared_errors(calls: pd.DataFrame) -> pd.Series:
    """Their mean is the Brier score."""
    return (calls["conviction"] - calls["won"]) ** 2


def reliability(calls: pd.DataFrame, within: Sequence[str] = ()) -> pd.DataFrame:
    """The `calls`, `mean_conviction` and `hit_rate` in each `band` of conviction that has graded calls."""
    band = pd.cut(calls["conviction"], [-np.inf, *_BAND_EDGES, np.inf], right=False, labels=_BANDS)
    sums = sum_by(calls[["conviction", "won"]].assign(band=band, calls=1), [*within, "band"])
    counts = sums["calls"].astype(int)
    return pd.DataFrame(
        {"calls": counts, "mean_conviction": sums["conviction"] / counts, "hit_rate": sums["won"] / counts}
    )


def tallies(theses: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """The sums behind the measures, by week and prompt version. They add up over both.

    `theses` are the decisions that have one, with the share of `steps_named`. `calls` are graded.
    """
    of_theses = theses[["prompt_version", "steps_named", "had_lessons"]].assign(
        theses=1, cited=theses["had_lessons"] & theses["cites"]
    )
    confident = is_confident(calls)
    of_calls = calls[["prompt_version", "conviction", "won"]].assign(
        graded=1,
        consistent=is_consistent(calls),
        confident=confident,
        confident_wins=confident * calls["won"],
        cautious=~confident,
        cautious_wins=~confident * calls["won"],
        squared_errors=squared_errors(calls),
    )
    keys = ["week", "prompt_version"]
    return sum_by(of_theses, keys).join(sum_by(of_calls, keys), how="outer").fillna(0)


def measures(sums: pd.DataFrame) -> pd.DataFrame:
    """The fields of Measures, but for `pending`, for each row of `tallies` or of their sums."""
    counts = sums[["theses", "had_lessons", "cited", "graded"]].astype(int)
    confident_hit_rate = sums["confident_wins"] / sums["confident"]
    cautious_hit_rate = sums["cautious_wins"] / sums["cautious"]
    return counts.assign(
        fincot_completeness=sums["steps_named"] / sums["theses"],
        lesson_citation_rate=sums["cited"] / sums["had_lessons"],
        decision_consistency=sums["consistent"] / sums["graded"],
        confidence_calibration=confident_hit_rate - cautious_hit_rate,
        mean_conviction=sums["conviction"] / sums["graded"],
        hit_rate=sums["won"] / sums["graded"],
        brier_score=sums["squared_errors"] / sums["graded"],
    )
