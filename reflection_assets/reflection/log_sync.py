"""Writes outcomes into the markdown log, and rotates old entries out."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import compress

from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.format import LogEntry, Outcome, ParsedLog, splice, with_outcome
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes, outcome_digest
from reflection_assets.decisions.log.rows import outcome_of, rows_of
from reflection_assets.decisions.lookup import by_id, rows_of_decisions
from reflection_assets.decisions.merge import same_content
from reflection_assets.domain.terms import Reason
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.stamps import remembered

_OUTCOME = ["decision_id", "rating", "raw_return", "alpha", "holding_days", "text", "known_at"]


def sync_log(home: Home) -> None:
    """Write each reflection and its figures into the log, unless the log and the tables are as they were."""
    tables = [home.warehouse.table(spec).versions() for spec in (DECISION_ENTRIES, REFLECTIONS)]
    inputs = (home.stamp(home.log_path), tables, home.settings.decision_log, bool(home.as_of))
    log = LogFile(home.log_path)
    remembered(home.warehouse, "decision_log", inputs, lambda: log.rewrite(partial(_synced, home)))


def _synced(home: Home, log: ParsedLog) -> str:
    """Return the log's new text, with our outcomes brought up to date and the oldest entries rotated out."""
    rows = rows_of(log.entries)
    stored = align(rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), rows), rows["decision_id"])
    reflections = by_id(rows_of_decisions(home.warehouse.table(REFLECTIONS), rows, _OUTCOME))
    own = OwnOutcomes(home).refresh()
    changes: list[tuple[LogEntry, Outcome]] = []
    orphans = []  # they hold an outcome of ours, for which there is no reflection any more
    resolved = []
    # An entry that differs from the stored decision was kept aside, and is left as it was typed.
    for entry in compress(log.entries, same_content(stored, rows)):
        decision_id = entry.decision_id
        reflection = reflections.get(decision_id)
        is_own = own.include(decision_id, entry.outcome)
        if reflection is None or reflection["rating"] != entry.rating:
            if is_own:
                orphans.append(entry)
            continue
        outcome = outcome_of(reflection)
        if home.settings.decision_log.resolved_field:
            last_second = reflection["known_at"] - timedelta(seconds=1)
            outcome = replace(outcome, resolved_on=last_second.date())
        lacks_date = is_own and entry.outcome and outcome.resolved_on not in (None, entry.outcome.resolved_on)
        in_log = entry.outcome and outcome_digest(decision_id, entry.outcome)
        if in_log and in_log == outcome_digest(decision_id, outcome) and not lacks_date:
            resolved.append(entry)
        elif entry.outcome is None or is_own:  # someone else's is kept
            changes.append((entry, outcome))
            resolved.append(entry)
    own.claim((entry.decision_id, outcome) for entry, outcome in changes)

    edits = {entry.place: (entry, with_outcome(log.content, entry, outcome)) for entry, outcome in changes}
    for entry in _withdrawn(home, orphans):
        edits[entry.place] = (entry, with_outcome(log.content, entry, None))
    if limit := home.settings.decision_log.max_entries:
        for entry in sorted(resolved, key=lambda entry: entry.key)[:-limit]:
            edits[entry.place] = (entry, "")
    return splice(log.content, list(edits.values()))


def _withdrawn(home: Home, orphans: list[LogEntry]) -> list[LogEntry]:
    """Return the entries whose tag no longer holds, among `orphans` with our outcome but no reflection.

    A run as of an earlier date makes no tag wrong.
    """
    returns = home.warehouse.table(REALIZED_RETURNS)
    rows = rows_of_decisions(returns, rows_of(orphans), ["decision_id", "reason"]).to_pylist()
    wrong = {row["decision_id"] for row in rows if not (home.as_of and row["reason"] == Reason.WINDOW_OPEN)}
    return [entry for entry in orphans if entry.decision_id in wrong]
