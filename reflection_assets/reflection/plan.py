"""Decides who writes each reflection of one part: the entry itself, Claude, or the rules."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.lookup import in_scope
from reflection_assets.decisions.merge import LOGGED
from reflection_assets.home import Home, Scope
from reflection_assets.llm.anthropic.client import api_key
from reflection_assets.reflection.by_rule import RULES, rule_texts
from reflection_assets.reflection.imported import imported_known_at
from reflection_assets.reflection.model.replies import (
    KEY_COLUMNS,
    TRIES,
    SavedReplies,
    current_asker,
    reply_key,
)
from reflection_assets.storage.arrays import align, codes_in, flags, instants
from reflection_assets.storage.journal import Journal, Record
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES, DECISION_HEAD
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import IMPORTED, REFLECTIONS

_HEAD = [column.name for column in DECISION_HEAD]
_FIGURES = ["raw_return", "alpha", "holding_days", "known_at"]
_MEASURED = [*_FIGURES, "benchmark", "won", "first_hit"]
_REPLIED = ["text", "author", "lesson", "source_type", "reply_key", "prompt_hash"]
_USAGE = ["input_tokens", "output_tokens", "cost_usd"]


def writer_of(home: Home) -> str:
    """`rules`, `anthropic` (Claude for every pick) or `auto` (Claude for picks with a thesis)."""
    provider = home.settings.llm.provider
    return RULES if provider == "auto" and not api_key() else provider


@dataclass(frozen=True)
class Plan:
    """A part's decisions with their outcomes. Each array has one flag for each of `rows`."""

    rows: pa.Table
    had_row: np.ndarray
    had_rules_row: np.ndarray
    imported: np.ndarray
    replies: dict[int, Record]  # by position in `rows`
    by_rules: np.ndarray
    waiting: np.ndarray  # for Claude, and without a row until then
    upgradable: np.ndarray  # by rules, though Claude could be asked
    failures: dict[int, list[str]]

    @property
    def given_up(self) -> np.ndarray:
        return self.flags([at for at, causes in self.failures.items() if len(causes) >= TRIES])

    def flags(self, positions: list[int]) -> np.ndarray:
        return np.isin(np.arange(self.rows.num_rows), positions)

    def to_ask(self, scope: Scope, upgrade: bool) -> np.ndarray:
        return in_scope(self.rows, scope) & (
            self.waiting | self.upgradable if upgrade else self.waiting & ~self.given_up
        )


def rewound_journal(home: Home, part: str) -> Journal:
    """The decisions whose rule-based row was taken away by a run as of an earlier date.

    They come back by rule: only an upgrade may pay for them.
    """
    return home.journal(f"rewound/{part}")


def plan_part(home: Home, part: str) -> Plan:
    writer, saved = writer_of(home), SavedReplies(home, part)
    rows = load_part(home, part, with_theses=writer != RULES or bool(saved.decision_ids))
    stored = home.warehouse.table(REFLECTIONS).read_part(part, ["decision_id", "author"])
    author = align(stored, rows["decision_id"])["author"]
    imported = flags(pc.is_valid(rows["logged_days"]))
    unanswered = flags(pc.is_valid(rows["alpha"])) & ~imported

    replies, failures = {}, {}
    if saved.decision_ids:
        asker = current_asker(home)
        asked = np.flatnonzero(unanswered & (codes_in(rows["decision_id"], saved.decision_ids) >= 0))
        for at, row in zip(asked.tolist(), rows.select(KEY_COLUMNS).take(asked).to_pylist(), strict=True):
            key = reply_key(row)
            if key in saved.accepted:
                replies[at], unanswered[at] = saved.accepted[key], False
            elif causes := saved.failures(key, asker):
                failures[at] = causes

    for_claude = unanswered & (writer != RULES)
    if writer == "auto":
        for_claude &= flags(pc.match_substring_regex(rows["text"], r"\S"))
    had_rules_row = flags(pc.equal(author, RULES))
    rewound = [key for record in rewound_journal(home, part).read() for key in record["decision_ids"]]
    was_by_rules = had_rules_row | (codes_in(rows["decision_id"], rewound) >= 0) if rewound else had_rules_row
    waiting = for_claude & ~was_by_rules
    return Plan(
        rows=rows,
        had_row=flags(pc.is_valid(author)),
        had_rules_row=had_rules_row,
        imported=imported,
        replies=replies,
        by_rules=unanswered & ~waiting,
        waiting=waiting,
        upgradable=for_claude & was_by_rules,
        failures=failures,
    )


def load_part(home: Home, part: str, *, with_theses: bool) -> pa.Table:
    """Decisions with their market and their outcome, which is null unless it is resolved."""
    table = home.warehouse.table
    wanted = [*_HEAD, "time", *LOGGED, *(["text"] if with_theses else [])]
    decisions = table(DECISION_ENTRIES).read_part(part, wanted)
    ids = decisions["decision_id"]
    returns = align(
        table(REALIZED_RETURNS).read_part(part, ["decision_id", "rating", "status", *_MEASURED]), ids
    )
    contexts = align(table(MARKET_CONTEXTS).read_part(part, ["decision_id", "regime", "rsi", "trend"]), ids)
    # Under another rating, the return was measured for a decision that has since been replaced.
    usable = pc.and_(
        pc.equal(returns["status"], "resolved"), pc.equal(returns["rating"], decisions["rating"])
    )
    outcomes = returns.select(_MEASURED).take(pa.array(np.arange(len(ids)), mask=~flags(usable)))
    sources = (decisions, outcomes, contexts.drop_columns("decision_id"))
    return pa.table({name: source[name] for source in sources for name in source.column_names})


def build_rows(plan: Plan, allowed: np.ndarray, entry_rule: str) -> pa.Table:
    """The part's reflections, in the order of its decisions, for those that are `allowed` one."""
    pieces, positions = [REFLECTIONS.schema.empty_table()], [np.empty(0, np.int64)]

    def add(chosen: np.ndarray, rows: pa.Table, **columns: object) -> None:
        shared = {name: rows[name] for name in (*_HEAD, *_FIGURES)}
        pieces.append(REFLECTIONS.build(shared | columns))
        positions.append(chosen)

    if len(chosen := np.flatnonzero(plan.by_rules & allowed)):
        rows = plan.rows.drop_columns({"text"} & set(plan.rows.column_names)).take(chosen)
        add(chosen, rows, text=rule_texts(rows), author=pa.repeat(RULES, len(chosen)))
    if len(chosen := np.flatnonzero(plan.flags(list(plan.replies)) & allowed)):
        records = [plan.replies[at] for at in chosen.tolist()]
        columns = {name: [record[name] for record in records] for name in (*_REPLIED, *_USAGE)}
        add(chosen, plan.rows.take(chosen), **columns)
    if len(chosen := np.flatnonzero(plan.imported & allowed)):
        rows = plan.rows.take(chosen)
        add(
            chosen,
            rows,
            text=rows["logged_reflection"].fill_null(""),
            author=pa.repeat(IMPORTED, len(chosen)),
            raw_return=rows["logged_return"],
            alpha=rows["logged_alpha"],
            holding_days=rows["logged_days"],
            known_at=instants(imported_known_at(rows, entry_rule)),
        )
    if len(pieces) <= 2:
        return pieces[-1]
    return pa.concat_tables(pieces).take(np.argsort(np.concatenate(positions)))
