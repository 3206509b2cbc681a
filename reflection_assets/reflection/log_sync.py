"""Phase B in the markdown: writes outcomes into the log, and rotates old entries out."""

from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.format import (
    LogEntry,
    Outcome,
    ParsedLog,
    splice,
    with_outcome,
)
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes, outcome_digest
from reflection_assets.decisions.log.rows import outcome_of, rows_of
from reflection_assets.decisions.lookup import by_id, rows_of_decisions
from reflection_assets.decisions.merge import same_content
from reflection_assets.domain.terms import Reason
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align
from reflection_assets.storage.disk import signature
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS

_STATE = "decision_log"
_OUTCOME = ["decision_id", "rating", "raw_return", "alpha", "holding_days", "text"]


def sync_log(home: Home) -> bool:
    """True if the log changed."""
    warehouse = home.warehouse
    with warehouse.lock(_STATE):
        tables = [warehouse.table(spec).signatures() for spec in (DECISION_ENTRIES, REFLECTIONS)]
        inputs = fingerprint(signature(home.log_path), tables, home.settings.decision_log, bool(home.as_of))
        if warehouse.load_state(_STATE).get("inputs") == inputs:
            return False
        changed = LogFile(home.log_path).rewrite(lambda log: _synced(home, log))
        warehouse.save_state(_STATE, {"inputs": inputs})
        return changed


def _synced(home: Home, log: ParsedLog) -> str:
    ids = [entry.decision_id for entry in log.entries]
    rows = rows_of(log.entries)
    stored = align(rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), rows), rows["decision_id"])
    is_stored = same_content(stored, rows)
    reflections = by_id(rows_of_decisions(home.warehouse.table(REFLECTIONS), rows, _OUTCOME))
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
    rows = by_id(rows_of_decisions(returns, rows_of(orphans), ["decision_id", "reason"]))
    return [
        entry
        for entry in orphans
        if entry.decision_id in rows
        and not (home.as_of and rows[entry.decision_id]["reason"] == Reason.WINDOW_OPEN)
    ]
