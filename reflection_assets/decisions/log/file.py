"""A markdown log on disk, shared by pickers that append and runs that rewrite."""

import codecs
import os
import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from reflection_assets.decisions.log.format import LogEntry, ParsedLog, parse_log, write_entry
from reflection_assets.domain.keys import DecisionKey
from reflection_assets.storage.disk import (
    append_to_file,
    file_stamp,
    is_same_file,
    locked,
    move_into_place,
    replace_file,
    staged,
)
from reflection_assets.tabular.text import HEAD_BYTES, check_size, decode, decode_eight_bit, is_utf16

_EIGHT_BIT_TAG = re.compile(rb"(?:\r?\n){0,2}\[\d{4}-\d\d-\d\d \| ")
_WIDE_WORD = re.compile(rb"(?i)E\0N\0T\0R\0Y\0_|D\0E\0C\0I\0S\0I\0O\0N")


def decode_log(data: bytes) -> str:
    """Decode a log, which may begin in UTF-16 and go on in an eight-bit encoding."""
    wide = utf16_length(data)
    return decode(data[:wide]) + decode_eight_bit(data[wide:])


def utf16_length(data: bytes) -> int:
    """Return how many bytes at the start of a log are UTF-16.

    An editor may have saved the log in UTF-16, and a picker then appended UTF-8.
    """
    if not is_utf16(data):
        return 0
    appended = _EIGHT_BIT_TAG.search(data)
    length = appended.start() if appended else len(data)
    # A wrong guess would garble the log for good, so zeros alone are not enough.
    has_mark = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return length if has_mark or _WIDE_WORD.search(data, 0, length) else 0


class LogFile:
    """One log file, which can be read, appended to and rewritten by several processes at once."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # replacing a link would cut it

    def lock(self) -> AbstractContextManager[None]:
        """Return the lock that guards the file.

        Hold it only for one append, one rename or the storing of one file, so that nobody waits long.
        """
        return locked(self.path.with_name(f"{self.path.name}.lock"))

    def read_bytes(self) -> bytes:
        """Return the whole file, or nothing if there is none. Refuse one that is too large."""
        if not self.path.exists():
            return b""
        check_size(self.path)
        return self.path.read_bytes()

    def read_from(self, start: int, size: int = -1) -> bytes:
        """Return up to `size` bytes from `start` on, or nothing if there is no file.

        A negative `start` counts from the end.
        """
        with suppress(FileNotFoundError, NotADirectoryError), self.path.open("rb", buffering=0) as file:
            file.seek(start if start >= 0 else max(file.seek(0, os.SEEK_END) + start, 0))
            return file.read(size)
        return b""

    def read(self) -> ParsedLog:
        """Read and parse the whole log."""
        return parse_log(decode_log(self.read_bytes()))

    def append_holding_lock(self, entry: LogEntry) -> None:
        """Append an entry. The caller holds `lock`."""
        self._convert_utf16()
        gap = b"" if self.read_from(-1, 1) in (b"", b"\n") else b"\n\n"
        append_to_file(self.path, gap + write_entry(entry).encode())

    def rewrite(self, edit: Callable[[ParsedLog], str]) -> bool:
        """Replace the log with the text that `edit` returns, and return whether it changed.

        What was appended meanwhile is kept. After any other change, `edit` is called again.
        """
        if not self.path.exists():
            return False
        with locked(self.path.with_name(f".{self.path.name}.rewrite.lock")):
            while True:
                data = self.read_bytes()
                log = parse_log(decode_log(data))
                edited = edit(log)
                if edited == log.content:
                    return False
                self._keep_if_garbled(data, log.content)
                mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
                if self._swap(data, mark + edited.encode()):
                    return True

    def _swap(self, old: bytes, new: bytes) -> bool:
        """Put `new` in the place of `old` at the start of the file, and keep what follows.

        Return False if someone changed the old text meanwhile, so that the edit must be made again.
        """
        with (
            staged(self.path, new, suffix="new") as temporary,
            self.lock(),
            self.path.open("rb", buffering=0) as current,
        ):
            now = current.readall()
            if not now.startswith(old):
                return False
            tail = now[len(old) :]
            if tail and (not old.endswith(b"\n") or utf16_length(old)):
                return False  # `old` may stop inside a character, or be in another encoding than `new`
            while tail:
                append_to_file(temporary, tail)
                tail = current.readall()
            try:
                temporary.replace(self.path)
            except PermissionError:  # Windows replaces no file that is open, and so loses no late write
                current.close()
                move_into_place(temporary, self.path)
                return True
            # A program that takes no lock may just have written to the file that was replaced.
            if late := current.readall():
                append_to_file(self.path, late)
        return True

    def _convert_utf16(self) -> None:
        """Rewrite a log in UTF-8 if it is in UTF-16."""
        data = self.read_bytes() if is_utf16(self.read_from(0, HEAD_BYTES)) else b""
        if utf16_length(data):
            text = decode_log(data)
            self._keep_if_garbled(data, text)
            replace_file(self.path, text.encode())

    def _keep_if_garbled(self, data: bytes, text: str) -> None:
        """Save a copy of the file beside the log if it has broken UTF-16, which UTF-8 cannot spell."""
        if utf16_length(data) and "\ufffd" in text:
            replace_file(self.path.with_name(f"{self.path.name}.utf16"), data)


class LogIndex:
    """A log's entries in memory, by key. After an append, `refresh` parses only what is new."""

    def __init__(self, file: LogFile) -> None:
        self.file = file
        self.by_key: dict[DecisionKey, list[LogEntry]] = {}
        self.trades: dict[DecisionKey, list[DecisionKey]] = {}  # by the plain key of their day
        self.resolved: list[LogEntry] = []  # a new list whenever it changes
        self._guard = threading.Lock()
        self._stamp = ""
        self._size = 0  # of what was parsed
        self._anchor = b""  # the bytes before `_size`; empty where parsing cannot resume

    def refresh(self) -> None:
        """Bring the index up to date with the file."""
        with self._guard:
            current = file_stamp(self.file.path)
            if current == self._stamp:
                return
            appended = self._appended() if self._anchor and is_same_file(current, self._stamp) else b""
            if appended:
                self._take(appended, offset=self._size)
            else:
                self._take(self.file.read_bytes(), offset=0)
            self._stamp = current

    def _appended(self) -> bytes:
        """Return the bytes that were added to the file, or nothing if what was parsed has changed too."""
        tail = self.file.read_from(self._size - len(self._anchor))
        return tail.removeprefix(self._anchor) if tail.startswith(self._anchor) else b""

    def _take(self, data: bytes, offset: int) -> None:
        """Add the entries in `data` to those before `offset`. An offset of 0 starts afresh.

        A fresh index is built aside, so that readers in other threads never see half of one.
        """
        log = parse_log(decode_log(data))
        newly_resolved = []
        by_key, trades, resolved = (self.by_key, self.trades, self.resolved) if offset else ({}, {}, [])
        for entry in log.entries:
            same_key = by_key.setdefault(entry.key, [])
            same_key.append(entry)
            if len(same_key) == 1 and entry.key.trade_key:
                trades.setdefault(entry.key.plain, []).append(entry.key)
            if entry.outcome and len(same_key) == 1:
                newly_resolved.append(entry)
        self.by_key = by_key
        self.trades = trades
        self.resolved = resolved + newly_resolved if newly_resolved else resolved
        self._size = offset + len(data)
        self._anchor = b""
        if log.entries and data.endswith(b"\n") and not utf16_length(data):
            last = log.entries[-1].place
            if not log.content[last.end :].strip():
                # A whole entry, as its key makes it unique: a rewrite before it cannot go unseen.
                self._anchor = data[-len(log.content[last.start :].encode()) :]
