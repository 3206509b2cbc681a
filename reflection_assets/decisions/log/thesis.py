"""The labelled lines of a decision's text: `Conviction: 8/10`, `Entry: 950 | Exit: 1180 | Stop: 850`."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow.compute as pc

from reflection_assets.domain.decimals import read_decimal
from reflection_assets.domain.ratings import read_conviction
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values


class ThesisFields(NamedTuple):
    """The values that a thesis may state on labelled lines. The conviction is from 0 to 1."""

    conviction: float | None = None
    account: str | None = None
    entry: float | None = None
    target: float | None = None
    stop: float | None = None


_FIELD_OF = {
    **dict.fromkeys(["conviction", "confidence"], "conviction"),
    "account": "account",
    **dict.fromkeys(["entry", "entry price"], "entry"),
    **dict.fromkeys(["exit", "target", "price target", "target price", "take profit"], "target"),
    **dict.fromkeys(["stop", "stop loss", "stop-loss", "stop price"], "stop"),
}
# The leading line feed lets the search skip from line to line. Every repeat has a bound.
_FIELD_LINE = re.compile(
    rf"\n[ \t*_-]{{0,8}}+((?ai:{'|'.join(_FIELD_OF)})[ *_]{{0,4}}+[:：][^\n]{{0,1200}}+)(?![^\n])"
)
_TARGET_LABEL = r"(?im)(?:^|\|)[ \t*_-]{0,8}(?:exit|(?:price )?target(?: price)?|take profit)[ *_]{0,4}[:：]"
# $1,180.50, or 1.180,50 €
_PRICE = re.compile(
    r"(?:[A-Z]{0,2}[$€£¥₹] ?)?(?:(?P<point>(?:[1-9]\d{0,2}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d+)?)"
    r"|(?P<comma>(?:[1-9]\d{0,2}(?:\.\d{3}){1,4}|\d{1,15}),\d+))(?: ?(?:USD|CAD|EUR|GBP|[$€]))?\.?"
)


def states_a_target(texts: Values) -> Values:
    """Flag, for a whole column at once, the texts in which `read_thesis` may find a target."""
    return pc.match_substring_regex(texts, _TARGET_LABEL).fill_null(False)


def read_thesis(text: str) -> ThesisFields:
    """Return the first readable value of each field in the text. A range or a sentence is no value."""
    found: dict[str, Any] = {}
    for line in _FIELD_LINE.findall("\n" + text):
        for part in line.split("|"):
            label, _, typed = part.partition(":" if ":" in part else "：")
            field = _FIELD_OF.get(label.strip(" \t*_").lower())
            if field and found.get(field) is None:
                found[field] = _value(field, typed.strip(" \t\r*"))
    return ThesisFields(**found)


def _value(field: str, typed: str) -> float | str | None:
    """Read what follows a field's label, or return None if it is unreadable."""
    if field == "account":
        return typed or None
    if field == "conviction":
        try:
            return read_conviction(typed)
        except InputError:
            return None
    price = _PRICE.fullmatch(typed)
    if not price:
        return None
    level = read_decimal(price["point"], ".") if price["point"] else read_decimal(price["comma"], ",")
    return float(level) or None


def compose_thesis(ticker: str, rating: str, prose: str, fields: ThesisFields) -> str:
    """Write a decision's text, from which `read_thesis` gets the same fields back."""
    lines = [f"Rating: {rating}", f"Ticker: {ticker}"]
    if fields.conviction is not None:
        lines.append(f"Conviction: {_plain(fields.conviction, times=10)}/10")
    if fields.account:
        lines.append(f"Account: {' '.join(fields.account.replace('|', '/').split())}")
    levels = {"Entry": fields.entry, "Exit": fields.target, "Stop": fields.stop}
    if quoted := [f"{label}: {_plain(level)}" for label, level in levels.items() if level is not None]:
        lines.append(" | ".join(quoted))
    return "\n".join([*lines, "", prose] if prose else lines)


def _plain(number: float, times: int = 1) -> str:
    """Spell a multiple of a number with every digit that the float needs, and no exponent."""
    return format((Decimal(str(number)) * times).normalize(), "f")
