"""How far `realized_returns` has come, as its last update left it."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import RecordedClose
from reflection_assets.home import Home
from reflection_assets.runner import part_notes
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.market import REALIZED_RETURNS


@dataclass(frozen=True)
class PartCounts:
    """What the step notes of one part of `realized_returns`, which spares reading it again."""

    rows: int
    pending: dict[str, int]  # by reason
    next_due: int | None  # when the next open window closes
    last_overdue: int | None  # when the newest window closed that still has no number
    closes_seen: list[str]  # the ids of the exits from `record_close` that were taken in
    closes_resolved: list[str]  # those of them whose decision has its result


def part_counts(rows: pa.Table, closes: list[RecordedClose], now: int) -> PartCounts:
    """Count the rows of one part as of the second `now`. `closes` are the real exits of its bucket."""
    due_at = integers(rows["due_at"].drop_null())
    has_close = pc.is_in(rows["decision_id"], pa.array([close.decision_id for close in closes], pa.string()))
    resolved = set(rows["decision_id"].filter(pc.and_(has_close, rows["reason"].is_null())).to_pylist())
    return PartCounts(
        rows=rows.num_rows,
        pending=dict(Counter(rows["reason"].drop_null().to_pylist())),
        next_due=min(due_at[due_at > now].tolist(), default=None),
        last_overdue=max(due_at[due_at <= now].tolist(), default=None),
        closes_seen=[close.id for close in closes],
        closes_resolved=[close.id for close in closes if close.decision_id in resolved],
    )


class ReturnsProgress:
    """The `PartCounts` of all parts together. `overdue_parts` have a closed window without a number."""

    def __init__(self, by_part: dict[str, PartCounts]) -> None:
        parts = by_part.values()
        self.rows = sum(part.rows for part in parts)
        self.pending = sum((Counter(part.pending) for part in parts), Counter[str]())
        self.resolved = self.rows - self.pending.total()
        self.next_due = min((part.next_due for part in parts if part.next_due), default=None)
        self.last_overdue = max((part.last_overdue for part in parts if part.last_overdue), default=None)
        self.overdue_parts = [name for name, part in by_part.items() if part.last_overdue]
        self.closes_seen = {close for part in parts for close in part.closes_seen}
        self.closes_resolved = {close for part in parts for close in part.closes_resolved}


def returns_progress(home: Home) -> ReturnsProgress:
    """Return the progress from the step's notes, without reading any table."""
    by_part = {part: PartCounts(**notes) for part, notes in part_notes(home, REALIZED_RETURNS).items()}
    return ReturnsProgress(by_part)
