"""The headers under which people keep each column of a pick."""

from collections.abc import Mapping
from difflib import get_close_matches

from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import STATED
from reflection_assets.tabular.headers import exact_key

USUAL_HEADERS = {column.name: column.headers for column in STATED if column.headers}
_ALSO_CALLED = {"thesis": "text", "symbol": "ticker"}


def chosen_headers(columns: Mapping[str, str]) -> dict[str, str]:
    """`imports.columns` as our name: their header, whichever way round each pair was written."""
    chosen: dict[str, str] = {}
    for left, right in columns.items():
        name, header = _name_and_header(left, right)
        if chosen.setdefault(name, header) != header:
            raise InputError(f"imports.columns gives {name} two headers, {chosen[name]!r} and {header!r}.")
    return chosen


def _name_and_header(left: str, right: str) -> tuple[str, str]:
    for names in ({exact_key(name): name for name in USUAL_HEADERS}, _ALSO_CALLED):
        if exact_key(left) in names:
            return names[exact_key(left)], right
        if exact_key(right) in names:
            return names[exact_key(right)], left
    nearest = get_close_matches(left.lower(), USUAL_HEADERS, 1)
    advice = f"Did you mean {nearest[0]}?" if nearest else f"They are {', '.join(USUAL_HEADERS)}."
    raise InputError(f"imports.columns: {left[:40]!r} is not one of our column names. {advice}")
