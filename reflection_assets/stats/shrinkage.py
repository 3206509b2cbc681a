"""Empirical Bayes: how far to believe each group's mean, given how much groups really differ."""

import numpy as np
import polars as pl
from polars import col

_GRID = np.geomspace(1e-3, 1, 40)  # how far true means may spread, as shares of the spread of one call

# Of a frame of `clustered_means`: the mean of all calls, and the variance of one call around it.
_COMMON_MEAN = (col("calls") * col("mean")).sum() / col("calls").sum()
_SPREAD_AROUND_COMMON = col("spread") + (col("mean") - _COMMON_MEAN) ** 2
_POOLED_SPREAD = (col("calls") * _SPREAD_AROUND_COMMON).sum() / col("calls").sum()
# A group that has not met its rare large loss yet looks too steady, so everyone's spread is a floor.
CAREFUL_VARIANCE = pl.max_horizontal("variance", _POOLED_SPREAD / col("effective_calls"))


def shrunk_means(means: pl.DataFrame) -> pl.Series:
    """Return each group's expected true mean, if true means are normal around a common one with a spread τ.

    `means` are `clustered_means` of groups that have calls. A mean with noise v moves τ² / (τ² + v) of the
    way from the common mean to its own. τ is unknown, so the result is averaged over its values, each
    weighted by how well it explains the means.
    """
    spread = means.select(_POOLED_SPREAD).item()
    if len(means) < 2 or not spread:
        return means["mean"]
    mean = means["mean"].to_numpy()
    # The spread is around the common mean, not its own: three huge wins are then noisy, and not sure.
    variance = pl.max_horizontal(CAREFUL_VARIANCE, _SPREAD_AROUND_COMMON / col("effective_calls"))
    noise = means.select(variance).to_series().to_numpy()

    tau_squared = (_GRID**2 * spread)[:, None]  # the arrays below are by τ, then group
    precision = 1 / (tau_squared + noise)
    total_precision = precision.sum(axis=1, keepdims=True)
    common = (precision * mean).sum(axis=1, keepdims=True) / total_precision
    fit = (np.log(precision) - precision * (mean - common) ** 2).sum(axis=1) - np.log(total_precision[:, 0])
    likelihood = np.exp((fit - fit.max()) / 2)
    weights = likelihood * _GRID  # a flat prior on τ, as the grid's steps grow with it
    return pl.Series(np.average(common + tau_squared * precision * (mean - common), axis=0, weights=weights))
