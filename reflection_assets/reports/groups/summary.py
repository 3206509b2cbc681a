"""The summary of a group of calls, from which scorecards and leaderboards both take their figures."""

from collections.abc import Sequence

import polars as pl
from polars import col

from reflection_assets.stats.means import block_sums, clustered_means

_DECIMALS = 8  # of an amount, which leaves room for a coin's and drops the noise of adding floats


def with_groups(calls: pl.DataFrame, groups: pl.Series) -> pl.DataFrame:
    """Add the column `group`.

    A call with a list of groups has a row for each, and one with none is dropped.
    """
    grouped = calls.with_columns(group=groups)
    if groups.dtype == pl.List:
        grouped = grouped.explode("group")
    names = grouped["group"].unique().drop_nulls().cast(pl.String).sort()
    return grouped.with_columns(col("group").cast(pl.Enum(names))).drop_nulls("group")


class Groups:
    """Calls of `at_horizon` that have a `group`. Each method returns a row for each group, in one order."""

    def __init__(self, calls: pl.DataFrame, values: Sequence[str] = ("won", "alpha")) -> None:
        """`values` are the columns whose means need an interval."""
        self._calls = calls
        self._sums = block_sums(calls, ["group"], values, "direction")

    def means(self, value: str, direction: int | None = None) -> pl.DataFrame:
        """Return the `clustered_means` of one of the values, over all calls or those in one direction."""
        sums = self._sums
        if direction:
            sums = sums.with_columns(col(f"^{value}_.*$") * (col("direction") == direction))
        return clustered_means(sums, ["group"], value)

    def figures(self, **aggregations: pl.Expr) -> pl.DataFrame:
        """Return plain aggregations of each group's calls."""
        return self._calls.group_by("group").agg(**aggregations).sort("group").drop("group")

    def summary(self) -> pl.DataFrame:
        """Return each group's name, its `calls` and `wins`, and its `pnl` by currency."""
        by_group = self._sums.group_by("group", maintain_order=True)
        counts = by_group.agg(calls=col("won_calls").sum(), wins=col("won_total").sum())
        counts = with_pnl(counts, self._calls, ["group"])
        return counts.with_columns(col("group").cast(pl.String), hit_rate=col("wins") / col("calls"))


def with_pnl(groups: pl.DataFrame, calls: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Give each group the column `pnl`: what its calls made, as an `amount` for each `currency`."""
    trades = calls.select(*keys, "pnl", "currency").drop_nulls(["pnl", "currency"])
    by_currency = trades.group_by(*keys, col("currency").cast(pl.String))
    amounts = by_currency.agg(amount=col("pnl").sum().round(_DECIMALS)).sort("currency")
    lists = amounts.group_by(keys).agg(pnl=pl.struct("currency", "amount"))
    groups = groups.join(lists, on=keys, how="left", maintain_order="left")
    return groups.with_columns(col("pnl").fill_null([]))


def estimate(means: pl.DataFrame, mean: str, interval: str) -> pl.DataFrame:
    """Name the mean and its interval as a table does: `mean`, and `interval` with `_low` and `_high`."""
    return means.select(col("mean").alias(mean), col("low", "high").name.prefix(f"{interval}_"))
