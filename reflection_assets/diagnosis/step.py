"""Keeps `diagnoses` up to date, and reads it back."""

from reflection_assets.calls.frame import calls_now
from reflection_assets.diagnosis.bridge import sum_in_words
from reflection_assets.diagnosis.catalog import VOIDS_ALL, Row, diagnose
from reflection_assets.home import Home
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.diagnoses import DIAGNOSES
from reflection_assets.storage.tables import WHOLE, Summary

_TOLD = 4  # warnings in a run's summary


def update_diagnoses(run: Run) -> Summary:
    """Write every picker's points, and return the few sentences that matter most about the whole home."""
    rows = diagnose(run.home, calls_now(run), run.now)
    stored = (
        row | {"figures": [{"name": name, "value": value} for name, value in row["figures"].items()]}
        for row in rows
    )
    run.home.warehouse.table(DIAGNOSES).write({WHOLE: DIAGNOSES.from_rows(stored)})
    return {"rows": len(rows), "told": _in_brief([row for row in rows if row["source"] is None])}


def _in_brief(points: list[Row]) -> list[str]:
    """Return the bridge's sum and the costliest warnings. A point that voids the record comes before all."""
    (bridge,) = (row for row in points if row["name"] == "bridge")
    warnings = [row for row in points if row["warns"]][:_TOLD]
    told = [row["text"] for row in warnings]
    if bridge["shown"]:
        parts = sum_in_words(bridge["figures"], bridge["unit"], bridge["calls"])
        is_void = bool(warnings) and warnings[0]["name"] == VOIDS_ALL
        told.insert(1 if is_void else 0, f"{bridge['headline']}. {parts}".strip())
    return told


def read_diagnoses(home: Home) -> list[Row]:
    """Return the stored rows as `diagnose` gave them."""
    rows = home.warehouse.table(DIAGNOSES).read().to_pylist()
    return [row | {"figures": {one["name"]: one["value"] for one in row["figures"]}} for row in rows]
