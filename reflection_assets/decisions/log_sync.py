"""Phase B in the markdown: writes outcomes into the log, and rotates old entries out."""

from collections.abc import Collection
from itertools import compress
from pathlib import Path

import pyarrow as pa

from reflection_assets.decisions.log_file import LogFile
from reflection_assets.decisions.log_format import (
    LogEntry,
    Outcome,
    ParsedLog,
    splice,
    with_outcome,
    write_entry,
)
from reflection_assets.decisions.log_rows import entry_of, outcome_of, rows_of
from reflection_assets.decisions.lookup import rows_with_ids
from reflection_assets.decisions.merge import same_content
from reflection_assets.decisions.model import Reason
from reflection_assets.decisions.own_outcomes import OwnOutcomes, outcome_digest
from reflection_assets.home import Home
from reflection_assets.warehouse.arrays import align
from reflection_assets.warehouse.disk import replace_file, signature
from reflection_assets.warehouse.schemas.decisions import DECISION_ENTRIES
from reflection_assets.warehouse.schemas.market import REALIZED_RETURNS
from reflection_assets.warehouse.schemas.reflections import REFLECTIONS
from reflection_assets.warehouse.store import fingerprint

_STATE = "decision_log"
_OUTCOME = ["decision_id", "rating", "raw_return", "alpha", "holding_days", "text"]


def sync_log(home: Home) -> bool:
    """True if the log changed."""
    warehouse = home.warehouse
    with warehouse.lock(_STATE):
        tables = [warehouse.table(spec).signatures() for spec in (DECISION_ENTRIES, REFLECTIONS)]
        inputs = fingerprint(signature(home.log_path), tables, home.settings.decision_log)
        if warehouse.load_state(_STATE).get("inputs") == inputs:
            return False
        changed = LogFile(home.log_path).rewrite(lambda log: _synced(home, log))
        warehouse.save_state(_STATE, {"inputs": inputs})
        return changed


def _synced(home: Home, log: ParsedLog) -> str:
    ids = [entry.decision_id for entry in log.entries]
    rows = rows_of(log.entries)
    stored = align(rows_with_ids(home.warehouse.table(DECISION_ENTRIES), ids), rows["decision_id"])
    is_stored = same_content(stored, rows)
    reflections = _by_id(rows_with_ids(home.warehouse.table(REFLECTIONS), ids, _OUTCOME))
    own = OwnOutcomes(home).refresh()
    changes: list[tuple[LogEntry, Outcome | None]] = []
    orphans, resolved = [], []
    for entry, key, same in zip(log.entries, ids, is_stored, strict=True):
        if not same:
            continue  # kept aside, and left as it was typed
        row = reflections.get(key)
        if row is None or row["rating"] != entry.rating:
            if own.include(key, entry.outcome):
                orphans.append(entry)
            continue
        outcome = outcome_of(row)
        if entry.outcome is None or outcome_digest(key, entry.outcome) != outcome_digest(key, outcome):
            if entry.outcome and not own.include(key, entry.outcome):
                continue  # someone else's, and not in the table yet
            changes.append((entry, outcome))
        resolved.append(entry)
    changes += [(entry, None) for entry in _withdrawn(home, orphans)]
    own.claim((entry.decision_id, outcome) for entry, outcome in changes if outcome)

    edits = {entry.place: (entry, with_outcome(log.content, entry, outcome)) for entry, outcome in changes}
    if limit := home.settings.decision_log.max_entries:
        oldest = sorted(resolved, key=lambda entry: entry.decision_id)[:-limit]
        edits |= {entry.place: (entry, "") for entry in oldest}
    return splice(log.content, list(edits.values()))


def _withdrawn(home: Home, orphans: list[LogEntry]) -> list[LogEntry]:
    """Entries whose tag no longer holds. A run as of an earlier date makes no tag wrong."""
    returns = home.warehouse.table(REALIZED_RETURNS)
    rows = _by_id(rows_with_ids(returns, [entry.decision_id for entry in orphans], ["decision_id", "reason"]))
    return [
        entry
        for entry in orphans
        if entry.decision_id in rows and rows[entry.decision_id]["reason"] != Reason.WINDOW_OPEN
    ]


def show_winners(home: Home, ids: Collection[str]) -> None:
    """After a replacement, takes the losers out of the log, and shows the stored entry in their place."""
    table = home.warehouse.table(DECISION_ENTRIES)

    def edit(log: ParsedLog) -> str:
        contested = [entry for entry in log.entries if entry.decision_id in ids]
        rows = rows_of(contested)
        winners = rows_with_ids(table, [entry.decision_id for entry in contested])
        is_winner = same_content(align(winners, rows["decision_id"]), rows)
        unshown = _by_id(winners)
        for entry in compress(contested, is_winner):
            unshown.pop(entry.decision_id, None)
        edits = []
        for entry in compress(contested, ~is_winner):
            winner = unshown.pop(entry.decision_id, None)
            edits.append((entry, write_entry(entry_of(winner)) if winner else ""))
        return splice(log.content, edits)

    LogFile(home.log_path).rewrite(edit)


def drop_entries(file: LogFile, ids: Collection[str], saving_to: Path | None = None) -> None:
    def edit(log: ParsedLog) -> str:
        going = [entry for entry in log.entries if entry.decision_id in ids]
        if going and saving_to:
            replace_file(saving_to, "".join(map(write_entry, going)).encode())
        return splice(log.content, [(entry, "") for entry in going])

    file.rewrite(edit)


def _by_id(rows: pa.Table) -> dict[str, dict]:
    return {row["decision_id"]: row for row in rows.to_pylist()}
