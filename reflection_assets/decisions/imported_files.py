"""Remembers each imported file: that it was named, what format it had, and if its import was cut short."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reflection_assets.home import Home
from reflection_assets.storage.state import StateFile


@dataclass
class Unfinished:
    """The work that was begun on several parts of the tables, and that the next run must finish."""

    imports: dict[str, bool] = field(default_factory=dict)  # by file, whether it was with `replace`
    removals: list[str] = field(default_factory=list)  # of ledgers


def unfinished(home: Home) -> StateFile[Unfinished]:
    """Return the file that notes the unfinished work. Write it under the lock of `decision_entries`."""
    return home.warehouse.state("unfinished_imports", Unfinished)


def note_import(home: Home, label: str, layout: str | None = None) -> None:
    """Remember a file, in case its rows are needed again, with an export's `layout`."""
    record = {"file": label, "layout": layout} if layout else {"file": label}
    if not record.items() <= imported_files(home).get(label, {}).items():
        home.journal("imports").append([record])


def imported_files(home: Home) -> dict[str, dict[str, Any]]:
    """Return what was last noted of each file."""
    return {record["file"]: record for record in home.journal("imports").read()}


def own_formats(home: Home) -> list[Path]:
    """Return the files in which the user has declared formats of exports."""
    return sorted(path for path in (home.root / "formats").glob("*.y*ml") if not path.name.startswith("."))
