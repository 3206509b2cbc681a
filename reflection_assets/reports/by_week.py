"""Slices and splits frames that have the column `week`, which is the first day of a row's week."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from polars import col

from reflection_assets.domain.clock import day_number
from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK


def window(
    rows: pl.DataFrame, first: date, last: date | None = None, *, trailing: bool = False
) -> pl.DataFrame:
    """Return the rows of one week, or up to `last`. `trailing` adds the weeks that `first` looks back on.

    `rows` are sorted by week.
    """
    weeks = rows["week"].to_physical().to_numpy()
    start = first - (TRAILING_WEEKS - 1) * WEEK if trailing else first
    bounds = np.array([day_number(start), day_number(last or first) + 1], weeks.dtype)
    begin, end = weeks.searchsorted(bounds)
    return rows.slice(begin, end - begin)


def sum_by(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Add up every other column for each value of the keys, and sort by those. Nulls count as zero."""
    # Floats are added in ascending order, so that a backfill equals running live to the last bit.
    sums = rows.group_by(keys).agg(cs.float().sort().sum(), (~cs.float() - cs.by_name(keys)).sum())
    return sums.sort(keys)


def looking_back(weekly: pl.DataFrame, weeks: Sequence[date]) -> pl.DataFrame:
    """Repeat each row under those of `weeks` whose trailing weeks hold it, and add `weeks_back`."""
    repeated = weekly.join(pl.DataFrame({"weeks_back": range(TRAILING_WEEKS)}), how="cross")
    return of_weeks(repeated.with_columns(col("week") + pl.duration(weeks="weeks_back")), weeks)


def of_weeks(rows: pl.DataFrame, weeks: Sequence[date]) -> pl.DataFrame:
    """Return the rows of just these weeks."""
    return rows.filter(col("week").is_in(list(weeks)))


def records_by_week(rows: pl.DataFrame) -> defaultdict[date, list[dict[str, Any]]]:
    """Return each week's rows as dicts of the other columns."""
    return defaultdict(list, rows.fill_nan(None).rows_by_key("week", named=True))
