"""Turns bytes into text, whichever way an editor saved them."""

import codecs
import re
import stat
from collections.abc import Iterable
from pathlib import Path

from reflection_assets.domain import limits
from reflection_assets.errors import InputError

HEAD_BYTES = 4096  # as much as the encoding is guessed from
_EIGHT_BIT_WORDS = re.compile(rb"[ -~]{16}")
_AS_WINDOWS = "reflection_assets.cp1252"
# cp1252 leaves five bytes undefined. Windows reads them as Latin-1 does.
_WINDOWS_CHARACTERS = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]


def _read_as_windows(error: UnicodeError) -> tuple[str, int]:
    """Return the cp1252 character of a byte that is not UTF-8, and where to go on decoding."""
    assert isinstance(error, UnicodeDecodeError)
    return _WINDOWS_CHARACTERS[error.object[error.start]], error.start + 1


codecs.register_error(_AS_WINDOWS, _read_as_windows)


def _utf16_codec(data: bytes) -> str | None:
    """Return the codec of a UTF-16 file, or None if the bytes are not UTF-16."""
    head = data[:HEAD_BYTES]
    if head.startswith(codecs.BOM_UTF16_LE):
        return "utf-16-le"
    if head.startswith(codecs.BOM_UTF16_BE):
        return "utf-16-be"
    if _EIGHT_BIT_WORDS.search(head.partition(b"\0")[0]):
        return None  # zeros that follow plain words are part of a text
    # With no mark, the zero bytes of digits, spaces and line ends all fall on one side of each pair.
    even = head[0::2].count(0)
    odd = head[1::2].count(0)
    if max(even, odd) <= max(4 * min(even, odd), len(head) // 16):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def is_utf16(head: bytes) -> bool:
    """Return whether a file that begins with these bytes is UTF-16, with or without a byte-order mark."""
    return _utf16_codec(head) is not None


def decode(data: bytes) -> str:
    """Decode UTF-8 or UTF-16, less the byte-order mark. Bytes that are not UTF-8 are read as cp1252."""
    codec = _utf16_codec(data)
    return data.decode(codec, "replace").removeprefix("\ufeff") if codec else decode_eight_bit(data)


def decode_eight_bit(data: bytes) -> str:
    """Decode bytes that are known not to be UTF-16, as `decode` does."""
    return data.decode("utf-8", _AS_WINDOWS).removeprefix("\ufeff")


def encoding_hint(texts: Iterable[str]) -> str:
    """Return advice on the encoding for a message about unread words, or "" if they are all ASCII."""
    is_plain = all(text.isascii() for text in texts)
    return "" if is_plain else " If the text looks garbled, set imports.encoding, such as gbk or shift_jis."


def check_size(path: Path) -> None:
    """Raise InputError for anything but a readable, regular file within the size limit."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}.")
        path.open("rb").close()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if status.st_size > limits.MAX_FILE_BYTES:
        raise InputError(f"{path} is {past_limit(limits.MAX_FILE_BYTES)}. Split it into smaller files.")


def past_limit(limit: int) -> str:
    """Return the words of a message that say that a file has more than `limit` bytes."""
    return f"larger than the limit of {limit / limits.MIB:,.4g} MiB"
