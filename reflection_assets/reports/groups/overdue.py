"""Trades that stay open for unusually long. Whoever leaves losers open has a flattering closed record."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import DAY
from reflection_assets.domain.terms import Reason
from reflection_assets.storage.arrays import flags, integers

MOST_OVERDUE = 0.1  # for each closed call
_USUAL = 0.95  # the share of closed calls that a trade must have outlasted


def overdue_per_closed_call(calls: pa.Table, source: np.ndarray, closed: np.ndarray) -> np.ndarray:
    """For each of the places `closed`: its source's overdue trades, over that source's closed calls.

    Ages are taken at the last result, so that they do not move with the clock.
    """
    # As of an earlier day, a trade's exit may be stored and still to come.
    exits_later = flags(pc.and_(calls["is_trade"], pc.equal(calls["reason"], Reason.WINDOW_OPEN.value)))
    is_open = exits_later | flags(pc.equal(calls["reason"], Reason.TRADE_OPEN.value))
    if not is_open.any() or not len(closed):
        return np.zeros(len(closed))
    opened_on = integers(calls["date"])
    closed_on = integers(calls["known_at"])[closed] // DAY
    usual_days = np.quantile(closed_on - opened_on[closed], _USUAL, method="inverted_cdf")
    is_overdue = is_open & (opened_on + usual_days < closed_on.max())
    overdue = np.bincount(source, is_overdue)
    return overdue[source[closed]] / np.bincount(source[closed])[source[closed]]
