"""Pairs stored fills with those of a file, where neither has an equal. Each is paired once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import timedelta
from math import isclose
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.round_trips import IDENTITY
from reflection_assets.decisions.ledger.terms import Effect
from reflection_assets.decisions.ledger.twins import same_id, same_number, same_or_missing, same_time
from reflection_assets.domain.clock import is_zone_shift
from reflection_assets.storage.arrays import flags

Row = dict[str, Any]  # a fill, with its `place` in the table of both sides
Key = Callable[[Row], object]
_COMPARED = [*IDENTITY, "effect", "is_partial", "held_back", "origin_file", "origin_row"]
_SAME_PRICE_SHARE = 0.01  # between an order that was partly filled and the whole of it
_NEAR_PRICE_SHARE = 0.05
_SAME_MEAN_PRICE = 1e-4
_LONGEST_ORDER = timedelta(days=7)
_AGREES: dict[str, Callable[[Row, Row], bool]] = {
    "time": lambda old, new: old["date"] == new["date"] and same_time(old["time"], new["time"]),
    "price": lambda old, new: same_number(old["price"], new["price"]),
    "quantity": lambda old, new: same_number(old["size"], new["size"]),
    "side": lambda old, new: old["side"] == new["side"],
    "account": lambda old, new: same_or_missing(old["account"], new["account"]),
    "source": lambda old, new: old["source"] == new["source"],
    "id": lambda old, new: all(same_id(old[name], new[name]) for name in ("order_id", "trade_id")),
    "currency": lambda old, new: same_or_missing(old["currency"], new["currency"]),
    "position": lambda old, new: (
        None in (old["position_before"], new["position_before"])
        or same_number(old["position_before"], new["position_before"])
    ),
}


class Pairing:
    """Call its methods in their order here, from the surest kind of pair down."""

    def __init__(self, both: pa.Table, old: np.ndarray, new: np.ndarray) -> None:
        old = _near_the_days_of(both, old, new)
        self._old = _rows(both, old)
        self._new = _rows(both, _near_the_days_of(both, new, old))

    def near_twins(self) -> Iterator[tuple[Row, Row]]:
        """Yield the pairs that differ only in what one of them lacks, such as its seconds or an offset."""
        yield from self._pairs(
            lambda fill: (fill["date"], _rough(fill)), lambda old, new: not _differences(old, new)
        )
        yield from self._pairs(lambda fill: fill["order_id"] or fill["trade_id"], _is_twin_at_another_time)
        yield from self._pairs(lambda fill: (_seconds(fill), _rough(fill)), _is_twin_at_another_time)

    def orders_and_executions(self) -> Iterator[Row]:
        """Yield the new fills that one export lists as whole orders, and the other as their executions."""
        for key in (lambda fill: fill["order_id"], lambda fill: (fill["date"], fill["side"])):
            stored = _grouped(self._old, key)
            for group, new in _grouped(self._new, key).items():
                if _are_the_same_orders(stored.get(group, []), new):
                    self._take_out([*stored[group], *new])
                    yield from new

    def parts_and_wholes(self) -> Iterator[tuple[Row, Row]]:
        """Yield the pairs of an order that was still filling, and the same order later."""
        if any(fill["is_partial"] for fill in (*self._old, *self._new)):
            yield from self._pairs(lambda fill: fill["order_id"], _is_same_order)
            yield from self._pairs(lambda fill: fill["date"], _is_same_order)

    def corrections(self, *, files_overlap: bool) -> Iterator[tuple[Row, Row, str]]:
        """Yield the pairs that may be one fill although they differ, and what they differ in."""

        def is_correction(old: Row, new: Row) -> bool:
            return _is_correction(old, new, files_overlap=files_overlap)

        keys: list[Key] = [
            lambda fill: fill["trade_id"] or fill["order_id"],
            lambda fill: fill["time"],
            lambda fill: fill["origin_row"],
        ]
        for key in keys:
            for old, new in self._pairs(key, is_correction):
                yield old, new, _differences(old, new)[0]
        if any(fill["is_partial"] for fill in (*self._old, *self._new)):
            for old, new in self._pairs(lambda fill: fill["side"], _may_be_same_order):
                yield old, new, "quantity"

    def _pairs(self, key: Key, fits: Callable[[Row, Row], bool]) -> list[tuple[Row, Row]]:
        """Only fills of one instrument that share a `key` are tried."""
        waiting = _grouped(self._old, key)
        pairs = []
        for group, arrived in _grouped(self._new, key).items():
            candidates = waiting.get(group, [])
            for new in arrived:
                place = next((place for place, old in enumerate(candidates) if fits(old, new)), None)
                if place is not None:
                    pairs.append((candidates.pop(place), new))
        self._take_out([fill for pair in pairs for fill in pair])
        return pairs

    def _take_out(self, fills: list[Row]) -> None:
        paired = {fill["place"] for fill in fills}
        self._old = [fill for fill in self._old if fill["place"] not in paired]
        self._new = [fill for fill in self._new if fill["place"] not in paired]


def _grouped(fills: list[Row], key: Key) -> dict[tuple[object, ...], list[Row]]:
    groups: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for fill in fills:
        if key(fill) is not None:
            groups[fill["ticker"], fill["instrument"], key(fill)].append(fill)
    return groups


def _differences(old: Row, new: Row) -> list[str]:
    return [name for name, agrees in _AGREES.items() if not agrees(old, new)]


def _share_an_id(old: Row, new: Row) -> bool:
    return any(old[name] and new[name] and same_id(old[name], new[name]) for name in ("order_id", "trade_id"))


def _in_same_row(old: Row, new: Row) -> bool:
    return (old["origin_file"], old["origin_row"]) == (new["origin_file"], new["origin_row"])


def _seconds(fill: Row) -> int | None:
    return fill["time"] and fill["time"].second


def _rough(fill: Row) -> tuple[str, ...]:
    # Shifted off the round figures, where a number and its rounding would most often part.
    return tuple(f"{(fill[name] or 0) * 1.0007:.3g}" for name in ("price", "size"))


def _is_twin_at_another_time(old: Row, new: Row) -> bool:
    """Without its time a fill may fall on another date, and each export may have a time zone of its own."""
    if _differences(old, new) != ["time"] or _in_same_row(old, new):
        return False
    if (old["time"] is None) != (new["time"] is None):
        return _share_an_id(old, new)
    return is_zone_shift(old["time"], new["time"]) and (_share_an_id(old, new) or bool(_seconds(old)))


def _are_the_same_orders(old: list[Row], new: list[Row]) -> bool:
    if not old or len(old) == len(new) or set(_differences(old[0], new[0])) - {"time", "price", "quantity"}:
        return False
    sizes = [sum(fill["size"] for fill in side) for side in (old, new)]
    values = [sum(fill["size"] * (fill["price"] or 0) for fill in side) for side in (old, new)]
    has_times = old[0]["time"] and new[0]["time"]
    share_a_moment = has_times and any(same_time(old[end]["time"], new[end]["time"]) for end in (0, -1))
    is_same_money = isclose(*sizes) and isclose(*values, rel_tol=_SAME_MEAN_PRICE)
    return is_same_money and bool(share_a_moment or _share_an_id(old[0], new[0]))


def _may_be_same_order(old: Row, new: Row) -> bool:
    part, whole = sorted((old, new), key=lambda fill: fill["size"])
    if not part["is_partial"] or set(_differences(old, new)) - {"time", "price", "quantity"}:
        return False
    is_later = same_time(part["time"], whole["time"]) or part["time"] < whole["time"]
    is_soon = timedelta(0) <= whole["date"] - part["date"] <= _LONGEST_ORDER
    is_near = isclose(old["price"], new["price"], rel_tol=_NEAR_PRICE_SHARE)
    return _share_an_id(old, new) or (is_later and is_soon and is_near)


def _is_same_order(old: Row, new: Row) -> bool:
    if not _may_be_same_order(old, new):
        return False
    is_alike = old["date"] == new["date"] and isclose(old["price"], new["price"], rel_tol=_SAME_PRICE_SHARE)
    return is_alike or _share_an_id(old, new)


def _is_correction(old: Row, new: Row, *, files_overlap: bool) -> bool:
    """Return whether they differ in one thing, and share an id, a moment or a row.

    An export that overlaps the stored fills would hold the old one too, if both were real.
    """
    differences = _differences(old, new)
    has_same_time = old["time"] is not None and old["time"] == new["time"]
    match differences:
        case ["time"]:
            return _in_same_row(old, new) and is_zone_shift(old["time"], new["time"])
        case ["id"]:
            return has_same_time and not _share_an_id(old, new)
        case ["source"]:
            return "" in (old["source"], new["source"]) and (has_same_time or _share_an_id(old, new))
        case ["price"] | ["quantity"] if _share_an_id(old, new):
            return True
        case ["side"] if _share_an_id(old, new):
            return has_same_time
        case ["price"] | ["quantity"] | ["side"] | ["account"]:
            if old["origin_file"] == new["origin_file"]:
                return has_same_time or (files_overlap and _in_same_row(old, new))
            return has_same_time and files_overlap and differences != ["account"]
    return False


def _near_the_days_of(both: pa.Table, places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return those of `places` that lie near the span of `others`, or belong to a partly filled order."""
    if not len(places) or not len(others):
        return places[:0]
    reach = _LONGEST_ORDER if pc.any(both["is_partial"]).as_py() else timedelta(days=1)
    span = pc.min_max(both["date"].take(others)).as_py()
    days = both["date"].take(places)
    is_near = flags(pc.greater_equal(days, span["min"] - reach)) & flags(
        pc.less_equal(days, span["max"] + reach)
    )
    partial_orders = both["order_id"].filter(both["is_partial"]).drop_null().combine_chunks()
    return places[is_near | flags(pc.is_in(both["order_id"].take(places), partial_orders))]


def _rows(both: pa.Table, places: np.ndarray) -> list[Row]:
    rows = both.select(_COMPARED).take(places).append_column("place", pa.array(places, pa.int64()))
    in_order = rows.sort_by([("date", "ascending"), ("time", "ascending")]).to_pylist()
    return [fill for fill in in_order if fill["effect"] != Effect.UNREADABLE]
