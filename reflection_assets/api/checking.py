"""Checks a call before it is made."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from reflection_assets.api.arguments import checked_price
from reflection_assets.decisions.log.rows import new_entry, row_of
from reflection_assets.domain.clock import When
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES

_LEVELS = ("entry", "stop", "target")
_LABELS = ("account", "prompt_version")


def draft_of(
    ticker: str, rating: str, text: str, when: When, fields: Mapping[str, Any] | None, **stated: Any
) -> pa.Table:
    """The row of `decision_entries` that the call would be. Fields with our names also fill those columns."""
    entry = new_entry(ticker, when, text, rating=rating, fields=fields, **stated)
    if entry.rating == REVIEW:
        raise InputError(f"{rating!r} is not a rating. Write Buy, Overweight, Hold, Underweight or Sell.")
    given = {name.strip().lower(): value for name, value in (fields or {}).items() if value is not None}
    ours: dict[str, Any] = {name: checked_price(name, given[name]) for name in _LEVELS if name in given}
    ours |= {name: str(given[name]) for name in _LABELS if name in given}
    return DECISION_ENTRIES.from_rows([row_of(entry) | ours])
