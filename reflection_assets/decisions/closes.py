"""Real exits recorded by `record_close`. They replace a decision's default window."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.lookup import part_of
from reflection_assets.domain.clock import from_day_number, seconds
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, with_column
from reflection_assets.storage.journal import Journal, Record
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.tables import fingerprint


def closes_journal(home: Home) -> Journal:
    """A decision's last record wins. `exit_date` is a day number."""
    return home.journal("closes")


def closes_by_part(home: Home) -> dict[str, dict[str, Record]]:
    parts: dict[str, dict[str, Record]] = {}
    for record in closes_journal(home).read():
        parts.setdefault(part_of(record["decision_id"]), {})[record["decision_id"]] = record
    return parts


def with_closes(decisions: pa.Table, closes: Mapping[str, Record]) -> pa.Table:
    records = [
        {**record, "exit_date": from_day_number(record["exit_date"])}
        for record in closes.values()
        if record["exit_price"] is not None  # None: withdrawn along with its decision
    ]
    if records:
        recorded = align(DECISION_ENTRIES.from_rows(records), decisions["decision_id"])
        for name in ("exit_date", "entry", "exit_price"):
            decisions = with_column(decisions, name, pc.coalesce(recorded[name], decisions[name]))
    return decisions


def record_close(
    home: Home, decision_id: str, exit_day: int, entry: float | None, exit_price: float | None
) -> None:
    """Without prices, it withdraws the decision's recorded close."""
    record = {"decision_id": decision_id, "ticker": decision_id.split(":")[1], "exit_date": exit_day}
    record |= {"entry": entry, "exit_price": exit_price}
    closes_journal(home).append([{"id": fingerprint(record), **record, "recorded_at": seconds(home.now())}])
