"""The conditions that are worth testing on some calls. Their outcomes play no part in the choice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import AT_LEAST, AT_MOST, EQUALS, HAS, MENTIONS, Feature, Origin
from reflection_assets.calls.text_column import TextColumn
from reflection_assets.calls.themes import Theses
from reflection_assets.findings.rules import Condition
from reflection_assets.findings.search.pool import FEWEST_CALLS

TAILS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)  # shares of the calls that a threshold cuts off
WIDE_TAILS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
FEW_VALUES = 24  # each of so few is a threshold, and a category too
_MOST_TAGS = 300  # the commonest of a column
_MOSTLY = 0.9


@dataclass(frozen=True)
class Candidates:
    """Those of one feature."""

    conditions: list[Condition]
    holds: np.ndarray  # by condition, then call


class CandidateCache:
    """Keeps each feature's candidates among some calls, as the searches by results and by wins share them."""

    def __init__(self, facts: EntryFacts) -> None:
        self.facts = facts
        self._kept: dict[object, dict[object, tuple[list[Condition], np.ndarray]]] = {}

    def of(
        self, features: Sequence[Feature], rows: np.ndarray, tails: tuple[float, ...]
    ) -> Iterator[Candidates]:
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
    numbers = numbers_of(feature, facts, rows)
    found = _by_number(feature, numbers, tails) if numbers is not None else _by_text(feature, facts, rows)
    kept = {
        Condition(feature.name, operator, value, feature.origin): holds
        for operator, value, holds in found
        if FEWEST_CALLS <= np.count_nonzero(holds) <= len(rows) - FEWEST_CALLS
    }
    return Candidates(list(kept), np.array(list(kept.values()), bool).reshape(len(kept), len(rows)))


def numbers_of(feature: Feature, facts: EntryFacts, rows: np.ndarray) -> np.ndarray | None:
    """None for a feature of words. A user's column holds numbers if nearly all of its cells do."""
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
    compare = {AT_LEAST: np.greater_equal, AT_MOST: np.less_equal, EQUALS: np.equal}
    for operator in feature.operators:
        for value in cuts.get(operator, ()):
            if np.isfinite(value):
                yield operator, float(value), compare[operator](numbers, value)


def _by_text(feature: Feature, facts: EntryFacts, rows: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    cells = feature.cells(facts)
    if isinstance(cells, Theses):
        for theme, calls in cells.themes(rows, facts.tickers, _names(facts, rows), FEWEST_CALLS):
            yield MENTIONS, theme, _marked(calls, len(rows))
        return
    tagged = cells.tags.matrix[rows]
    operator = HAS if np.diff(tagged.indptr).max(initial=0) > 1 else EQUALS
    by_tag = tagged.tocsc()
    counts = np.diff(by_tag.indptr)
    labels = cells.tags.labels
    common = sorted(
        np.flatnonzero(counts >= FEWEST_CALLS).tolist(), key=lambda tag: (-counts[tag], labels[tag])
    )
    for tag in common[:_MOST_TAGS]:
        calls = by_tag.indices[by_tag.indptr[tag] : by_tag.indptr[tag + 1]]
        is_one_ticker = feature.origin == Origin.REFERENCE and np.ptp(facts.tickers.codes[rows[calls]]) == 0
        if not is_one_ticker or feature.special:
            yield operator, labels[tag], _marked(calls, len(rows))


def _marked(calls: np.ndarray, length: int) -> np.ndarray:
    holds = np.zeros(length, bool)
    holds[calls] = True
    return holds


def _names(facts: EntryFacts, rows: np.ndarray) -> set[str]:
    """The words of these calls' tickers, without an exchange or a quote."""
    tickers = (facts.tickers.texts[code] for code in np.unique(facts.tickers.codes[rows]))
    return {ticker.lower().partition(".")[0].partition("-")[0] for ticker in tickers}
