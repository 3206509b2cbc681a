"""Finds the themes of theses, so that a search can test them as it tests tags.

A *term* is a word or a short phrase. A *theme* is a term that enough theses share, and that is no name,
number or template text.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.wording import shorten

_LONGEST_TEXT = 10_000
_MOST_THEMES = 2000  # the commonest
_TEXTS_AT_A_TIME = 1000
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts that put no space between words
_LONGEST_UNSPACED = 4  # characters in a phrase
# Such as the vowel signs of Hindi, which are no letters to Python and yet belong to their word.
_SIGNS = "".join(sign for sign in map(chr, range(0x300, 0x2000)) if unicodedata.category(sign)[0] == "M")
_LETTERS = rf"[^\W{_UNSPACED}]"
_TOKEN = re.compile(rf"[{_UNSPACED}]|\$?{_LETTERS}+(?:[{_SIGNS}]+{_LETTERS}*)*(?:'[a-z]+)?|[^\w\s-]|\n")
_LINE_START = re.compile(r"\n[ \t]*(?=(\w))")
_NO_LETTERS = str.maketrans("", "", f"'{_SIGNS}")
_GERMAN = frozenset(["der", "das", "und", "ist", "mit", "nach", "auf", "ein", "eine", "wegen", "vor"])
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
_OUR_LABELS = re.compile(r"\b(?:Rating|Ticker|Account|Conviction): \S+|\b(?:Entry|Exit|Stop): (?=\d)")
_SAYS_NOTHING = _GERMAN | frozenset(
    """a about after again all also am an and any are as at be because been before being but by can could did
    do does for from had has have he her here his how i i'm if in into is it it's its just may me more most my
    of on one only or our out over she should so some than that the their them then there these they this
    those to too us very was we were what when which while who will with would you your
    buy sell hold overweight underweight die el la los las de en que y le les et
    的 了 是 和 在 我 也 就 都""".split()  # noqa: SIM905 - easier to read and to extend
)


def tokens_of(text: str) -> list[str]:
    """Split a text into *tokens*: its words as typed, and the marks between them, at which a phrase ends."""
    plain = unicodedata.normalize("NFKC", shorten(text, _LONGEST_TEXT)).replace("’", "'")
    # A line that starts with neither a capital nor a bullet was only wrapped.
    unwrapped = _LINE_START.sub(lambda line: "\n" if line[1].isupper() else " ", plain)
    return _TOKEN.findall(_OUR_LABELS.sub(". ", unwrapped))


class Theses(TextColumn):
    """A column with the thesis of each call. Its tags are the words and phrases that a thesis mentions."""

    def _test_for(self, tag: str) -> Callable[[str], bool]:
        """Return the function that says whether one thesis mentions a word or a phrase."""
        words = [word.lower() for word in tokens_of(tag)]
        phrase = f" {' '.join(words)} "

        def mentions(text: str) -> bool:
            may = not text.isascii() or words[0] in text.lower()  # spares splitting most texts
            return may and phrase in f" {' '.join(tokens_of(text)).lower()} "

        return mentions

    def themes(
        self, rows: np.ndarray, tickers: TextColumn, names: Collection[str], fewest: int
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each theme of the calls in `rows`, with the places in `rows` of those that mention it.

        A theme needs `fewest` calls. `names` are words that stand for tickers. Longer themes come first, so
        that of two with the same calls the longer is reported.
        """
        terms = self._terms
        used = terms.used[rows]
        counts = used.sum(axis=0)
        common = np.flatnonzero((counts >= fewest) & (counts <= len(rows) / 2))  # more is template text
        labels = {term: terms.label(term) for term in common.tolist()}
        common = np.array(sorted(labels, key=lambda term: (-counts[term], labels[term]))[:_MOST_THEMES], int)
        if not len(common):
            return
        mentioned = used[:, common].T.tocsr()
        is_titled = terms.titled[rows].sum(axis=0)[common] > counts[common] / 2
        is_lower = terms.lower[rows].sum(axis=0)[common] > counts[common] / 2
        for place in sorted(range(len(common)), key=lambda place: -len(labels[int(common[place])])):
            label = labels[int(common[place])]
            calls = mentioned.indices[mentioned.indptr[place] : mentioned.indptr[place + 1]]
            spells_a_ticker = not is_lower[place] and any(word in names for word in label.split())
            is_name = is_titled[place] or spells_a_ticker
            if not is_name and not _stands_for_a_ticker(tickers.codes[rows], calls):
                yield label, calls

    @cached_property
    def _terms(self) -> "_Terms":
        """The terms of all the theses, which are found once for every search."""
        return _Terms(self)


def _stands_for_a_ticker(tickers: np.ndarray, calls: np.ndarray) -> bool:
    """Return whether the calls that mention a term are nearly all on one ticker, while many others are not.

    That is how a company's name shows, in any language and any letter case.
    """
    uses = np.bincount(tickers[calls])
    return bool(uses.max() >= 0.8 * len(calls) and (tickers == uses.argmax()).mean() < 0.6)


class _Terms:
    """Every word and short phrase of some theses.

    Three matrices of shape (calls, terms) flag where a term is `used`, where it is `titled` with a capital as
    a name would be, and where it is in `lower` case.
    """

    def __init__(self, theses: TextColumn) -> None:
        texts, spellings, typed = _tokenized(theses)
        lowered = pc.dictionary_encode(pa.array([token.lower() for token in typed], pa.string()))
        self._words: list[str] = lowered.dictionary.to_pylist()
        self._tokens = lowered.indices.to_numpy()[spellings]

        def marks(test: Callable[[str], object]) -> np.ndarray:
            return np.array(list(map(test, typed)), bool)[spellings]

        is_word = marks(_can_be_theme)
        is_unspaced = marks(_IS_UNSPACED.match)
        is_lower = marks(lambda token: token == token.lower())
        is_titled = marks(str.istitle) & np.roll(marks(str.isalpha), 1)
        # In a headline or in German, a capital marks no name.
        is_headline = np.bincount(texts, is_titled) >= np.bincount(texts, is_word) / 2
        is_german = np.bincount(texts, marks(_GERMAN.__contains__)) > 0
        is_titled &= ~(is_headline | is_german)[texts]

        # Each occurrence of a term is a start and a length in the tokens.
        starts, terms, lengths = [], [], []
        firsts: list[np.ndarray] = []
        start, term = np.flatnonzero(is_word), self._tokens[is_word]
        for length in range(1, _LONGEST_UNSPACED + 1):
            counted = ~is_unspaced[start] if length == 1 else slice(None)
            _, first, number = np.unique(term[counted], return_index=True, return_inverse=True)
            terms.append(number + sum(map(len, firsts)))
            starts.append(start[counted])
            firsts.append(start[counted][first])
            lengths.append(np.full(len(first), length))
            following = start + length
            goes_on = is_word[following] & (is_unspaced[following] == is_unspaced[start])
            goes_on &= is_unspaced[start] | (length == 1)
            shorter = term if length == 1 else number
            start = start[goes_on]
            term = shorter[goes_on].astype(np.int64) * len(self._words) + self._tokens[start + length]
        self._firsts, self._lengths = np.concatenate(firsts), np.concatenate(lengths)
        start, term = np.concatenate(starts), np.concatenate(terms)
        end = start + self._lengths[term] - 1
        self.used, self.titled, self.lower = (
            theses.by_call(texts[start[chosen]], term[chosen], len(self._firsts))
            for chosen in (slice(None), is_titled[start] | is_titled[end], is_lower[start] & is_lower[end])
        )

    def label(self, term: int) -> str:
        """Return the text of the term with this number, in lower case."""
        first = self._firsts[term]
        words = [self._words[word] for word in self._tokens[first : first + self._lengths[term]]]
        return ("" if _IS_UNSPACED.match(words[0]) else " ").join(words)


def _tokenized(theses: TextColumn) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Split all the theses into tokens. Each text gets a full stop at its end, so that no phrase spans two.

    Return the number of each token's text and the number of its spelling, both of shape (tokens,), and then
    the spellings.
    """
    batches = (
        pa.array([[*tokens_of(text), "."] for text in theses.texts[start : start + _TEXTS_AT_A_TIME]])
        for start in range(0, len(theses.texts), _TEXTS_AT_A_TIME)
    )
    tokens = pa.chunked_array(batches, pa.list_(pa.string()))
    spelled = pc.dictionary_encode(pc.list_flatten(tokens)).combine_chunks()
    texts = np.repeat(np.arange(len(tokens), dtype=np.int32), pc.list_value_length(tokens).to_numpy())
    return texts, spelled.indices.to_numpy(), spelled.dictionary.to_pylist()


def _can_be_theme(token: str) -> bool:
    """Return whether a token is a word that says something, and no number, mark or stop word."""
    is_long_enough = len(token) > 1 or bool(_IS_UNSPACED.match(token))
    return is_long_enough and token.translate(_NO_LETTERS).isalpha() and token.lower() not in _SAYS_NOTHING
