"""Lists the *candidates*: the conditions that are worth testing on some calls.

The calls' outcomes play no part in the choice. Throughout, `rows` are the places of those calls in `facts`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import AT_LEAST, AT_MOST, EQUALS, HAS, MENTIONS, Feature, Origin
from reflection_assets.calls.text_column import TextColumn
from reflection_assets.calls.themes import Theses
from reflection_assets.findings.rules import COMPARISONS, Condition
from reflection_assets.findings.search.pool import FEWEST_CALLS

TAILS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)  # shares of the calls that a threshold cuts off
WIDE_TAILS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)  # the same, for a second condition that narrows a rule
FEW_VALUES = 24  # each of so few is a threshold, and a category too
_MOST_TAGS = 300  # the commonest of a column
_MOSTLY = 0.9  # the share of a column's filled cells that makes it a column of numbers


@dataclass(frozen=True)
class Candidates:
    """The candidates of one feature, with the calls that meet each."""

    conditions: list[Condition]
    holds: np.ndarray  # (conditions, calls) whether the condition holds for the call


class CandidateCache:
    """Keeps each feature's candidates among some calls, as the searches by results and by wins share them."""

    def __init__(self, facts: EntryFacts) -> None:
        self.facts = facts
        self._kept: dict[object, dict[object, tuple[list[Condition], np.ndarray]]] = {}

    def of(
        self, features: Sequence[Feature], rows: np.ndarray, tails: tuple[float, ...]
    ) -> Iterator[Candidates]:
        """Yield the `candidates_of` each feature in turn. They are kept as bits, to save memory."""
        kept = self._kept.setdefault((rows.tobytes(), tails), {})
        for feature in features:
            key = (feature.origin, feature.name)
            if key in kept:
                conditions, bits = kept[key]
                yield Candidates(conditions, np.unpackbits(bits, axis=1, count=len(rows)).view(bool))
            else:
                found = candidates_of(feature, self.facts, rows, tails)
                kept[key] = (found.conditions, np.packbits(found.holds, axis=1))
                yield found


def candidates_of(
    feature: Feature, facts: EntryFacts, rows: np.ndarray, tails: tuple[float, ...]
) -> Candidates:
    """Return the conditions on a feature that enough of the calls meet, and enough do not.

    `tails` are the shares of the calls that the thresholds of a number should cut off.
    """
    numbers = numbers_of(feature, facts, rows)
    found = _by_number(feature, numbers, tails) if numbers is not None else _by_text(feature, facts, rows)
    kept = {
        Condition(feature.name, operator, value, feature.origin): holds
        for operator, value, holds in found
        if FEWEST_CALLS <= np.count_nonzero(holds) <= len(rows) - FEWEST_CALLS
    }
    return Candidates(list(kept), np.array(list(kept.values()), bool).reshape(len(kept), len(rows)))


def numbers_of(feature: Feature, facts: EntryFacts, rows: np.ndarray) -> np.ndarray | None:
    """Return the calls' values of a feature as numbers, or None for a feature of words.

    A user's column holds numbers if nearly all of its cells do.
    """
    column = feature.of(facts)
    if not isinstance(column, TextColumn):
        return column[rows]
    if feature.origin not in (Origin.OWN, Origin.REFERENCE):
        return None
    holds_numbers = column.in_digits[rows].sum() >= _MOSTLY * column.filled[rows].sum()
    return column.numbers[rows] if holds_numbers else None


def _by_number(
    feature: Feature, numbers: np.ndarray, tails: tuple[float, ...]
) -> Iterator[tuple[str, float, np.ndarray]]:
    """Yield the operator and the value of each candidate on a number, and the flags of its calls."""
    ascending = np.sort(numbers[~np.isnan(numbers)])
    values = ascending[np.append(True, ascending[1:] != ascending[:-1])] if len(ascending) else ascending
    cuts = {AT_LEAST: values[1:], AT_MOST: values[:-1], EQUALS: values[1:-1]}
    if len(values) > FEW_VALUES:
        places = (np.array(tails) * len(ascending)).astype(int)
        # Where one value fills a whole tail, the next one is its edge.
        cuts = {
            AT_LEAST: np.unique(np.maximum(ascending[-1 - places], values[1])),
            AT_MOST: np.unique(np.minimum(ascending[places], values[-2])),
        }
    elif len(values) == 2 and EQUALS in feature.operators:
        cuts = {EQUALS: values}
    for operator in feature.operators:
        for value in cuts.get(operator, ()):
            if np.isfinite(value):
                yield operator, float(value), COMPARISONS[operator](numbers, value)


def _by_text(feature: Feature, facts: EntryFacts, rows: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield the operator and the value of each common tag or theme, and the flags of its calls.

    A value in a reference file that only one ticker has is left out, as it would only name that ticker.
    """
    cells = feature.cells(facts)
    if isinstance(cells, Theses):
        for theme, calls in cells.themes(rows, facts.tickers, _names(facts, rows), FEWEST_CALLS):
            yield MENTIONS, theme, _marked(calls, len(rows))
        return
    by_call, labels = cells.tags
    tagged = by_call[rows]
    operator = HAS if np.diff(tagged.indptr).max(initial=0) > 1 else EQUALS
    by_tag = tagged.tocsc()
    counts = np.diff(by_tag.indptr)
    common = np.flatnonzero(counts >= FEWEST_CALLS).tolist()
    common.sort(key=lambda tag: (-counts[tag], labels[tag]))
    for tag in common[:_MOST_TAGS]:
        calls = by_tag.indices[by_tag.indptr[tag] : by_tag.indptr[tag + 1]]
        is_one_ticker = feature.origin == Origin.REFERENCE and np.ptp(facts.tickers.codes[rows[calls]]) == 0
        if not is_one_ticker or feature.special:
            yield operator, labels[tag], _marked(calls, len(rows))


def _marked(calls: np.ndarray, length: int) -> np.ndarray:
    """Turn the places of some calls into a flag for each of `length` calls."""
    holds = np.zeros(length, bool)
    holds[calls] = True
    return holds


def _names(facts: EntryFacts, rows: np.ndarray) -> set[str]:
    """Return these calls' tickers as a thesis would write them, without an exchange or a quote currency."""
    tickers = (facts.tickers.texts[code] for code in np.unique(facts.tickers.codes[rows]))
    return {ticker.lower().partition(".")[0].partition("-")[0] for ticker in tickers}
