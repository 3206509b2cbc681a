"""The data of the charts, which static/charts.js draws."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.wording import count

Chart = dict[str, Any]
Row = Mapping[str, Any]  # of `leaderboards`
_MOST_POINTS = 400
_MOST_CURRENCIES = 3
_PERCENT = "%"


def running_totals(
    known_at: np.ndarray, results: np.ndarray, pnl: np.ndarray, currency: TextColumn
) -> list[Chart]:
    """Of money if most calls have a P&L, with a chart for each main currency. Else of `results`."""
    has_pnl = ~np.isnan(pnl)
    if has_pnl.sum() * 2 <= len(pnl):
        return [_running_total(known_at, results * 100, _PERCENT)] if np.isfinite(results).any() else []
    trades = np.bincount(currency.codes[has_pnl])
    main = [code for code in np.argsort(-trades, kind="stable")[:_MOST_CURRENCIES] if trades[code]]
    return [
        _running_total(known_at, np.where(currency.codes == code, pnl, np.nan), currency.texts[code])
        for code in main
    ]


def _running_total(known_at: np.ndarray, values: np.ndarray, unit: str) -> Chart:
    is_known = ~np.isnan(values)
    days = (known_at[is_known] - 1) // DAY
    first = int(days.min())
    totals = np.append(0, np.bincount(days - first, values[is_known]).cumsum())
    shown = np.append(0, np.flatnonzero(np.bincount(days - first)) + 1)
    shown = shown[np.unique(np.linspace(0, len(shown) - 1, _MOST_POINTS).astype(int))]
    return {
        "kind": "total",
        "unit": unit,
        "is_money": unit != _PERCENT,
        "calls": int(is_known.sum()),
        "days": (shown + first - 1).tolist(),
        "totals": [float(f"{total:.7g}") for total in totals[shown]],
    }


def intervals(rows: Iterable[tuple[str, Row]]) -> Chart:
    """The mean of each labelled row, with its interval."""
    return {
        "kind": "intervals",
        "rows": [
            {"label": label, "calls": row["calls"], "verdict": row["verdict"]}
            | {name: None if value is None else round(value, 6) for name, value in measure_of(row).items()}
            for label, row in rows
            if measure_of(row)["mean"] is not None
        ],
    }


def by_horizon(rows: Iterable[Row]) -> Chart:
    return intervals((horizon_label(row), row) for row in rows)


def by_value(rows: Iterable[Row]) -> Chart:
    return intervals((name_of(row), row) for row in rows)


def by_replay(rows: Iterable[Row]) -> Chart:
    """Of rows of `replays`."""
    figures = {
        "mean": "difference",
        "low": "difference_low",
        "high": "difference_high",
        "calls": "opportunities",
    }
    return {
        "kind": "intervals",
        "noun": "pair",
        "rows": [
            {"label": row["replay_id"], "verdict": row["verdict"]}
            | {name: row[column] for name, column in figures.items()}
            for row in rows
        ],
    }


def name_of(row: Row) -> str:
    return row["value"] or "(no source)"


def horizon_label(row: Row) -> str:
    return "As held" if row["own_window"] else count(row["horizon"], "session")


def measure_name(rows: Iterable[Row]) -> str:
    return " or ".join(sorted({row["measure"] for row in rows}))


def measure_of(row: Row) -> dict[str, float | None]:
    """The figures of alpha, or of return in a row that has little alpha."""
    name = row["measure"]
    columns = {
        "mean": f"mean_{name}",
        "low": f"{name}_low",
        "high": f"{name}_high",
        "shrunk": f"shrunk_{name}",
    }
    return {figure: row[column] for figure, column in columns.items()}
