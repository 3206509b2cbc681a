"""Reads a rating from a broker's words or from prose, and a conviction from its usual scales."""

import json
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.decimals import read_decimal
from reflection_assets.errors import InputError

RATINGS = ("Buy", "Overweight", "Hold", "Underweight", "Sell")
REVIEW = "REVIEW"
DIRECTIONS = {"Buy": 1, "Overweight": 1, "Hold": 0, "Underweight": -1, "Sell": -1, REVIEW: 0}

_WORDS = {
    "Buy": "buy, strong buy, long, top pick, conviction buy, long-term buy, speculative buy, "
    "买入, 買入, 买进, 買進, 强烈买入, 强力买入, 强烈推荐, 做多",
    "Overweight": "overweight, outperform, outperformer, market outperform, market outperformer, "
    "sector outperform, sector outperformer, sector overweight, accumulate, add, positive, moderate buy, "
    "增持, 加仓, 超配, 跑赢大市, 跑赢行业, 优于大市",
    "Hold": "hold, neutral, perform, market perform, market performer, sector perform, sector performer, "
    "peer perform, equal-weight, market weight, sector weight, in-line, fair value, "
    "持有, 中性, 观望, 觀望, 标配, 同步大市",
    "Underweight": "underweight, underperform, underperformer, market underperform, market underperformer, "
    "sector underperform, sector underperformer, sector underweight, reduce, negative, moderate sell, "
    "减持, 減持, 减仓, 低配, 跑输大市, 跑输行业, 弱于大市",
    "Sell": "sell, strong sell, short, sell short, short sell, 卖出, 賣出, 强烈卖出, 沽出, 清仓, 做空",
}
_DECORATION = re.compile(r"[\s\-‐‑–—_*`\"'“”‘’.。!\u200b\ufeff]+")
_GLOSSED = re.compile(r"([^()/]+)(?:\(([^()]+)\)|/([^()/]+))")
_LONGEST_RATING = 80


def _bare(words: str) -> str:
    """Return words in lower case, without spaces, punctuation or markup."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", words)).lower()


_RATING_OF = {_bare(word): rating for rating, words in _WORDS.items() for word in words.split(",")}


def read_rating(typed: str) -> str:
    """Return which of the five ratings the words stand for, or REVIEW if that is unclear.

    `Hold (持有)` is read, as both words agree. `Buy/Hold` is not.
    """
    return _read_short_rating(typed) if len(typed) <= _LONGEST_RATING else REVIEW


@lru_cache(maxsize=4096)
def _read_short_rating(typed: str) -> str:
    """Do the work of `read_rating` for a text that is short enough to cache."""
    bare = _bare(typed)
    glossed = _GLOSSED.fullmatch(bare)
    found = {_RATING_OF.get(word, REVIEW) for word in (glossed.groups() if glossed else [bare]) if word}
    return found.pop() if len(found) == 1 else REVIEW


def directions(ratings: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return 1 for each long call, -1 for each short one, and 0 for Hold and REVIEW."""
    places = pc.index_in(ratings, pa.array(DIRECTIONS.keys()))
    return pa.array(DIRECTIONS.values()).take(places).fill_null(0).to_numpy()


def read_default_rating(typed: str | None) -> str | None:
    """Return the rating that `imports.default_rating` names, or None if it is not set."""
    if typed and read_rating(typed) == REVIEW:
        raise InputError(f"imports.default_rating: {typed[:40]!r} is not one of {', '.join(RATINGS)}.")
    return read_rating(typed) if typed else None


# A label counts only at the start of a line: "Street consensus rating: Buy" is someone else's.
_LABELLED = re.compile(
    r"\n[ \t>#*_•|-]{0,12}(?:\d{1,2}[.)][ *_]{1,4}|step \d[ :.*–—-]{1,6})?"
    r"(?P<final>final[ ](?:trading[ ]|trade[ ]|transaction[ ])?|最终|最終)?"
    r"(?:(?:my|our|investment)[ ]|投资|交易)?"
    r"(?:(?P<rating>rating|评级|評級)|recommendation|decision|proposal|verdict|action|建议|决策|决定)"
    r"[ \t*_]{0,6}(?:[:：|]|[-–—][ ])[ \t*_]{0,8}(?:\r?\n[ \t*_]{0,8}){0,2}?"
    r"(?=(?P<value>[^\s*_][^\n]{0,120}))",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"(?m)^[ \t]{0,3}(?:>.*|```.*\n(?:(?!```).*\n){0,200}+```)")
_JSON_KEYS = ("final_rating", "rating", "final_decision", "recommendation", "decision", "action", "signal")
_TICKER_FIRST = re.compile(r"(?!NOT?\b|NEVER|AVOID)([A-Z][A-Z.-]{0,9}) [-–—] ")  # MSTR – Underweight
_CLAUSE_END = re.compile(r"[,;:.!|(，；：。！（、—–]| - | (?:with|at|because|given) ")


def find_rating(text: str) -> str:
    """Return the rating that a text states on a labelled line, or REVIEW. Its prose does not count.

    A rating on the first line wins, then a final one, then `Rating`, then labels such as `Recommendation`.
    Lines of the same rank that disagree give REVIEW. What is quoted, after > or in a code fence, counts only
    where there is no other.
    """
    if (field := _json_rating(text)) is not None:
        return read_rating(field)
    own = _QUOTED.sub("", text)
    return _labelled_rating(own if _LABELLED.search("\n" + own) else text)


def _json_rating(text: str) -> str | None:
    """Return the rating's field if the text is one JSON object, fenced or not, and else None."""
    body = text.strip().removeprefix("```json").strip("`").strip()
    try:
        fields = {name.lower(): value for name, value in json.loads(body).items()} if body[:1] == "{" else {}
    except (ValueError, RecursionError):
        return None
    return next((fields[name] for name in _JSON_KEYS if isinstance(fields.get(name), str)), None)


def _labelled_rating(text: str) -> str:
    """Return the rating of the labelled lines of highest rank. Without any, read the text as a rating."""
    stated: dict[tuple[bool, bool, bool], set[str]] = {}
    for line in _LABELLED.finditer("\n" + text.lstrip()):
        rating = _leading_rating(line["value"])
        says_rating = bool(line["rating"])
        if says_rating or rating != REVIEW:
            is_first_line = says_rating and line.start() == 0
            rank = (is_first_line, bool(line["final"]), says_rating)
            stated.setdefault(rank, set()).add(rating)
    if not stated:
        return read_rating(text.strip())
    best = stated[max(stated)]
    return best.pop() if len(best) == 1 else REVIEW


def _leading_rating(value: str) -> str:
    """Return the rating that follows a label. `Buy, Hold or Sell` lists the choices, and gives REVIEW."""
    named = _TICKER_FIRST.match(value)
    if named and read_rating(named[1]) == REVIEW:
        value = value[named.end() :]
    first, *later = (read_rating(clause.strip(" )）")) for clause in _CLAUSE_END.split(value, maxsplit=2))
    lists_choices = later and later[0] not in (first, REVIEW)
    return REVIEW if lists_choices else first


_FIGURE = r"(\d{1,3}(?:[.,]\d{0,24})?(?:e[-+]?\d{1,3})?|[.,]\d{1,24})"
_CONVICTION = re.compile(rf"{_FIGURE} ?(?:(%)|(?:/|out of|of) ?{_FIGURE})?")


class Mark(NamedTuple):
    """A conviction as it was typed, such as 8/10."""

    figure: Decimal
    top: Decimal | None  # of its scale, which a bare number lacks


def split_conviction(typed: str) -> Mark | None:
    """Split a conviction into its figure and the top of its scale, or return None if it is unreadable."""
    match = _CONVICTION.fullmatch(" ".join(unicodedata.normalize("NFKC", typed).lower().split()))
    if not match:
        return None
    figure, percent_sign, top = match.groups()
    if percent_sign:
        top = "100"
    return Mark(read_decimal(figure), read_decimal(top) if top else None)


def bare_scale(largest: Decimal) -> Decimal:
    """Return the top of the scale that bare numbers up to `largest` are on: 1, 10 or 100."""
    return Decimal(next((top for top in (1, 10) if largest <= top), 100))


def read_conviction(typed: str | float) -> float:
    """Return a conviction from 0 to 1, or raise InputError.

    A bare number is a fraction up to 1, out of ten up to 10, and a percentage above.
    """
    is_fraction = isinstance(typed, int | float) and not isinstance(typed, bool) and 0 <= typed <= 1
    if is_fraction:
        return float(typed)
    if mark := split_conviction(str(typed)):
        top = bare_scale(mark.figure) if mark.top is None else mark.top
        if top > 0 and mark.figure <= top:
            return float(mark.figure / top)
    raise InputError(f"{str(typed)[:40]!r} is not a conviction. Write 8/10, 80% or 0.8.")
