"""A column of text as people fill it in. It may turn out to hold numbers, categories or lists of tags."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from reflection_assets.domain.decimals import read_decimal
from reflection_assets.storage.arrays import factorize
from reflection_assets.tabular.sheet import MISSING

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LONGEST_TAG = 60  # what is longer is prose
# A spreadsheet says TRUE where Python says True, a bot 1 and a person y.
_FLAGS = dict.fromkeys(["yes", "y", "true", "1"], 1) | dict.fromkeys(["no", "n", "false", "0"], 0)
_BETWEEN_TAGS = re.compile(r"[,;|，；、\n]|(?:^|\s)#(?=[^\W\d])")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f<>]")
_NUMBER = re.compile(
    r"[$€£¥₹]?(?:(?P<point>[-+−]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?)"
    r"|(?P<comma>[-+−]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+)) ?[%xR$€]?"
)


class TextColumn:
    """One text for each call, which may be empty.

    `texts` lists the texts, and `codes`, of shape (calls,), gives each call's place among them. So whatever
    is read from a text is read once, however often it recurs.
    """

    def __init__(self, codes: np.ndarray, texts: Sequence[str]) -> None:
        self.codes = codes
        self.texts = texts
        self._having: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, values: pl.Series) -> Self:
        """Return a column of a frame as text. A null becomes an empty text."""
        return cls(*factorize(values.cast(pl.String).fill_null("").to_arrow()))

    @classmethod
    def choice(cls, options: dict[str, np.ndarray]) -> TextColumn:
        """Return a column with the first of the options whose flag is set for each call, or an empty text."""
        return cls(np.select(list(options.values()), range(len(options)), len(options)), [*options, ""])

    def each(self, read: Callable[[str], float]) -> np.ndarray:
        """Apply a function to each text, and return its result for each call."""
        return np.array([read(text) for text in self.texts])[self.codes]

    @cached_property
    def filled(self) -> np.ndarray:
        """Whether each call's cell holds something other than a blank or a sign for a missing value."""
        return self.each(lambda text: text.strip() not in MISSING).astype(bool)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each call's cell as a number, or NaN. Yes is 1, and no is 0."""
        flags = self.each(lambda text: _FLAGS.get(text.strip().casefold(), math.nan))
        return np.where(self.in_digits, self._figures[self.codes], flags)

    @cached_property
    def in_digits(self) -> np.ndarray:
        """Whether each call's cell is a number that is written in digits."""
        return np.isfinite(self._figures)[self.codes]

    @cached_property
    def _figures(self) -> np.ndarray:
        """The number in each of `texts`, or NaN. There is one for each text, and not for each call."""
        return np.array([read_number(text) for text in self.texts], float)

    @cached_property
    def tag_lists(self) -> list[list[str]]:
        """The tags in each of `texts`. A tag is spelled as the first call with it did."""
        spellings: dict[str, str] = {}
        typed = map(tags_in, self.texts)
        respelled = ((spellings.setdefault(_tag_key(tag), tag) for tag in tags) for tags in typed)
        return [list(dict.fromkeys(tags)) for tags in respelled]

    @cached_property
    def tags(self) -> tuple[csr_array, list[str]]:
        """A matrix of shape (calls, tags) that flags each call's tags, and the names of those tags."""
        places: dict[str, int] = {}
        texts = [text for text, tags in enumerate(self.tag_lists) for _ in tags]
        labels = [places.setdefault(tag, len(places)) for tags in self.tag_lists for tag in tags]
        return self.by_call(texts, labels, len(places)), list(places)

    def has(self, tag: str) -> np.ndarray:
        """Flag the calls that have a tag, in any letter case."""
        if tag not in self._having:
            self._having[tag] = self.each(self._test_for(tag)).astype(bool)
        return self._having[tag]

    def _test_for(self, tag: str) -> Callable[[str], bool]:
        """Return the function that says whether one text has the tag."""
        return lambda text: _tag_key(tag) in map(_tag_key, tags_in(text))

    def by_call(self, texts: Iterable[int], labels: Iterable[int], count: int) -> csr_array:
        """Return a matrix of shape (calls, `count`) that flags the labels of each call's text.

        `texts` and `labels` are of one length. Each pair of their items says that a text has a label, by
        their numbers.
        """
        from scipy.sparse import csr_array

        pairs = (np.asarray(texts, np.int32), np.asarray(labels, np.int32))
        return csr_array((np.ones(len(pairs[0]), bool), pairs), (len(self.texts), count))[self.codes]


@lru_cache(maxsize=65_536)
def tags_in(cell: str) -> tuple[str, ...]:
    """Return the tags in a cell: `revenge, late`, `#revenge #late`, or a list as JSON or Python prints it."""
    if cell.strip() in MISSING:
        return ()
    pieces = (one_line(piece).strip("[]{}'\" ") for piece in _BETWEEN_TAGS.split(cell))
    return tuple(tag for tag in pieces if 0 < len(tag) <= _LONGEST_TAG)


def _tag_key(tag: str) -> str:
    """Return what the spellings of one tag share. Yes, y, true and 1 are one tag, as are their opposites."""
    folded = tag.casefold()
    return str(_FLAGS.get(folded, folded))


def one_line(text: str) -> str:
    """Return a user's words on one line, made safe to stand in a sentence of a prompt or a terminal."""
    return " ".join(_UNPRINTABLE.sub(lambda mark: {"<": "‹", ">": "›"}.get(mark[0], " "), text).split())


def read_number(cell: str) -> float:
    """Return the number in a cell, or NaN. It may have a unit, grouped digits or a decimal comma."""
    match = _NUMBER.fullmatch(cell.strip().replace("-$", "-")[:40])
    if not match:
        return math.nan
    try:
        number = float(read_decimal(match[match.lastgroup or 0], "," if match["comma"] else "."))
    except ArithmeticError:  # a sign or a unit alone
        return math.nan
    return number if math.isfinite(number) else math.nan


def as_cell(value: object) -> str:
    """Return a value of a decision's `extra` as the text that a file would hold for it."""
    if isinstance(value, list):
        return ", ".join(map(as_cell, value)) or "[]"  # no tags is an answer, and a blank is none
    return "" if value is None or isinstance(value, dict) else str(value)
