"""Tells when the latest calls no longer bear a rule out, however strong its older ones are.

It uses a CUSUM: a running sum, over blocks of time, of the evidence that the rule's effect has gone. That sum
is called the *doubt*. See `pool` for blocks and surprises.
"""

import numpy as np

from reflection_assets.findings.rules import Rule
from reflection_assets.findings.search.pool import Pool

_ENOUGH = 4.5  # a log likelihood ratio: the calls are 90 times likelier without the effect than with it
_MOST_DOUBT = 10  # so that a habit which comes back is soon seen again
_SHRINK = 0.8  # the best stretch overstates an effect


def has_stopped(rule: Rule, pool: Pool) -> bool:
    """Return whether the doubt is high enough to say that the rule's effect has gone."""
    return doubt_of(rule, pool) >= _ENOUGH


def doubt_of(rule: Rule, pool: Pool) -> float:
    """Return the doubt after the last block, as a log likelihood ratio from 0 to 10.

    It weighs "no effect" against the rule's effect at its height.
    """
    pool = pool.testable_for(rule)
    holds = pool.under(rule)
    if holds.all() or not holds.any():
        return 0.0
    beyond_others = pool.surprise - pool.surprise[~holds].mean()
    calls = np.bincount(pool.block, holds, pool.blocks)
    effects = rule.sign * np.bincount(pool.block, holds * beyond_others, pool.blocks)
    errors = effects - effects.sum() * calls / calls.sum()
    variance = max(pool.surprise.var(), errors @ errors / calls.sum(), 1e-9)
    claimed = _SHRINK * _strongest_effect(calls, effects, variance)
    doubt = 0.0
    for against in claimed * (claimed * calls / 2 - effects) / variance:
        doubt = min(max(doubt + against, 0), _MOST_DOUBT)
    return float(doubt)


def _strongest_effect(calls: np.ndarray, effects: np.ndarray, variance: float) -> float:
    """Return the effect per call in the run of blocks where the rule stood out most.

    A run is weighed against its own spread too. Otherwise one crash would set a bar that no later week meets.

    `calls` and `effects` are of shape (blocks,): the calls under the rule, and their total effect.
    """
    run_calls = np.maximum(_run_totals(calls), 1)
    run_effect = _run_totals(effects)
    run_variance = np.maximum(_run_totals(effects**2), variance * run_calls)
    best = (run_effect / np.sqrt(run_variance)).argmax()
    return float(run_effect.flat[best] / run_calls.flat[best])


def _run_totals(by_block: np.ndarray) -> np.ndarray:
    """Return the total of every run of blocks, of shape (starts, ends). An empty run has 0."""
    running = np.append(0, by_block.cumsum())
    return np.triu(running[None] - running[:, None])
