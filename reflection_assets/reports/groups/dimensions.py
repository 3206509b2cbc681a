"""The ways in which a leaderboard splits the calls."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from reflection_assets.calls.features import Feature, Origin, features_of
from reflection_assets.calls.text_column import TextColumn
from reflection_assets.findings.search.candidates import FEW_VALUES, numbers_of
from reflection_assets.findings.search.hindsight import is_named_for_hindsight
from reflection_assets.reports.groups.record import Record
from reflection_assets.reports.groups.step import ALL, SOURCE

_STATED = ("account", "prompt_version", "rating")
_MOST_VALUES = 300  # the commonest of a column. Every source has its row.
_BANDS = 5


@dataclass(frozen=True)
class Dimension:
    """Pairs of a call and one of its values. A call with a list of tags has several, and a blank has none."""

    name: str
    values: Sequence[str]
    calls: np.ndarray  # places in the record
    codes: np.ndarray  # places in `values`

    @classmethod
    def of(cls, name: str, cells: TextColumn) -> "Dimension":
        return cls(name, cells.texts, np.arange(len(cells.codes)), cells.codes)


def dimensions_of(record: Record, set_aside: Collection[str]) -> Iterator[Dimension]:
    """`set_aside` are the columns that findings leave alone: to rank by hindsight would flatter anyone."""
    yield Dimension.of(ALL, TextColumn(np.zeros(len(record), int), [ALL]))
    yield Dimension.of(SOURCE, record.source)
    changes = record.rating_change
    yield Dimension.of(
        "rating_change", TextColumn(changes.codes, [text or "first call" for text in changes.texts])
    )
    taken = {ALL, SOURCE, "rating_change"}
    for feature in features_of(record.facts):
        is_reference = feature.origin == Origin.REFERENCE and not feature.special
        is_column = feature.origin == Origin.OWN or is_reference or feature.name in _STATED
        if (
            not is_column
            or feature.name in set_aside
            or is_named_for_hindsight(feature, record.settings.findings)
        ):
            continue
        name = f"{feature.origin}.{feature.name}" if feature.name in taken else feature.name
        dimension = _of_column(name, feature, record)
        if len(dimension.values) > 1:
            taken.add(name)
            yield dimension


def dimensions_named(record: Record, names: Collection[str]) -> Iterator[Dimension]:
    """Stops at the last of them, as a home may have hundreds of columns."""
    return islice((one for one in dimensions_of(record, ()) if one.name in names), len(names))


def _of_column(name: str, feature: Feature, record: Record) -> Dimension:
    numbers = numbers_of(feature, record.facts, np.arange(len(record)))
    if numbers is not None:
        return _of_numbers(name, numbers)
    cells = feature.cells(record.facts)
    if feature.origin == Origin.REFERENCE:  # "Hotels, Resorts & Cruise Lines" is no list of tags
        calls = np.flatnonzero(cells.filled)
        values, places = np.unique(np.array(cells.texts, object), return_inverse=True)
        return _commonest(Dimension(name, values.tolist(), calls, places[cells.codes[calls]]))
    return _commonest(Dimension(name, cells.tags.labels, *cells.tags.matrix.nonzero()))


def _commonest(dimension: Dimension) -> Dimension:
    """None of a column that has a value for nearly each call, as an id or a remark does."""
    sizes = np.bincount(dimension.codes, minlength=len(dimension.values))
    is_remark = np.count_nonzero(sizes) > FEW_VALUES and np.count_nonzero(sizes == 1) > sizes.sum() / 2
    by_size = sorted(np.flatnonzero(sizes).tolist(), key=lambda code: (-sizes[code], dimension.values[code]))
    kept = [] if is_remark else by_size[:_MOST_VALUES]
    places = np.full(len(sizes), -1)
    places[kept] = np.arange(len(kept))
    codes = places[dimension.codes]
    values = [dimension.values[code] for code in kept]
    return Dimension(dimension.name, values, dimension.calls[codes >= 0], codes[codes >= 0])


def _of_numbers(name: str, numbers: np.ndarray) -> Dimension:
    """Each of a few numbers is a value. Many are cut into bands of about equal size."""
    calls = np.flatnonzero(np.isfinite(numbers))
    distinct, codes = np.unique(numbers[calls], return_inverse=True)
    if len(distinct) <= FEW_VALUES:
        return Dimension(name, [f"{number:.12g}" for number in distinct], calls, codes)
    starts = np.unique(np.sort(codes)[np.arange(_BANDS) * len(codes) // _BANDS])
    bands = [
        f"{distinct[start]:.12g} to {distinct[stop - 1]:.12g}"
        for start, stop in pairwise([*starts, len(distinct)])
    ]
    return Dimension(name, bands, calls, starts.searchsorted(codes, "right") - 1)
