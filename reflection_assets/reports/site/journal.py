"""What traders expect of a journal: a calendar, the spread of results, and results by ticker, hour and exit.

Every figure comes with the filter that finds its calls on the page of decisions. Trades are told by their
total P&L, and picks by their mean result.
"""

import calendar
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

import polars as pl
from polars import col

from reflection_assets.calls.behaviour import CLOSING_DAY
from reflection_assets.calls.frame import IS_SCORED
from reflection_assets.calls.stored import beside, stored_batches
from reflection_assets.diagnosis.own_columns import OWN_COLUMNS, exit_reason
from reflection_assets.domain.wording import money
from reflection_assets.findings.sentences import is_money
from reflection_assets.home import Home
from reflection_assets.reports.phrases import mean_percent

Filter = Mapping[str, Any]  # of the page of decisions
GAIN_DECIMALS = 8  # as that page holds it
_MOST_GROUPS = 16
_BINS = 10  # between the two open ones
_LONGEST_REASON = 60
_NO_REASON = "not told"  # as in static/decisions.js
_JOURNAL = ["decision_id", "source", "account", "ticker", "unit", "gain", "clock", "exit_reason"]


@dataclass(frozen=True)
class Cell:
    """The result of some calls. `share` is its size beside the largest in its chart, from -1 to 1."""

    label: str
    calls: int
    text: str
    short_text: str
    share: float
    where: Filter


@dataclass(frozen=True)
class Month:
    """One month of the calendar.

    Its `weeks` start on Monday, and hold each day's number, or 0, and result.
    """

    first_day: date
    total: Cell
    weeks: list[list[tuple[int, Cell | None]]]


def with_exits(home: Home, calls: pl.DataFrame) -> pl.DataFrame:
    """Add `closing_day` and `exit_reason` to a frame of calls. Only closed trades have the latter."""
    calls = calls.with_columns(closing_day=pl.when("is_trade").then(CLOSING_DAY).otherwise("closed_on"))
    trades = calls.select(
        "decision_id", "date", "ticker", "instrument", "direction", "entry", "target", "won"
    )
    trades = trades.filter(calls["is_trade"], IS_SCORED)
    if trades.is_empty():
        return calls.with_columns(exit_reason=pl.lit(None, pl.Categorical))
    reason = exit_reason().str.slice(0, _LONGEST_REASON).cast(pl.Categorical)
    batches = (batch.join(trades, on="decision_id") for batch in stored_batches(home, trades, OWN_COLUMNS))
    return beside(calls, pl.concat(batch.select("decision_id", exit_reason=reason) for batch in batches))


class Journal:
    """The closed calls in one unit, among some calls `with_exits`.

    `where` is the filter that finds them all.
    """

    def __init__(self, calls: pl.DataFrame, unit: str, where: Filter) -> None:
        closed = calls.select(*_JOURNAL, "closing_day", "won").filter(IS_SCORED, unit=unit)
        self._calls = closed.with_columns(col("gain").round(GAIN_DECIMALS))
        self.unit = unit
        self.is_money = is_money(unit)
        self.where = {**where, "unit": unit}

    def by_ticker(self) -> list[Cell]:
        """Return the tickers, the worst first. Of many, return the worst and the best by their totals."""
        tickers = self._totals(col("ticker").cast(pl.String)).sort("total", "key")
        if len(tickers) > _MOST_GROUPS:
            tickers = pl.concat([tickers.head(_MOST_GROUPS // 2), tickers.tail(_MOST_GROUPS // 2)])
        return self._cells(tickers.sort("figure", "key"), "ticker")

    @property
    def tickers(self) -> int:
        """The number of distinct tickers."""
        return self._calls["ticker"].n_unique()

    def by_hour(self) -> list[Cell]:
        """Return the hours of the day at which calls were opened, on their exchange's clock."""
        return self._cells(self._totals(col("clock") // 3600).sort("key"), "hour", "{}:00")

    def by_exit_reason(self) -> list[Cell]:
        """Return the commonest reasons for an exit, the worst first."""
        reasons = self._totals(col("exit_reason").cast(pl.String).fill_null(_NO_REASON)).top_k(
            _MOST_GROUPS, by=["calls", "key"]
        )
        return self._cells(reasons.sort("figure", "key"), "exit")

    def distribution(self) -> list[Cell]:
        """Return bins of equal width, with an open one at each end.

        A bin's `share` is of its number of calls.
        """
        gains = self._calls["gain"]
        lowest, highest = (gains.quantile(share) or 0.0 for share in (0.02, 0.98))
        width = _round_step((max(highest, 0) - min(lowest, 0)) / _BINS)
        first, last = math.floor(min(lowest, 0) / width), math.ceil(max(highest, 0) / width) + 1
        edges = {number: float(f"{number * width:.10g}") for number in range(first, last)}
        bins = self._totals(
            first + pl.lit(pl.Series(edges.values())).search_sorted(col("gain"), "left").cast(pl.Int64)
        )
        most = max(bins["calls"])
        cells = []
        for number, calls, figure in bins.sort("key").select("key", "calls", "figure").iter_rows():
            above, up_to = edges.get(number - 1), edges.get(number)
            bounds = {
                name: edge for name, edge in {"above": above, "up_to": up_to}.items() if edge is not None
            }
            share = calls / most * (1 if number > 0 else -1)
            cells.append(
                Cell(self._bin_label(above, up_to), calls, *self._texts(figure), share, self.where | bounds)
            )
        return cells

    def years(self) -> dict[int, dict[int, Month]]:
        """Return the months in which calls closed, by year and then by number."""
        days = self._totals(col("closing_day")).sort("key")
        by_day = dict(zip(days["key"], self._cells(days, "closed"), strict=True))
        months = days.group_by(col("key").dt.strftime("%Y-%m"), maintain_order=True).sum()
        totals = self._cells(self._with_figures(months), "closed")
        found = []
        for total in totals:
            first = date.fromisoformat(f"{total.label}-01")
            weeks = calendar.monthcalendar(first.year, first.month)
            shown = [
                [(day, by_day.get(first.replace(day=day)) if day else None) for day in week] for week in weeks
            ]
            found.append(Month(first, total, shown))
        by_year = groupby(found, lambda month: month.first_day.year)
        return {year: {month.first_day.month: month for month in own} for year, own in by_year}

    def _totals(self, key: pl.Expr) -> pl.DataFrame:
        """Return the `calls`, their `total` and the `figure` to show, for each `key` that is not null."""
        groups = self._calls.select("gain", key=key).drop_nulls("key").group_by("key")
        return self._with_figures(groups.agg(calls=pl.len(), total=col("gain").sum()))

    def _with_figures(self, totals: pl.DataFrame) -> pl.DataFrame:
        """Add the `figure`, which is the total of trades or the mean of picks."""
        figure = col("total") if self.is_money else col("total") / col("calls")
        return totals.with_columns(col("total").round(GAIN_DECIMALS), figure=figure.round(GAIN_DECIMALS))

    def _cells(self, totals: pl.DataFrame, name: str, label: str = "{}") -> list[Cell]:
        """Turn some `_totals` into cells, each filtered by its key under this name."""
        largest = max(map(abs, totals["figure"]), default=0) or 1
        return [
            Cell(label.format(key), calls, *self._texts(figure), figure / largest, self.where | {name: key})
            for key, calls, figure in totals.select("key", "calls", "figure").iter_rows()
        ]

    def _texts(self, figure: float) -> tuple[str, str]:
        """Word a figure in full, and in the few characters that a day of the calendar has room for."""
        if not self.is_money:
            return mean_percent(figure), f"{figure:+z.1%}"
        scale, letter = next(
            ((size, mark) for size, mark in ((1e6, "M"), (1e3, "k")) if abs(figure) >= size), (1, "")
        )
        size = figure / scale
        return money(figure, self.unit), (
            f"{size:+.0f}" if abs(size) >= 10 else f"{size:+z.{1 if letter else 2}f}"
        ) + letter

    def _bin_label(self, above: float | None, up_to: float | None) -> str:
        """Word a bin, as in "Lost 100 to 200" or "Made over 5%"."""

        def size(edge: float) -> str:
            return f"{abs(edge):,.10f}".rstrip("0").rstrip(".") if self.is_money else f"{abs(edge) * 100:g}%"

        if above is None:
            return f"Lost {size(up_to or 0)} or more"
        if up_to is None:
            return f"Made over {size(above)}"
        return f"Made {size(above)} to {size(up_to)}" if up_to > 0 else f"Lost {size(up_to)} to {size(above)}"


def _round_step(least: float) -> float:
    """Return the first of 1, 2, 5, 10 and so on, or of their fractions, that is at least so large."""
    power = 10.0 ** math.floor(math.log10(least or 1))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)
