"""What was pending at a week's end, by the period in which it was decided, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
from polars import col

from reflection_assets.reports.by_week import of_weeks, records_by_week, sum_by
from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK

_NOT_DUE = pl.lit("not closed yet")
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
    columns = made.select("prompt_version", "closed_in", "stuck_in", "stuck_because", made_in="week")
    outlasted_their_week = columns.filter(col("closed_in").ne_missing(col("made_in")))
    cohorts = outlasted_their_week.group_by(columns.columns).len("pending")
    first = pl.max_horizontal("made_in", weeks[0])
    last = pl.min_horizontal(col("closed_in") - WEEK, weeks[-1])
    each_week = cohorts.with_columns(week=pl.date_ranges(first, last, "1w")).explode("week")
    # A missing price is the reason only from the week in which the window closed.
    is_stuck = col("stuck_in") <= col("week")
    reason = pl.when(is_stuck).then("with " + col("stuck_because").cast(pl.String)).otherwise(_NOT_DUE)
    return of_weeks(each_week, weeks).select("week", "made_in", "prompt_version", "pending", reason=reason)


def pending_by_period(pending: pl.DataFrame, weeks: Sequence[date]) -> dict[date, Pending]:
    """Split what `pending_at_ends` gives for these weeks by the periods that a report speaks of."""
    age = col("week") - col("made_in")
    is_trailing = age < TRAILING_WEEKS * WEEK
    periods = {"own": age < WEEK, "trailing": is_trailing, "earlier": ~is_trailing}
    counts = {name: is_in * col("pending") for name, is_in in periods.items()}
    rows = records_by_week(sum_by(pending.select("week", "reason", **counts), "week", "reason"))

    def reasons(week: date, period: str) -> Reasons:
        return {row["reason"]: row[period] for row in rows[week] if row[period]}

    return {week: Pending(*(reasons(week, period) for period in periods)) for week in weeks}
