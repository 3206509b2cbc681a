"""Sets the fills of a file against the stored ones: each is new, known, or a correction."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.round_trips import IDENTITY, differs_from_last
from reflection_assets.domain.clock import is_zone_shift
from reflection_assets.storage.arrays import flags, with_column
from reflection_assets.storage.schemas.spec import TEXT

Row = dict[str, Any]
_KEY = [*IDENTITY, "repeat"]
_LABELS = ["order_id", "trade_id", "position_before"]  # which one export lists, and another does not
_CORE = [name for name in IDENTITY if name not in _LABELS]
_FILLED_IN = ["fees", "fee_units", "conviction", "target", "stop", "extra"]
_CORRECTED = {
    "time": ["date", "time"],
    "price": ["price"],
    "quantity": ["size"],
    "side": ["side"],
    "account": ["account"],
}


@dataclass(frozen=True)
class Arrival:
    fills: pa.Table  # each once, sorted by IDENTITY
    is_in_file: np.ndarray
    stored: int
    conflicts: pa.Table  # of the file, with the column `differs_in`
    displaced: pa.Table  # of the stored ones, likewise


def arrive(stored: pa.Table, incoming: pa.Table, *, replace: bool) -> Arrival:
    """Arrays of places are of `both`. A correction wins with `replace`, or if only the time zone changed."""
    both = pa.concat_tables([stored, _numbered(incoming)])
    order = _sorted(both, _KEY)
    repeats = np.flatnonzero(~differs_from_last(both.select(_KEY).take(order), _KEY))
    twin_of = np.arange(len(both))
    twin_of[order[repeats - 1]] = order[repeats]
    is_kept = np.ones(len(both), bool)
    is_kept[order[repeats]] = False

    def unmatched() -> tuple[np.ndarray, np.ndarray]:
        places = np.flatnonzero(is_kept & (twin_of == np.arange(len(both))))
        return places[places < len(stored)], places[places >= len(stored)]

    for old, new in _with_other_labels(both, *unmatched()):
        twin_of[old] = new
        is_kept[new] = False
    conflicts, displaced = {}, {}
    is_same_file = bool((twin_of[: len(stored)] >= len(stored)).any())
    for old, new, differs_in in _corrections(both, *unmatched(), is_same_file=is_same_file):
        if replace or differs_in == "time":
            displaced[old] = differs_in
        else:
            conflicts[new] = differs_in
    is_kept[[*conflicts, *displaced]] = False
    kept = order[is_kept[order]]
    twins = both.take(twin_of[kept]) if is_same_file else None
    fills = both.take(kept) if twins is None else _filled_in(both.take(kept), twins, replace=replace)
    return Arrival(
        fills=fills,
        is_in_file=twin_of[kept] >= len(stored),
        stored=int((kept >= len(stored)).sum()),
        conflicts=_losers(both, conflicts),
        displaced=_losers(both, displaced),
    )


def _sorted(fills: pa.Table, names: list[str]) -> np.ndarray:
    return pc.sort_indices(fills, [(name, "ascending") for name in names]).to_numpy().astype(int)


def _numbered(fills: pa.Table) -> pa.Table:
    """Equal rows of one file are so many fills. The same rows in another file are those fills again."""
    fills = fills.take(_sorted(fills, [*IDENTITY, "fees", "text", "extra"]))
    places = np.arange(len(fills))
    first_equal = np.maximum.accumulate(np.where(differs_from_last(fills, IDENTITY), places, 0))
    return with_column(fills, "repeat", pa.array(places - first_equal, pa.int32()))


def _filled_in(fills: pa.Table, twins: pa.Table, *, replace: bool) -> pa.Table:
    """A known fill gains what a richer export states. With `replace`, that also wins over what it had."""
    for name in _FILLED_IN:
        first, second = (twins, fills) if replace else (fills, twins)
        fills = with_column(fills, name, pc.coalesce(first[name], second[name]))
    takes_text = flags(pc.not_equal(twins["text"], "")) & (flags(pc.equal(fills["text"], "")) | replace)
    return with_column(fills, "text", pc.if_else(takes_text, twins["text"], fills["text"]))


def _with_other_labels(both: pa.Table, old: np.ndarray, new: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of a stored fill and the same one in an export that has more ids, or fewer."""
    old = _of_same_days(both, old, new)
    if not len(old):
        return
    has_label = [flags(both[name].is_valid()) for name in _LABELS]
    if all(has[old].all() == has[new].all() and has[old].any() == has[new].any() for has in has_label):
        return
    waiting = _by(_rows(both, old), _CORE)
    for fill in _rows(both, new):
        alike = waiting.get(tuple(fill[name] for name in _CORE), [])
        for other in alike:
            if all(None in (fill[name], other[name]) or fill[name] == other[name] for name in _LABELS):
                alike.remove(other)
                yield other["place"], fill["place"]
                break


def _corrections(
    both: pa.Table, old: np.ndarray, new: np.ndarray, *, is_same_file: bool
) -> Iterator[tuple[int, int, str]]:
    """Pairs of a fill that has left its file and a new one in it that differs in one thing, and that thing.

    A file may also be overwritten with other fills. Where they have no times, only those that stayed tell.
    """
    old = _of_same_days(both, old, new)
    if not len(old):
        return
    label = both["origin_file"][new[0]]
    old = old[flags(pc.equal(both["origin_file"].take(old), label))]
    gone = _rows(both, old)
    arrived = _rows(both, new) if gone else []
    paired: set[int] = set()
    for differs_in, columns in _CORRECTED.items():
        kept = [name for name in IDENTITY if name not in columns]
        waiting = _by([fill for fill in gone if fill["place"] not in paired], kept)
        for fill in arrived:
            for other in waiting.get(tuple(fill[name] for name in kept), []):
                is_same_row = fill["origin_row"] == other["origin_row"]
                if differs_in == "time":
                    fits = is_same_row and is_zone_shift(other["time"], fill["time"])
                else:
                    fits = fill["time"] is not None or (is_same_row and is_same_file)
                if fits and not paired & {fill["place"], other["place"]}:
                    paired |= {fill["place"], other["place"]}
                    yield other["place"], fill["place"], differs_in
                    break


def _of_same_days(both: pa.Table, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Those of `old` that lie within a day of the span of `new`."""
    if not len(old) or not len(new):
        return old[:0]
    span = pc.min_max(both["date"].take(new)).as_py()
    days = both["date"].take(old)
    is_after = pc.greater_equal(days, span["min"] - timedelta(days=1))
    return old[flags(pc.and_(is_after, pc.less_equal(days, span["max"] + timedelta(days=1))))]


def _rows(both: pa.Table, places: np.ndarray) -> list[Row]:
    rows = both.select([*IDENTITY, "origin_row"]).take(places)
    return rows.append_column("place", pa.array(places, pa.int64())).to_pylist()


def _by(fills: list[Row], names: list[str]) -> dict[tuple[object, ...], list[Row]]:
    groups = defaultdict(list)
    for fill in fills:
        groups[tuple(fill[name] for name in names)].append(fill)
    return groups


def _losers(both: pa.Table, differs_in: dict[int, str]) -> pa.Table:
    rows = both.take(pa.array(list(differs_in), pa.int64()))
    return rows.append_column("differs_in", pa.array(list(differs_in.values()), TEXT))
