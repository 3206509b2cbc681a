"""Scores the two arms, says whether they differ, and keeps the result."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from reflection_assets.calls.statistics import FEWEST_BLOCKS, Clusters, block_weeks, calendar_weeks
from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.reports.memory_evaluation import Verdict
from reflection_assets.reports.replay_results import replays_journal

_TRAINING = "A model may remember this period from its training. Both arms share that."
_HINDSIGHT = "A prompt that was written from this period's results is flattered by it."


@dataclass(frozen=True, kw_only=True)
class ReplayResult:
    """A row of `replays`, whose schema describes each field."""

    replay_id: str
    picker: str
    prompt: str | None
    tickers: list[str]
    first_date: date
    last_date: date
    every: int
    opportunities: int
    unmeasured: int
    calls_with: int
    calls_without: int
    changed: int
    unreadable: int
    score_with: float
    score_without: float
    difference: float
    difference_low: float | None
    difference_high: float | None
    verdict: str = ""
    finding: str = ""

    @property
    def interval(self) -> tuple[float, float] | None:
        low, high = self.difference_low, self.difference_high
        return None if low is None or high is None else (low, high)


def paired_interval(
    gaps: np.ndarray, days: np.ndarray, holding_days: int
) -> tuple[float, float] | tuple[None, None]:
    """The 95% interval of the mean gap. Only the blocks in which the arms differ count as evidence."""
    if not gaps.any():
        return 0.0, 0.0
    block = calendar_weeks(pd.Series(days.astype("M8[D]"))) // block_weeks(pd.Series([holding_days]))
    differing = len(np.unique(block[gaps != 0]))
    if differing < FEWEST_BLOCKS:
        return None, None
    means = Clusters(np.zeros(len(gaps), int), block - block.min(), 1).means(gaps, np.ones(len(gaps)))
    margin = stdtrit(differing - 1, 0.975) * np.sqrt(means["variance"].item())
    return float(gaps.mean() - margin), float(gaps.mean() + margin)


def with_verdict(result: ReplayResult) -> ReplayResult:
    low, high = result.interval or (0, 0)
    verdict = Verdict.HELPS if low > 0 else Verdict.HURTS if high < 0 else Verdict.NO_EVIDENCE
    tested = "the new prompt" if result.prompt else "memory"
    opening = (
        f"No evidence that {tested} helps or hurts"
        if verdict == Verdict.NO_EVIDENCE
        else f"{tested.capitalize()} {verdict}"
    )
    sentences = [f"{opening}.", _figures(result)]
    if result.unreadable:
        sentences.append(f"{count(result.unreadable, 'answer')} had no rating, and scored zero.")
    if result.unmeasured:
        sentences.append(f"{result.unmeasured:,} more had no prices or no result yet, and were left out.")
    sentences += [_TRAINING, *([_HINDSIGHT] if result.prompt else [])]
    return replace(result, verdict=verdict.value, finding=" ".join(sentences))


def _figures(result: ReplayResult) -> str:
    sample = f"{result.opportunities:,} opportunit{'y' if result.opportunities == 1 else 'ies'}"
    if not result.changed:
        return f"It changed no call in {sample}, which made {result.score_with:+.3%} of alpha each."
    sureness = (
        "95% interval {:+.3%} to {:+.3%}".format(*result.interval)
        if result.interval
        else "in too few weeks for an interval"
    )
    return (
        f"It changed {result.changed:,} of {sample}. Each made {result.score_with:+.3%} of alpha with it and "
        f"{result.score_without:+.3%} without, a difference of {result.difference:+.3%} ({sureness})."
    )


def keep(home: Home, result: ReplayResult) -> None:
    """Add the result to the journal from which `replays` is written, unless it is there."""
    journal = replays_journal(home)
    row = json.loads(json.dumps(asdict(result), default=str))
    with journal.lock():
        if {one["replay_id"]: one for one in journal.read()}.get(result.replay_id) != row:
            journal.append_holding_lock([row])
