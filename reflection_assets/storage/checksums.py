"""Checksums for a whole Parquet file, kept in its own metadata.

The format's checksums cover neither page headers nor the footer, where a flipped bit can rename a
column or change every value of a page unnoticed. The checks raise OSError.
"""

import os
import time
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from reflection_assets.storage.disk import COARSE_NS

_MARK = b"crc32:"
_DIGITS = 8
_TRAILER = 8  # the footer's length, and the format's magic word
_BLOCK = 2**20
UNSEALED = {b"reflection_assets.checksums": _MARK + b"0" * 2 * _DIGITS}  # of the data, then of the footer

_sound: dict[Path, tuple[int, int, int]] = {}  # data is checked once for each version of a file


class _Footer(NamedTuple):
    """A footer's bytes, cut around our two checksums."""

    before: bytes
    of_data: bytes
    of_footer: bytes
    after: bytes

    @classmethod
    def cut(cls, footer: bytes) -> "_Footer | None":
        before, mark, rest = footer.rpartition(_MARK)
        return cls(before, rest[:_DIGITS], rest[_DIGITS : 2 * _DIGITS], rest[2 * _DIGITS :]) if mark else None

    def checksum(self) -> bytes:
        return b"%08x" % zlib.crc32(self.before + self.of_data + self.after)


def seal(written: pa.Buffer) -> memoryview:
    """Fills in the checksums of a file that was written with `UNSEALED` in its metadata."""
    content = memoryview(bytearray(written))
    footer_start = len(content) - _TRAILER - int.from_bytes(content[-_TRAILER:-4], "little")
    footer = _Footer.cut(bytes(content[footer_start:-_TRAILER]))
    assert footer
    footer = footer._replace(of_data=b"%08x" % zlib.crc32(content[:footer_start]))
    content[footer_start:-_TRAILER] = (
        footer.before + _MARK + footer.of_data + footer.checksum() + footer.after
    )
    return content


def check_footer(path: Path) -> None:
    with path.open("rb", buffering=0) as file:
        _checked_footer(file)


def check_whole(path: Path) -> None:
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        version = (status.st_ino, status.st_size, status.st_ctime_ns)
        data_left, footer = _checked_footer(file)
        if _sound.get(path) == version or footer is None:
            return
        file.seek(0)
        checksum = 0
        while block := file.read(min(data_left, _BLOCK)):
            checksum = zlib.crc32(block, checksum)
            data_left -= len(block)
    if b"%08x" % checksum != footer.of_data:
        raise OSError("its data fails its checksum")
    if time.time_ns() - status.st_ctime_ns > COARSE_NS:
        _sound[path] = version


def _checked_footer(file: BinaryIO) -> tuple[int, _Footer | None]:
    """Where it starts, and the footer, unless it has no checksums."""
    end = file.seek(-_TRAILER, os.SEEK_END)
    length = min(int.from_bytes(file.read(4), "little"), end)
    start = file.seek(end - length)
    footer = _Footer.cut(file.read(length))
    if footer and footer.of_footer != footer.checksum():
        raise OSError("its footer fails its checksum")
    return start, footer
