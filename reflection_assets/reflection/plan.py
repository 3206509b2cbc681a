"""Decides who writes each reflection of one part: the entry itself, the model, or the rules."""

from dataclasses import dataclass
from enum import IntFlag, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.providers import AUTO, RULES
from reflection_assets.home import Home
from reflection_assets.llm.provider import model_available
from reflection_assets.reflection.model.replies import TRIES, accepted_reply, failed_tries, saved_tries
from reflection_assets.storage.arrays import flags
from reflection_assets.storage.journal import Journal, Record
from reflection_assets.storage.schemas.decisions import LOGGED
from reflection_assets.storage.schemas.spec import TEXT

_DECISION = ["decision_id", "date", "ticker", "source", "rating", "time", *LOGGED]
_RESULT = ["raw_return", "alpha", "holding_days", "known_at", "benchmark", "won", "first_hit"]
_TRADE = ["is_trade", "pnl", "currency", "r_multiple", "alpha_known_at", "instrument"]
_MARKET = ["regime", "rsi", "trend", "thesis_horizon"]
_FINDING = ["finding_id", "finding_kind", "finding_subject"]


class Stage(IntFlag):
    """Where a decision's reflection stands. Each decision is at one stage; `|` names several."""

    UNRESOLVED = auto()
    IMPORTED = auto()  # it arrived with its own
    ANSWERED = auto()  # a reply of the model is saved
    BY_RULES = auto()
    UPGRADABLE = auto()  # keeps the text that the rules wrote, though the model could be asked
    WAITING = auto()  # for the model, and without a row until then
    GIVEN_UP = auto()  # as WAITING, but the model's replies failed every try

    RULE_BASED = BY_RULES | UPGRADABLE
    READY = IMPORTED | ANSWERED | RULE_BASED


@dataclass(frozen=True)
class Plan:
    """A part's calls, and what the model has said about them so far.

    Beside its stored columns, each call has a `stage`, and the `cited_alpha` that its reflection may give.
    Its `author` is that of the stored reflection, if there is one.
    """

    calls: pa.Table
    replies: dict[str, Record]  # the accepted one, by decision id
    failures: dict[str, list[str]]  # the causes so far, by decision id

    def at(self, stages: Stage) -> np.ndarray:
        """Flag the calls that are at any of these stages."""
        return (self.calls["stage"].to_numpy() & stages.value) != 0

    @property
    def had_row(self) -> np.ndarray:
        """Flags for the calls that have a stored reflection."""
        return flags(self.calls["author"].is_valid())

    @property
    def had_rules_row(self) -> np.ndarray:
        """Flags for the calls whose stored reflection was written by rule."""
        return flags(pc.equal(self.calls["author"], RULES))


def writer_of(home: Home) -> str:
    """Return who writes the home's reflections.

    That is `rules`, a provider's name (its model, for every pick) or `auto` (the model, for picks with a
    thesis).
    """
    provider = home.settings.llm.provider
    return RULES if provider == AUTO and not model_available(home) else provider


def rewound_journal(home: Home, part: str) -> Journal:
    """Return the journal of the decisions whose rule-based row a run as of an earlier date took away.

    They come back by rule: only an upgrade may pay for them.
    """
    return home.journal(f"rewound/{part}")


def plan_part(home: Home, part: str) -> Plan:
    """Find the stage of each call in a part. This reads the tables and the journals, and writes nothing."""
    from reflection_assets.calls.stored import as_arrow, read_calls  # an idle run loads no Polars

    writer = writer_of(home)
    tries = saved_tries(home, part)
    theses = ["text"] if writer != RULES or tries else []  # they may be long
    columns = [*_DECISION, *_RESULT, *_TRADE, *_MARKET, *_FINDING, "author", *theses]
    calls = as_arrow(read_calls(home, columns, [part]))
    imported = flags(calls["logged_days"].is_valid())
    resolved = flags(calls["raw_return"].is_valid())
    # A reflection is shown from the exit on, so its text cannot cite an alpha that came later.
    cited_alpha = pc.if_else(calls["alpha_known_at"].is_null(), calls["alpha"], None)
    calls = calls.append_column("cited_alpha", cited_alpha)

    replies = {}
    failures = {}
    for call in calls.filter(resolved & ~imported & among(calls, list(tries))).to_pylist():
        decision_id = call["decision_id"]
        if reply := accepted_reply(home, call, tries[decision_id]):
            replies[decision_id] = reply
        elif causes := failed_tries(home, call, tries[decision_id]):
            failures[decision_id] = causes

    rewound = [one for record in rewound_journal(home, part).read() for one in record["decision_ids"]]
    given_up = [decision_id for decision_id, causes in failures.items() if len(causes) >= TRIES]
    first_that_holds = {
        Stage.IMPORTED: imported,
        Stage.UNRESOLVED: ~resolved,
        Stage.ANSWERED: among(calls, list(replies)),
        Stage.BY_RULES: ~_is_for_model(calls, writer),
        Stage.UPGRADABLE: flags(pc.equal(calls["author"], RULES)) | among(calls, rewound),
        Stage.GIVEN_UP: among(calls, given_up),
    }
    stages = np.select(list(first_that_holds.values()), list(first_that_holds), default=Stage.WAITING)
    return Plan(calls.append_column("stage", pa.array(stages)), replies, failures)


def among(calls: pa.Table, decision_ids: list[str]) -> np.ndarray:
    """Flag the calls that have one of these ids."""
    if not decision_ids:  # the usual case in a backfill, which need not hash a million ids
        return np.zeros(len(calls), bool)
    return flags(pc.is_in(calls["decision_id"], pa.array(decision_ids, TEXT)))


def _is_for_model(calls: pa.Table, writer: str) -> np.ndarray:
    """Flag the calls whose reflection is the model's to write, given the home's `writer_of`."""
    if writer == AUTO:
        return flags(pc.match_substring_regex(calls["text"], r"\S"))
    return np.full(len(calls), writer != RULES)
