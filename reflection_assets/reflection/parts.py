"""Brings the table's parts in line with the decisions, the returns and the saved replies. Asks no model."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reflection_assets.config.providers import RULES
from reflection_assets.decisions.lookup import in_scope
from reflection_assets.home import Home, Scope
from reflection_assets.reflection.by_rule import rule_texts
from reflection_assets.reflection.imported import imported_known_at
from reflection_assets.reflection.model.replies import OF_REPLY, current_asker, reply_journal, restore_replies
from reflection_assets.reflection.plan import Plan, Stage, plan_part, rewound_journal, writer_of
from reflection_assets.runner import Run, WrittenPart, part_notes
from reflection_assets.storage.arrays import instants
from reflection_assets.storage.manifest import content_hash
from reflection_assets.storage.schemas.reflections import IMPORTED, REFLECTIONS

_OF_CALL = [name for name in REFLECTIONS.schema.names if name not in OF_REPLY]


@dataclass(frozen=True)
class PartCounts:
    """The decisions of one part, as they were counted when the part was last written."""

    rows: int
    left_out: int  # by a narrowed run
    waiting: int  # for the model, those given up included
    given_up: int
    upgradable: int
    asker: list[str] | None  # the `current_asker` whose replies failed, if any did


def refresh_parts(run: Run) -> Counter[str]:
    """Write the stale parts. Count the decisions that got a first row or an upgrade, and those by rule."""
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
        asker=current_asker(home) if plan.failures else None,
    )


def _reflections(plan: Plan, wanted: np.ndarray, entry_rule: str) -> pa.Table:
    """Return the reflections of the `wanted` calls, in the order of the decisions."""
    without_theses = plan.calls.select([name for name in plan.calls.column_names if name != "text"])
    pieces = []
    positions = []
    for stage in (Stage.RULE_BASED, Stage.ANSWERED, Stage.IMPORTED):
        chosen = np.flatnonzero(wanted & plan.at(stage))
        if len(chosen):
            calls = without_theses if len(chosen) == len(wanted) else without_theses.take(chosen)
            written = _written_columns(calls, stage, plan, entry_rule)
            pieces.append(REFLECTIONS.build({name: calls[name] for name in _OF_CALL} | written))
            positions.append(chosen)
    if len(pieces) > 1:
        return pa.concat_tables(pieces).take(np.argsort(np.concatenate(positions)))
    return pieces[0] if pieces else REFLECTIONS.no_rows


def _written_columns(calls: pa.Table, stage: Stage, plan: Plan, entry_rule: str) -> dict[str, object]:
    """Return the columns that come from whoever writes these calls' reflections, which are all at one stage.

    An imported reflection also keeps the figures that it arrived with.
    """
    if stage == Stage.RULE_BASED:
        return {"text": rule_texts(calls), "author": pa.repeat(RULES, len(calls))}
    if stage == Stage.ANSWERED:
        replies = [plan.replies[decision_id] for decision_id in calls["decision_id"].to_pylist()]
        return {name: [reply.get(name) for reply in replies] for name in OF_REPLY}
    return {
        "text": calls["logged_reflection"].fill_null(""),
        "author": pa.repeat(IMPORTED, len(calls)),
        "raw_return": calls["logged_return"],
        "alpha": calls["logged_alpha"],
        "holding_days": calls["logged_days"],
        "known_at": instants(imported_known_at(calls, entry_rule)),
        "alpha_known_at": pa.nulls(len(calls)),
    }
