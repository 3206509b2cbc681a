"""Does the memory help? Each call is set against the findings and lessons that stood when it was made."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_SCORED, calls_now, is_evidence
from reflection_assets.domain.wording import count
from reflection_assets.lessons.stance import stances_of
from reflection_assets.reports.phrases import points, share
from reflection_assets.reports.savings import evaluate_heeding, with_warnings
from reflection_assets.runner import Run
from reflection_assets.stats.blocks import block_of, block_weeks, kish_count
from reflection_assets.stats.bootstrap import (
    block_bootstrap,
    bootstrap_tail,
    mantel_haenszel_terms,
    pooled_gap,
)
from reflection_assets.stats.significance import Verdict, verdict_of
from reflection_assets.storage.schemas.review import MEMORY_EVALUATIONS
from reflection_assets.storage.tables import WHOLE, Summary

_SEED = 20_240_101
_RESAMPLES = 2000
_FEWEST_CALLS = 20  # of each kind, supported and warned against
_FEWEST_BLOCKS = 6
_SIDES = {"long": 1, "short": -1}


@dataclass(frozen=True)
class MemoryEvaluation:
    """The columns of `memory_evaluations` that judge the lessons. Its schema describes each."""

    through: date | None
    verdict: Verdict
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


def update_memory_evaluations(run: Run) -> Summary:
    """Write the table's one row, and return its figures."""
    calls = calls_now(run)
    lessons = evaluate_memory(calls.hstack(stances_of(run.home, calls)))
    row = asdict(lessons) | asdict(evaluate_heeding(with_warnings(run.home, calls)))
    table = run.home.warehouse.table(MEMORY_EVALUATIONS)
    is_written = table.write({WHOLE: MEMORY_EVALUATIONS.from_rows([row])})
    del row["through"]
    return row | {"verdict": row["verdict"].value, "rows": 1, "written": int(is_written)}


def evaluate_memory(calls: pl.DataFrame) -> MemoryEvaluation:
    """Compare the hit rate of the calls that the lessons supported with that of those they warned against.

    `calls` have a `stance`, which is 1 for the first kind, -1 for the second, and otherwise 0.
    """
    columns = ["date", "direction", "stance", "closed_on", "holding_days", "won"]
    evidence = calls.select(columns).filter(is_evidence(calls), IS_SCORED)
    judged = evidence.filter(col("stance") != 0)
    # One more week than the holding period, as a call made on a Friday runs into the next.
    length = block_weeks(evidence["holding_days"]) + 1
    lift = low = high = None
    if len(judged):
        weekly = _weekly_tallies(judged)
        lift = pooled_gap(_terms(weekly.sum())).item()
        low, high = _interval(weekly, length) or (None, None)
    overall = evidence.select(through=col("closed_on").max(), base_rate=col("won").mean(), calls=pl.len())
    evaluation = MemoryEvaluation(
        **overall.row(0, named=True),
        verdict=verdict_of(low, high),
        lift=lift,
        lift_low=low,
        lift_high=high,
        supported=int((judged["stance"] > 0).sum()),
        warned=int((judged["stance"] < 0).sum()),
        pending=calls["known_at"].null_count(),
        block_weeks=length,
    )
    return replace(evaluation, finding=_finding(evaluation))


def _weekly_tallies(judged: pl.DataFrame) -> pl.DataFrame:
    """Count each side's supported calls and its other ones, in every week from the first to the last."""
    tallies: dict[str, pl.Expr] = {}
    for side, direction in _SIDES.items():
        for prefix, stance in {"": 1, "other_": -1}.items():
            chosen = (col("direction") == direction) & (col("stance") == stance)
            tallies |= {f"{prefix}calls_{side}": chosen, f"{prefix}wins_{side}": chosen & col("won")}
    weekly = judged.select(week=block_of(col("date"), 1), **tallies).group_by("week").sum()
    every_week = weekly.select(pl.int_range(col("week").min(), col("week").max() + 1, dtype=pl.Int32))
    without_gaps = every_week.join(weekly, on="week", how="left", maintain_order="left")
    return without_gaps.drop("week").fill_null(0).cast(pl.Float64)


def _terms(tallies: pl.DataFrame) -> pl.DataFrame:
    """Return the terms of the lift, which compares calls within each side.

    Otherwise "long good, short bad" would pass for learning in a rising market.
    """
    return mantel_haenszel_terms(tallies, _SIDES)


def _interval(weekly: pl.DataFrame, length: int) -> tuple[float, float] | None:
    """Return the 95% interval of the lift.

    It is None with too few calls or blocks on the sides that have both kinds.
    """
    sides = [side for side in _SIDES if weekly[f"calls_{side}"].sum() and weekly[f"other_calls_{side}"].sum()]
    if not sides:
        return None
    supported = pl.sum_horizontal(f"calls_{side}" for side in sides)
    warned = pl.sum_horizontal(f"other_calls_{side}" for side in sides)
    calls = weekly.select(pl.min_horizontal(supported.sum(), warned.sum())).item()
    weeks = weekly.select(pl.min_horizontal(kish_count(supported), kish_count(warned))).item()
    blocks = weeks / length
    if calls < _FEWEST_CALLS or blocks < _FEWEST_BLOCKS:
        return None

    tail = bootstrap_tail(blocks)
    resample = partial(block_bootstrap, length=length, resamples=_RESAMPLES, seed=_SEED)
    lifts = pooled_gap(_terms(resample(weekly))).drop_nulls()
    low, high = np.quantile(lifts, [tail, 1 - tail])
    # A memory turns supportive after wins, so the wins that turned it count as warned against. That
    # pulls the lift down even on random picks. Calls of the same week share one past, and are free of it.
    same_week_lifts = pooled_gap(resample(_terms(weekly))).fill_null(1)
    same_week_high = np.quantile(same_week_lifts, 1 - tail)
    return float(low), float(max(high, same_week_high))


def _finding(result: MemoryEvaluation) -> str:
    """Put the verdict into words, with the figures behind it."""
    sample = f"{result.supported:,} supported, {result.warned:,} warned against, {result.pending:,} pending"
    if result.lift is None or result.lift_low is None or result.lift_high is None:
        return f"No evidence yet on whether the lessons help: {_why_no_interval(result)} ({sample})."
    opening = {
        Verdict.HELPS: "The lessons help",
        Verdict.HURTS: "The lessons hurt",
        Verdict.NO_EVIDENCE: "No evidence that the lessons help or hurt",
    }[result.verdict]
    return (
        f"{opening}: calls they supported won {abs(result.lift) * 100:.1f} points "
        f"{'more' if result.lift >= 0 else 'less'} often than calls on the same side that they warned "
        f"against (95% interval {points(result.lift_low)} to {points(result.lift_high)}; {sample}). "
        f"The base rate is {share(result.base_rate)} over {count(result.calls, 'distinct call')}."
    )


def _why_no_interval(result: MemoryEvaluation) -> str:
    """Say what the calls lack for an interval."""
    if result.calls >= 2 * _FEWEST_CALLS and result.supported + result.warned < 2 * _FEWEST_CALLS:
        spoke = f"a lesson from an earlier close spoke of only {result.supported + result.warned:,}"
        return f"{count(result.calls, 'distinct call')} closed, but {spoke} when they were made"
    if min(result.supported, result.warned) < _FEWEST_CALLS:
        return f"a comparison needs {_FEWEST_CALLS} calls that they supported, and as many warned against"
    return (
        f"calls that are open together are one piece of evidence, so at this holding time both kinds must "
        f"be spread over {_FEWEST_BLOCKS * result.block_weeks} weeks, on the same side"
    )
