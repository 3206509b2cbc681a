"""What was pending at a week's end, by the period in which it was decided, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
from polars import col

from reflection_assets.reports.by_week import of_weeks, records_by_week, sum_by
from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK

_NOT_DUE = "not closed yet"
Reasons = dict[str, int]


@dataclass(frozen=True)
class Pending:
    """The number of pending decisions for each reason, by the period in which they were made."""

    week: Reasons
    trailing: Reasons  # the week included
    earlier: Reasons

    @property
    def total(self) -> int:
        """The number of pending decisions of any date."""
        return sum(self.trailing.values()) + sum(self.earlier.values())

    @property
    def in_words(self) -> str:
        """A sentence for each period that has any."""
        periods = {
            "this week": self.week,
            f"in the last {TRAILING_WEEKS} weeks": self.trailing,
            "earlier": self.earlier,
        }
        sentences = [
            f"Made {period}: {', '.join(f'{number:,} {why}' for why, number in reasons.items())}."
            for period, reasons in periods.items()
            if reasons
        ]
        return " ".join(sentences)


def pending_at_ends(made: pl.DataFrame, weeks: Sequence[date]) -> pl.DataFrame:
    """Count the decisions of `Timeline.made` that were `pending` at the end of each of these ascending weeks.

    There is a row for each `week`, `prompt_version`, `reason`, and week that the decisions were `made_in`.
    """
    keys = ["prompt_version", "closed_in", "stuck_in", "reason"]
    cohorts = made.select(*keys, made_in="week").filter(col("closed_in").ne_missing(col("made_in")))
    cohorts = cohorts.group_by("made_in", *keys).len("pending")
    first, last = (
        pl.max_horizontal("made_in", weeks[0]),
        pl.min_horizontal(col("closed_in") - WEEK, weeks[-1]),
    )
    each_week = of_weeks(cohorts.with_columns(week=pl.date_ranges(first, last, "1w")).explode("week"), weeks)
    # A missing price is the reason only from the week in which the window closed.
    reason = (
        pl.when(col("stuck_in") <= col("week"))
        .then("with " + col("reason").cast(pl.String))
        .otherwise(pl.lit(_NOT_DUE))
    )
    return each_week.select("week", "made_in", "prompt_version", "pending", reason=reason)


def pending_by_period(pending: pl.DataFrame, weeks: Sequence[date]) -> dict[date, Pending]:
    """Split what `pending_at_ends` gives for these weeks by the periods that a report speaks of."""
    age = col("week") - col("made_in")
    periods = {
        "own": age < WEEK,
        "trailing": age < TRAILING_WEEKS * WEEK,
        "earlier": age >= TRAILING_WEEKS * WEEK,
    }
    counts = pending.select(
        "week", "reason", **{name: is_in * col("pending") for name, is_in in periods.items()}
    )
    rows = records_by_week(sum_by(counts, "week", "reason"))
    return {
        week: Pending(
            *({row["reason"]: row[period] for row in rows[week] if row[period]} for period in periods)
        )
        for week in weeks
    }
