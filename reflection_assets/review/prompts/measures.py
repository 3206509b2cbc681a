"""The four measures of a picker's prompt, with the Brier score and reliability."""

from dataclasses import dataclass

import numpy as np

from reflection_assets.review.calls import HIGH_CONVICTION, Calls
from reflection_assets.review.phrases import mean
from reflection_assets.review.timeline import Timeline

_BAND_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9)
_BANDS = ("below 0.5", "0.5 to 0.6", "0.6 to 0.7", "0.7 to 0.8", "0.8 to 0.9", "0.9 and up")
_TALLIES = 11


@dataclass(frozen=True)
class Measures:
    theses: int
    fincot_completeness: float | None
    had_lessons: int
    lesson_citation_rate: float | None
    graded: int
    decision_consistency: float | None
    confidence_calibration: float | None
    brier_score: float | None
    pending: int


@dataclass(frozen=True)
class Reliability:
    band: str
    calls: int
    mean_conviction: float
    hit_rate: float


def graded(calls: Calls, closed: np.ndarray) -> np.ndarray:
    """The long and short calls among `closed` that have a conviction."""
    return closed[(calls.won[closed] >= 0) & ~np.isnan(calls.conviction[closed])]


def is_consistent(calls: Calls, rows: np.ndarray) -> np.ndarray:
    return (calls.conviction[rows] > 0.5) == (calls.won[rows] == 1)


def brier_score(calls: Calls, rows: np.ndarray) -> float | None:
    return mean(_squared_errors(calls, rows).sum(), len(rows))


def _squared_errors(calls: Calls, rows: np.ndarray) -> np.ndarray:
    return (calls.conviction[rows] - calls.won[rows]) ** 2


def reliability(calls: Calls, rows: np.ndarray) -> list[Reliability]:
    bands = np.digitize(calls.conviction[rows], _BAND_EDGES)
    counts, stated, wins = (
        np.bincount(bands, values) for values in (None, calls.conviction[rows], calls.won[rows])
    )
    return [
        Reliability(_BANDS[band], int(counts[band]), stated[band] / counts[band], wins[band] / counts[band])
        for band in np.flatnonzero(counts)
    ]


def tally(timeline: Timeline, made: np.ndarray, closed: np.ndarray) -> dict[int, np.ndarray]:
    """For each prompt version's code, the sums behind its measures. They add up over weeks and versions."""
    calls, versions = timeline.calls, timeline.calls.groups["prompt_version"].codes
    theses, rows = made[timeline.has_thesis[made]], graded(calls, closed)
    had_lessons, won, sure = (
        timeline.had_lessons[theses],
        calls.won[rows],
        calls.conviction[rows] >= HIGH_CONVICTION,
    )
    of_theses = (
        None,
        timeline.has_step[theses].mean(axis=1),
        had_lessons,
        had_lessons & timeline.cites[theses],
    )
    of_graded = (
        None,
        is_consistent(calls, rows),
        sure,
        sure * won,
        ~sure,
        ~sure * won,
        _squared_errors(calls, rows),
    )
    present = np.union1d(versions[theses], versions[rows])
    sums = [
        np.bincount(places, values, len(present))
        for some, columns in ((theses, of_theses), (rows, of_graded))
        for places in [np.searchsorted(present, versions[some])]
        for values in columns
    ]
    return dict(zip(present.tolist(), np.transpose(sums), strict=True))


def measures(tallies: list[np.ndarray], pending: int) -> Measures:
    sums = np.sum([np.zeros(_TALLIES), *tallies], axis=0).tolist()
    theses, steps, had_lessons, cited, calls, consistent, sure, sure_wins, unsure, unsure_wins, errors = sums
    return Measures(
        theses=int(theses),
        fincot_completeness=mean(steps, theses),
        had_lessons=int(had_lessons),
        lesson_citation_rate=mean(cited, had_lessons),
        graded=int(calls),
        decision_consistency=mean(consistent, calls),
        confidence_calibration=sure_wins / sure - unsure_wins / unsure if sure and unsure else None,
        brier_score=mean(errors, calls),
        pending=int(pending),
    )
