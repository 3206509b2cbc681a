"""Saves what is removed in `data/removed/`, as files that can be imported again."""

import io
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from reflection_assets.decisions.closes import recorded_closes, with_closes
from reflection_assets.decisions.ledger.arrivals import is_unreadable
from reflection_assets.home import Home
from reflection_assets.storage.disk import replace_file
from reflection_assets.storage.schemas.fills import BACKUP_COLUMNS


def new_backup_folder(home: Home) -> Path:
    """Return the path of a new folder, named by the time, for what one removal saves."""
    return home.root / "data" / "removed" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"


def save_picks(home: Home, folder: Path, rows: pa.Table) -> Path:
    """Save rows of `decision_entries` with their recorded exits, and return the file."""
    stated = with_closes(rows, recorded_closes(home)).drop_columns(["origin_file", "origin_row"])
    return _save(stated, folder / "picks.parquet")


def save_fills(folder: Path, fills: pa.Table) -> Path:
    """Save stored fills, and return the file."""
    return _save(fills.filter(~is_unreadable(fills)).select(BACKUP_COLUMNS), folder / "fills.parquet")


def _save(rows: pa.Table, path: Path) -> Path:
    """Write the rows as a Parquet file, atomically, and return its path."""
    backup = io.BytesIO()
    pq.write_table(rows, backup)
    replace_file(path, backup.getbuffer())
    return path
