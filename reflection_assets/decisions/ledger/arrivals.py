"""Sets the fills of a file against the stored ones: each is new, known, or a correction."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from math import isclose
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.enrichment import enriched
from reflection_assets.decisions.ledger.round_trips import IDENTITY, differs_from_last
from reflection_assets.decisions.ledger.terms import Effect
from reflection_assets.decisions.ledger.twins import same_id, same_number, same_or_missing, same_time
from reflection_assets.domain.clock import is_zone_shift
from reflection_assets.storage.arrays import flags, with_column
from reflection_assets.storage.schemas.spec import TEXT

Row = dict[str, Any]
_COMPARED = [*IDENTITY, "effect", "is_partial", "held_back", "origin_file", "origin_row"]
_SAME_PRICE_SHARE = 0.01  # between an order that was partly filled and the whole of it
_AGREES: dict[str, Callable[[Row, Row], bool]] = {
    "time": lambda old, new: old["date"] == new["date"] and same_time(old["time"], new["time"]),
    "price": lambda old, new: same_number(old["price"], new["price"]),
    "quantity": lambda old, new: same_number(old["size"], new["size"]),
    "side": lambda old, new: old["side"] == new["side"],
    "account": lambda old, new: same_or_missing(old["account"], new["account"]),
    "id": lambda old, new: all(same_id(old[name], new[name]) for name in ("order_id", "trade_id")),
    "currency": lambda old, new: same_or_missing(old["currency"], new["currency"]),
    "position": lambda old, new: (
        None in (old["position_before"], new["position_before"])
        or same_number(old["position_before"], new["position_before"])
    ),
}


@dataclass(frozen=True)
class Arrival:
    fills: pa.Table  # each once
    is_in_file: np.ndarray
    stored: int
    conflicts: pa.Table  # of the file, with the column `differs_in`
    displaced: pa.Table  # of the stored ones, likewise


def arrive(stored: pa.Table, incoming: pa.Table, *, replace: bool) -> Arrival:
    """A correction wins with `replace`, if only the time zone changed, or over a fill that was held back."""
    stored, incoming = _without_mended_rows(stored, incoming)
    both = pa.concat_tables([stored, incoming])
    twin_of = _equal_twins(both, len(stored))  # for each stored fill, the place of its twin in `both`, or -1
    is_new = np.arange(len(both)) >= len(stored)
    is_new[twin_of[twin_of >= 0]] = False
    pairing = _Pairing(both, np.flatnonzero(twin_of < 0), np.flatnonzero(is_new))
    for old, new in pairing.near_twins():
        twin_of[old["place"]] = new["place"]
        is_new[new["place"]] = False

    is_gone = np.zeros(len(both), bool)
    heir_of = {}  # the stored fill whose place each new one takes
    for old, new in pairing.parts_and_wholes():
        if old["size"] < new["size"]:
            is_gone[old["place"]] = True
            heir_of[new["place"]] = old["place"]
        else:
            is_new[new["place"]] = False
    conflicts, displaced = {}, {}
    for old, new, differs_in in pairing.corrections(is_same_file=bool((twin_of >= 0).any())):
        if replace or differs_in == "time" or old["held_back"]:
            displaced[old["place"]] = differs_in
            heir_of[new["place"]] = old["place"]
        else:
            conflicts[new["place"]] = differs_in
    is_gone[list(displaced)] = True
    is_new[list(conflicts)] = False

    has_twin = twin_of >= 0
    known = enriched(stored.filter(has_twin), both.take(twin_of[has_twin]), replace=replace)
    untouched = stored.filter(~has_twin & ~is_gone[: len(stored)])
    new_places = np.flatnonzero(is_new)
    arrived = both.take(new_places)
    if heir_of:
        heirs = pa.array([heir_of.get(place) for place in new_places.tolist()], pa.int64())
        for name in ("trade_key", "removed", "closes"):
            arrived = with_column(arrived, name, pc.coalesce(both[name].take(heirs), arrived[name]))
    return Arrival(
        fills=pa.concat_tables([untouched, known, arrived]),
        is_in_file=np.arange(len(untouched) + len(known) + len(arrived)) >= len(untouched),
        stored=int((~is_unreadable(arrived)).sum()),
        conflicts=_losers(both, conflicts),
        displaced=_losers(both, displaced),
    )


def is_unreadable(fills: pa.Table) -> np.ndarray:
    return flags(pc.equal(fills["effect"], Effect.UNREADABLE.value))


def _without_mended_rows(stored: pa.Table, incoming: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Drop the stand-in of an unreadable row, if the other side has a fill for it."""

    return _less_mended(stored, incoming), _less_mended(incoming, stored)


def _less_mended(fills: pa.Table, others: pa.Table) -> pa.Table:
    """That is a further fill of its book: on its day, or in its row if that row had no date."""
    stand_ins = np.flatnonzero(is_unreadable(fills))
    if not len(stand_ins):
        return fills
    names = ["ticker", "instrument", "date", "origin_row"]
    own, theirs = (side.filter(~is_unreadable(side)).select(names).to_pylist() for side in (fills, others))

    def day_of(fill: Row) -> tuple[object, ...]:
        return fill["ticker"], fill["instrument"], fill["date"]

    further = Counter(map(day_of, theirs)) - Counter(map(day_of, own))
    by_row = {(*day_of(fill)[:2], fill["origin_row"]): day_of(fill) for fill in theirs}
    is_kept = np.ones(len(fills), bool)
    for place, stand_in in zip(stand_ins, fills.select(names).take(stand_ins).to_pylist(), strict=True):
        day = day_of(stand_in)
        if not further[day] and not fills["time"][place].is_valid:
            day = by_row.get((*day[:2], stand_in["origin_row"]), day)
        if further[day]:
            further[day] -= 1
            is_kept[place] = False
    return fills.filter(is_kept)


def _equal_twins(both: pa.Table, stored: int) -> np.ndarray:
    """Pair the fills that are equal in all. Equal rows of one file are so many fills."""
    twin_of = np.full(stored, -1)
    if not stored:
        return twin_of
    order = pc.sort_indices(both, [(name, "ascending") for name in IDENTITY]).to_numpy().astype(int)
    group = np.cumsum(differs_from_last(both.select(IDENTITY).take(order), IDENTITY)) - 1
    # The sort is stable, so each group has its stored fills first, and then those of the file.
    is_stored = order < stored
    partner = np.arange(len(order)) + np.bincount(group, is_stored).astype(int)[group]
    has_partner = is_stored & (partner < len(order))
    has_partner[has_partner] = group[partner[has_partner]] == group[has_partner]
    twin_of[order[has_partner]] = order[partner[has_partner]]
    return twin_of


class _Pairing:
    """Pairs stored fills with those of a file, where neither has an equal. Each is paired once."""

    def __init__(self, both: pa.Table, old: np.ndarray, new: np.ndarray) -> None:
        old = _near_the_days_of(both, old, new)
        self._old = _rows(both, old)
        self._new = _rows(both, _near_the_days_of(both, new, old))

    def near_twins(self) -> Iterator[tuple[Row, Row]]:
        """Yield the pairs that differ only in what one of them lacks, such as its seconds or an id."""

        def is_twin(old: Row, new: Row) -> bool:
            differences = _differences(old, new)
            # Without its time, a fill may fall on another date than it has at its exchange.
            lost_its_time = (old["time"] is None) != (new["time"] is None) and _share_an_id(old, new)
            return not differences or (differences == ["time"] and lost_its_time)

        yield from self._pairs(
            lambda fill: (fill["date"], _rough(fill["price"]), _rough(fill["size"])), is_twin
        )
        yield from self._pairs(lambda fill: fill["order_id"] or fill["trade_id"], is_twin)

    def parts_and_wholes(self) -> Iterator[tuple[Row, Row]]:
        """Yield the pairs of an order that was still filling, and the same order later."""

        def is_same_order(old: Row, new: Row) -> bool:
            part, whole = sorted((old, new), key=lambda fill: fill["size"] or 0)
            if not part["is_partial"] or set(_differences(old, new)) - {"time", "price", "quantity"}:
                return False
            is_later = same_time(part["time"], whole["time"]) or part["time"] < whole["time"]
            is_alike = old["date"] == new["date"] and isclose(
                old["price"], new["price"], rel_tol=_SAME_PRICE_SHARE
            )
            return _share_an_id(old, new) or (is_later and is_alike)

        if any(fill["is_partial"] for fill in (*self._old, *self._new)):
            yield from self._pairs(lambda fill: fill["order_id"], is_same_order)
            yield from self._pairs(lambda fill: fill["date"], is_same_order)

    def corrections(self, *, is_same_file: bool) -> Iterator[tuple[Row, Row, str]]:
        """Yield the pairs that differ in one thing, and that thing. They share an id, a moment or a file.

        A file may also be overwritten with other fills. Without times, only those that stayed tell.
        """

        def is_correction(old: Row, new: Row) -> bool:
            differences = _differences(old, new)
            if len(differences) != 1:
                return False
            has_time = old["time"] is not None and old["time"] == new["time"]
            in_same_file = old["origin_file"] == new["origin_file"]
            in_same_row = in_same_file and old["origin_row"] == new["origin_row"]
            if differences == ["time"]:
                is_own_id = old["trade_id"] is not None and old["trade_id"] == new["trade_id"]
                return (in_same_row or is_own_id) and is_zone_shift(old["time"], new["time"])
            if differences[0] in ("id", "currency", "position"):
                return has_time and differences == ["id"] and not _share_an_id(old, new)
            if _share_an_id(old, new) and differences[0] != "account":
                return has_time or differences != ["side"]
            return in_same_file and (has_time or (in_same_row and is_same_file))

        keys: list[Callable[[Row], object]] = [
            lambda fill: fill["trade_id"] or fill["order_id"],
            lambda fill: fill["time"],
            lambda fill: fill["origin_row"],
        ]
        for key in keys:
            for old, new in self._pairs(key, is_correction):
                yield old, new, _differences(old, new)[0]

    def _pairs(
        self, key: Callable[[Row], object], fits: Callable[[Row, Row], bool]
    ) -> Iterator[tuple[Row, Row]]:
        """Only fills of one instrument and source that share a `key` are tried."""

        def group_of(fill: Row) -> tuple[object, ...]:
            return fill["ticker"], fill["instrument"], fill["source"], key(fill)

        waiting = defaultdict(list)
        for old in self._old:
            if key(old) is not None and old["effect"] != Effect.UNREADABLE:
                waiting[group_of(old)].append(old)
        paired = set()
        for new in self._new:
            candidates = waiting.get(group_of(new), []) if new["effect"] != Effect.UNREADABLE else []
            place = next((place for place, old in enumerate(candidates) if fits(old, new)), None)
            if place is not None:
                old = candidates.pop(place)
                paired |= {old["place"], new["place"]}
                yield old, new
        self._old, self._new = (
            [fill for fill in side if fill["place"] not in paired] for side in (self._old, self._new)
        )


def _differences(old: Row, new: Row) -> list[str]:
    return [name for name, agrees in _AGREES.items() if not agrees(old, new)]


def _share_an_id(old: Row, new: Row) -> bool:
    return any(old[name] and new[name] and same_id(old[name], new[name]) for name in ("order_id", "trade_id"))


def _rough(number: float | None) -> str:
    # Shifted off the round figures, where a number and its rounding would most often part.
    return "" if number is None else f"{number * 1.0007:.3g}"


def _near_the_days_of(both: pa.Table, places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return those of `places` that lie within a day of the span of `others`, or belong to a part fill."""
    if not len(places) or not len(others):
        return places[:0]
    span = pc.min_max(both["date"].take(others)).as_py()
    days = both["date"].take(places)
    is_near = flags(pc.greater_equal(days, span["min"] - timedelta(days=1)))
    is_near &= flags(pc.less_equal(days, span["max"] + timedelta(days=1)))
    partial_orders = both["order_id"].filter(both["is_partial"]).drop_null().combine_chunks()
    return places[is_near | flags(pc.is_in(both["order_id"].take(places), partial_orders))]


def _rows(both: pa.Table, places: np.ndarray) -> list[Row]:
    rows = both.select(_COMPARED).take(places).append_column("place", pa.array(places, pa.int64()))
    return rows.sort_by([("date", "ascending"), ("time", "ascending")]).to_pylist()


def _losers(both: pa.Table, differs_in: dict[int, str]) -> pa.Table:
    rows = both.take(pa.array(list(differs_in), pa.int64()))
    return rows.append_column("differs_in", pa.array(list(differs_in.values()), TEXT))
