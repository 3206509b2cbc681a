"""Append-only JSON Lines files, for facts that cannot be recomputed."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from reflection_assets.errors import StorageError
from reflection_assets.storage.disk import append_to_file, locked, replace_file, writing
from reflection_assets.storage.schemas.spec import FORMAT_VERSION, refuse_newer

Record = dict[str, Any]
_FORMAT = re.compile(rb'\{"format": ?(\d{1,9})')


@dataclass(frozen=True)
class Journal:
    """One file of records. Each line holds a JSON object, with the format version that wrote it."""

    path: Path
    # In a bucket's copy, what appends to the file and stores that in the bucket at once.
    send: Callable[[Path, bytes], object] | None = field(default=None, compare=False)

    def lock(self) -> AbstractContextManager[None]:
        """Return the lock that all writers of this journal hold."""
        return locked(self.path.with_name(f".{self.path.name}.lock"))

    def append(self, records: Iterable[Record]) -> None:
        """Add the records under the lock, and sync them."""
        with self.lock():
            self.append_holding_lock(records)

    def append_holding_lock(self, records: Iterable[Record], *, durable: bool = True) -> None:
        """Add the records for a caller that holds `lock()`. If `durable`, they are synced on return."""
        lines = _encode(records)
        if lines and durable and self.send:
            self.send(self.path, self._mend_end() + lines)
        elif lines:
            append_to_file(self.path, self._mend_end() + lines, durable=durable)

    def replace(self, records: Iterable[Record]) -> None:
        """Make these records the whole journal, in one atomic write. Hold the lock."""
        replace_file(self.path, _encode(records))

    def check_writable(self) -> None:
        """Raise StorageError now if the file cannot be written, before something is paid for in vain."""
        with writing(self.path):
            self.path.open("ab").close()

    def read(self) -> list[Record]:
        """Return all whole records, or none if there is no file."""
        return self.read_from(0)[0]

    def read_from(self, offset: int) -> tuple[list[Record], int]:
        """Return the whole records after byte `offset`, and the offset to go on from."""
        try:
            with self.path.open("rb") as file:
                return self.records_in(file, offset)
        except FileNotFoundError:
            return [], offset

    def records_in(self, file: BinaryIO, offset: int) -> tuple[list[Record], int]:
        """Return the same as `read_from`, for the journal's open file or a copy of it in memory."""
        records = []
        file.seek(offset)
        for line in takewhile(_is_whole, file):
            if line.strip():
                records.append(self._parse(line, offset))
            offset += len(line)
        return records, offset

    def _parse(self, line: bytes, offset: int) -> Record:
        """Turn a line into a record, or raise StorageError if it is damaged or too new."""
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

    def last_line(self) -> bytes:
        """Return the file's last line, without reading all that comes before it."""
        try:
            with self.path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                reach = 4096
                while True:
                    file.seek(max(size - reach, 0))
                    tail = file.read(min(size, reach))
                    start = tail.rfind(b"\n", 0, -1) + 1
                    if start or reach >= size:
                        return tail[start:]
                    reach *= 16
        except FileNotFoundError:
            return b""

    def _mend_end(self) -> bytes:
        """Drop a last line that a crash cut short, and return the newline that a whole one may lack."""
        last = self.last_line()
        _refuse_newer_line(self.path, last)
        if not last or last.endswith(b"\n"):
            return b""
        if _is_whole(last):
            return b"\n"
        with writing(self.path):
            os.truncate(self.path, self.path.stat().st_size - len(last))
        return b""


def _encode(records: Iterable[Record]) -> bytes:
    """Turn records into lines."""
    return "".join(json.dumps({"format": FORMAT_VERSION, **record}) + "\n" for record in records).encode()


def verify_journals(folder: Path) -> None:
    """Raise StorageError if a newer release has written to a journal, so that a run stops in time."""
    for path in folder.rglob("*.jsonl"):
        _refuse_newer_line(path, Journal(path).last_line())


def _refuse_newer_line(path: Path, line: bytes) -> None:
    """Raise StorageError if a newer release wrote this line."""
    if version := _FORMAT.match(line):
        refuse_newer(path, int(version[1]))


def _is_whole(line: bytes) -> bool:
    """Return whether a line holds a whole record, even if an editor has dropped its newline."""
    if line.endswith(b"\n"):
        return True
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False
