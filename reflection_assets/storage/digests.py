"""Hashes that users' homes keep for good: of paid prompts, removed picks and the outcomes that we wrote.

Another hash for the same values would pay for a reply again, or bring a removed pick back. So the bytes
that are hashed are spelled out here, and each caller lists its values by name.
"""

import hashlib
from collections.abc import Sequence
from typing import TypeAlias

Plain: TypeAlias = "str | int | Sequence[Plain] | None"


def stored_digest(*values: Plain) -> str:
    """Hash the values, spelled as in `('text', 5, [None, 'more'])`, into 16 hex digits."""
    spelled = ", ".join(map(_spell, values))
    closing = ",)" if len(values) == 1 else ")"
    return hashlib.blake2b(f"({spelled}{closing}".encode(), digest_size=8).hexdigest()


def _spell(value: Plain) -> str:
    """Write one value in the frozen spelling."""
    match value:
        case None:
            return "None"
        case int():
            return f"{value:d}"
        case str():
            return _quote(value)
        case list():
            return f"[{', '.join(map(_spell, value))}]"
    raise TypeError(f"A stored hash has no spelling for {type(value).__name__}.")


def _quote(text: str) -> str:
    """Quote a text as Python 3.11's `repr` does."""
    quote = '"' if "'" in text and '"' not in text else "'"
    text = text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    if not text.isprintable():
        escaped = (char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
        text = "".join(escaped)
    return f"{quote}{text}{quote}"
