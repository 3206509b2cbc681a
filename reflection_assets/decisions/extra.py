"""The column `extra`: the user's own columns of a decision, as one JSON object."""

import json
from collections.abc import Mapping
from typing import Any


def write_extra(fields: Mapping[str, Any]) -> str | None:
    """Return the fields as JSON, or None if there are none."""
    return json.dumps(fields, ensure_ascii=False, default=_plain) if fields else None


def read_extra(stored: object) -> dict[str, Any]:
    """Return the fields of a stored value. What is no JSON object is kept as a field called `extra`."""
    try:
        fields = json.loads(str(stored or "{}"))
    except (ValueError, RecursionError):
        fields = None
    return fields if isinstance(fields, dict) else {"extra": stored}


def merged_extra(earlier: object, later: object) -> str | None:
    """Return the fields of two values of `extra` as one. Where both have a field, the later one wins."""
    return write_extra(read_extra(earlier) | read_extra(later))


def _plain(value: Any) -> Any:
    """Convert a value for JSON: NumPy's numbers stay numbers, a set becomes a list, and a date its text."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)
