"""The comment under a tag, which holds what the log's format has no place for."""

import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from reflection_assets.domain.keys import normalize_source
from reflection_assets.domain.limits import EARLIEST_DATE, LATEST_DATE, MAX_HOLDING_DAYS
from reflection_assets.errors import InputError

_COMMENT = re.compile(r"<!--\s*+(?i:meta)\s*+(\{.*)")
Price = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Day = Annotated[date, Field(ge=EARLIEST_DATE, le=LATEST_DATE)]


class Notes(BaseModel):
    """Named as the columns of `decision_entries`. A value here wins over one in the thesis."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: Annotated[str, AfterValidator(normalize_source)] = ""
    time: AwareDatetime | None = None
    rating_as_typed: str | None = None
    conviction: Annotated[float, Field(ge=0, le=1)] | None = None
    account: str | None = None
    entry: Price | None = None
    target: Price | None = None
    stop: Price | None = None
    holding_days: Annotated[int, Field(ge=1, le=MAX_HOLDING_DAYS)] | None = None
    exit_date: Day | None = None
    exit_price: Price | None = None
    regime: Literal["trending", "ranging", "volatile", "unknown"] | None = None
    prompt_version: str | None = None
    lessons_shown: tuple[str, ...] | None = None
    extra: str | None = None
    logged_resolved_on: Day | None = None  # a tag's seventh field, as we write six
    # Columns that stay empty although the thesis has a line for them, as in a table's import.
    blank: tuple[Literal["conviction", "account", "entry", "target", "stop"], ...] = ()


NO_NOTES = Notes()


def make_notes(**values: Any) -> Notes:
    try:
        return Notes(**values)
    except ValidationError as error:
        raise InputError(_first_fault(error)) from None


def write_notes(notes: Notes) -> str:
    """The comment with the newline before it, or nothing."""
    fields = notes.model_dump_json(exclude_defaults=True)
    if fields == "{}":
        return ""
    return "\n<!-- meta " + fields.replace("--", "-\\u002d").replace(">", "\\u003e") + " -->"


def read_notes(comment: str | None) -> Notes:
    """A comment of any other kind is the user's own."""
    match = _COMMENT.match(comment or "")
    if not match:
        return NO_NOTES
    try:
        return Notes.model_validate_json(match[1].rstrip().removesuffix("-->"))
    except ValidationError as error:
        raise InputError(f"the comment under the tag is not valid: {_first_fault(error)}") from None


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"]), fault["msg"]])
