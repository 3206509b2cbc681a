"""The comment under a tag, which holds what the log's format has no place for."""

import re
from datetime import date
from typing import Annotated, Any, Literal

import pyarrow as pa
from pydantic import (
    AfterValidator,
    AwareDatetime,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    create_model,
    model_validator,
)

from reflection_assets.decisions.extra import read_extra, write_extra
from reflection_assets.domain.keys import normalize_source
from reflection_assets.domain.limits import EARLIEST_DATE, LATEST_DATE, MAX_HOLDING_DAYS
from reflection_assets.domain.terms import Regime
from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import STATED
from reflection_assets.storage.schemas.spec import COUNT, DATE, INSTANT, NUMBER, TEXT

_COMMENT = re.compile(r"<!--\s*+(?i:meta)\s*+(\{.*)")
_IN_THE_ENTRY = ("date", "ticker", "rating", "text")
_WRITTEN_FIRST = ("source", "time", "rating_as_typed")

Price = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Day = Annotated[date, Field(ge=EARLIEST_DATE, le=LATEST_DATE)]
_PYTHON_TYPES: dict[pa.DataType, Any] = {
    TEXT: str,
    NUMBER: FiniteFloat,
    COUNT: int,
    DATE: Day,
    INSTANT: AwareDatetime,
    pa.list_(TEXT): tuple[str, ...],
}
NOTED = {column.name: _PYTHON_TYPES[column.type] for column in STATED if column.name not in _IN_THE_ENTRY}
_optional: dict[str, Any] = {name: (NOTED[name] | None, None) for name in (*_WRITTEN_FIRST, *NOTED)}
_EveryColumn: Any = create_model("_EveryColumn", **_optional)


class Notes(_EveryColumn):
    """The columns of `decision_entries` that an entry's comment states. They win over its thesis.

    Any column that users state may be noted. Those below have narrower rules than their types give.
    """

    model_config = ConfigDict(frozen=True)

    source: Annotated[str, AfterValidator(normalize_source)] = ""
    conviction: Annotated[float, Field(ge=0, le=1)] | None = None
    entry: Price | None = None
    target: Price | None = None
    stop: Price | None = None
    holding_days: Annotated[int, Field(ge=1, le=MAX_HOLDING_DAYS)] | None = None
    exit_price: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None  # 0 for an expired option
    multiplier: Price | None = None
    split_ratio: Price | None = None
    size: Price | None = None
    trade_key: Annotated[str, Field(pattern="^[^:]*$")] | None = None  # if it does not follow from trade_id
    regime: Regime | None = None
    logged_resolved_on: Day | None = None  # a tag's seventh field, as we write six
    # Columns that stay empty although the thesis has a line for them, as in a table's import.
    blank: tuple[Literal["conviction", "account", "entry", "target", "stop"], ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _keep_unknown_notes(cls, notes: dict[str, Any]) -> dict[str, Any]:
        """Move unknown notes to `extra`. A later release or another program may have written them."""
        unknown = {name: value for name, value in notes.items() if name not in cls.model_fields}
        if not unknown:
            return notes
        return notes | {"extra": write_extra(read_extra(notes.get("extra")) | unknown)}


NO_NOTES = Notes()


def make_notes(**values: Any) -> Notes:
    """Return notes with these values. A fault raises an InputError that names the note."""
    try:
        return Notes(**values)
    except ValidationError as error:
        raise InputError(_first_fault(error)) from None


def write_notes(notes: Notes) -> str:
    """Return the comment with the newline before it, or nothing if there are no notes."""
    fields = notes.model_dump_json(exclude_defaults=True)
    if fields == "{}":
        return ""
    escaped = fields.replace("--", "-\\u002d").replace(">", "\\u003e")  # nothing may end the comment early
    return f"\n<!-- meta {escaped} -->"


def read_notes(comment: str | None) -> Notes:
    """Read the notes in a `<!-- meta {…} -->` comment. A comment of any other kind is the user's own."""
    match = _COMMENT.match(comment or "")
    if not match:
        return NO_NOTES
    try:
        return Notes.model_validate_json(match[1].rstrip().removesuffix("-->"))
    except ValidationError as error:
        raise InputError(f"the comment under the tag is not valid: {_first_fault(error)}") from None


def _first_fault(error: ValidationError) -> str:
    """Word pydantic's first error as the note's name and the cause."""
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"]), fault["msg"]])
