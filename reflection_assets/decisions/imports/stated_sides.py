"""Finds the side that a file states although it has no column of ratings. It wins over any default."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.located import (
    Found,
    has_negative_sizes,
)
from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.domain.ratings import REVIEW, read_rating
from reflection_assets.storage.arrays import flags, labels
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.pick_headers import chosen_headers
from reflection_assets.tabular.sheet import MISSING, Sheet, distinct_texts

# These are the rating only if they hold ratings: `action` is as often "up" or "reit".
MAYBE_RATING = (
    *("call", "callbuysell", "decision", "signal", "action", "side", "direction", "buysell"),
    *("stance", "view", "position", "type", "transactiontype", "操作", "方向"),
    *("longshort", "tradetype", "bs"),
)
# What true and false mean under each.
SIDE_FLAGS = {
    **dict.fromkeys(("isshort", "short", "issell"), ("Sell", "Buy")),
    **dict.fromkeys(("islong", "long", "isbuy"), ("Buy", "Sell")),
}
_ALWAYS_A_SIDE = ("side", "direction", "buysell", "longshort", "stance", "bs", "方向")
_SHORTHAND = {
    "Buy": ("b", "l", "1", "+1", "up", "bull", "bullish"),
    "Sell": ("s", "-1", "down", "bear", "bearish"),
}
_TRUE = ("true", "yes", "y", "t", "x", "1", "1.0")
_FALSE = ("false", "no", "n", "f", "0", "0.0")


def stated_ratings(reading: Reading, settings: ImportSettings) -> pa.Array:
    """Null for a row that states none."""
    sheet = reading.sheet
    ratings = pa.nulls(len(sheet), TEXT)
    for column, key in enumerate(map(header_key, sheet.headers)):
        if column in reading.columns.values() or key not in (*MAYBE_RATING, *SIDE_FLAGS):
            continue
        codes, typed = distinct_texts(sheet.columns[column])
        read = [settings.ratings.get(text.casefold()) or _rating(key, text.casefold()) for text in typed]
        ratings = pc.coalesce(ratings, labels(codes, read))
        is_unread = np.array(
            [not rating and text not in MISSING for rating, text in zip(read, typed, strict=True)]
        )
        unread = np.flatnonzero(is_unread[codes] & flags(ratings.is_null()))
        if any(read) and len(unread):
            reading.warnings.append(
                f"{sheet.describe(column, unread)} is no side, so imports.default_rating holds."
            )
    return ratings


def _rating(key: str, word: str) -> str | None:
    if key in SIDE_FLAGS:
        if_true, if_false = SIDE_FLAGS[key]
        return if_true if word in _TRUE else if_false if word in _FALSE else None
    if (rating := read_rating(word)) != REVIEW:
        return rating
    return next((side for side, words in _SHORTHAND.items() if word in words and key in _ALWAYS_A_SIDE), None)


def implies_long(sheet: Sheet, found: Found) -> bool:
    """Return whether a journal with no column of sides means a long position wherever a size is above 0."""
    if not found.keys() >= {"size", "entry", "exit_price"}:
        return False
    return _has_buy_and_sell_prices(sheet, found) or has_negative_sizes(sheet, found["size"])


def opens_shorts_at_sell_price(sheet: Sheet, settings: ImportSettings, found: Found) -> bool:
    """Return False where `Buy` is only the user's word for the entry, as it is in `Buy Date`."""
    is_bought_first = header_key(sheet.headers[found["date"]]).startswith("buy")
    names_entry = "entry" in chosen_headers(settings.columns)
    return _has_buy_and_sell_prices(sheet, found) and not is_bought_first and not names_entry


def _has_buy_and_sell_prices(sheet: Sheet, found: Found) -> bool:
    """Return whether a journal names its prices by their sides, and not as an entry and an exit."""
    keys = [header_key(sheet.headers[found[name]]) for name in ("entry", "exit_price") if name in found]
    return keys == ["buyprice", "sellprice"]
