"""Opens freqtrade's backtest results and its SQLite file as a table of trades."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.formats.declaration import Format
from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.decisions.ledger.terms import BACKTEST, DATABASE
from reflection_assets.errors import InputError
from reflection_assets.tabular.formats.json_records import check_json_size
from reflection_assets.tabular.sheet import Sheet, column_of
from reflection_assets.tabular.text import check_size, decode

Trade = dict[str, Any]

# Our header, and freqtrade's name for it.
_RENAMED = {
    "trade_id": "id",
    "source": "strategy",
    "ticker": "pair",
    "date": "open_date",
    "exit_date": "close_date",
    "entry": "open_rate",
    "exit_price": "close_rate",
    "size": "amount",
    "stop": "initial_stop_loss",
}
_TAKEN = {"is_short", "initial_stop_loss_abs", *_RENAMED.values()}
_OURS = [*_RENAMED, "rating", "fees", "profit"]
_FORMAT = Format(name="freqtrade", recognised_by=["", ""], rows="trades", tickers="pairs", timezone="UTC")


def read_freqtrade(path: Path, label: str) -> Reading | None:
    """Lay out a file of freqtrade's as a table of trades, or return None for any other file.

    A row's number is the trade's place in the file. The user's settings for imports do not apply.
    """
    check_size(path)
    try:
        trades = _trades_in(path, label)
    except (OSError, sqlite3.Error, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{label} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if trades is None:
        return None
    rows = list(map(_row, trades))
    headers = list(dict.fromkeys([*_OURS, *(header for row in rows for header in row)]))
    columns = [column_of([row.get(header) for row in rows]) for header in headers]
    sheet = Sheet(label, headers, columns, np.arange(1, len(rows) + 1, dtype=np.int32))
    key = BACKTEST if any("profit_abs" in trade for trade in trades) else DATABASE
    ours = {name: headers.index(name) for name in _OURS}
    return Reading(sheet, ImportSettings(), ours, format_key=key, format=_FORMAT)


def _trades_in(path: Path, label: str) -> list[Trade] | None:
    """Return the trades of a database or a backtest, or None if the file is neither."""
    with path.open("rb") as file:
        if file.read(16) == b"SQLite format 3\0":
            return _from_database(path, label)
    for content in _documents(path, label):
        if (trades := _from_backtest(decode(content))) is not None:
            return trades
    return None


def _documents(path: Path, label: str) -> Iterator[bytes]:
    """Yield the content of a JSON file, or of each one in a zip archive."""
    if path.suffix.lower() == ".json":
        check_json_size(path.stat().st_size, label)
        yield path.read_bytes()
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.filename.endswith(".json"):
                    check_json_size(member.file_size, label)
                    yield archive.read(member)


def _from_backtest(text: str) -> list[Trade] | None:
    """Return the trades of all strategies in a backtest's result, or None if the text is none."""
    if '"strategy"' not in text or '"trades"' not in text:  # spares parsing a large file of picks twice
        return None
    try:
        strategies = json.loads(text)["strategy"].items()
        return [trade | {"strategy": name} for name, result in strategies for trade in result["trades"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None  # the reader of JSON says what is wrong with it


def _from_database(path: Path, label: str) -> list[Trade]:
    """Return the trades of a bot's SQLite file, each with its filled orders.

    It reads a copy, with its write-ahead log: opening the bot's own file would write beside it.
    """
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):
            if (original := path.with_name(path.name + suffix)).exists():
                shutil.copyfile(original, Path(folder, f"copy{suffix}"))
        with closing(sqlite3.connect(Path(folder, "copy"))) as database:
            database.row_factory = sqlite3.Row
            names = [column["name"] for column in database.execute("PRAGMA table_info(trades)")]
            if "open_rate" not in names:
                raise InputError(f"{label} is a database, but not freqtrade's. Export its table as CSV.")
            orders = _filled_orders(database)
            trades = map(dict, database.execute("SELECT * FROM trades ORDER BY id"))
            # A trade with no amount never had an order filled.
            return [trade | {"orders": orders[trade["id"]]} for trade in trades if trade["amount"]]


def _filled_orders(database: sqlite3.Connection) -> dict[int, list[Trade]]:
    """Return each trade's orders, under the names that a backtest gives them."""
    orders = defaultdict(list)
    if database.execute("PRAGMA table_info(orders)").fetchall():
        for order in map(dict, database.execute("SELECT * FROM orders")):
            if order.get("filled"):
                price = order.get("average") or order.get("price")
                amount = order["filled"] - (order.get("ft_fee_base") or 0)
                fill = {"amount": amount, "safe_price": price, "ft_order_side": order.get("ft_order_side")}
                orders[order["ft_trade_id"]].append(fill)
    return orders


def _from_orders(trade: Trade) -> Trade:
    """Return the whole size and the mean prices of a trade that was scaled out of.

    freqtrade rewrites `amount` and `open_rate` after each fill, and `close_rate` is only the last exit.
    """
    entry_side = "sell" if trade.get("is_short") else "buy"
    try:
        entries = [order for order in trade["orders"] if order["ft_order_side"] == entry_side]
        exits = [order for order in trade["orders"] if order["ft_order_side"] != entry_side]
        is_closed = trade.get("close_date") is not None
        if not entries or len(exits) <= is_closed:
            return {}
        bought, entry = _size_and_mean_price(entries)
        _, exit_price = _size_and_mean_price(exits)
    except (KeyError, TypeError, ZeroDivisionError):
        return {}  # an old version lists no orders. Its own profit still holds
    return {"amount": bought, "open_rate": entry, "close_rate": exit_price if is_closed else None}


def _size_and_mean_price(orders: list[Trade]) -> tuple[float, float]:
    """Return the total size of some orders, and their price weighted by size."""
    size = sum(order["amount"] for order in orders)
    return size, sum(order["amount"] * order["safe_price"] for order in orders) / size


def _row(trade: Trade) -> Trade:
    """Return a trade under our headers, followed by its other plain values."""
    if trade.get("is_open") and "profit_abs" not in trade:  # a part exit leaves a close rate behind
        trade = trade | {"close_date": None, "close_rate": None}
    trade = trade | _from_orders(trade)
    row: Trade = {ours: trade.get(theirs) for ours, theirs in _RENAMED.items()}
    row["stop"] = trade.get("initial_stop_loss_abs", row["stop"])  # as a backtest calls it
    row["rating"] = "Short" if trade.get("is_short") else "Long"
    try:
        # Its own profit is the truth: that holds funding, and the fees of every adjustment.
        gross = (row["exit_price"] - row["entry"]) * row["size"] * (-1 if trade.get("is_short") else 1)
        row["profit"] = trade.get("profit_abs", trade.get("close_profit_abs"))
        row["fees"] = gross - row["profit"]
    except TypeError:
        row["fees"] = None
    others = {name: value for name, value in trade.items() if name not in _TAKEN}
    return row | {name: value for name, value in others.items() if not isinstance(value, list | bytes)}
