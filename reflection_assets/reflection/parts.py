"""Brings the table's parts in line with the decisions, the returns and the saved replies. Calls nobody."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reflection_assets.config.providers import RULES
from reflection_assets.decisions.lookup import in_scope
from reflection_assets.home import Home, Scope
from reflection_assets.reflection.by_rule import rule_texts
from reflection_assets.reflection.imported import imported_known_at
from reflection_assets.reflection.model.replies import current_asker, reply_journal, restore_replies
from reflection_assets.reflection.plan import Plan, Stage, plan_part, rewound_journal, writer_of
from reflection_assets.runner import Run, WrittenPart, part_notes
from reflection_assets.storage.arrays import instants
from reflection_assets.storage.manifest import content_hash
from reflection_assets.storage.schemas.decisions import DECISION_HEAD
from reflection_assets.storage.schemas.reflections import IMPORTED, REFLECTIONS

_FROM_CALL = [
    *(column.name for column in DECISION_HEAD),
    "raw_return",
    "alpha",
    "holding_days",
    "known_at",
    "alpha_known_at",
]
_FROM_REPLY = [name for name in REFLECTIONS.schema.names if name not in _FROM_CALL]


@dataclass(frozen=True)
class PartCounts:
    """A part's decisions, counted at its last refresh."""

    rows: int
    left_out: int  # by a narrowed run
    waiting: int  # for the model, those given up included
    given_up: int
    upgradable: int
    asker: list[str] | None  # the `Asker` whose replies failed, if any did


def refresh_parts(run: Run) -> Counter[str]:
    """Write the stale parts. Count the decisions that got their first row or an upgrade, and those by rule."""
    home = run.home
    counts: list[Counter[str]] = []

    def other_inputs(part: str) -> object:
        replies = content_hash(reply_journal(home, part).path)
        return replies, current_asker(home) if replies else None, writer_of(home)

    def write(bucket: int, parts: list[str]) -> dict[str, WrittenPart]:
        counts.append(of_bucket := Counter[str]())
        written = {part: _write_part(home, run.options.scope, part, of_bucket) for part in parts}
        return {part: WrittenPart(vars(own), is_narrowed=own.left_out > 0) for part, own in written.items()}

    run.update_parts(write, other_inputs)
    return sum(counts, Counter())


def reflection_counts(home: Home) -> dict[str, PartCounts]:
    """Return the counts of each part as it was last written. No table is read."""
    return {part: PartCounts(**notes) for part, notes in part_notes(home, REFLECTIONS).items()}


def _write_part(home: Home, scope: Scope, part: str, counts: Counter[str]) -> PartCounts:
    """Write one part, and add what is new in it to `counts`."""
    restore_replies(home, part)
    plan = plan_part(home, part)
    ready = plan.at(Stage.READY)
    new = ready & ~plan.had_row & in_scope(plan.calls, scope)
    kept = ready & plan.had_row
    rows = _reflections(plan, new | kept, home.settings.returns.entry)
    rewound = plan.calls["decision_id"].filter(plan.had_rules_row & ~ready)
    if home.as_of and len(rewound):
        rewound_journal(home, part).append([{"decision_ids": rewound.to_pylist()}])
    home.warehouse.table(REFLECTIONS).write_part(part, rows)

    upgraded = plan.had_rules_row & plan.at(Stage.ANSWERED)
    counts["written"] += int((new | upgraded).sum())
    counts["by_rules"] += int((new & plan.at(Stage.RULE_BASED)).sum())
    return PartCounts(
        rows=len(rows),
        left_out=int(ready.sum()) - len(rows),
        waiting=int(plan.at(Stage.WAITING | Stage.GIVEN_UP).sum()),
        given_up=int(plan.at(Stage.GIVEN_UP).sum()),
        upgradable=int(plan.at(Stage.UPGRADABLE).sum()),
        asker=list(current_asker(home)) if plan.failures else None,
    )


def _reflections(plan: Plan, wanted: np.ndarray, entry_rule: str) -> pa.Table:
    """The rows of the `wanted` calls, in the order of the decisions."""
    without_theses = plan.calls.select([name for name in plan.calls.column_names if name != "text"])
    writers = {
        Stage.RULE_BASED: _by_rules,
        Stage.ANSWERED: lambda calls: _from_replies(calls, plan),
        Stage.IMPORTED: lambda calls: _as_imported(calls, entry_rule),
    }
    pieces = []
    positions = []
    for stage, columns_for in writers.items():
        chosen = np.flatnonzero(wanted & plan.at(stage))
        if len(chosen):
            calls = without_theses.take(chosen)
            pieces.append(REFLECTIONS.build({name: calls[name] for name in _FROM_CALL} | columns_for(calls)))
            positions.append(chosen)
    if len(pieces) > 1:
        return pa.concat_tables(pieces).take(np.argsort(np.concatenate(positions)))
    return pieces[0] if pieces else REFLECTIONS.schema.empty_table()


def _by_rules(calls: pa.Table) -> dict[str, object]:
    return {"text": rule_texts(calls), "author": pa.repeat(RULES, len(calls))}


def _from_replies(calls: pa.Table, plan: Plan) -> dict[str, object]:
    replies = [plan.replies[decision_id] for decision_id in calls["decision_id"].to_pylist()]
    return {name: [reply.get(name) for reply in replies] for name in _FROM_REPLY}


def _as_imported(calls: pa.Table, entry_rule: str) -> dict[str, object]:
    return {
        "text": calls["logged_reflection"].fill_null(""),
        "author": pa.repeat(IMPORTED, len(calls)),
        "raw_return": calls["logged_return"],
        "alpha": calls["logged_alpha"],
        "holding_days": calls["logged_days"],
        "known_at": instants(imported_known_at(calls, entry_rule)),
        "alpha_known_at": pa.nulls(len(calls)),
    }
