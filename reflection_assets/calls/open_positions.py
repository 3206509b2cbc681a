"""The positions that were overdue at each search. Leaving losers open flatters the closed record."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.decisions.trades import stakes_of
from reflection_assets.domain.clock import NEVER
from reflection_assets.domain.exchanges import currency_of
from reflection_assets.domain.terms import RETURN
from reflection_assets.home import Home
from reflection_assets.outcomes.marks import moves_to_last_close
from reflection_assets.storage.arrays import flags, integers, numbers

POSITION_COLUMNS = [
    "ticker",
    "date",
    "entry",
    "size",
    "multiplier",
    "instrument",
    "stated_currency",
    "is_trade",
    "known_at",
    "due_at",
]
_OUTLASTED = 0.75  # a position is overdue once it is older than this share of the closed trades
_FEWEST_OWN_TRADES = 10  # with fewer, the home's holding times stand in for the picker's


def overdue_positions(
    home: Home, calls: pa.Table, conduct: Behaviour, moments: Sequence[int]
) -> pd.DataFrame:
    """Return a row for each moment and each position that was overdue then, even if it has closed since.

    row                 The position's place in `calls`.
    known_at            The moment.
    closes_at           When it was closed, or NEVER.
    result, gain, unit  As in `results_of`, at the last close. The first two are NaN without a sound price.
    age_ratio           Its age over the mean holding time of the closed trades.
    """
    positions = _positions(calls, conduct)
    overdue = pd.concat([_overdue_at(positions, moment) for moment in moments or [0]], ignore_index=True)
    listed = (
        calls.select(["ticker", "instrument", "stated_currency"]).take(overdue["row"].to_numpy()).to_pandas()
    )
    overdue["ticker"] = listed["ticker"]
    # The closes of its underlying say too little of a contract.
    result = (overdue["direction"] * moves_to_last_close(home, overdue)).mask(listed["instrument"].notna())
    has_size = overdue["stake"].notna()
    currency = listed["stated_currency"].fillna(listed["ticker"].map(currency_of))
    return overdue[["row", "closes_at", "age_ratio"]].assign(
        known_at=overdue["marked_at"],
        result=result,
        gain=result * overdue["stake"].fillna(1),
        unit=currency.where(has_size, RETURN).astype(str),
    )


def _positions(calls: pa.Table, conduct: Behaviour) -> pd.DataFrame:
    """Return the long and short calls that have an entry price, in the order in which they were made."""
    rows = np.flatnonzero(flags(calls["entry"].is_valid()) & (conduct.direction != 0))
    entered = calls.select(POSITION_COLUMNS).take(rows)
    is_trade = flags(entered["is_trade"])
    # A trade that has its exit is closed from then on, even if it is held back and has no result.
    stated_exit = np.where(is_trade, integers(entered["due_at"], NEVER), NEVER)
    known_at = integers(entered["known_at"], NEVER)
    positions = pd.DataFrame(
        {
            "row": rows,
            "picker": conduct.picker[rows],
            "direction": conduct.direction[rows],
            "opened_at": conduct.decided_at[rows],
            "closes_at": np.minimum(known_at, stated_exit),
            "is_trade": is_trade,
            "day": integers(entered["date"]),
            "entry": numbers(entered["entry"]),
            "stake": stakes_of(entered),
        }
    )
    return positions.sort_values("opened_at", kind="stable")


def _overdue_at(positions: pd.DataFrame, moment: int) -> pd.DataFrame:
    made = positions.iloc[: positions["opened_at"].searchsorted(moment, "right")]
    closed = made[made["is_trade"] & (made["closes_at"] <= moment)]
    still_open = made[made["closes_at"] > moment]
    # An entry price without a size is only a quote, unless the picker keeps its trades that way.
    still_open = still_open[still_open["stake"].notna() | still_open["picker"].isin(closed["picker"])]

    held = closed["closes_at"] - closed["opened_at"]
    by_picker = held.groupby(closed["picker"])
    has_own = by_picker.size() >= _FEWEST_OWN_TRADES
    limit = (
        still_open["picker"].map(by_picker.quantile(_OUTLASTED)[has_own]).fillna(held.quantile(_OUTLASTED))
    )
    mean_held = still_open["picker"].map(by_picker.mean()[has_own]).fillna(held.mean())
    age = moment - still_open["opened_at"]
    timing = {
        "marked_at": moment,
        "overdue_at": still_open["opened_at"] + limit,
        "age_ratio": age / mean_held,
    }
    return still_open.assign(**timing)[age > limit]
