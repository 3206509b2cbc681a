"""The results of the decisions that closed in a period, for many weeks at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import polars as pl
import polars.selectors as cs
from polars import col

from reflection_assets.calls.frame import IS_SCORED
from reflection_assets.reports.by_week import sum_by
from reflection_assets.reports.groups.summary import with_pnl
from reflection_assets.reports.phrases import mean_percent
from reflection_assets.storage.schemas.review import amount_rows

_COUNTS = ("closed", "scored", "wins", "with_alpha", "pending")
_NOISE = 1e-7  # what rounding leaves of an amount once all of its parts are taken away


@dataclass(frozen=True)
class Results:
    """What the decisions that closed in a period came to.

    The long and short calls among them are `scored`.
    """

    name: str = "all"
    closed: int = 0
    scored: int = 0
    wins: int = 0
    with_alpha: int = 0
    total_alpha: float = 0.0
    pending: int = 0  # of the decisions that were made in the period
    pnl: dict[str, float] = field(default_factory=dict)  # by currency

    @property
    def hit_rate(self) -> float | None:
        """The share of the scored calls that won."""
        return self.wins / self.scored if self.scored else None

    @property
    def mean_alpha(self) -> float | None:
        """The mean signed alpha of the scored calls that have one."""
        return self.total_alpha / self.with_alpha if self.with_alpha else None

    @property
    def alpha_text(self) -> str:
        """The mean alpha in words, with its own count where some trades have no alpha."""
        of_some = f" on {self.with_alpha:,} of {self.scored:,}" if 0 < self.with_alpha < self.scored else ""
        return mean_percent(self.mean_alpha) + of_some

    def without(self, groups: Sequence["Results"], name: str) -> "Results":
        """Return what is left beside some of its groups. A currency that they account for is left out."""
        sums = {
            one: getattr(self, one) - sum(getattr(group, one) for group in groups)
            for one in (*_COUNTS, "total_alpha")
        }
        pnl = {}
        for currency, amount in self.pnl.items():
            rest = amount - sum(group.pnl.get(currency, 0) for group in groups)
            if abs(rest) > _NOISE:
                pnl[currency] = round(rest, 8)
        return Results(name, **sums, pnl=pnl)

    def row(self) -> dict[str, Any]:
        """Return the figures by the names that `weekly_reports` uses."""
        means = {"hit_rate": self.hit_rate, "mean_alpha": self.mean_alpha}
        return vars(self) | means | {"pnl": amount_rows(self.pnl)}


def weekly_sums(closed: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Add closed decisions up by week, by these columns and by currency. The sums add up further."""
    terms = closed.select(
        "week",
        *keys,
        "currency",
        "pnl",
        closed=pl.lit(1),
        scored=IS_SCORED,
        wins="won",
        with_alpha=col("signed_alpha").is_not_null(),
        total_alpha="signed_alpha",
    )
    return sum_by(terms, "week", *keys, "currency")


def results_of(sums: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Return the fields of Results for each week and each value of the keys, from `weekly_sums`."""
    figures = cs.by_name(*_COUNTS, "total_alpha", require_all=False)
    totals = sum_by(sums.select("week", *keys, figures), "week", *keys)
    return with_pnl(totals, sums, ["week", *keys])


def results_by_week(rows: pl.DataFrame) -> defaultdict[date, list[Results]]:
    """Turn the rows of `results_of` into Results."""
    by_week = defaultdict(list)
    for row in rows.iter_rows(named=True):
        row["pnl"] = {one["currency"]: one["amount"] for one in row["pnl"]}
        by_week[row.pop("week")].append(Results(**row))
    return by_week
