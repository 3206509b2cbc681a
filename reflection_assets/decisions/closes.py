"""Real exits recorded by `record_close`. They replace a decision's default window."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import from_day_number, seconds
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, with_column
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES


@dataclass(frozen=True)
class RecordedClose:
    """A line of the journal. One without prices withdraws the close before it."""

    decision_id: str
    ticker: str
    exit_date: int  # a day number
    entry: float | None
    exit_price: float | None
    recorded_at: int = 0
    id: str = ""


def closes_journal(home: Home) -> Journal:
    return home.journal("closes")


def recorded_closes(home: Home) -> list[RecordedClose]:
    """The last close of each decision, unless it was withdrawn."""
    last = {record["decision_id"]: RecordedClose(**record) for record in closes_journal(home).read()}
    return [close for close in last.values() if close.exit_price is not None]


def record_close(home: Home, close: RecordedClose) -> None:
    identity = stored_digest(close.decision_id, close.exit_date, str(close.entry), str(close.exit_price))
    closes_journal(home).append([asdict(close) | {"id": identity, "recorded_at": seconds(home.now())}])


def with_closes(decisions: pa.Table, closes: Iterable[RecordedClose]) -> pa.Table:
    """Rows of `decision_entries`, as if they had stated these exits themselves."""
    exits = [asdict(close) | {"exit_date": from_day_number(close.exit_date)} for close in closes]
    if exits:
        recorded = align(DECISION_ENTRIES.from_rows(exits), decisions["decision_id"])
        for name in ("exit_date", "entry", "exit_price"):
            decisions = with_column(decisions, name, pc.coalesce(recorded[name], decisions[name]))
    return decisions
