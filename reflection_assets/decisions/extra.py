"""The column `extra`: the user's own columns of a decision, as one JSON object."""

import json
from collections.abc import Mapping
from typing import Any


def write_extra(fields: Mapping[str, Any]) -> str | None:
    return json.dumps(fields, ensure_ascii=False, default=_plain) if fields else None


def read_extra(stored: object) -> dict[str, Any]:
    """Whatever is no JSON object is kept too, as a field called `extra`."""
    try:
        fields = json.loads(str(stored or "{}"))
    except (ValueError, RecursionError):
        fields = None
    return fields if isinstance(fields, dict) else {"extra": stored}


def _plain(value: Any) -> Any:
    """NumPy's numbers stay numbers, a set becomes a list, and a date its text."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)
