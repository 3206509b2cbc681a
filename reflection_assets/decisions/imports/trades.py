"""Turns the columns of picks, or of a journal, into rows of `decision_entries`.

A *journal* has a row for each trade, with both its entry and its exit.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.checks import check_trades
from reflection_assets.decisions.imports.extras import read_extras
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.own_figures import sure_figures
from reflection_assets.decisions.imports.ratings import has_buy_and_sell_prices, read_ratings
from reflection_assets.decisions.imports.repeats import drop_pasted
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.decisions.imports.theses import with_stated_targets
from reflection_assets.decisions.trades import is_trade
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.keys import decision_ids, key_of_fill, key_of_trade_id
from reflection_assets.domain.ratings import directions
from reflection_assets.storage.arrays import Values, flags, labels, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.pick_headers import chosen_headers
from reflection_assets.tabular.sheet import MISSING, trimmed

_SAME_ENTRY = ["date", "ticker", "instrument", "source"]
_EXIT = ["exit_date", "exit_time", "exit_price", "size"]
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$"  # what a spreadsheet makes of a long id


def read_ids(reading: Reading, name: str) -> Values | None:
    """Return a column of ids, or None if the file lacks it.

    Ids that a spreadsheet has rounded would join trades that differ, so they count as none.
    """
    if not reading.has(name):
        return None
    ids = trimmed(reading[name])
    is_rounded = flags(pc.match_substring_regex(ids, _ROUNDED))
    reading.leave_empty(name, is_rounded, "an id that was rounded")
    if not reading.is_export:
        ids = pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
    return pc.if_else(pc.or_(is_rounded, pc.is_in(ids, pa.array(MISSING))), None, ids)


def as_decisions(reading: Reading, columns: Columns, listings: Listings) -> pa.Table:
    """Return the accepted rows with their keys. A journal with sizes is checked against its own results."""
    columns = read_ratings(reading, columns.get("size")) | columns
    columns.pop("fee_units", None)  # a journal's size is that of both legs
    if reading.has("size"):
        columns["size"] = np.abs(columns["size"])
    if reading.has("size", "entry") and not reading.is_export:
        columns |= _with_shorts_sold_first(reading, columns)
        columns |= _without_marks(reading, columns)
        direction = directions(columns["rating"])
        columns |= check_trades(reading, columns, listings, direction)
        # The rating is about the underlying, and buying a put is a bet on its fall.
        is_put = (put_signs(columns["instrument"]) < 0) & (direction != 0)
        opposite = labels((direction < 0) * 1, ["Sell", "Buy"])
        columns["rating"] = pc.if_else(is_put, opposite, columns["rating"])
    rows = DECISION_ENTRIES.build(columns | {"extra": read_extras(reading)})
    rows = with_stated_targets(reading, rows)
    if not reading.is_guessed:
        drop_pasted(reading, rows)
    keys = rows["trade_key"].fill_null("") if reading.has("trade_key") else _trade_keys(reading, rows)
    rows = with_column(rows, "trade_key", keys)
    rows = with_column(rows, "decision_id", decision_ids(rows))
    accepted = reading.accepted()
    return rows if accepted.all() else rows.filter(accepted)


def _with_shorts_sold_first(reading: Reading, columns: Columns) -> Columns:
    """Return the prices of a journal in which a short's entry stands under `Sell Price`.

    Nothing changes where `Buy` is only the user's word for the entry, as it is in `Buy Date`.
    """
    is_bought_first = reading.key("date").startswith("buy")
    names_entry = "entry" in chosen_headers(reading.settings.columns)
    if not reading.is_guessed or not has_buy_and_sell_prices(reading) or is_bought_first or names_entry:
        return {}
    bought, sold = columns["entry"], columns["exit_price"]
    is_turned = (directions(columns["rating"]) < 0) & ~np.isnan(sold)
    profit = next(sure_figures(reading, "profit"), None)
    if profit and np.nansum(np.sign(profit.money * (sold - bought))[is_turned]) < 0:
        return {}  # its own profits show that it calls every entry a purchase
    if is_turned.any() and not profit:
        entry = reading.header("entry")
        advice = f"If {entry} is always the entry, set imports.columns to {{entry: {entry}}}."
        reading.warn(f"a short is taken to open at its {reading.header('exit_price')}. {advice}")
    return {"entry": np.where(is_turned, sold, bought), "exit_price": np.where(is_turned, bought, sold)}


def _earlier_exits(parts: pd.DataFrame, *, is_brokers: bool) -> pd.Series:
    """Count the exits of the same entry before each. In a user's file, open and equal rows add none."""
    entry = [*_SAME_ENTRY, "key"]
    parts = parts.sort_values(_EXIT)
    if not is_brokers:
        parts = parts.dropna(subset="exit_price")
    parts = parts.assign(is_further=~parts.duplicated([*entry, *_EXIT]) | is_brokers)
    return parts.groupby(entry, dropna=False)["is_further"].cumsum() - 1


def _without_marks(reading: Reading, columns: Columns) -> Columns:
    """Return the exits, less those of open trades, which some files fill with the latest price."""
    if "exit_price" not in columns or "exit_date" not in columns:
        return {}
    is_open = flags(columns["exit_date"].is_null()) & (not reading.is_guessed)
    is_open |= reading.matches("status", "(?i)^open$")
    exits = {name: pc.if_else(is_open, None, columns[name]) for name in ("exit_date", "exit_time")}
    return exits | {"exit_price": np.where(is_open, np.nan, columns["exit_price"])}


def _trade_keys(reading: Reading, rows: pa.Table) -> pa.Array:
    """Return the key that sets each trade apart from others of its date, ticker and source, or "".

    A trade has an entry, and a size or an exit price. A pick has a key only if it has a `trade_id`. An entry
    may be listed once for each exit. The later exits are then `key~2` and so on.
    """
    has_own_key = np.flatnonzero(is_trade(rows) | flags(rows["trade_id"].is_valid()))
    own = rows.select(["trade_id", "time", "entry", "account"]).take(has_own_key).to_pylist()
    keys = [
        key_of_trade_id(row["trade_id"])
        if row["trade_id"]
        else key_of_fill(row["time"], row["entry"], row["account"])
        for row in own
    ]
    may_be_part = reading.accepted() & flags(rows["size"].is_valid()) & flags(rows["trade_id"].is_null())
    if may_be_part.any() and keys:
        parts = rows.select([*_SAME_ENTRY, *_EXIT]).take(has_own_key).to_pandas(date_as_object=False)
        parts = parts.assign(key=keys)[may_be_part[has_own_key]]
        earlier = _earlier_exits(parts, is_brokers=not reading.is_guessed)
        for place, number in earlier[earlier > 0].items():
            keys[place] += f"~{number + 1}"
    places = np.zeros(len(rows), int)
    places[has_own_key] = np.arange(1, len(keys) + 1)
    return labels(places, ["", *keys])
