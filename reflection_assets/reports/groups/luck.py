"""Tells skill from luck: how far to believe each group's mean, and whether it differs from zero."""

from enum import StrEnum

import numpy as np
from scipy.special import stdtr

from reflection_assets.reports.groups.step import FEWEST_BLOCKS, FEWEST_CALLS

Means = dict[str, np.ndarray]  # as `Clusters.means` gives them
_GRID = np.geomspace(1e-3, 1, 40)  # how far true means may spread, as shares of the spread of one call


class Verdict(StrEnum):
    SKILL = "skill"
    HARM = "harm"
    LUCK = "could be luck"


def shrunk_means(means: Means) -> np.ndarray:
    """Each group's expected true mean, if true means are normal around a common one with a spread τ.

    A mean with noise v moves τ² / (τ² + v) of the way from the common mean to its own. τ is unknown, so the
    result is averaged over its values, each weighted by how well it explains the means.
    """
    has_calls = means["calls"] > 0
    means = {name: column[has_calls] for name, column in means.items()}
    mean = means["mean"]
    shrunk = np.full(len(has_calls), np.nan)
    spread = _pooled_spread(means)
    if len(mean) < 2 or not spread:
        shrunk[has_calls] = mean
        return shrunk
    # Spread around the common mean, not its own: then three huge wins are very noisy, and not very sure.
    around_common = means["spread"] + (mean - np.average(mean, weights=means["calls"])) ** 2
    noise = np.maximum(_careful_variance(means), around_common / means["effective_calls"])

    tau_squared = (_GRID**2 * spread)[:, None]
    precision = 1 / (tau_squared + noise)
    total_precision = precision.sum(axis=1, keepdims=True)
    common = (precision * mean).sum(axis=1, keepdims=True) / total_precision
    fit = (np.log(precision) - precision * (mean - common) ** 2).sum(axis=1) - np.log(total_precision[:, 0])
    likelihood = np.exp((fit - fit.max()) / 2)
    weights = likelihood * _GRID  # a flat prior on τ, as the grid's steps grow with it
    shrunk[has_calls] = np.average(
        common + tau_squared * precision * (mean - common), axis=0, weights=weights
    )
    return shrunk


def p_values(means: Means) -> np.ndarray:
    """Two-sided, against zero, and not corrected. NaN with too few calls or blocks."""
    variance = _careful_variance(means)
    can_test = (
        (means["calls"] >= FEWEST_CALLS) & (means["effective_blocks"] >= FEWEST_BLOCKS) & (variance > 0)
    )
    t = means["mean"] / np.sqrt(np.where(can_test, variance, np.nan))
    return 2 * stdtr(means["effective_blocks"] - 1, -np.abs(t))


def verdicts(mean: np.ndarray, p_value: np.ndarray, false_alarm_rate: float) -> np.ndarray:
    is_sure = p_value <= false_alarm_rate
    return np.select([is_sure & (mean > 0), is_sure], [Verdict.SKILL, Verdict.HARM], Verdict.LUCK)


def _careful_variance(means: Means) -> np.ndarray:
    """A group that has not met its rare large loss yet looks too steady, so everyone's spread is a floor."""
    return np.maximum(means["variance"], _pooled_spread(means) / means["effective_calls"])


def _pooled_spread(means: Means) -> float:
    """The variance of one call among all."""
    calls = means["calls"]
    if not calls.any():
        return 0.0
    common = np.nansum(calls * means["mean"]) / calls.sum()
    return float(np.nansum(calls * (means["spread"] + (means["mean"] - common) ** 2)) / calls.sum())
