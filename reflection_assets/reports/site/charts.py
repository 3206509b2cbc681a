"""The data of the charts, which static/charts.js draws."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from polars import col

from reflection_assets.calls.frame import day_ended_by
from reflection_assets.domain.wording import count

Chart = dict[str, Any]
Row = Mapping[str, Any]  # of `leaderboards`
_MOST_POINTS = 400
_MOST_CURRENCIES = 3
_MINOR_CURRENCY = 0.02  # as a share of the trades. It gets no chart.
_PERCENT = "%"


def running_totals(calls: pl.DataFrame, result: pl.Expr) -> list[Chart]:
    """Chart the running total of some closed calls.

    If most have a P&L, there is a chart of it for each main currency. Otherwise there is one of `result`.
    """
    trades = calls.select("known_at", "pnl", "currency").drop_nulls("pnl")
    if len(trades) * 2 <= len(calls):
        percentages = calls.select("known_at", amount=result * 100).drop_nulls()
        return [_running_total(percentages, _PERCENT)] if len(percentages) else []
    currencies = Counter(dict(trades["currency"].value_counts().sort("currency").iter_rows()))
    fewest = len(trades) * _MINOR_CURRENCY
    return [
        _running_total(trades.filter(currency=currency).rename({"pnl": "amount"}), currency)
        for currency, number in currencies.most_common(_MOST_CURRENCIES)
        if number >= fewest
    ]


def _running_total(calls: pl.DataFrame, unit: str) -> Chart:
    """Chart the total of the column `amount` by day, from zero on the day before the first result."""
    daily = calls.group_by(day=day_ended_by("known_at").to_physical()).agg(col("amount").sum()).sort("day")
    totals = daily.select("day", col("amount").cum_sum())
    totals = totals.with_columns(peak=col("amount").cum_max().clip(lower_bound=0))
    points = [(daily["day"][0] - 1, 0.0, 0.0), *totals.iter_rows()]
    places = np.unique(np.linspace(0, len(points) - 1, _MOST_POINTS).astype(int))
    shown = [points[place] for place in places]
    return {
        "kind": "total",
        "unit": unit,
        "is_money": unit != _PERCENT,
        "calls": len(calls),
        "days": [day for day, _, _ in shown],
        "totals": [float(f"{total:.7g}") for _, total, _ in shown],
        "peaks": [float(f"{peak:.7g}") for _, _, peak in shown],
    }


def intervals(rows: Iterable[tuple[str, Row]]) -> Chart:
    """Chart the mean of each labelled row, with its interval."""
    charted = []
    for label, row in rows:
        figures = {name: value and round(value, 6) for name, value in measure_of(row).items()}
        if figures["mean"] is not None:
            charted.append({"label": label, "calls": row["calls"], "verdict": row["verdict"], **figures})
    return {"kind": "intervals", "rows": charted}


def by_horizon(rows: Iterable[Row]) -> Chart:
    """Chart one group's mean at each horizon."""
    return intervals((horizon_label(row), row) for row in rows)


def by_value(rows: Iterable[Row]) -> Chart:
    """Chart the mean of each group."""
    return intervals((name_of(row), row) for row in rows)


def by_replay(rows: Iterable[Row]) -> Chart:
    """Chart the difference that each row of `replays` found, with its interval."""
    charted = [
        {
            "label": row["replay_id"],
            "verdict": row["verdict"],
            "mean": row["difference"],
            "low": row["difference_low"],
            "high": row["difference_high"],
            "calls": row["opportunities"],
        }
        for row in rows
    ]
    return {"kind": "intervals", "noun": "pair", "rows": charted}


def name_of(row: Row) -> str:
    """Return a group's name. Only the calls without a source form a group that has none."""
    return row["value"] or "(no source)"


def horizon_label(row: Row) -> str:
    """Return a row's horizon in words."""
    return "As held" if row["own_window"] else count(row["horizon"], "session")


def measure_name(rows: Iterable[Row]) -> str:
    """Return what these rows are judged by: "alpha", "return" or "alpha or return"."""
    return " or ".join(sorted({row["measure"] for row in rows}))


def measure_of(row: Row) -> dict[str, float | None]:
    """Return a row's figures of alpha, or of return if few of its calls have an alpha."""
    name = row["measure"]
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return {"mean": row[f"mean_{name}"], "low": low, "high": high, "shrunk": row[f"shrunk_{name}"]}
