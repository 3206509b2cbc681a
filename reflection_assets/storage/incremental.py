"""Recomputes only the parts whose inputs changed."""

from typing import Any

from reflection_assets.domain.clock import NEVER
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import BUCKETS, Warehouse, part_name


def state_name(spec: TableSpec, bucket: int) -> str:
    """Names both the lock and the notes of one bucket of a table."""
    return f"{spec.name}-{part_name(bucket)}"


class Freshness:
    """What each part of one bucket was last computed from, and for which span of the clock it holds."""

    def __init__(self, warehouse: Warehouse, spec: TableSpec, bucket: int) -> None:
        self._warehouse = warehouse
        self._table = warehouse.table(spec)
        self._name = state_name(spec, bucket)
        self.parts: dict[str, dict[str, Any]] = warehouse.load_state(self._name)

    def is_fresh(self, part: str, inputs: str, now: int) -> bool:
        """Take `inputs` before reading them: a change in between then shows on the next run."""
        notes = self.parts.get(part)
        return (
            notes is not None
            and notes["inputs"] == inputs
            and notes["output"] == self._table.signature(part)
            and notes["since"] <= now < notes["until"]
        )

    def record(self, part: str, inputs: str, *, since: int = 0, until: int = NEVER, **counts: Any) -> None:
        output = self._table.signature(part)
        self.parts[part] = {"inputs": inputs, "output": output, "since": since, "until": until, **counts}

    def save(self) -> None:
        self._warehouse.save_state(self._name, self.parts)


def part_notes(warehouse: Warehouse, spec: TableSpec) -> list[dict[str, Any]]:
    """What was recorded for every part of a table: totals without reading the table."""
    parts = (Freshness(warehouse, spec, bucket).parts for bucket in BUCKETS)
    return [{**notes, "part": part} for bucket in parts for part, notes in bucket.items()]
