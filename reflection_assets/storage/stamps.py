"""Stamps: notes on which pieces of work are up to date, so that only the others are done again.

A *piece* is whatever is worked on at a time: a part, a week, an input file, or a whole step. Its stamp holds
a fingerprint of its inputs, the span of the clock for which it holds, and notes such as counts.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from reflection_assets.domain.clock import NEVER
from reflection_assets.storage.manifest import hash_of
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import Warehouse, part_name

Answer = TypeVar("Answer")


def fingerprint(*inputs: object) -> str:
    """Hash some inputs, to tell whether they changed.

    The hash may differ between releases, so what users keep needs `stored_digest` instead.
    """
    return hash_of(json.dumps(inputs, default=str).encode())


@dataclass(frozen=True)
class Due:
    """A reason why a step would get something done now."""

    reason: str
    evidence: object = None  # changes once it is done; None if it waits on a service that was already asked


@dataclass(frozen=True)
class Stamp:
    """What is noted of a finished piece. It holds from the second `since` to just before `until`."""

    inputs: str | None = None  # None once it is void
    notes: Any = None  # plain JSON
    since: int = 0
    until: int = NEVER


@dataclass
class _Saved:
    """The content of a file of stamps."""

    tables: str = ""  # a fingerprint of the tables as the step left them
    pieces: dict[str, Stamp] = field(default_factory=dict)


class Stamps:
    """The stamps that are kept under one name, on the work that writes `tables` or one bucket of them.

    Reading takes no lock. Write through `updating`.
    """

    def __init__(
        self, warehouse: Warehouse, name: str, tables: Sequence[TableSpec] = (), bucket: int | None = None
    ) -> None:
        self._tables = [warehouse.table(spec) for spec in tables]
        self._bucket = bucket
        self._file = warehouse.state(_name_in(name, bucket), _Saved)
        saved = self._file.load()
        self._stamps = saved.pieces
        if saved.tables != self._tables_now():
            self.void(saved.pieces)  # the tables have changed behind the step's back

    @property
    def notes(self) -> dict[str, Any]:
        """The notes of each piece from when it was last done, whether or not it is still fresh."""
        return {piece: stamp.notes for piece, stamp in self._stamps.items()}

    def is_fresh(self, piece: str, inputs: str, now: int = 0) -> bool:
        """Return whether the piece was made from these inputs, and holds at the second `now`.

        Take the fingerprint before reading the inputs. A change in between then shows on the next run.
        """
        stamp = self._stamps.get(piece)
        return stamp is not None and stamp.inputs == inputs and stamp.since <= now < stamp.until

    def record(self, piece: str, inputs: str, notes: Any = None, since: int = 0, until: int = NEVER) -> None:
        """Note that the piece is done."""
        self._stamps[piece] = Stamp(inputs, notes, since, until)

    def void(self, pieces: Iterable[str]) -> None:
        """Make these pieces stale whatever their inputs are, and keep their notes."""
        for piece in self._stamps.keys() & pieces:
            self._stamps[piece] = replace(self._stamps[piece], inputs=None)

    def forget(self, piece: str) -> None:
        """Drop the piece's stamp, if it has one."""
        self._stamps.pop(piece, None)

    def save(self) -> None:
        """Write the stamps. Call it after the tables are written."""
        self._file.save(_Saved(self._tables_now(), self._stamps))

    def _tables_now(self) -> str:
        """Fingerprint the tables with their columns, so that a new column makes every piece stale."""
        tables = [(table.versions(self._bucket), table.spec.schema.names) for table in self._tables]
        return fingerprint(tables)


@contextmanager
def updating(
    warehouse: Warehouse, name: str, tables: Sequence[TableSpec] = (), bucket: int | None = None
) -> Iterator[Stamps]:
    """Hold the lock of that name while the block works, and save its stamps last, unless it fails."""
    with warehouse.lock(_name_in(name, bucket)):
        stamps = Stamps(warehouse, name, tables, bucket)
        yield stamps
        stamps.save()


def remembered(warehouse: Warehouse, name: str, inputs: object, compute: Callable[[], Answer]) -> Answer:
    """Return what `compute` gives, and skip it while `inputs` stay the same.

    The answer must be plain JSON.
    """
    version = fingerprint(inputs)
    with updating(warehouse, name) as stamps:
        if not stamps.is_fresh(name, version):
            stamps.record(name, version, compute())
        return stamps.notes[name]


def _name_in(name: str, bucket: int | None) -> str:
    """Return the name of the stamps and the lock of one bucket, or of the whole."""
    return name if bucket is None else f"{name}-{part_name(bucket)}"
