"""A checksum for a Parquet file's footer. The format itself has one only for each page."""

import os
import zlib
from pathlib import Path

import pyarrow as pa

_MARK = b"footer-crc32:"
_DIGITS = 8
_TRAILER = 8  # the footer's length, and the format's magic word
UNSEALED = {b"reflection_assets.checksum": _MARK + b"0" * _DIGITS}


def seal(written: pa.Buffer) -> memoryview:
    """Fills in the checksum of a file that was written with `UNSEALED` in its metadata."""
    content = bytearray(written)
    start = len(content) - _TRAILER - int.from_bytes(content[-_TRAILER:-4], "little")
    content[start:-_TRAILER] = _sealed(bytes(content[start:-_TRAILER]))
    return memoryview(content)


def check_footer(path: Path) -> None:
    """Raises OSError. A flipped bit there could rename a column or drop rows unnoticed."""
    with path.open("rb", buffering=0) as file:
        end = file.seek(-_TRAILER, os.SEEK_END)
        length = min(int.from_bytes(file.read(4), "little"), end)
        file.seek(end - length)
        footer = file.read(length)
    if footer != _sealed(footer):
        raise OSError("its footer fails its checksum")


def _sealed(footer: bytes) -> bytes:
    before, mark, rest = footer.rpartition(_MARK)
    if not mark:
        return footer
    after = rest[_DIGITS:]
    return b"%s%s%08x%s" % (before, mark, zlib.crc32(before + after), after)
