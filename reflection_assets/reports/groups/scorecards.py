"""The hit rate and the signed alpha of each source, rating, ticker, regime and prompt version."""

from collections.abc import Sequence

import polars as pl
import pyarrow as pa
from polars import col

from reflection_assets.calls.frame import IS_SCORED, calls_now, fee_words
from reflection_assets.calls.stored import as_table
from reflection_assets.config.settings import Settings
from reflection_assets.reports.groups.horizons import at_horizon
from reflection_assets.reports.groups.lookup import ALL
from reflection_assets.reports.groups.summary import Groups, estimate, with_groups
from reflection_assets.runner import Run
from reflection_assets.stats.means import with_wilson_interval
from reflection_assets.storage.schemas.review import SCORECARDS
from reflection_assets.storage.tables import WHOLE, Summary
from reflection_assets.storage.threads import in_threads

GROUPINGS = (ALL, "source", "rating", "ticker", "regime", "prompt_version")
_HEADLINE = ("decisions", "resolved", "pending", "scored", "hit_rate", "mean_signed_alpha", "pnl")


def update_scorecards(run: Run) -> Summary:
    """Bring the table up to date, and return the figures of all decisions together."""
    calls = calls_now(run)
    cards = scorecards_of(calls, run.home.settings)
    is_written = run.home.warehouse.table(SCORECARDS).write({WHOLE: cards})
    (overall,) = cards[:1].to_pylist()
    counts = {"rows": len(cards), "written": len(cards) * is_written}
    return {name: overall[name] for name in _HEADLINE} | counts | {"fees": fee_words(calls["fees_known"])}


def scorecards_of(calls: pl.DataFrame, settings: Settings, groupings: Sequence[str] = GROUPINGS) -> pa.Table:
    """Return the scorecard of each value of these columns. `all` is one group, even without decisions."""
    calls = calls.with_columns(pl.lit(ALL, pl.Enum([ALL])).alias(ALL))
    scored = calls.filter(IS_SCORED)
    results = at_horizon(scored, settings)

    def cards_by(column: str) -> pl.DataFrame:
        groups = Groups(with_groups(results, scored[column]))
        figures = [
            groups.summary().drop("hit_rate").rename({"calls": "scored"}),
            estimate(with_wilson_interval(groups.means("won")), "hit_rate", "hit_rate"),
            estimate(groups.means("alpha"), "mean_signed_alpha", "signed_alpha"),
        ]
        of_scored = pl.concat(figures, how="horizontal")
        cards = _counts(calls, column).join(of_scored, on="group", how="left", maintain_order="left")
        cards = cards.with_columns(col("scored", "wins").fill_null(0), col("pnl").fill_null([]))
        return cards.with_columns(group_by=pl.lit(column))

    return as_table(SCORECARDS, pl.concat(in_threads(cards_by, groupings)))


def _counts(calls: pl.DataFrame, column: str) -> pl.DataFrame:
    """Count the decisions with each value of a column, and those of them that are resolved or pending."""
    known_at = col("known_at")
    counts = {"decisions": pl.len(), "resolved": known_at.count(), "pending": known_at.null_count()}
    if column == ALL:
        return calls.select(group=pl.lit(ALL), **counts)
    return calls.group_by(group=column).agg(**counts).sort("group").cast({"group": pl.String})
