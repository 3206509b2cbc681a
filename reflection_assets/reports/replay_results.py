"""Writes `replays` from the journal of finished replays."""

from datetime import date

from reflection_assets.home import Home
from reflection_assets.runner import Run
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.schemas.replays import REPLAYS
from reflection_assets.storage.tables import WHOLE, Summary


def replays_journal(home: Home) -> Journal:
    """Return the journal that has a line for each finished replay."""
    return home.journal("replays")


def update_replays(run: Run) -> Summary:
    """Write a row for each replay. A stored row stays even if the journal has lost it."""
    table = run.home.warehouse.table(REPLAYS)
    rows = {row["replay_id"]: row for row in table.read().to_pylist()}
    for line in replays_journal(run.home).read():
        dates = {name: date.fromisoformat(line[name]) for name in ("first_date", "last_date")}
        rows[line["replay_id"]] = line | dates
    table.write({WHOLE: REPLAYS.from_rows(rows.values())})
    return {"rows": len(rows)}
