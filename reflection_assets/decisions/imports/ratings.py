"""Reads each row's rating, or the side that a file states although it has no column of ratings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.layout import Layout
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.domain.ratings import REVIEW, read_default_rating, read_rating
from reflection_assets.storage.arrays import flags, labels
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.sheet import distinct_texts
from reflection_assets.tabular.text import encoding_hint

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
_UNKNOWN_RATING = (
    f"is not a known rating. It is stored as {REVIEW}, which gets a return but no win or loss. "
    "imports.ratings can say what it means."
)


def read_ratings(reading: Reading, sizes: np.ndarray | None) -> Columns:
    """Return the column `rating`, and `rating_as_typed` if the file has a column of ratings.

    Without one, a negative size is a sale. Otherwise a side that another column states wins over any default.
    """
    columns = read_rating_column(reading)
    if reading.has("rating"):
        return columns
    unstated = "Buy" if implies_long(reading) else REVIEW
    ratings = pc.coalesce(_stated_sides(reading), columns["rating"], unstated)
    return {"rating": ratings if sizes is None else pc.if_else(sizes < 0, "Sell", ratings)}


def read_rating_column(reading: Reading) -> Columns:
    """Read the file's column of ratings. Without one, each row gets `imports.default_rating`, or null."""
    if not reading.has("rating"):
        default = read_default_rating(reading.settings.default_rating)
        return {"rating": pa.repeat(pa.scalar(default, TEXT), len(reading.sheet))}
    cells = reading.texts("rating")
    own_words = reading.settings.ratings
    ratings = {text: own_words.get(text.casefold()) or read_rating(text) for text in cells.texts}
    is_unknown = cells.each(lambda text: ratings[text] == REVIEW != text.upper())
    warning = _UNKNOWN_RATING + encoding_hint(cells.texts)
    reading.warn_of_cells(reading.columns["rating"], is_unknown & reading.accepted(), warning)
    return {"rating": cells.labels(ratings.get), "rating_as_typed": cells.labels(lambda text: text or None)}


def _stated_sides(reading: Reading) -> pa.Array:
    """Return the side that each row states in a column that is not ours, or null if it states none."""
    sheet = reading.sheet
    own_words = reading.settings.ratings
    ratings = pa.nulls(len(sheet), TEXT)
    for column, key in enumerate(map(header_key, sheet.headers)):
        if column in reading.columns.values() or key not in (*MAYBE_RATING, *SIDE_FLAGS):
            continue
        cells = distinct_texts(sheet.columns[column])
        read = [own_words.get(text.casefold()) or _rating(key, text.casefold()) for text in cells.texts]
        ratings = pc.coalesce(ratings, labels(cells.codes, read))
        if any(read):
            is_unread = flags(ratings.is_null()) & ~cells.are_missing()
            reading.warn_of_cells(column, is_unread, "is no side, so imports.default_rating holds.")
    return ratings


def _rating(key: str, word: str) -> str | None:
    """Return the rating that a word means under the header with this key, or None."""
    if key in SIDE_FLAGS:
        if_true, if_false = SIDE_FLAGS[key]
        return if_true if word in _TRUE else if_false if word in _FALSE else None
    if (rating := read_rating(word)) != REVIEW:
        return rating
    return next((side for side, words in _SHORTHAND.items() if word in words and key in _ALWAYS_A_SIDE), None)


def implies_long(layout: Layout) -> bool:
    """Return whether a journal with no column of sides means a long position wherever a size is above 0."""
    if not layout.has("size", "entry", "exit_price"):
        return False
    return has_buy_and_sell_prices(layout) or layout.has_negatives(layout.columns["size"])


def has_buy_and_sell_prices(layout: Layout) -> bool:
    """Return whether a journal names its prices by their sides, and not as an entry and an exit."""
    return layout.key("entry") == "buyprice" and layout.key("exit_price") == "sellprice"
