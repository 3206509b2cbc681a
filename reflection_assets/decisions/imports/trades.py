"""What a journal of trades has beyond picks: ids, sizes, contracts and its own results."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.checks import check_trades
from reflection_assets.decisions.imports.formats.declaration import GUESSED
from reflection_assets.decisions.imports.ledger_rows import status_is
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.own_figures import sure_figures
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.decisions.trades import is_trade
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.keys import key_of_fill, key_of_trade_id
from reflection_assets.domain.ratings import directions
from reflection_assets.storage.arrays import Values, flags, labels
from reflection_assets.tabular.sheet import MISSING, trimmed

_IN_CASH = re.compile(r"[$€£¥₹]|(?<![a-z])(?:usdt?|eur|gbp|cad|inr|jpy)\b", re.IGNORECASE)
_SAME_ENTRY = ["date", "ticker", "instrument", "source"]
_EXIT = ["exit_date", "exit_time", "exit_price", "size"]
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$"  # what a spreadsheet makes of a long id


def read_ids(reading: Reading, name: str) -> Values:
    """Ids that a spreadsheet has rounded would join trades that differ, so they count as none."""
    ids = trimmed(reading[name])
    is_rounded = pc.match_substring_regex(ids, _ROUNDED)
    reading.leave_empty(name, np.flatnonzero(flags(is_rounded)), "an id that was rounded")
    if not reading.is_export:
        ids = pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
    return pc.if_else(pc.or_(is_rounded, pc.is_in(ids, pa.array(MISSING))), None, ids)


def sizes_in_units(reading: Reading, columns: Columns) -> np.ndarray:
    """Return the sizes with their signs. One that is an amount of cash is divided by the entry price."""
    sizes = np.where(columns["size"] == 0, np.nan, columns["size"])
    is_cash = flags(pc.match_substring_regex(trimmed(reading["size"]), "[$€£¥₹]"))
    is_cash = is_cash | bool(_IN_CASH.search(reading.header("size")))
    entry = columns.get("entry", np.full(len(sizes), np.nan))
    entry = np.where(entry > 0, entry, np.nan)
    unpriced = is_cash & np.isnan(entry) & ~np.isnan(sizes)
    reading.leave_empty("size", np.flatnonzero(unpriced), "cash, with no entry price to turn it into units")
    return np.where(is_cash, sizes / entry, sizes)


def as_checked_trades(reading: Reading, columns: Columns, listings: Listings) -> Columns:
    """Return the columns of a journal with sizes, checked against its own results."""
    columns = columns | _without_marks(reading, columns)
    direction = directions(columns["rating"])
    columns |= check_trades(reading, columns, listings, direction)
    is_put = (put_signs(columns["instrument"]) < 0) & (direction != 0)
    return columns | {
        "rating": pc.if_else(is_put, labels((direction < 0) * 1, ["Sell", "Buy"]), columns["rating"])
    }


def with_shorts_sold_first(reading: Reading, columns: Columns) -> Columns:
    """Return the prices of a journal in which a short's entry stands under `Sell Price`."""
    bought, sold = columns["entry"], columns["exit_price"]
    is_turned = (directions(columns["rating"]) < 0) & ~np.isnan(sold)
    profit = next(sure_figures(reading, "profit"), None)
    if profit and np.nansum(np.sign(profit.money * (sold - bought))[is_turned]) < 0:
        return {}  # its own profits show that it calls every entry a purchase
    if is_turned.any() and not profit:
        entry = reading.header("entry")
        reading.warnings.append(
            f"{reading.sheet.label}: a short is taken to open at its {reading.header('exit_price')}. "
            f"If {entry} is always the entry, set imports.columns to {{entry: {entry}}}."
        )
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
    is_open = flags(columns["exit_date"].is_null()) & (reading.format is not GUESSED)
    is_open = is_open | status_is(reading, "(?i)^open$")
    exits = {name: pc.if_else(is_open, None, columns[name]) for name in ("exit_date", "exit_time")}
    return exits | {"exit_price": np.where(is_open, np.nan, columns["exit_price"])}


def trade_keys(rows: pa.Table, accepted: np.ndarray, *, is_brokers: bool) -> pa.Array:
    """A trade has an entry, and a size or an exit price. A pick has a key only if it has a `trade_id`.

    An entry may be listed once for each exit. The later exits are then `key~2` and so on.
    """
    has_own_key = np.flatnonzero(is_trade(rows) | flags(rows["trade_id"].is_valid()))
    own = rows.select(["trade_id", "time", "entry", "account"]).take(has_own_key).to_pylist()
    keys = [
        key_of_trade_id(row["trade_id"])
        if row["trade_id"]
        else key_of_fill(row["time"], row["entry"], row["account"])
        for row in own
    ]
    may_be_part = accepted & flags(rows["size"].is_valid()) & flags(rows["trade_id"].is_null())
    if may_be_part.any() and keys:
        parts = rows.select([*_SAME_ENTRY, *_EXIT]).take(has_own_key).to_pandas(date_as_object=False)
        earlier = _earlier_exits(parts.assign(key=keys)[may_be_part[has_own_key]], is_brokers=is_brokers)
        for place, number in earlier[earlier > 0].items():
            keys[place] += f"~{number + 1}"
    places = np.zeros(len(rows), int)
    places[has_own_key] = np.arange(1, len(keys) + 1)
    return labels(places, ["", *keys])
