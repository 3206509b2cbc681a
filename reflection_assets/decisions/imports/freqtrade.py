"""Opens freqtrade's backtest results and its SQLite file as a table of trades."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from reflection_assets.errors import InputError
from reflection_assets.tabular.formats.json_records import check_json_size
from reflection_assets.tabular.sheet import Sheet, column_of
from reflection_assets.tabular.text import check_size, decode

Trade = dict[str, Any]

# Our header, and freqtrade's names for it in a backtest and in its database.
_RENAMED = {
    "trade_id": ["id"],
    "source": ["strategy"],
    "pair": ["pair"],
    "date": ["open_date"],
    "exit_date": ["close_date"],
    "entry": ["open_rate"],
    "exit_price": ["close_rate"],
    "size": ["amount"],
    "stop": ["initial_stop_loss_abs", "initial_stop_loss"],
}
_TAKEN = {"is_short", *(name for names in _RENAMED.values() for name in names)}


def read_freqtrade(path: Path, label: str) -> Sheet | None:
    """None for any other file. A row's number is the trade's place in the file."""
    check_size(path)
    try:
        trades = _trades_in(path, label)
    except (OSError, sqlite3.Error, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{label} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if trades is None:
        return None
    rows = list(map(_row, trades))
    headers = list(dict.fromkeys(header for row in rows for header in row))
    columns = [column_of([row.get(header) for row in rows]) for header in headers]
    return Sheet(label, headers, columns, np.arange(1, len(rows) + 1, dtype=np.int32))


def _trades_in(path: Path, label: str) -> list[Trade] | None:
    with path.open("rb") as file:
        if file.read(16) == b"SQLite format 3\0":
            return _from_database(path, label)
    for content in _documents(path, label):
        if (trades := _from_backtest(decode(content))) is not None:
            return trades
    return None


def _documents(path: Path, label: str) -> Iterator[bytes]:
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
    if '"strategy"' not in text or '"trades"' not in text:  # spares parsing a large file of picks twice
        return None
    try:
        strategies = json.loads(text)["strategy"].items()
        return [trade | {"strategy": name} for name, result in strategies for trade in result["trades"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None  # the reader of JSON says what is wrong with it


def _from_database(path: Path, label: str) -> list[Trade]:
    """Reads a copy, with its write-ahead log: opening the bot's own file would write beside it."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):
            if (original := path.with_name(path.name + suffix)).exists():
                shutil.copyfile(original, Path(folder, f"copy{suffix}"))
        with closing(sqlite3.connect(Path(folder, "copy"))) as database:
            database.row_factory = sqlite3.Row
            if "open_rate" not in [
                column["name"] for column in database.execute("PRAGMA table_info(trades)")
            ]:
                raise InputError(f"{label} is a database, but not freqtrade's. Export its table as CSV.")
            trades = map(dict, database.execute("SELECT * FROM trades ORDER BY id"))
            return [trade for trade in trades if trade["amount"]]  # the others' orders were never filled


def _row(trade: Trade) -> Trade:
    if trade.get("is_open") and "profit_abs" not in trade:  # a part exit leaves a close rate behind
        trade = trade | {"close_date": None, "close_rate": None}
    row: Trade = {
        ours: next((trade[name] for name in names if name in trade), None) for ours, names in _RENAMED.items()
    }
    row["rating"] = "Short" if trade.get("is_short") else "Long"
    try:
        # Its own profit is the truth: that holds funding, and the fees of every adjustment.
        gross = (row["exit_price"] - row["entry"]) * row["size"] * (-1 if trade.get("is_short") else 1)
        row["fees"] = gross - trade.get("profit_abs", trade.get("close_profit_abs"))
    except TypeError:
        row["fees"] = None
    others = {name: value for name, value in trade.items() if name not in _TAKEN}
    return row | {name: value for name, value in others.items() if not isinstance(value, list | bytes)}
