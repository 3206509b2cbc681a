"""Real exits recorded by `record_close`. They replace a decision's default window."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.trades import is_closed_trade
from reflection_assets.domain.clock import from_day_number, seconds
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, with_column
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES


@dataclass(frozen=True)
class RecordedClose:
    """A line of the journal of closes. One without prices withdraws the close before it."""

    decision_id: str
    ticker: str
    exit_date: int  # a day number
    entry: float | None
    exit_price: float | None
    recorded_at: int = 0
    id: str = ""
    exit_time: int | None = None  # in seconds
    fees: float | None = None
    of_open_trade: bool = False  # then an exit that a later export states wins over it
    keeps_entry: bool = False  # `entry` only repeats the decision's own, and follows a correction of that


def closes_journal(home: Home) -> Journal:
    """Return the journal that holds the recorded closes."""
    return home.journal("closes")


def recorded_closes(home: Home) -> list[RecordedClose]:
    """Return the last close of each decision, unless it was withdrawn."""
    last = {record["decision_id"]: RecordedClose(**record) for record in closes_journal(home).read()}
    return [close for close in last.values() if close.exit_price is not None]


def record_close(home: Home, close: RecordedClose) -> None:
    """Append a close to the journal, with the time and an id that is a digest of its figures."""
    facts = [close.exit_date, close.entry, close.exit_price, close.exit_time, close.fees]
    identity = stored_digest(close.decision_id, *map(str, facts))
    closes_journal(home).append([asdict(close) | {"id": identity, "recorded_at": seconds(home.now())}])


def with_closes(decisions: pa.Table, closes: Iterable[RecordedClose]) -> pa.Table:
    """Return rows of `decision_entries` as if they had stated these exits themselves."""
    closes = list(closes)
    if not closes:
        return decisions
    own = decisions.filter(pc.field("decision_id").isin([close.decision_id for close in closes]))
    with_entry = set(own["decision_id"].filter(own["entry"].is_valid()).to_pylist())
    closed = set(own["decision_id"].filter(is_closed_trade(own)).to_pylist())
    exits = [
        asdict(close)
        | {"exit_date": from_day_number(close.exit_date), "exit_time": _instant(close.exit_time)}
        | ({"entry": None} if close.keeps_entry and close.decision_id in with_entry else {})
        for close in closes
        if not (close.of_open_trade and close.decision_id in closed)
    ]
    if not exits:
        return decisions
    recorded = align(DECISION_ENTRIES.from_rows(exits), decisions["decision_id"])
    for name in ("exit_date", "entry", "exit_price", "fees"):
        decisions = with_column(decisions, name, pc.coalesce(recorded[name], decisions[name]))
    times = pc.if_else(recorded["decision_id"].is_valid(), recorded["exit_time"], decisions["exit_time"])
    return with_column(decisions, "exit_time", times)


def _instant(moment: int | None) -> datetime | None:
    """Convert seconds since 1970 to a time in UTC."""
    return None if moment is None else datetime.fromtimestamp(moment, UTC)
