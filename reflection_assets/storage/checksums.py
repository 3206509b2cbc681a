"""Checksums for a whole Parquet file, kept in its own metadata.

The format's checksums cover neither page headers nor the footer, where a flipped bit can rename a
column or change every value of a page unnoticed. The checks raise OSError.
"""

import os
import time
import zlib
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from reflection_assets.storage.disk import COARSE_NS

_MARK = b"crc32:"
_DIGITS = 8
_TRAILER = 8  # the footer's length, and the format's magic word
_BLOCK = 2**20
UNSEALED = {b"reflection_assets.checksums": _MARK + b"0" * 2 * _DIGITS}  # of the data, then of the footer

_sound: dict[Path, tuple[int, int, int]] = {}  # data is checked once for each version of a file


def seal(written: pa.Buffer) -> memoryview:
    """Fills in the checksums of a file that was written with `UNSEALED` in its metadata."""
    content = memoryview(bytearray(written))
    start = len(content) - _TRAILER - int.from_bytes(content[-_TRAILER:-4], "little")
    before, _, rest = bytes(content[start:-_TRAILER]).rpartition(_MARK)
    footer = b"%s%s%08x%s" % (before, _MARK, zlib.crc32(content[:start]), rest[_DIGITS:])
    content[start:-_TRAILER] = _sealed(footer)
    return content


def check_footer(path: Path) -> None:
    with path.open("rb", buffering=0) as file:
        _read_footer(file)


def check_whole(path: Path) -> None:
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        version = (status.st_ino, status.st_size, status.st_ctime_ns)
        left, footer = _read_footer(file)
        if _sound.get(path) == version or _MARK not in footer:
            return
        file.seek(0)
        checksum = 0
        while block := file.read(min(left, _BLOCK)):
            checksum, left = zlib.crc32(block, checksum), left - len(block)
    if b"%08x" % checksum != footer.rpartition(_MARK)[2][:_DIGITS]:
        raise OSError("its data fails its checksum")
    if time.time_ns() - status.st_ctime_ns > COARSE_NS:
        _sound[path] = version


def _read_footer(file: BinaryIO) -> tuple[int, bytes]:
    """Where it starts, and its bytes."""
    end = file.seek(-_TRAILER, os.SEEK_END)
    length = min(int.from_bytes(file.read(4), "little"), end)
    start, footer = file.seek(end - length), file.read(length)
    if footer != _sealed(footer):
        raise OSError("its footer fails its checksum")
    return start, footer


def _sealed(footer: bytes) -> bytes:
    before, mark, rest = footer.rpartition(_MARK)
    if not mark:
        return footer
    of_data, after = rest[:_DIGITS], rest[2 * _DIGITS :]
    return b"%s%s%s%08x%s" % (before, mark, of_data, zlib.crc32(before + of_data + after), after)
