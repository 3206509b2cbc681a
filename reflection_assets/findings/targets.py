"""What a search tries to explain. The search itself knows nothing of wins or of money."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_CALLS_PER_CAPPED = 400  # of so many results, the largest one is capped
_FEWEST_CAPPED = 2
_LARGEST_USUAL = 0.99  # a result beyond this quantile of sizes does not widen a scale any further
# How many calls' worth of weight the wider group has in the scale of a picker, and of its ticker.
_PRIOR_CALLS = {"picker": 2, "ticker": 8}


@dataclass(frozen=True)
class Target:
    """A number for each call, higher for a better one. `values` is indexed by the call's row in the facts."""

    values: np.ndarray

    @classmethod
    def of(cls, values: pd.Series) -> "Target":
        by_row = np.full(values.index.to_numpy().max(initial=0) + 1, np.nan)
        by_row[values.index] = values
        return cls(by_row)


def wins(calls: pd.DataFrame) -> Target:
    """Return 1 for each call that won and 0 for the others. It shows a habit that loses often the soonest."""
    return Target.of(calls["won"].astype(float))


def scaled_results(calls: pd.DataFrame) -> Target:
    """Return each call's `result` over the usual size of a result for its `picker` and `ticker`.

    So neither a volatile instrument nor a bold account outweighs the rest, and the very largest results are
    capped so that no single trade does. The cap is wide, because rare large losses are what this target is
    for, and because a tight cap would make a fair bet that seldom wins look like a bad one.
    """
    size = calls["result"].abs()
    size = size.clip(upper=size.quantile(_LARGEST_USUAL))
    scale = size.mean() or 1.0
    groups = []
    for column, prior_calls in _PRIOR_CALLS.items():
        groups.append(calls[column])
        grouped = size.groupby(groups)
        # A call is left out of its own scale. Otherwise large results would shrink, and the mean would shift.
        others_total = grouped.transform("sum") - size
        others = grouped.transform("size") - 1
        scale = (others_total + prior_calls * scale) / (others + prior_calls)
    scaled = calls["result"] / scale
    capped = max(_FEWEST_CAPPED, len(calls) // _CALLS_PER_CAPPED)
    cap = scaled.abs().nlargest(capped + 1).min()
    return Target.of(scaled.clip(-cap, cap))
