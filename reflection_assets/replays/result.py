"""Scores the two arms, says whether they differ, and keeps the result."""

import json
import math
from dataclasses import asdict, dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.reports.replay_results import replays_journal
from reflection_assets.stats.blocks import block_of, block_weeks
from reflection_assets.stats.means import FEWEST_BLOCKS_FOR_INTERVAL, critical_t, means_by
from reflection_assets.stats.significance import Verdict, verdict_of

_BLEND = (
    "This may be a blend: the replay was stopped, and its picker or settings may have changed before it "
    "went on. A fresh one settles that."
)
_TRAINING = "A model may remember this period from its training. Both arms share that."
_HINDSIGHT = "A change that was made from this period's results is flattered by it."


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
    against: str | None = None
    is_blend: bool = False
    verdict: str = ""
    finding: str = ""

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the difference, or None with too few weeks."""
        low, high = self.difference_low, self.difference_high
        return None if low is None or high is None else (low, high)


def paired_interval(
    gaps: np.ndarray, days: np.ndarray, holding_days: int
) -> tuple[float, float] | tuple[None, None]:
    """Return the 95% interval of the mean gap between the arms' scores.

    Only the blocks of weeks in which the arms differ count as evidence.
    """
    if not gaps.any():
        return 0.0, 0.0
    block = block_of(pl.col("day"), block_weeks(pl.Series([holding_days])))
    pairs = (
        pl.DataFrame({"gap": gaps, "day": days})
        .with_row_index("move")
        .with_columns(block=block, has_copies=False)
    )
    differing = pairs.filter(pl.col("gap") != 0)["block"].n_unique()
    if differing < FEWEST_BLOCKS_FOR_INTERVAL:
        return None, None
    variance = means_by(pairs, pl.lit(0), pl.col("gap"))["variance"].item()
    margin = critical_t(differing - 1) * math.sqrt(variance)
    return float(gaps.mean() - margin), float(gaps.mean() + margin)


def with_verdict(result: ReplayResult) -> ReplayResult:
    """Return the result with its `verdict`, and with the `finding` that says it in words."""
    verdict = verdict_of(result.difference_low, result.difference_high)
    tested = "the new prompt" if result.prompt else "the change" if result.against else "memory"
    opening = f"{tested.capitalize()} {verdict}."
    if verdict == Verdict.NO_EVIDENCE:
        opening = f"No evidence that {tested} helps or hurts."
    sentences = [opening, *([_BLEND] if result.is_blend else [])]
    if result.against:
        sentences.append(f"This sets {result.picker} against {result.against}, both with memory.")
    sentences.append(_figures(result))
    if result.unreadable:
        sentences.append(f"{count(result.unreadable, 'answer')} had no rating, and scored zero.")
    if result.unmeasured:
        sentences.append(f"{result.unmeasured:,} more had no prices or no result yet, and were left out.")
    sentences += [_TRAINING, *([_HINDSIGHT] if result.prompt or result.against else [])]
    return replace(result, verdict=verdict.value, finding=" ".join(sentences))


def _figures(result: ReplayResult) -> str:
    """Return the sentences that give the arms' scores and their difference."""
    sample = f"{result.opportunities:,} opportunit{'y' if result.opportunities == 1 else 'ies'}"
    if not result.changed:
        return f"It changed no call in {sample}, which made {result.score_with:+.3%} of alpha each."
    sureness = "in too few weeks for an interval"
    if result.interval:
        sureness = "95% interval {:+.3%} to {:+.3%}".format(*result.interval)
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
