"""Turns the columns of a ledger into rows of `fills`.

A *ledger* has a row for each purchase or sale. A *book* is the rows that trade the same thing.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.checks import check_fills
from reflection_assets.decisions.imports.extras import read_extras
from reflection_assets.decisions.imports.ledger_rows import Moves, counts_what_was_filled, read_moves
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.repeats import drop_outdated_parts, drop_pasted
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.decisions.imports.trades import read_ids
from reflection_assets.decisions.ledger.terms import Effect, Shorts
from reflection_assets.domain.terms import Reason
from reflection_assets.storage.arrays import dates, flags, integers, labels, with_column
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.sheet import distinct_texts, trimmed

_PARTIAL = "(?i)part|部成"
_FLAT = 1e-9
_OF_THE_BOOK = ["ticker", "instrument", "source", "account", "currency", "origin_file", "origin_format"]


def as_fills(reading: Reading, columns: Columns, listings: Listings) -> pa.Table:
    """Return the accepted rows, and a stand-in for each that changes a position and cannot be read."""
    moves = read_moves(reading, columns, listings)
    priced = {"size": moves.size, "entry": moves.price}
    direction = moves.direction * moves.has_own_cash * reading.accepted()
    checked = check_fills(reading, columns | priced, listings, direction)
    profit = checked["stated_pnl"]
    # Some brokers book an opening fill's fee as its result.
    is_realised = (np.abs(profit) > 0) & ~np.isclose(profit, -checked["fees"])
    effect = np.where(is_realised & (moves.effect == ""), Effect.REDUCE.value, moves.effect)
    fills = {name: values for name, values in columns.items() if name in FILLS.schema.names} | checked
    fills |= {
        "side": pc.if_else(effect == Effect.EXPIRY, None, labels((moves.direction > 0) * 1, ["Sell", "Buy"])),
        "size": moves.size,
        "price": moves.price,
        "order_id": read_ids(reading, "order_id"),
        "position_before": reading.checked_figures("position_before", "not a quantity"),
        "effect": pa.array(effect, TEXT, mask=effect == ""),
        "is_partial": reading.matches("status", _PARTIAL),
        "removed": np.zeros(len(effect), bool),
    }
    if reading.has("fee_units"):
        fills["fee_units"] = reading.checked_figures("fee_units", "not a quantity")
    table = FILLS.build(fills | {"extra": read_extras(reading)})
    unreadable = _stand_ins(reading, table)
    drop_pasted(reading, table)
    if counts_what_was_filled(reading):
        drop_outdated_parts(reading, table)
    shorts = _shorts(reading, table, listings, moves, realised_nothing=~np.isnan(profit) & ~is_realised)
    return pa.concat_tables([with_column(table, "shorts", shorts).filter(reading.accepted()), unreadable])


def _shorts(
    reading: Reading, fills: pa.Table, listings: Listings, moves: Moves, realised_nothing: np.ndarray
) -> pa.Array:
    """Return, for each fill, the rule of `Shorts` that says when a sale from flat opens a short.

    It is stored with the fill, since what one file shows must outlast the exports that follow it.
    """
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


def _stand_ins(reading: Reading, fills: pa.Table) -> pa.Table:
    """Return a row of `fills` for each rejected row whose book is known. It holds back that book.

    `fills` has a row for each of the sheet's, rejected or not.
    """
    sheet = reading.sheet
    has_date = ~reading.is_rejected("date")
    rejected = np.flatnonzero(reading.is_rejected() & ~reading.is_skipped() & (reading.figures("size") != 0))
    # For each stand-in, its row in the file, and the position of a row that names the same book.
    like = dict(zip(sheet.rows[rejected].tolist(), rejected.tolist(), strict=True)) | _broken_rows(reading)
    if not like or not has_date.any():
        return fills[:0]
    rows = np.array(list(like))
    places = np.array(list(like.values()))
    has_own_date = has_date[places] & (sheet.rows[places] == rows)
    days = integers(fills["date"])
    # A row without a date may be as early as the earlier of its neighbours.
    after = sheet.rows[has_date].searchsorted(rows).clip(max=has_date.sum() - 1)
    earliest = np.minimum(days[has_date][after], days[has_date][(after - 1).clip(0)])
    causes = [f"{sheet.label}, row {row} changes this position, and cannot be read" for row in like]
    columns = {
        **{name: fills[name].take(places) for name in _OF_THE_BOOK},
        "date": dates(np.where(has_own_date, days[places], earliest)),
        "time": fills["time"].take(pa.array(places, mask=~has_own_date)),
        "text": [""] * len(like),
        "effect": [Effect.UNREADABLE.value] * len(like),
        "held_back": list(map(Reason.INCOMPLETE.because, causes)),
        "origin_row": rows,
        "removed": [False] * len(like),
    }
    return FILLS.build(columns).filter(pc.field("ticker") != "")


def _broken_rows(reading: Reading) -> dict[int, int]:
    """Find the book of each row that could not be split into cells, by a symbol that other rows have too."""
    if not reading.sheet.broken or not reading.has("ticker"):
        return {}
    place_of = {typed: place for place, typed in enumerate(trimmed(reading["ticker"]).to_pylist()) if typed}
    found = {}
    for broken in reading.sheet.broken:
        cells = (cell.strip('" ') for cell in re.split(r"[,;\t|]", broken.content))
        if broken.row and (symbol := next((cell for cell in cells if cell in place_of), None)):
            found[broken.row] = place_of[symbol]
    return found
