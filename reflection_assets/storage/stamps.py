"""Tells which pieces of a table are up to date, so that a step redoes only the others.

A *piece* is whatever a step works on at a time: a part, a week, a file, or the whole table. Its *stamp*
holds a fingerprint of its inputs, the span of the clock for which it stands, and the step's own facts
about it, such as counts.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from reflection_assets.domain.clock import NEVER
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import BUCKETS, Warehouse, part_name

Facts = TypeVar("Facts")


def fingerprint(*inputs: object) -> str:
    """Tells whether inputs changed. It may differ between releases: what users keep needs `stored_digest`."""
    return hashlib.blake2b(json.dumps(inputs, default=str).encode(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Due:
    """Why a step would get something done now."""

    reason: str
    evidence: object = None  # changes once it is done; None if it waits on a service that was already asked


@dataclass(frozen=True)
class Stamp(Generic[Facts]):
    inputs: str | None  # None once the table has changed behind the step's back
    facts: Facts
    since: int
    until: int


@dataclass
class _Stamps(Generic[Facts]):
    output: str = ""  # the table as the step left it
    pieces: dict[str, Stamp[Facts]] = field(default_factory=dict)


class Stamps(Generic[Facts]):
    """The stamps of one table, or of one of its buckets. Reading takes no lock; write through `updating`.

    `facts_type` is a dataclass, or NoneType. `name` sets a second list of stamps on the same table apart.
    """

    def __init__(
        self,
        warehouse: Warehouse,
        spec: TableSpec,
        facts_type: type[Facts],
        bucket: int | None = None,
        name: str | None = None,
    ) -> None:
        self._table = warehouse.table(spec)
        self._bucket = bucket
        stamps_type: Any = _Stamps[facts_type]  # type: ignore[valid-type]
        self._file = warehouse.state(name or lock_name(spec, bucket), stamps_type)
        saved = self._file.load()
        self._stamps: dict[str, Stamp[Facts]] = saved.pieces
        if saved.output != self._output():
            self._stamps = {piece: replace(stamp, inputs=None) for piece, stamp in saved.pieces.items()}

    @property
    def facts(self) -> dict[str, Facts]:
        """Of each piece when it was last done, fresh or not."""
        return {piece: stamp.facts for piece, stamp in self._stamps.items()}

    def is_fresh(self, piece: str, inputs: str, now: int = 0) -> bool:
        """Take `inputs` before reading them: a change in between then shows on the next run."""
        stamp = self._stamps.get(piece)
        return stamp is not None and stamp.inputs == inputs and stamp.since <= now < stamp.until

    def record(self, piece: str, inputs: str, facts: Facts, *, since: int = 0, until: int = NEVER) -> None:
        self._stamps[piece] = Stamp(inputs, facts, since, until)

    def forget(self, piece: str) -> None:
        self._stamps.pop(piece, None)

    def save(self) -> None:
        self._file.save(_Stamps(self._output(), self._stamps))

    def _output(self) -> str:
        """With the columns, so that a new one makes every piece stale."""
        return fingerprint(self._table.signatures(self._bucket), self._table.spec.schema.names)


@contextmanager
def updating(
    warehouse: Warehouse,
    spec: TableSpec,
    facts_type: type[Facts],
    bucket: int | None = None,
    name: str | None = None,
) -> Iterator[Stamps[Facts]]:
    """Holds the lock of the table or bucket, and saves its stamps last, unless the step fails."""
    with warehouse.lock(name or lock_name(spec, bucket)):
        freshness = Stamps(warehouse, spec, facts_type, bucket, name)
        yield freshness
        if bucket is None and name is None:
            warehouse.table(spec).create()  # the loss of a table without rows changes no signature
        freshness.save()


def lock_name(spec: TableSpec, bucket: int | None) -> str:
    return spec.name if bucket is None else f"{spec.name}-{part_name(bucket)}"


def facts_by_part(
    warehouse: Warehouse, spec: TableSpec, facts_type: type[Facts], buckets: Iterable[int] = BUCKETS
) -> dict[str, Facts]:
    """Of a table that is updated bucket by bucket: its totals, without reading it."""
    stamps = (Stamps(warehouse, spec, facts_type, bucket) for bucket in buckets)
    return {part: facts for bucket in stamps for part, facts in bucket.facts.items()}
