"""Turns the columns of a ledger into rows of `fills`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.checks import check_fills
from reflection_assets.decisions.imports.extras import read_extras
from reflection_assets.decisions.imports.ledger_rows import (
    Moves,
    counts_what_was_filled,
    read_moves,
    status_is,
)
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.repeats import drop_outdated_parts, drop_pasted
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.decisions.imports.trades import read_ids
from reflection_assets.decisions.imports.unreadable import stand_ins
from reflection_assets.decisions.ledger.terms import Effect, Shorts
from reflection_assets.storage.arrays import flags, labels, with_column
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.sheet import distinct_texts

_PARTIAL = "(?i)part|部成"
_FLAT = 1e-9


def as_fills(reading: Reading, columns: Columns, listings: Listings) -> pa.Table:
    """Return the accepted rows, and a stand-in for each that changes a position and cannot be read."""
    moves = read_moves(reading, columns, listings)
    priced = {"size": moves.size, "entry": moves.price}
    checked = check_fills(
        reading, columns | priced, listings, moves.direction * moves.has_own_cash * reading.accepted()
    )
    profit = checked["stated_pnl"]
    # Some brokers book an opening fill's fee as its result.
    is_realised = (np.abs(profit) > 0) & ~np.isclose(profit, -checked["fees"])
    effect = np.where(is_realised & (moves.effect == ""), Effect.REDUCE.value, moves.effect)
    fills = {name: values for name, values in columns.items() if name in FILLS.schema.names} | checked
    fills |= {
        "side": pc.if_else(effect == Effect.EXPIRY, None, labels((moves.direction > 0) * 1, ["Sell", "Buy"])),
        "size": moves.size,
        "price": moves.price,
        "order_id": read_ids(reading, "order_id") if "order_id" in reading.columns else None,
        "position_before": reading.quantities("position_before"),
        "effect": pa.array(effect, TEXT, mask=effect == ""),
        "is_partial": status_is(reading, _PARTIAL),
        "removed": np.zeros(len(effect), bool),
    }
    if "fee_units" in reading.columns:
        fills["fee_units"] = reading.quantities("fee_units")
    table = FILLS.build(fills | {"extra": read_extras(reading)})
    unreadable = stand_ins(reading, table)
    drop_pasted(reading, table)
    if counts_what_was_filled(reading):
        drop_outdated_parts(reading, table)
    shorts = _shorts(reading, table, listings, moves, realised_nothing=~np.isnan(profit) & ~is_realised)
    return pa.concat_tables([with_column(table, "shorts", shorts).filter(reading.accepted()), unreadable])


def _shorts(
    reading: Reading, fills: pa.Table, listings: Listings, moves: Moves, realised_nothing: np.ndarray
) -> pa.Array:
    """Return each fill's `Shorts`. What one file shows must outlast the exports that follow it."""
    rules = list(Shorts)
    rule = np.full(len(fills), rules.index(reading.format.shorts))
    if reading.format.shorts != Shorts.MARKED:
        allows_any_short = (listings.kind != "") | (reading.format.shorts == Shorts.IF_FLAT)
        rule[allows_any_short] = rules.index(Shorts.IF_FLAT)
        is_shown = realised_nothing | (allows_any_short & _ends_flat(reading, fills, listings, moves))
        rule[is_shown] = rules.index(Shorts.SHOWN)
    rule[moves.says_short | flags(fills["position_before"].is_valid())] = rules.index(Shorts.STATED)
    return labels(rule, list(map(str, rules)))


def _ends_flat(reading: Reading, fills: pa.Table, listings: Listings, moves: Moves) -> np.ndarray:
    """Flag the rows of the books in which this file's sales equal its purchases."""
    units = np.nan_to_num(moves.direction * moves.size) * moves.has_own_cash * reading.accepted()
    book = [listings.book, *(distinct_texts(fills[name])[0] for name in ("source", "account"))]
    totals = pd.DataFrame({"units": units, "turnover": np.abs(units)}).groupby(book).transform("sum")
    return (totals["units"].abs() <= _FLAT * totals["turnover"]).to_numpy()
