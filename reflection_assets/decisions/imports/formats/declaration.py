"""What the file of a format may say. docs/formats.md explains each key."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from reflection_assets.config.settings import Timezone
from reflection_assets.decisions.imports.actions import ACTIONS
from reflection_assets.decisions.ledger.terms import Shorts
from reflection_assets.tabular.headers import exact_key

COLUMN_NAMES = (
    *("date", "time", "ticker", "side", "size", "price", "exit_date", "exit_time", "exit_price"),
    *("cash", "profit", "currency", "fee_currency", "rate", "multiplier", "exchange"),
    *("contract", "expiry", "strike", "right", "effect", "position_before", "status"),
    *("account", "source", "order_id", "trade_id", "text", "exit_note", "stop", "target"),
)


def _valid_pattern(pattern: str) -> str:
    """Return a pattern, and raise ValueError if it is not a regular expression."""
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return pattern


def _has_group(pattern: str) -> str:
    """Return a pattern, and raise ValueError if it captures nothing."""
    if not re.compile(pattern).groups:
        raise ValueError("it needs brackets around the part to keep")
    return pattern


def _known_action(name: str) -> str:
    """Return a name, and raise ValueError if it is not a key of ACTIONS."""
    if name not in ACTIONS:
        raise ValueError(f"not one of {', '.join(ACTIONS)}")
    return name


Pattern = Annotated[str, AfterValidator(_valid_pattern)]
Header = str  # `|` separates spellings, and `*` stands for any letters. Case and punctuation do not count.


class Format(BaseModel):
    """How one broker's export is recognised and read."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    exported: str = ""
    sample: Literal["real", "made up"] = "real"
    rows: Literal["fills", "trades"] = "fills"
    recognised_by: list[Header] = Field(min_length=2)
    has_sections: bool = False
    other_sections: list[Header] = []
    take: dict[Header, Pattern] = {}
    columns: dict[str, Header] = {}
    extract: dict[str, Annotated[Pattern, AfterValidator(_has_group)]] = {}
    fill_down: list[str] = []
    renamed: dict[Header, str] = {}
    reshape: str | None = None
    words: dict[Annotated[str, AfterValidator(_known_action)], Pattern] = {}
    fees: list[Header] = []
    fee_sign: Literal["positive", "negative", "any"] = "positive"
    unlisted_fees: float | None = Field(default=None, gt=0, lt=1)
    converted: list[Literal["cash", "profit", "fees"]] = []
    profit_is_the_result: bool = False
    total: Pattern | None = None
    total_holds_open_trades: bool = False
    currency: str | None = None
    tickers: Literal["plain", "pairs", "by currency"] = "plain"
    shorts: Literal[Shorts.MARKED, Shorts.SAME_DAY, Shorts.IF_FLAT] = Shorts.IF_FLAT
    timezone: Timezone | None = None
    usual_timezone: Timezone | None = None
    day_first: bool | None = None
    usual_day_first: bool | None = None

    @model_validator(mode="after")
    def _names_our_columns(self) -> Self:
        """Refuse a name that is not one of our columns, unless a `reshape` function may read it."""
        named = {*self.columns, *self.extract, *self.fill_down}
        if not self.reshape and (unknown := named - {*COLUMN_NAMES, "fees"}):
            raise ValueError(f"{min(unknown)} is not one of our columns: {', '.join(COLUMN_NAMES)}")
        return self

    def is_header(self, cells: Sequence[str]) -> bool:
        """Return whether these are the headers of this format."""
        return has_headers(self.recognised_by, cells)


GUESSED = Format(name="guessed from its headers", recognised_by=["", ""])


def has_headers(wanted: Sequence[Header], cells: Sequence[str]) -> bool:
    """Return whether some headers are wanted, and each of them is among the cells."""
    return bool(wanted) and all(matching(header, cells) for header in wanted)


def matching(header: Header, cells: Sequence[str]) -> list[str]:
    """Return the first cell that fits each spelling of the header, in the order of the spellings."""
    firsts = (
        next((cell for cell in cells if fnmatchcase(_key(cell), spelling)), None)
        for spelling in _spellings(header)
    )
    return list(dict.fromkeys(cell for cell in firsts if cell is not None))


@cache
def _spellings(header: Header) -> list[str]:
    """Return each spelling of a header as a pattern for `fnmatchcase`."""
    return ["*".join(map(exact_key, spelling.split("*"))) for spelling in header.split("|")]


_key = lru_cache(maxsize=4096)(exact_key)
