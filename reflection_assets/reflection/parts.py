"""Brings the table's parts in line with the decisions, the returns and the saved replies. Calls nobody."""

from collections import Counter
from collections.abc import Sequence

from reflection_assets.decisions.lookup import in_scope
from reflection_assets.home import Home, Scope
from reflection_assets.reflection.by_rule import RULES_VERSION
from reflection_assets.reflection.model.replies import current_asker, reply_journal
from reflection_assets.reflection.plan import build_rows, plan_part, rewound_journal, writer_of
from reflection_assets.storage.disk import signature
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.incremental import Freshness, state_name
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.threads import in_threads


def refresh_parts(home: Home, scope: Scope, buckets: Sequence[int]) -> Counter[str]:
    """Counts the decisions that got their first row or an upgrade (`written`), and those `by_rules`."""
    counts = in_threads(lambda bucket: _refresh_bucket(home, scope, bucket), buckets)
    home.warehouse.table(REFLECTIONS).create()
    return sum(counts, Counter())


def notes_by_part(home: Home, buckets: Sequence[int]) -> dict[str, dict]:
    """Each part's counts at its last refresh: rows, waiting, given_up, upgradable and left_out."""
    return {
        part: notes
        for bucket in buckets
        for part, notes in Freshness(home.warehouse, REFLECTIONS, bucket).parts.items()
    }


def _refresh_bucket(home: Home, scope: Scope, bucket: int) -> Counter[str]:
    warehouse, counts = home.warehouse, Counter[str]()
    table = warehouse.table(REFLECTIONS)
    with warehouse.lock(state_name(REFLECTIONS, bucket)):
        freshness = Freshness(warehouse, REFLECTIONS, bucket)
        parts = warehouse.table(DECISION_ENTRIES).parts(bucket)
        for gone in {*table.parts(bucket), *freshness.parts} - set(parts):
            table.write_part(gone, REFLECTIONS.schema.empty_table())
            freshness.parts.pop(gone, None)
        for part in parts:
            inputs = _inputs(home, part)
            narrowed = fingerprint(inputs, scope)
            if freshness.is_fresh(part, inputs, 0) or freshness.is_fresh(part, narrowed, 0):
                continue
            plan = plan_part(home, part)
            allowed = in_scope(plan.rows, scope) | plan.had_row
            answered = plan.flags(list(plan.replies))
            ready = plan.imported | plan.by_rules | answered
            rows = build_rows(plan, allowed, home.settings.returns.entry)
            if home.as_of and (rewound := plan.rows["decision_id"].filter(plan.had_rules_row & ~ready)):
                rewound_journal(home, part).append([{"decision_ids": rewound.to_pylist()}])
            table.write_part(part, rows)
            left_out = int((ready & ~allowed).sum())
            freshness.record(
                part,
                narrowed if left_out else inputs,
                rows=rows.num_rows,
                left_out=left_out,
                waiting=int(plan.waiting.sum()),
                given_up=int((plan.waiting & plan.given_up).sum()),
                upgradable=int(plan.upgradable.sum()),
                asker=list(current_asker(home)) if plan.failures else None,
            )
            new = allowed & ~plan.had_row
            counts["written"] += int((ready & new).sum() + (answered & plan.had_rules_row).sum())
            counts["by_rules"] += int((plan.by_rules & new).sum())
        freshness.save()
    return counts


def _inputs(home: Home, part: str) -> str:
    specs = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS)
    replies = signature(reply_journal(home, part).path)
    return fingerprint(
        [home.warehouse.table(spec).signature(part) for spec in specs],
        replies and (replies, current_asker(home)),
        writer_of(home),
        home.settings.returns.entry,
        RULES_VERSION,
    )
