"""Append-only JSON Lines files, for facts that cannot be recomputed."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflection_assets.errors import StorageError
from reflection_assets.warehouse.disk import append_to_file, locked, writing
from reflection_assets.warehouse.schemas.spec import FORMAT_VERSION, refuse_newer

Record = dict[str, Any]


@dataclass(frozen=True)
class Journal:
    path: Path

    def lock(self) -> AbstractContextManager[None]:
        return locked(self.path.with_name(f".{self.path.name}.lock"))

    def append(self, records: Iterable[Record]) -> None:
        with self.lock():
            self.append_holding_lock(records)

    def append_holding_lock(self, records: Iterable[Record]) -> None:
        """On disk when it returns. For a caller that must read and append under one `lock()`."""
        lines = "".join(json.dumps({"format": FORMAT_VERSION, **record}) + "\n" for record in records)
        if lines:
            self._drop_torn_line()
            append_to_file(self.path, lines.encode())

    def read(self) -> list[Record]:
        return self.read_from(0)[0]

    def read_from(self, offset: int) -> tuple[list[Record], int]:
        """The whole records after byte `offset`, and the offset to go on from."""
        records = []
        try:
            with self.path.open("rb") as file:
                file.seek(offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    records.append(self._parse(line, offset))
                    offset += len(line)
        except FileNotFoundError:
            pass
        return records, offset

    def _parse(self, line: bytes, offset: int) -> Record:
        try:
            record = json.loads(line)
            version = int(record.pop("format"))
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            row = self.path.read_bytes().count(b"\n", 0, offset) + 1
            raise StorageError(
                f"{self.path}, line {row}, is damaged. Restore the file from a backup, or delete that line."
            ) from error
        refuse_newer(self.path, version)
        return record

    def _drop_torn_line(self) -> None:
        """A line without its newline was cut short by a crash, so nobody was told it is saved."""
        if not self.path.exists() or not self.path.stat().st_size:
            return
        with writing(self.path), self.path.open("rb+") as file:
            file.seek(-1, 2)
            if file.read(1) != b"\n":
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
