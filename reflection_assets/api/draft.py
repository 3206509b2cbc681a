"""Builds a draft: the row of `decision_entries` that a call would be, so that it can be checked first."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from reflection_assets.api.arguments import checked_number
from reflection_assets.calls.text_column import as_cell, read_number
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.rows import new_entry, row_of
from reflection_assets.domain.clock import When
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.domain.terms import REGIMES
from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.pick_headers import USUAL_HEADERS

_LEVELS = ("entry", "stop", "target")
_LABELS = ("account", "prompt_version")
_VOCABULARY = Vocabulary(USUAL_HEADERS, {})


def draft_of(
    ticker: str, rating: str, text: str, when: When, fields: Mapping[str, Any] | None, **stated: Any
) -> pa.Table:
    """Check a caller's arguments, and return them as a draft. `stated` is passed on to `new_entry`."""
    entry = new_entry(ticker, when, text, rating=rating, fields=fields, **stated)
    if entry.rating == REVIEW:
        raise InputError(f"{rating!r} is not a rating. Write Buy, Overweight, Hold, Underweight or Sell.")
    for name, value in (fields or {}).items():
        if str(name).strip().lower() in _LEVELS and value is not None:
            checked_number(name, value)
    return as_draft(entry, fields)


def as_draft(entry: LogEntry, fields: Mapping[str, Any] | None) -> pa.Table:
    """Return a log entry as a draft.

    A field such as Stop Loss fills the column that it would fill as a header of a file.
    """
    headers, cells = list(fields or {}), [as_cell(value).strip() for value in (fields or {}).values()]
    given = {name: cells[places[0]] for name, places in _VOCABULARY.locate(headers).items()}
    levels = {name: read_number(given[name]) for name in _LEVELS if name in given}
    ours: dict[str, Any] = {name: level for name, level in levels.items() if level > 0}
    ours |= {name: given[name] for name in _LABELS if given.get(name)}
    if (regime := given.get("regime", "").lower()) in REGIMES:
        ours["regime"] = regime
    return DECISION_ENTRIES.from_rows([row_of(entry) | ours])
