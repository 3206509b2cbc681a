"""Tells when the latest calls no longer bear a rule out, however strong its older ones are."""

import numpy as np

from reflection_assets.findings.facts import Facts
from reflection_assets.findings.pool import Pool
from reflection_assets.findings.rules import Rule

_ENOUGH = 4.5  # a log likelihood ratio: the calls are 90 times likelier without the effect than with it
_MOST_DOUBT = 10  # so that a habit which comes back is soon seen again
_SHRINK = 0.8  # the best stretch overstates an effect


def has_stopped(rule: Rule, facts: Facts, pool: Pool) -> bool:
    """A CUSUM over the blocks. It weighs "no effect" against the effect that the rule had at its height."""
    pool = pool.only(rule.can_tell(facts)[pool.rows])
    holds = rule.holds(facts)[pool.rows]
    if holds.all() or not holds.any():
        return False
    beyond_others = pool.surprise - pool.surprise[~holds].mean()
    calls = np.bincount(pool.block, holds, pool.blocks)
    effects = rule.sign * np.bincount(pool.block, holds * beyond_others, pool.blocks)
    errors = effects - effects.sum() * calls / calls.sum()
    variance = max(pool.surprise.var(), errors @ errors / calls.sum(), 1e-9)
    claimed = _SHRINK * _strongest_effect(calls, effects)
    doubt = 0.0
    for against in claimed * (claimed * calls / 2 - effects) / variance:
        doubt = min(max(doubt + against, 0), _MOST_DOUBT)
    return bool(doubt >= _ENOUGH)


def _strongest_effect(calls: np.ndarray, effects: np.ndarray) -> float:
    """Per call, in the run of blocks where the rule stood out most."""
    running_calls, running_effect = (np.append(0, values.cumsum()) for values in (calls, effects))
    run_calls = np.maximum(running_calls[None] - running_calls[:, None], 1)
    run_effect = np.triu(running_effect[None] - running_effect[:, None])
    best = (run_effect / np.sqrt(run_calls)).argmax()
    return float(run_effect.flat[best] / run_calls.flat[best])
