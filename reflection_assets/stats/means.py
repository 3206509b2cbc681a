"""The mean of each group of calls, with a 95% interval from its clustered standard error."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from polars import col
from scipy.special import stdtrit

from reflection_assets.stats.blocks import block_errors, clustered_variance, kish_count

FEWEST_BLOCKS_FOR_INTERVAL = 3


def block_sums(calls: pl.DataFrame, by: Sequence[str], values: Sequence[str], *also_by: str) -> pl.DataFrame:
    """Add some columns up by group and block, in one pass over the calls, for `clustered_means`.

    `calls` have a `block`, and the `move` and `has_copies` of the frame of calls. Null values are skipped.
    `also_by` splits the rows further.
    """
    shared = calls.select(*by, "move").with_row_index().filter(calls["has_copies"])
    shared = shared.select("index", copies=pl.len().over(*by, "move"))
    copies = pl.ones(len(calls), pl.UInt32, eager=True).scatter(shared["index"], shared["copies"])
    terms = calls.with_columns(
        *((col(value).cast(pl.Float64) ** 2).alias(f"{value}_squares") for value in values),
        *(pl.when(col(value).is_not_null()).then(copies).alias(f"{value}_copies") for value in values),
    )
    keys = [*by, *also_by, "block"]
    sums = terms.group_by(keys).agg(
        col(values).count().name.suffix("_calls"),
        col(values).sum().name.suffix("_total"),
        *(col(f"{value}_squares", f"{value}_copies").sum() for value in values),
    )
    return sums.sort(keys)


def clustered_means(sums: pl.DataFrame, by: Sequence[str], value: str) -> pl.DataFrame:
    """Return a row for each group in `block_sums`, sorted, with these columns about one of its values.

    calls, mean       The calls that have the value, and its mean. The rest is null without any.
    spread            The variance of one call.
    variance          The variance of the mean, which is never below that of independent calls.
    effective_calls   The number of independent calls that they are worth, as copies of a move count once.
    effective_blocks  Kish's count of their blocks.
    critical_t        Student's t for a 95% interval. It is null with fewer than three blocks.
    low, high         The ends of that interval.
    """
    terms = [col(f"{value}_{name}") for name in ("calls", "total", "squares", "copies")]
    by_block = sums.group_by(*by, "block", maintain_order=True)
    blocks = by_block.agg(term.sum().cast(pl.Float64) for term in terms)
    calls, total, squares, copies = terms
    mean = total.sum() / calls.sum()
    groups = blocks.sort(*by, "block").group_by(by, maintain_order=True)
    means = groups.agg(
        calls=calls.sum().cast(pl.Int64),
        blocks=(calls > 0).sum(),
        mean=mean,
        spread=(squares.sum() / calls.sum() - mean**2).clip(lower_bound=0),
        variance=clustered_variance(block_errors(total, calls), kish_count(calls)),
        effective_calls=calls.sum() ** 2 / copies.sum(),
        effective_blocks=kish_count(calls),
    ).fill_nan(None)
    freedom = (means["effective_blocks"] - 1).clip(lower_bound=1)
    t = pl.Series(critical_t(freedom.to_numpy()))
    means = means.with_columns(
        variance=pl.max_horizontal("variance", col("spread") / col("effective_calls")),
        critical_t=pl.when(col("blocks") >= FEWEST_BLOCKS_FOR_INTERVAL).then(t),
    )
    margin = col("critical_t") * col("variance").sqrt()
    return means.with_columns(low=col("mean") - margin, high=col("mean") + margin).drop("blocks")


def means_by(calls: pl.DataFrame, group: pl.Expr, value: pl.Expr) -> pl.DataFrame:
    """Return the `clustered_means` of one value, with the column `group`, for the groups that have any."""
    rows = calls.select("block", "move", "has_copies", group=group, value=value).drop_nulls()
    return clustered_means(block_sums(rows, ["group"], ["value"]), ["group"], "value")


def critical_t(freedom: Any) -> Any:
    """Return Student's t that cuts off 2.5% at each end, for one number of degrees of freedom or an array."""
    return stdtrit(freedom, 0.975)


def with_wilson_interval(means: pl.DataFrame) -> pl.DataFrame:
    """Replace the interval in the `clustered_means` of a share p by one that stays within 0 and 1.

    It is (p + k/2 ± √(k·p(1 − p) + k²/4)) / (1 + k). Here k is t²/n, and n is the number of independent
    calls that would be this uncertain.
    """
    share = col("mean")
    spread = share * (1 - share)
    calls = pl.min_horizontal("effective_calls", (spread / col("variance")).fill_nan(None))
    pull = col("critical_t") ** 2 / calls
    margin = (pull * spread + pull**2 / 4).sqrt()
    return means.with_columns(
        low=((share + pull / 2 - margin) / (1 + pull)).clip(0, share),
        high=((share + pull / 2 + margin) / (1 + pull)).clip(share, 1),
    )
