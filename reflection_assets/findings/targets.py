"""The *targets*: the numbers that a search tries to explain.

The search itself knows nothing of wins or of money. The calls here are rows of a `Sample.snapshot`, whose
column `place` numbers them.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

_CALLS_PER_CAPPED = 400  # of so many results, the largest one is capped
_FEWEST_CAPPED = 2
_LARGEST_USUAL = 0.99  # a result beyond this quantile of sizes does not widen a scale any further
# How many calls' worth of weight the wider group has in the scale of a picker, and of its ticker.
_PRIOR_CALLS = {"picker": 2, "ticker": 8}


@dataclass(frozen=True)
class Target:
    """A number for each call, which is higher for a better one. `values` is indexed by the call's `place`."""

    values: np.ndarray  # (places,) NaN for a call that this search does not see

    @classmethod
    def of(cls, calls: pl.DataFrame, value: pl.Expr) -> "Target":
        """Compute a value for the calls of a snapshot. The places of all other calls hold NaN."""
        places = calls["place"].to_numpy()
        by_place = np.full(places.max(initial=0) + 1, np.nan)
        by_place[places] = calls.select(value.cast(pl.Float64)).to_series().to_numpy()
        return cls(by_place)


def wins(calls: pl.DataFrame) -> Target:
    """Return 1 for each call that won and 0 for the others. It shows a habit that loses often the soonest."""
    return Target.of(calls, col("won"))


def scaled_results(calls: pl.DataFrame) -> Target:
    """Return each call's `result` over the usual size of a result for its `picker` and `ticker`.

    So neither a volatile instrument nor a bold account outweighs the rest, and the very largest results are
    capped so that no single trade does. The cap is wide, because rare large losses are what this target is
    for, and because a tight cap would make a fair bet that seldom wins look like a bad one.
    """
    size = col("result").abs()
    calls = calls.with_columns(size=size.clip(upper_bound=size.quantile(_LARGEST_USUAL, "linear")))
    scale = pl.lit(calls["size"].mean() or 1.0)
    groups = []
    for column, prior_calls in _PRIOR_CALLS.items():
        groups.append(column)
        # A call is left out of its own scale. Otherwise large results would shrink, and the mean would shift.
        others_total = col("size").sum().over(groups) - col("size")
        others = pl.len().over(groups) - 1
        scale = (others_total + prior_calls * scale) / (others + prior_calls)
    calls = calls.with_columns(scaled=col("result") / scale)
    capped = max(_FEWEST_CAPPED, len(calls) // _CALLS_PER_CAPPED)
    cap = col("scaled").abs().top_k(capped + 1).min()
    return Target.of(calls, col("scaled").clip(-cap, cap))
