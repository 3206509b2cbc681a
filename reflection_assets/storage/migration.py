"""Brings a home of format 1 or 2 to the current format, once, when it is first opened.

Such a home has tables and no manifest. Every step here can be repeated, so a crash only delays it.
"""

import json
import zlib
from pathlib import Path

import pyarrow as pa

from reflection_assets.domain.claims import claims_a_result
from reflection_assets.domain.clock import seconds
from reflection_assets.storage.arrays import with_column
from reflection_assets.storage.disk import replace_file
from reflection_assets.storage.manifest import MANIFEST_NAME, manifest_of
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import WHOLE, StoredTable, Warehouse, naming_damage

_UNDER_WAY = "_migrating"  # the manifest appears with the first table that is written, so this marks the rest
_CHECKSUMS = b"crc32:"  # in an old file's footer, before 8 hex digits for the data and 8 for the footer
RESTED_ON_WINS = "it rested on win rates, and what its calls made in all does not bear it out"


def migrate(warehouse: Warehouse) -> None:
    """Migrate the warehouse if an earlier release wrote it. No decision, result or paid reply changes."""
    if not _is_outdated(warehouse):
        return
    with warehouse.lock("migration"):
        if not _is_outdated(warehouse):
            return
        for path in warehouse.verify():
            with naming_damage(path):
                _check_old_checksums(path)
        replace_file(warehouse.folder / _UNDER_WAY, b"")
        for notes in warehouse.state_folder.glob("*.json"):
            notes.unlink()
        _complete_findings(warehouse.table(FINDING_EVENTS))
        _drop_claims(warehouse.table(LESSON_EVENTS))
        manifest_of(warehouse.folder).tidy(warehouse.verify())
        (warehouse.folder / _UNDER_WAY).unlink()


def _is_outdated(warehouse: Warehouse) -> bool:
    """Return whether the warehouse has tables that no finished migration has seen."""
    manifest = warehouse.folder / MANIFEST_NAME
    # A new home's first run lists a file before it moves it into place, so the manifest is looked at last.
    has_old_tables = not manifest.exists() and any(warehouse.folder.glob("*/[!._]*.parquet"))
    return (has_old_tables and not manifest.exists()) or (warehouse.folder / _UNDER_WAY).exists()


def _check_old_checksums(path: Path) -> None:
    """Raise OSError if a file fails the checksums that formats 1 and 2 kept in its footer.

    This is the last chance to tell, since the manifest will vouch for the file as it is.
    """
    content = path.read_bytes()
    footer_end = len(content) - 8  # the footer's length and Parquet's magic word follow it
    footer_start = footer_end - int.from_bytes(content[footer_end:-4], "little")
    before, mark, rest = content[footer_start:footer_end].rpartition(_CHECKSUMS)
    if not mark:
        return
    of_data = zlib.crc32(memoryview(content)[:footer_start])
    of_footer = zlib.crc32(before + rest[:8] + rest[16:])
    if rest[:16] != b"%08x%08x" % (of_data, of_footer):
        raise OSError("it fails its checksum")


def _complete_findings(table: StoredTable) -> None:
    """Give the findings of format 2 the tallies that they lack, and retire those that go against the money.

    `counted_since` stays null, by which the next search knows to hand their ids on.
    """
    if not table.parts() or table.has_values(WHOLE, "counted"):
        return
    events = table.read().to_pylist()
    stored = ""  # an event holds its finding's rule only where that changes
    for event in events:
        stored = event["rule"] or stored
        finding = json.loads(stored)
        sign = -1 if finding["rule"]["kind"] == "avoid" else 1
        if not finding["retired_at"] and sign * event["cost"] >= 0:
            finding |= {"retired_at": seconds(event["known_at"]), "retired_because": RESTED_ON_WINS}
        event |= {"rule": json.dumps(finding), "counted": event["calls"], "open_calls": 0, "open_cost": 0.0}
    table.write({WHOLE: table.spec.from_rows(events)})


def _drop_claims(table: StoredTable) -> None:
    """Take out the advice that claims a result. Format 1 let a model's lesson say so unchecked."""
    for part in table.parts():
        advice = table.read_part(part, ["advice"])["advice"].to_pylist()
        sound = [None if text and claims_a_result(text) else text for text in advice]
        if sound != advice:
            table.write_part(part, with_column(table.read_part(part), "advice", pa.array(sound, TEXT)))
