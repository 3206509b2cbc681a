"""Slices, sums and splits frames whose index has the level `week`, the start of a row's week.

A backfill must equal running live to the last bit. So a week's figure is always added up from that week's
rows in a fixed order, and never taken from a rolling or running sum of floats.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK


def window(rows: pd.DataFrame, first: date, last: date | None = None, *, trailing: bool = False) -> Any:
    """The rows of one week, or up to `last`. `trailing` adds the earlier weeks that `first` looks back on.

    `rows` is a frame or a Series, sorted by week.
    """
    start = first - (TRAILING_WEEKS - 1) * WEEK if trailing else first
    return rows.loc[pd.Timestamp(start) : pd.Timestamp(last or first)]


def sum_by(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """`groupby(keys).sum()` as floats, added in the order of the rows. Nulls count as zero.

    pandas compensates its sums, which would round a figure such as 12.5% differently in published reports.
    """
    groups = rows.groupby(keys)
    numbers = groups.ngroup().to_numpy()
    sums = {name: np.bincount(numbers, rows[name].fillna(0)) for name in rows if name not in keys}
    return pd.DataFrame(sums, index=groups.size().index, dtype=float)


def looking_back(weekly: pd.DataFrame, weeks: Sequence[date]) -> pd.DataFrame:
    """Repeats each row under those of `weeks` whose trailing weeks hold it, and adds `weeks_back`."""
    lags = pd.DataFrame({"weeks_back": range(TRAILING_WEEKS)})
    repeated = lags.merge(weekly.reset_index(), how="cross")
    repeated["week"] += repeated["weeks_back"] * np.timedelta64(WEEK)
    return of_weeks(repeated.set_index("week"), weeks)


def of_weeks(rows: pd.DataFrame, weeks: Sequence[date]) -> pd.DataFrame:
    """The rows of just these weeks."""
    return rows[rows.index.get_level_values("week").isin(pd.DatetimeIndex(weeks))]


def records_by_week(rows: pd.DataFrame) -> defaultdict[date, list[dict[str, Any]]]:
    """The rows as plain values, with None for null and the index's other levels among the fields."""
    flat = rows.reset_index()
    records = pa.Table.from_pandas(flat.drop(columns="week"), nthreads=1).to_pylist()
    by_week = defaultdict(list)
    for week, record in zip(flat["week"].dt.date, records, strict=True):
        by_week[week].append(record)
    return by_week
