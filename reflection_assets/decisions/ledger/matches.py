"""Pairs stored fills with those of a file, where neither has an exact equal.

Start with `unpaired_fills`, and call the next four functions in their order here, from the surest kind of
pair down. Each fill is paired once. It is a dictionary, with its `place` in the table of both sides.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from math import isclose
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.columns import Row
from reflection_assets.decisions.ledger.round_trips import IDENTITY
from reflection_assets.decisions.ledger.terms import Effect
from reflection_assets.decisions.ledger.twins import Pairing, same_id, same_number, same_or_missing, same_time
from reflection_assets.domain.clock import is_zone_shift
from reflection_assets.storage.arrays import flags

_COMPARED = [*IDENTITY, "effect", "is_partial", "held_back", "origin_file", "origin_row"]
_SAME_PRICE_SHARE = 0.01  # between an order that was partly filled and the whole of it
_NEAR_PRICE_SHARE = 0.05
_SAME_MEAN_PRICE = 1e-4
_LONGEST_ORDER = timedelta(days=7)


def unpaired_fills(both: pa.Table, old: np.ndarray, new: np.ndarray) -> Pairing:
    """Return the stored and the incoming fills at these places that lie near enough to be paired."""
    old = _near_the_days_of(both, old, new)
    return Pairing(_rows(both, old), _rows(both, _near_the_days_of(both, new, old)))


def near_twins(pairing: Pairing) -> Iterator[tuple[Row, Row]]:
    """Yield the pairs that differ only in what one of them lacks, such as its seconds or an offset."""
    yield from pairing.pair(lambda fill: (fill["date"], _rough(fill)), lambda *pair: not _differences(*pair))
    yield from pairing.pair(lambda fill: fill["order_id"] or fill["trade_id"], _is_twin_at_another_time)
    yield from pairing.pair(lambda fill: (_seconds(fill), _rough(fill)), _is_twin_at_another_time)


def orders_and_executions(pairing: Pairing) -> Iterator[Row]:
    """Yield the new fills that one export lists as whole orders, and the other as their executions."""
    for key in (itemgetter("order_id"), itemgetter("date", "side")):
        for old, new in pairing.groups(key):
            if _are_the_same_orders(old, new):
                pairing.take_out([*old, *new])
                yield from new


def parts_and_wholes(pairing: Pairing) -> Iterator[tuple[Row, Row]]:
    """Yield the pairs of an order that was still filling, and the same order later."""
    if any(fill["is_partial"] for fill in (*pairing.old, *pairing.new)):
        yield from pairing.pair(itemgetter("order_id"), _is_same_order)
        yield from pairing.pair(itemgetter("date"), _is_same_order)


def corrections(pairing: Pairing, *, files_overlap: bool) -> Iterator[tuple[Row, Row, str]]:
    """Yield the pairs that may be one fill although they differ, and what they differ in."""
    for key in (_own_id, itemgetter("time"), itemgetter("origin_row")):
        for old, new in pairing.pair(key, partial(_is_correction, files_overlap=files_overlap)):
            yield old, new, _differences(old, new)[0]
    if any(fill["is_partial"] for fill in (*pairing.old, *pairing.new)):
        for old, new in pairing.pair(itemgetter("side"), _may_be_same_order):
            yield old, new, "quantity"


def _differences(old: Row, new: Row) -> list[str]:
    """Return the things in which two fills differ, as messages name them."""
    positions = old["position_before"], new["position_before"]
    agrees = {
        "time": old["date"] == new["date"] and same_time(old["time"], new["time"]),
        "price": same_number(old["price"], new["price"]),
        "quantity": same_number(old["size"], new["size"]),
        "side": old["side"] == new["side"],
        "account": same_or_missing(old["account"], new["account"]),
        "source": old["source"] == new["source"],
        "id": all(same_id(old[name], new[name]) for name in ("order_id", "trade_id")),
        "currency": same_or_missing(old["currency"], new["currency"]),
        "position": None in positions or same_number(*positions),
    }
    return [name for name in agrees if not agrees[name]]


def _own_id(fill: Row) -> str | None:
    """Return the fill's own id, or else that of its order."""
    return fill["trade_id"] or fill["order_id"]


def _share_an_id(old: Row, new: Row) -> bool:
    """Return whether both fills have the same order id, or the same id of their own."""
    return any(old[name] and new[name] and same_id(old[name], new[name]) for name in ("order_id", "trade_id"))


def _in_same_row(old: Row, new: Row) -> bool:
    """Return whether two fills were read from the same row of the same file."""
    return (old["origin_file"], old["origin_row"]) == (new["origin_file"], new["origin_row"])


def _seconds(fill: Row) -> int | None:
    """Return the seconds of the fill's time, which no time zone changes."""
    return fill["time"] and fill["time"].second


def _rough(fill: Row) -> tuple[str, ...]:
    """Return the fill's price and size to three digits, as a key that a rounded copy shares."""
    # Shifted off the round figures, where a number and its rounding would most often part.
    return tuple(f"{(fill[name] or 0) * 1.0007:.3g}" for name in ("price", "size"))


def _is_twin_at_another_time(old: Row, new: Row) -> bool:
    """Return whether two fills are one, although their times differ.

    Without its time a fill may fall on another date, and each export may have a time zone of its own.
    """
    if _differences(old, new) != ["time"] or _in_same_row(old, new):
        return False
    if (old["time"] is None) != (new["time"] is None):
        return _share_an_id(old, new)
    return is_zone_shift(old["time"], new["time"]) and (_share_an_id(old, new) or bool(_seconds(old)))


def _are_the_same_orders(old: list[Row], new: list[Row]) -> bool:
    """Return whether two groups of fills are the same orders, split into executions differently."""
    if len(old) == len(new) or set(_differences(old[0], new[0])) - {"time", "price", "quantity"}:
        return False
    sizes = [sum(fill["size"] for fill in side) for side in (old, new)]
    values = [sum(fill["size"] * (fill["price"] or 0) for fill in side) for side in (old, new)]
    has_times = old[0]["time"] and new[0]["time"]
    share_a_moment = has_times and any(same_time(old[end]["time"], new[end]["time"]) for end in (0, -1))
    is_same_money = isclose(*sizes) and isclose(*values, rel_tol=_SAME_MEAN_PRICE)
    return is_same_money and bool(share_a_moment or _share_an_id(old[0], new[0]))


def _may_be_same_order(old: Row, new: Row) -> bool:
    """Return whether the smaller fill is a partly filled order that may have become the larger one."""
    part, whole = sorted((old, new), key=lambda fill: fill["size"])
    if not part["is_partial"] or set(_differences(old, new)) - {"time", "price", "quantity"}:
        return False
    is_later = same_time(part["time"], whole["time"]) or part["time"] < whole["time"]
    is_soon = timedelta(0) <= whole["date"] - part["date"] <= _LONGEST_ORDER
    is_near = isclose(old["price"], new["price"], rel_tol=_NEAR_PRICE_SHARE)
    return _share_an_id(old, new) or (is_later and is_soon and is_near)


def _is_same_order(old: Row, new: Row) -> bool:
    """Return whether that is sure, as the two share an id, or a day and nearly a price."""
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
    is_near = pc.and_(pc.greater_equal(days, span["min"] - reach), pc.less_equal(days, span["max"] + reach))
    partial_orders = both["order_id"].filter(both["is_partial"]).drop_null().combine_chunks()
    return places[flags(is_near) | flags(pc.is_in(both["order_id"].take(places), partial_orders))]


def _rows(both: pa.Table, places: np.ndarray) -> list[Row]:
    """Return the readable fills at these places, in the order of their times."""
    rows = both.select(_COMPARED).take(places).append_column("place", pa.array(places, pa.int64()))
    in_order = rows.sort_by([("date", "ascending"), ("time", "ascending")]).to_pylist()
    return [fill for fill in in_order if fill["effect"] != Effect.UNREADABLE]
