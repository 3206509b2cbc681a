"""What a file of trades or fills has beyond picks: ids, sizes, fees and currencies."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.fees import convert_fees, total_fees
from reflection_assets.decisions.imports.reading import Columns, Reading
from reflection_assets.decisions.trades import is_trade
from reflection_assets.domain.exchanges import is_coin
from reflection_assets.domain.keys import key_of_fill, key_of_trade_id
from reflection_assets.domain.ratings import directions
from reflection_assets.domain.tickers import quote_of
from reflection_assets.storage.arrays import Values, flags, labels, numbers
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.columns.symbols import Tickers
from reflection_assets.tabular.sheet import MISSING, distinct_texts, trimmed

_IN_CASH = re.compile(r"[$€£¥₹]|(?<![a-z])(?:usdt?|eur|gbp|cad|inr|jpy)\b", re.IGNORECASE)
_ROUNDED = r"^\d(\.\d+)?[eE]\+\d+$"  # what a spreadsheet makes of a long id
_RESULTS = ("netpnl", "netpl", "netprofit", "pnl", "pl", "profitloss", "realizedpnl", "closedpnl", "profit")


def read_ids(reading: Reading, name: str) -> Values:
    """Ids that a spreadsheet has rounded would join trades that differ, so they count as none."""
    ids = trimmed(reading[name])
    is_rounded = pc.match_substring_regex(ids, _ROUNDED)
    reading.leave_empty(name, np.flatnonzero(flags(is_rounded)), "an id that was rounded")
    if not reading.is_export:
        ids = pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
    return pc.if_else(pc.or_(is_rounded, pc.is_in(ids, pa.array(MISSING))), None, ids)


def read_amounts(reading: Reading, columns: Columns, tickers: Tickers, decimal: str | None) -> Columns:
    """`size` in units and with its sign, and `fees` in the quote's `currency`."""
    amounts: Columns = {}
    if "size" in columns:
        amounts["size"] = _in_units(reading, columns)
        if "currency" not in columns:
            amounts["currency"] = _quotes(reading, tickers)
    if "fees" in columns:
        amounts["fees"] = total_fees(reading, columns["fees"], decimal)
        amounts |= convert_fees(reading, columns | amounts)
    return amounts


def _in_units(reading: Reading, columns: Columns) -> np.ndarray:
    sizes = np.where(columns["size"] == 0, np.nan, columns["size"])
    is_cash = flags(pc.match_substring_regex(trimmed(reading["size"]), "[$€£¥₹]"))
    is_cash = is_cash | bool(_IN_CASH.search(reading.header("size")))
    entry = columns.get("entry", np.full(len(sizes), np.nan))
    unpriced = is_cash & np.isnan(entry) & ~np.isnan(sizes)
    reading.leave_empty("size", np.flatnonzero(unpriced), "cash, with no entry price to turn it into units")
    return np.where(is_cash, sizes / entry, sizes)


def _quotes(reading: Reading, tickers: Tickers) -> pa.Array:
    codes, typed = distinct_texts(reading["ticker"])
    of_coin = np.array([*map(is_coin, tickers.names), False])[tickers.codes]
    return pc.if_else(of_coin, labels(codes, list(map(quote_of, typed))), None)


def stated_results(reading: Reading, decimal: str | None) -> tuple[int, np.ndarray] | None:
    """The file's own column of profits, if it has one, and its figures."""
    column = reading.other_column(_RESULTS)
    if column is None:
        return None
    return column, numbers(read_numbers(reading.sheet, [column], decimal or ".")[column].values)


def check_results(reading: Reading, rows: pa.Table, decimal: str | None) -> None:
    """Warns where the file's profits are not what its fills give, as with a contract's multiplier."""
    stated = stated_results(reading, decimal) if "size" in reading.columns else None
    if stated is None:
        return
    column, theirs = stated
    size = numbers(rows["size"])
    entry = numbers(rows["entry"])
    gross = directions(rows["rating"]) * size * (numbers(rows["exit_price"]) - entry)
    net = gross - np.nan_to_num(numbers(rows["fees"]))
    tolerance = 0.01 + 0.02 * np.abs(theirs) + 0.001 * size * entry  # prices are often rounded
    differs = (np.minimum(np.abs(theirs - gross), np.abs(theirs - net)) > tolerance) & reading.accepted()
    if differs.any():
        reading.warnings.append(
            f"{reading.sheet.describe(column, np.flatnonzero(differs))} is not what its fills give, "
            f"{net[differs][0]:,.2f}. The P&L is from the fills. For contracts, give the size in units."
        )


def trade_keys(rows: pa.Table) -> pa.Array:
    """A trade has an entry, and a size or an exit price. A pick has a key only if it has a `trade_id`."""
    has_own_key = np.flatnonzero(is_trade(rows) | flags(rows["trade_id"].is_valid()))
    own = rows.select(["trade_id", "time", "entry", "account"]).take(has_own_key).to_pylist()
    keys = [
        key_of_trade_id(row["trade_id"])
        if row["trade_id"]
        else key_of_fill(row["time"], row["entry"], row["account"])
        for row in own
    ]
    places = np.zeros(len(rows), int)
    places[has_own_key] = np.arange(1, len(keys) + 1)
    return labels(places, ["", *keys])
