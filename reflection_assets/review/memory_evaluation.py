"""Do the lessons help? Each call is set against the lessons as they stood when it was made."""

import math
from dataclasses import asdict, dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa

from reflection_assets.analysis.statistics import block_weeks, calendar_weeks, ratio
from reflection_assets.domain.clock import from_day_number
from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.review.calls import Calls
from reflection_assets.review.phrases import points, share
from reflection_assets.review.timeline import REVIEW_TABLES, stances_of
from reflection_assets.review.upkeep import refresh_whole_table
from reflection_assets.storage.schemas.review import MEMORY_EVALUATIONS
from reflection_assets.storage.tables import Summary

_SEED = 20_240_101
_RESAMPLES = 2000
_FEWEST_CALLS = 20  # of each kind, supported and warned against
_FEWEST_BLOCKS = 6
_CALLS, _WINS = 0, 1
_WARNED, _SUPPORTED = 0, 1


@dataclass(frozen=True)
class MemoryEvaluation:
    through: date | None
    verdict: str
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    base_rate: float | None
    calls: int
    supported: int
    warned: int
    pending: int
    block_weeks: int
    finding: str = ""


def update_memory_evaluations(home: Home) -> Summary:
    def compute(calls: Calls, now: int) -> tuple[pa.Table, Summary]:
        stance = stances_of(home, calls).verdict
        row = asdict(evaluate_memory(calls, stance, calls.decided_at <= now, calls.known_at <= now))
        return MEMORY_EVALUATIONS.from_rows([row]), {name: row[name] for name in row if name != "through"}

    return refresh_whole_table(home, MEMORY_EVALUATIONS, REVIEW_TABLES, compute)


def evaluate_memory(
    calls: Calls, stance: np.ndarray, made: np.ndarray, known: np.ndarray
) -> MemoryEvaluation:
    """`stance` is 1 where the lessons supported a call, -1 where they warned against it, else 0."""
    evidence = np.flatnonzero(made & known & calls.is_evidence)
    judged = evidence[stance[evidence] != 0]
    tallies = _weekly_tallies(calls, stance, judged)
    # One more week than the holding period, as a call made on a Friday runs into the next.
    length = block_weeks(calls.holding_days[evidence]) + 1
    lift = float(_lift(_weighted_gaps(tallies.sum(axis=0))))
    low, high = _interval(tallies, length) or (None, None)
    verdict = "no evidence"
    if low is not None and high is not None and (low > 0 or high < 0):
        verdict = "helps" if low > 0 else "hurts"
    evaluation = MemoryEvaluation(
        through=from_day_number(calls.closed_day[evidence].max()) if len(evidence) else None,
        verdict=verdict,
        lift=None if math.isnan(lift) else lift,
        lift_low=low,
        lift_high=high,
        base_rate=float(calls.won[evidence].mean()) if len(evidence) else None,
        calls=len(evidence),
        supported=int((stance[judged] > 0).sum()),
        warned=int((stance[judged] < 0).sum()),
        pending=int((made & ~known).sum()),
        block_weeks=length,
    )
    return replace(evaluation, finding=_finding(evaluation))


def _weekly_tallies(calls: Calls, stance: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Indexed by the decision's week, its side, warned or supported, and calls or wins."""
    weeks = calendar_weeks(calls.day[rows])
    weeks -= weeks.min() if len(rows) else 0
    cells = weeks * 4 + (calls.direction[rows] > 0) * 2 + (stance[rows] > 0)
    size = 4 * (int(weeks.max(initial=0)) + 1)
    tallies = [np.bincount(cells, minlength=size), np.bincount(cells, calls.won[rows], size)]
    return np.stack(tallies, axis=-1).reshape(-1, 2, 2, 2)


def _weighted_gaps(tallies: np.ndarray) -> np.ndarray:
    """The top and bottom of the Mantel-Haenszel difference: each side's gap, by how well it is measured."""
    calls = tallies[..., _CALLS]
    rates = tallies[..., _WINS] / np.maximum(calls, 1)
    weights = calls.prod(axis=-1) / np.maximum(calls.sum(axis=-1), 1)
    gaps = rates[..., _SUPPORTED] - rates[..., _WARNED]
    return np.stack([(weights * gaps).sum(axis=-1), weights.sum(axis=-1)], axis=-1)


def _lift(gaps: np.ndarray) -> np.ndarray:
    return ratio(gaps[..., 0], gaps[..., 1])


def _resampled_totals(weekly: np.ndarray, length: int) -> np.ndarray:
    """A circular block bootstrap."""
    block_sums = np.sum([np.roll(weekly, -shift, axis=0) for shift in range(length)], axis=0)
    starts = np.random.default_rng(_SEED).integers(len(weekly), size=(len(weekly) // length, _RESAMPLES))
    totals = np.zeros((_RESAMPLES, *weekly.shape[1:]))
    for drawn in starts:
        totals += block_sums[drawn]
    return totals


def _interval(tallies: np.ndarray, length: int) -> tuple[float, float] | None:
    """The 95% interval of the lift, widened as a t interval is when there are few blocks."""
    from scipy.special import ndtr, stdtrit

    calls = tallies[..., _CALLS]
    comparable = calls[:, calls.sum(axis=0).min(axis=-1) > 0].sum(axis=1)  # of sides with both kinds
    if comparable.sum(axis=0).min() < _FEWEST_CALLS:
        return None
    blocks = float((comparable.sum(axis=0) ** 2 / (comparable**2).sum(axis=0)).min()) / length
    if blocks < _FEWEST_BLOCKS:
        return None
    tail = ndtr(math.sqrt(blocks / (blocks - 1)) * stdtrit(blocks - 1, 0.025))
    low, high = np.nanquantile(_lift(_weighted_gaps(_resampled_totals(tallies, length))), [tail, 1 - tail])
    # A memory turns supportive after wins, so the wins that turned it count as warned against. That
    # pulls the lift down even on random picks. Calls of the same week share one past, and are free of it.
    same_week = _lift(_resampled_totals(_weighted_gaps(tallies), length))
    return float(low), float(max(high, np.quantile(np.nan_to_num(same_week, nan=1), 1 - tail)))


def _finding(result: MemoryEvaluation) -> str:
    sample = f"{result.supported:,} supported, {result.warned:,} warned against, {result.pending:,} pending"
    if result.lift is None or result.lift_low is None or result.lift_high is None:
        return (
            "No evidence yet on whether the lessons help: too few calls or weeks to compare those they "
            f"supported with those they warned against ({sample})."
        )
    opening = {
        "helps": "The lessons help",
        "hurts": "The lessons hurt",
        "no evidence": "No evidence that the lessons help or hurt",
    }[result.verdict]
    return (
        f"{opening}: calls they supported won {abs(result.lift) * 100:.1f} points "
        f"{'more' if result.lift >= 0 else 'less'} often than calls on the same side that they warned "
        f"against (95% interval {points(result.lift_low)} to {points(result.lift_high)}; {sample}). "
        f"The base rate is {share(result.base_rate)} over {count(result.calls, 'distinct call')}."
    )
