"""Does the memory help? Each call is set against the findings and lessons that stood when it was made."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from datetime import date
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from reflection_assets.calls import statistics
from reflection_assets.domain.wording import count
from reflection_assets.reports.frame import load_judged_calls
from reflection_assets.reports.phrases import measured, points, share
from reflection_assets.reports.savings import evaluate_heeding
from reflection_assets.reports.upkeep import calls_now
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.review import MEMORY_EVALUATIONS
from reflection_assets.storage.tables import WHOLE, Summary

if TYPE_CHECKING:
    import pandas as pd

_SEED = 20_240_101
_RESAMPLES = 2000
_FEWEST_CALLS = 20  # of each kind, supported and warned against
_FEWEST_BLOCKS = 6


class Verdict(StrEnum):
    HELPS = "helps"
    HURTS = "hurts"
    NO_EVIDENCE = "no evidence"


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
    calls = calls_now(run, load_judged_calls(run.home))
    row = asdict(evaluate_memory(calls)) | asdict(evaluate_heeding(calls))
    is_written = run.home.warehouse.table(MEMORY_EVALUATIONS).write(
        {WHOLE: MEMORY_EVALUATIONS.from_rows([row])}
    )
    del row["through"]
    return row | {"verdict": row["verdict"].value, "rows": 1, "written": int(is_written)}


def evaluate_memory(calls: pd.DataFrame) -> MemoryEvaluation:
    """`calls` have a `stance`: 1 where the lessons supported one, -1 where they warned against it, else 0."""
    columns = ["date", "direction", "stance", "closed_on", "holding_days", "won"]
    evidence = calls.loc[calls["is_evidence"], columns]
    judged = evidence[evidence["stance"] != 0]
    # One more week than the holding period, as a call made on a Friday runs into the next.
    length = statistics.block_weeks(evidence["holding_days"]) + 1
    lift = low = high = None
    if len(judged):
        weekly = _weekly_tallies(judged)
        lift = measured(statistics.mantel_haenszel(_terms(weekly.agg(["sum"]))).item())
        low, high = _interval(weekly, length) or (None, None)
    evaluation = MemoryEvaluation(
        through=evidence["closed_on"].max().date() if len(evidence) else None,
        verdict=_verdict(low, high),
        lift=lift,
        lift_low=low,
        lift_high=high,
        base_rate=measured(evidence["won"].mean()),
        calls=len(evidence),
        supported=int((judged["stance"] > 0).sum()),
        warned=int((judged["stance"] < 0).sum()),
        pending=int(calls["known_at"].isna().sum()),
        block_weeks=length,
    )
    return replace(evaluation, finding=_finding(evaluation))


def _weekly_tallies(judged: pd.DataFrame) -> pd.DataFrame:
    """A row for every week from the first decision to the last. Each tally has a column per direction."""
    weeks = statistics.calendar_weeks(judged["date"])
    is_supported = judged["stance"] > 0
    tallies = judged[["direction"]].assign(
        supported=is_supported,
        supported_wins=is_supported * judged["won"],
        warned=~is_supported,
        warned_wins=~is_supported * judged["won"],
    )
    weekly = tallies.groupby([weeks, "direction"]).sum().unstack("direction", fill_value=0)
    return weekly.reindex(range(weeks.min(), weeks.max() + 1), fill_value=0)


def _terms(tallies: pd.DataFrame) -> pd.DataFrame:
    """Sides are the strata, or "long good, short bad" would pass for learning in a rising market."""
    return statistics.mantel_haenszel_terms(
        wins=tallies["supported_wins"],
        calls=tallies["supported"],
        other_wins=tallies["warned_wins"],
        other_calls=tallies["warned"],
    )


def _interval(weekly: pd.DataFrame, length: int) -> tuple[float, float] | None:
    """The 95% interval of the lift. None with too few calls or blocks on the sides that have both kinds."""
    has_both = (weekly["supported"].sum() > 0) & (weekly["warned"].sum() > 0)
    sizes = weekly[["supported", "warned"]].stack(level=0).loc[:, has_both].sum(axis="columns")
    sizes = sizes.rename_axis(["week", "kind"]).swaplevel()
    if sizes.groupby("kind").sum().min() < _FEWEST_CALLS:
        return None
    blocks = statistics.kish_count(sizes).min() / length
    if blocks < _FEWEST_BLOCKS:
        return None

    tail = statistics.bootstrap_tail(blocks)
    resample = partial(statistics.block_bootstrap, length=length, resamples=_RESAMPLES, seed=_SEED)
    lifts = statistics.mantel_haenszel(_terms(resample(weekly)))
    low, high = np.nanquantile(lifts, [tail, 1 - tail])
    # A memory turns supportive after wins, so the wins that turned it count as warned against. That
    # pulls the lift down even on random picks. Calls of the same week share one past, and are free of it.
    same_week_lifts = statistics.mantel_haenszel(resample(_terms(weekly)))
    same_week_high = np.quantile(same_week_lifts.fillna(1), 1 - tail)
    return float(low), float(max(high, same_week_high))


def _verdict(low: float | None, high: float | None) -> Verdict:
    if low is not None and low > 0:
        return Verdict.HELPS
    if high is not None and high < 0:
        return Verdict.HURTS
    return Verdict.NO_EVIDENCE


def _finding(result: MemoryEvaluation) -> str:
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
    if result.calls >= 2 * _FEWEST_CALLS and result.supported + result.warned < 2 * _FEWEST_CALLS:
        spoke = f"a lesson from an earlier close spoke of only {result.supported + result.warned:,}"
        return f"{count(result.calls, 'distinct call')} closed, but {spoke} when they were made"
    if min(result.supported, result.warned) < _FEWEST_CALLS:
        return f"a comparison needs {_FEWEST_CALLS} calls that they supported, and as many warned against"
    return (
        f"calls that are open together are one piece of evidence, so at this holding time both kinds must "
        f"be spread over {_FEWEST_BLOCKS * result.block_weeks} weeks, on the same side"
    )
