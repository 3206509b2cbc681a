"""Reads the words in which brokers say what a row of a ledger did."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from reflection_assets.decisions.ledger.terms import Effect

BUY = 1
SELL = -1
BY_SIGN = 0  # the sign of the quantity tells


class Action(NamedTuple):
    """What a row of a ledger does: whether it buys or sells, and its effect on the position."""

    direction: int
    effect: Effect | None = None
    is_short: bool = False  # the words say that it may open a short


CASH = "cash"
ACTIONS = {
    "buy": Action(BUY),
    "sell": Action(SELL),
    "short": Action(SELL, is_short=True),
    "buy to open": Action(BUY, Effect.OPEN),
    "sell to open": Action(SELL, Effect.OPEN, is_short=True),
    "buy to close": Action(BUY, Effect.CLOSE),
    "sell to close": Action(SELL, Effect.CLOSE),
    "reverse to long": Action(BUY, Effect.REDUCE),
    "reverse to short": Action(SELL, Effect.REDUCE, is_short=True),
    "cancelled buy": Action(BUY, Effect.CANCEL),
    "cancelled sell": Action(SELL, Effect.CANCEL),
    "signed": Action(BY_SIGN),
    "expiry": Action(BY_SIGN, Effect.EXPIRY),
    "split": Action(BY_SIGN, Effect.SPLIT),
    "split to": Action(BY_SIGN, Effect.SPLIT_TO),
    "transfer": Action(BY_SIGN, Effect.TRANSFER),
    "transfer out": Action(SELL, Effect.TRANSFER),
    "listed lot": Action(BY_SIGN, Effect.LISTED_LOT),
    CASH: Action(BY_SIGN),
}
_SIDES = {
    "buy": "buy|b|bot|bought|purchase|long|买入|买|证券买入",
    "sell": "sell|s|sld|sold|sale|卖出|卖|证券卖出",
    "short": "short|sell short|sold short|short sell|short sale|ss",
    "buy to open": "buy to open|bto|open long",
    "sell to open": "sell to open|sto|open short",
    "buy to close": "cover|buy to cover|bought to cover|buy to close|btc|bc|close short",
    "sell to close": "sell to close|stc|close long",
    "reverse to long": "short long",
    "reverse to short": "long short",
}
_ORDER_TYPE = re.compile(r"\b(?:you|market|limit|trailing|stop(?: loss)?|take profit)\b")
_OTHER_ACTIONS = {
    "signed": "^signed$",
    "listed lot": "^listed lot$",
    CASH: r"\b(?:dividends?|div|interest|deposit|withdrawal|fees?|tax|funding)\b",
    "buy": "^reinvest|^drip$",
    "cancelled buy": "^cancel buy$",
    "cancelled sell": "^cancel sell$",
    "split": "^stock split$",
    "expiry": "^(?:option )?(?:expired|expiration|expiry)$|^option (?:assignment|exercise)$",
}
_EFFECTS = {
    Effect.OPEN: {"o", "open", "opening", "entry", "in"},
    Effect.CLOSE: {"c", "close", "closing", "exit", "out"},
}


def words_of(typed: str) -> str:
    """Return a cell's words in lower case, without punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", typed[:200]).casefold()))


def read_side(typed: str) -> str | None:
    """Return the action of a plain purchase or sale, such as `Sell to Close` or `Long > Short`."""
    words = words_of(_ORDER_TYPE.sub("", words_of(typed)))
    return next((name for name, spellings in _SIDES.items() if words in spellings.split("|")), None)


def read_action(typed: str, own_words: Mapping[str, str]) -> str | None:
    """Return the key of ACTIONS that a cell means, or None.

    A format's `own_words` are patterns, and are tried first.
    """
    words = words_of(typed)

    def first_of(patterns: Mapping[str, str]) -> str | None:
        return next((name for name, pattern in patterns.items() if re.search(pattern, words)), None)

    return first_of(own_words) or read_side(typed) or first_of(_OTHER_ACTIONS)


def read_effect(typed: str) -> Effect | None:
    """Read a cell that says whether a fill opens or closes, such as `TO CLOSE`, `Entry` or `C;O`."""
    if side := read_side(typed):
        return ACTIONS[side].effect
    words = set(words_of(typed).split())
    named = [effect for effect, spellings in _EFFECTS.items() if words & spellings]
    if len(named) > 1 or words == {Effect.REDUCE}:
        return Effect.REDUCE
    return named[0] if named else None
