"""Tells trades from picks, and open trades from closed ones, in rows of `decision_entries`."""

import numpy as np
import pyarrow as pa

from reflection_assets.storage.arrays import flags, numbers

TELLING_COLUMNS = ["entry", "size", "exit_price", "exit_date", "trade_key"]


def is_trade(rows: pa.Table) -> np.ndarray:
    """An entry alone is only a quote. With a size or an exit price, it is a fill."""
    return _has(rows, "entry") & (_has(rows, "size") | _has(rows, "exit_price"))


def is_closed_trade(rows: pa.Table) -> np.ndarray:
    return _has(rows, "entry") & _has(rows, "exit_price") & _has(rows, "exit_date")


def is_open_trade(rows: pa.Table) -> np.ndarray:
    """Format 1 measured such decisions by closes, and they keep those results. They have no `trade_key`."""
    return is_trade(rows) & ~_has(rows, "exit_date") & _has(rows, "trade_key")


def stakes_of(rows: pa.Table) -> np.ndarray:
    """Return what each position was worth at its entry, or NaN for a call without a size."""
    return numbers(rows["size"]) * numbers(rows["entry"]) * numbers(rows["multiplier"].fill_null(1))


def _has(rows: pa.Table, name: str) -> np.ndarray:
    return flags(rows[name].is_valid())
