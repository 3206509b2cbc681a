"""Tells trades from picks, and open trades from closed ones, in rows of `decision_entries`."""

import numpy as np
import pyarrow as pa

from reflection_assets.decisions.columns import has
from reflection_assets.storage.arrays import numbers

TELLING_COLUMNS = ["entry", "size", "exit_price", "exit_date", "trade_key"]


def is_trade(rows: pa.Table) -> np.ndarray:
    """Flag the real trades. An entry alone is only a quote, but with a size or an exit price it is a fill."""
    return has(rows, "entry") & (has(rows, "size") | has(rows, "exit_price"))


def is_closed_trade(rows: pa.Table) -> np.ndarray:
    """Flag the trades that have an entry, an exit price and an exit date."""
    return has(rows, "entry") & has(rows, "exit_price") & has(rows, "exit_date")


def is_open_trade(rows: pa.Table) -> np.ndarray:
    """Flag the trades that have no exit date yet.

    Those that format 1 stored, which have no `trade_key`, are left out. It measured them by closing prices,
    and they keep those results.
    """
    return is_trade(rows) & ~has(rows, "exit_date") & has(rows, "trade_key")


def stakes_of(rows: pa.Table) -> np.ndarray:
    """Return what each position was worth at its entry, or NaN for a call without a size."""
    return numbers(rows["size"]) * numbers(rows["entry"]) * numbers(rows["multiplier"].fill_null(1))
