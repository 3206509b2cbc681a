"""The manifest: the content hash of every Parquet file that was written to the warehouse.

A hash serves twice. It is the file's *version*, by which steps tell that their inputs changed, so copying a
home recomputes nothing. It is also the file's checksum: content that the manifest never listed is damaged.

A hash is listed before its file is moved into place, and earlier hashes stay listed. So a crash, a reader
without a lock and a file that is restored from a backup all meet a known hash.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import xxhash

from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.journal import Journal, Record

MANIFEST_NAME = "_manifest.jsonl"  # Parquet readers skip a name that starts with an underscore
_MOST_LINES = 20_000
_VERSIONS_KEPT = 10  # of each file, once the manifest has grown past that many lines


def hash_of(content: bytes | memoryview) -> str:
    """Return the content hash of some bytes."""
    return xxhash.xxh3_64_hexdigest(content)


def content_hash(path: Path) -> str:
    """Return the content hash of a file, or an empty text if there is no such file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


class Manifest:
    """One warehouse's manifest. Get it from `manifest_of`, so that a process reads each line once.

    Each line also holds the file's stamp on this disk, which spares hashing a file that was not touched.
    """

    def __init__(self, folder: Path) -> None:
        self._journal = Journal(folder / MANIFEST_NAME)
        self._guard = threading.Lock()
        self._start_over()

    def versions(self, paths: Sequence[Path]) -> list[str]:
        """Return each file's content hash, or an empty text where there is no such file."""
        stamps = list(map(file_stamp, paths))
        # Where file times are coarse, a new file may get an old one's stamp. The newest line then holds.
        if any(stamps):
            self._read_new_lines()
        return list(map(self._version, paths, stamps))

    def hashes_of(self, path: Path) -> list[str]:
        """Return the hash of each content that was written to the file."""
        self._read_new_lines()
        return [line["hash"] for line in self._lines.get(_name(path), ())]

    def add(self, path: Path, version: str, stamp: str) -> None:
        """List one version of a file."""
        self._journal.append([_line(path, version, stamp)])

    def is_listed(self, path: Path) -> bool:
        """Return whether the file is listed as it lies on this disk."""
        self._read_new_lines()
        stamp = file_stamp(path)
        return any(line["stamp"] == stamp for line in self._lines.get(_name(path), ()))

    def tidy(self, unlisted: list[Path]) -> None:
        """List these sound files as they are, and drop the oldest lines of a manifest that has grown long."""
        stamps = list(map(file_stamp, unlisted))
        self._journal.append(map(_line, unlisted, self.versions(unlisted), stamps))
        if sum(map(len, list(self._lines.values()))) > _MOST_LINES:
            with self._journal.lock():
                self._read_new_lines()
                newest = [line for own in self._lines.values() for line in own[-_VERSIONS_KEPT:]]
                self._journal.replace(newest)

    def _version(self, path: Path, stamp: str) -> str:
        """Return the hash that goes with a file's stamp. A file with an unknown stamp is hashed once."""
        known = self._hash_by_stamp  # held, since another thread may start over
        key = (_name(path), stamp)
        if stamp and key not in known:
            known[key] = content_hash(path)
        return known.get(key, "")

    def _start_over(self) -> None:
        """Forget all that was read."""
        self._lines: dict[str, list[Record]] = defaultdict(list)  # by file, the oldest first
        self._hash_by_stamp: dict[tuple[str, str], str] = {}
        self._stamp = ""
        self._content = b""  # as far as it was read

    def _read_new_lines(self) -> None:
        """Take in what other writers have added, or read a manifest that was replaced from its start."""
        with self._guard:
            stamp = file_stamp(self._journal.path)
            if stamp == self._stamp:
                return
            content = self._journal.path.read_bytes() if stamp else b""
            if not content.startswith(self._content):
                self._start_over()
            lines, end = self._journal.records_in(BytesIO(content), len(self._content))
            self._content = content[:end]
            for line in lines:
                self._lines[line["file"]].append(line)
                self._hash_by_stamp[line["file"], line["stamp"]] = line["hash"]
            self._stamp = stamp


@lru_cache(maxsize=8)
def manifest_of(folder: Path) -> Manifest:
    """Return the manifest of the warehouse in this folder."""
    return Manifest(folder)


def _line(path: Path, version: str, stamp: str) -> Record:
    """Return the manifest's line on one version of a file."""
    return {"file": _name(path), "hash": version, "stamp": stamp}


def _name(path: Path) -> str:
    """Return a part's name in the manifest, such as `lessons/all.parquet`."""
    return f"{path.parent.name}/{path.name}"
