"""What each call came to: as a fraction of its stake, and as an amount that can be added up."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.trades import stakes_of
from reflection_assets.domain.ratings import directions
from reflection_assets.domain.terms import ALPHA, RETURN
from reflection_assets.storage.arrays import flags, labels, numbers

RESULT_COLUMNS = [
    "rating",
    "is_trade",
    "size",
    "entry",
    "multiplier",
    "raw_return",
    "alpha",
    "pnl",
    "currency",
]


def results_of(calls: pa.Table, win_measure: str) -> pd.DataFrame:
    """Return a row for each of these closed calls, which have RESULT_COLUMNS.

    result  A trade's return after fees, or a pick's alpha, in the call's direction. Size plays no part.
            A pick is measured by its return where `win_measure` says so, or where it has no alpha.
    gain    The P&L if the call has one, and otherwise the result.
    unit    What `gain` is in: a currency, `alpha` or `return`. Only gains in one unit may be added.
    """
    pnl = numbers(calls["pnl"])
    has_pnl = ~np.isnan(pnl)
    alpha = numbers(calls["alpha"])
    is_by_alpha = ~flags(calls["is_trade"]) & ~np.isnan(alpha) & (win_measure == ALPHA)
    move = directions(calls["rating"]) * np.where(is_by_alpha, alpha, numbers(calls["raw_return"]))
    unit = pc.if_else(has_pnl, calls["currency"], labels(is_by_alpha.astype(int), [RETURN, ALPHA]))
    return pd.DataFrame(
        {
            "result": np.where(has_pnl, pnl / stakes_of(calls), move),
            "gain": np.where(has_pnl, pnl, move),
            "unit": unit.to_pandas(),
        }
    )


def main_unit(units: pd.Series) -> str:
    """Return the commonest of these units. The first in the alphabet wins a tie."""
    return str(units.value_counts().sort_index().idxmax())
