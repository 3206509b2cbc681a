"""Turns the columns of a ledger into rows of `fills`."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.extras import read_extras
from reflection_assets.decisions.imports.reading import Columns, Reading
from reflection_assets.decisions.imports.sides import read_side
from reflection_assets.decisions.imports.trades import read_ids, stated_results
from reflection_assets.decisions.ledger.fifo import Effect
from reflection_assets.storage.arrays import flags, labels, numbers
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.sheet import distinct_texts, is_empty, trimmed

_CLOSING = ("c", "close", "closing", "to close", Effect.CLOSE)
_UNFILLED = "(?i)^(cancel|reject|expire|fail|working|unfilled|已撤|废单)"


def drop_unfilled(reading: Reading) -> None:
    """A list of orders also holds those that were never filled."""
    status = reading.other_column(["status", "orderstatus", "state", "状态"])
    if re.search("filled|executed|成交", header_key(reading.header("size"))):
        told_by = reading.columns["size"]
        is_unfilled = flags(pc.match_substring_regex(trimmed(reading["size"]), r"^0([.,]0*)?$"))
        if status is not None:
            is_unfilled = is_unfilled | (is_empty(reading["size"]) & _says_unfilled(reading, status))
    elif status is not None:
        told_by = status
        is_unfilled = _says_unfilled(reading, status)
    else:
        return
    if is_unfilled.any():
        place = reading.sheet.describe(told_by, np.flatnonzero(is_unfilled))
        reading.warnings.append(f"{place} marks an order that was not filled, so it is left out.")
        reading.sheet = reading.sheet.only(~is_unfilled)


def _says_unfilled(reading: Reading, status: int) -> np.ndarray:
    return flags(pc.match_substring_regex(trimmed(reading.sheet.columns[status]), _UNFILLED))


def as_fills(reading: Reading, columns: Columns, decimal: str | None) -> pa.Table:
    """`columns` were read as if the rows were trades. A row without a side, a size or a price is rejected."""
    figures = _figures(reading, decimal)
    size = columns["size"]
    price = columns["entry"]
    if "rating" in reading.columns:
        buys = _buys(reading)
    elif "sold" in figures:
        buys = ~(np.abs(figures["sold"]) > 0)
        cause = "on the row of a purchase: give each fill a row, or add an exit date"
        reading.reject("sold", np.flatnonzero(~buys & (size > 0)), cause)
        size = np.where(buys, size, figures["sold"])
    else:
        buys = (size > 0) & ~np.isnan(price)
    if "exit_price" in columns:
        price = np.where(buys, price, np.where(np.isnan(columns["exit_price"]), price, columns["exit_price"]))
    reading.reject("size", np.flatnonzero(np.isnan(size)), "not a quantity")
    reading.reject("entry", np.flatnonzero(np.isnan(price)), "not a price")
    fills = {name: values for name, values in columns.items() if name in FILLS.schema.names} | {
        "side": labels(buys.astype(int), ["Sell", "Buy"]),
        "size": np.abs(size),
        "price": price,
        "order_id": read_ids(reading, "order_id") if "order_id" in reading.columns else None,
        "position_before": figures.get("position_before"),
        "fee_units": figures.get("fee_units", columns.get("fee_units")),
        "effect": _effects(reading, columns.get("fees", 0.0), decimal),
        "removed": np.zeros(len(size), bool),
    }
    return FILLS.build(fills | {"extra": read_extras(reading, decimal)}).filter(reading.accepted())


def _figures(reading: Reading, decimal: str | None) -> dict[str, np.ndarray]:
    places = {
        name: reading.columns[name]
        for name in ("sold", "position_before", "fee_units")
        if name in reading.columns
    }
    read = (
        read_numbers(reading.sheet, [*places.values(), reading.columns["entry"]], decimal) if places else {}
    )
    for name, column in places.items():
        reading.reject(name, read[column].unreadable, "not a quantity")
    return {name: numbers(read[column].values) for name, column in places.items()}


def _buys(reading: Reading) -> np.ndarray:
    codes, typed = distinct_texts(reading["rating"])
    sides = list(map(read_side, typed))
    is_other = np.array([side is None for side in sides])[codes]
    reading.reject("rating", np.flatnonzero(is_other), "neither a buy nor a sell")
    return np.array([bool(side and side.buys) for side in sides])[codes]


def _effects(reading: Reading, fees: np.ndarray | float, decimal: str | None) -> pa.Array:
    effects = pa.nulls(len(reading.sheet), pa.string())
    if stated := stated_results(reading, decimal):
        _, results = stated
        # Some brokers book an opening fill's fee as its result.
        is_realised = (np.abs(results) > 0) & ~np.isclose(results, -fees)
        effects = pc.if_else(is_realised, Effect.REDUCE.value, effects)
    for name in reading.columns.keys() & {"rating", "effect"}:
        codes, typed = distinct_texts(reading[name])
        effects = pc.if_else(np.array(list(map(_says_close, typed)))[codes], Effect.CLOSE.value, effects)
    if "effect" in reading.columns:
        effects = pc.if_else(
            pc.equal(trimmed(reading["effect"]), Effect.REDUCE.value), Effect.REDUCE.value, effects
        )
    return effects


def _says_close(typed: str) -> bool:
    side = read_side(typed)
    return side.closes if side else typed.lower() in _CLOSING
