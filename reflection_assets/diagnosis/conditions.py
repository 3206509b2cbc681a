"""Reads a condition that a user typed, such as `setup = fade and rsi >= 70`. It is never run as code."""

import math
import operator
import re
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import THESIS, Feature, Origin, column_name, features_of
from reflection_assets.calls.text_column import TextColumn, one_line, read_number
from reflection_assets.config.settings import FindingSettings
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.findings.search.hindsight import is_named_for_hindsight
from reflection_assets.tabular.headers import exact_key

_LONGEST = 1000
_MOST_LISTED = 12
_ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SPELLINGS = {"==": "=", "is": "=", "has": "=", "mentions": "=", "<>": "!=", "≠": "!=", "≥": ">=", "≤": "<="}
_QUOTED = r""""[^"]*"|(?<!\w)'[^']*'(?!\w)|“[^”]*”"""
_TERM = re.compile(
    rf"(?i)\s*(?P<name>{_QUOTED}|[^=<>!≠≥≤]+?)\s*(?P<operator>[=!<>]=|<>|[=<>≠≥≤]|(?<= )(?:is|has|mentions) )"
    rf"\s*(?P<value>{_QUOTED}|[^=<>!]+?)\s*(?:\sand\s(?=.*\S)|\Z)"
)
_EXAMPLES = 'Write one such as "setup = fade", "rsi >= 70 and side = long" or "thesis mentions hype".'
_SIDE_WORDS = {"buy": "long", "sell": "short"}
_ALSO = [
    Feature("ticker", Origin.STATED, lambda facts: facts.tickers, ""),
    Feature(
        "side",
        Origin.STATED,
        lambda facts: TextColumn.choice({"long": facts.direction > 0, "short": facts.direction < 0}),
        "",
    ),
]


class Term(NamedTuple):
    """One comparison in a condition."""

    name: str
    operator: str
    value: str


def read_condition(typed: str) -> list[Term]:
    """Split a condition into its terms, which are joined by `and`. Raise InputError if it cannot be read."""
    if len(typed) > _LONGEST:
        raise InputError(f"A condition may have {_LONGEST:,} characters at most.")
    terms: list[Term] = []
    end = 0
    while end < len(typed) or not terms:
        if not (found := _TERM.match(typed, end)):
            raise InputError(f"The condition {one_line(typed)[:80]!r} cannot be read. {_EXAMPLES}")
        sign = found["operator"].strip().lower()
        name, value = (found[part].strip().strip("\"'“”") for part in ("name", "value"))
        terms.append(Term(name, _SPELLINGS.get(sign, sign), value))
        end = found.end()
    return terms


def meets(terms: list[Term], facts: EntryFacts, settings: FindingSettings, set_aside: set[str]) -> np.ndarray:
    """Flag the calls that meet every term. `set_aside` names the columns that give the outcome away."""
    features = {exact_key(column_name(one.name)): one for one in reversed([*features_of(facts), *_ALSO])}
    flags = []
    for term in terms:
        feature = features.get(exact_key(column_name(term.name)))
        if feature is None:
            names = [column_name(one.name) for one in reversed(features.values())]
            nearest = get_close_matches(term.name, names, 1)
            advice = f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
            raise InputError(
                f"{one_line(term.name)[:60]!r} is nothing that is known of a call at its entry. {advice}"
            )
        if feature.name in set_aside or is_named_for_hindsight(feature, settings):
            raise InputError(known_afterwards(feature.name))
        flags.append(_holds(term, feature, facts))
    return np.logical_and.reduce(flags)


def known_afterwards(column: str) -> str:
    """Say why no call can be skipped by a column that holds hindsight."""
    return (
        f"{column} seems to be known only after a call has closed, so no call could be skipped by it. "
        "If it is known beforehand, list it under findings.trust."
    )


def _holds(term: Term, feature: Feature, facts: EntryFacts) -> np.ndarray:
    """Flag the calls that meet one term. A call without a number meets no term on that number."""
    column = feature.of(facts)
    if isinstance(column, TextColumn) and term.operator not in _ORDERINGS:
        has_it = _has(term, feature, column)
        return ~has_it if term.operator == "!=" else has_it
    number = read_number(term.value)
    if math.isnan(number):
        raise InputError(f"{feature.name} {term.operator} needs a number, not {one_line(term.value)[:60]!r}.")
    if isinstance(column, TextColumn):
        if not column.in_digits.any():
            raise InputError(f"{feature.name} holds no numbers. Compare it with = or !=.")
        column = column.numbers
    elif term.value.endswith("%"):  # our own features are fractions, while a user's cell keeps its percent
        if feature.name != "conviction" and not feature.show(1).endswith("%"):
            raise InputError(f"{feature.name} is no percentage. Leave the % out.")
        number /= 100
    elif feature.name == "conviction" and number > 1:
        raise InputError(f"A conviction runs from 0 to 1. Write 0.7 or 70%, not {term.value}.")
    compare = (_ORDERINGS | {"=": operator.eq, "!=": operator.ne})[term.operator]
    return compare(column, number) & ~np.isnan(column)


def _has(term: Term, feature: Feature, column: TextColumn) -> np.ndarray:
    """Flag the calls with a term's tag, phrase or whole cell.

    A value that no call has is taken for a slip.
    """
    value = term.value
    if feature in _ALSO:
        value = normalize_ticker(value) if feature.name == "ticker" else _SIDE_WORDS.get(value.lower(), value)
    is_whole = column.each(lambda text: text.strip().casefold() == value.casefold()).astype(bool)
    has_it = (column.has(value) | is_whole) if value.strip() else np.zeros_like(is_whole)
    if feature is not THESIS:
        has_it |= column.in_digits & (column.numbers == read_number(value))
        if not has_it.any():
            known = sorted(
                {one_line(column.texts[code])[:40] for code in np.unique(column.codes[column.filled])}
            )
            listed = f" Its values include: {', '.join(known[:_MOST_LISTED])}." if known else ""
            raise InputError(f"No call has {feature.name} = {one_line(term.value)[:60]}.{listed}")
    return has_it
