"""Tells that decisions were lost: their results are still stored, and nothing removed them."""

from reflection_assets.errors import StorageError
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS


def lost_parts(home: Home) -> list[str]:
    """Return the parts of `decision_entries` that are missing, although their results are stored."""
    decisions = home.warehouse.table(DECISION_ENTRIES)
    measured = home.warehouse.table(REALIZED_RETURNS).parts()
    return [part for part in sorted({*measured} - {*decisions.parts()}) if not decisions.was_emptied(part)]


def missing_part(home: Home, part: str, cause: str = "") -> StorageError:
    """Return the error that names a lost part, and says how to restore it or give it up."""
    lost, results = (
        home.label(home.warehouse.table(spec).path(part)) for spec in (DECISION_ENTRIES, REALIZED_RETURNS)
    )
    return StorageError(
        f"{lost} is missing{cause}. Nothing was overwritten. Restore it from a backup, or import a file that "
        f"holds its decisions. To give them up, delete {results}."
    )
