"""The model's replies, good and bad, saved as they arrive: one journal for each part of the table."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple, NotRequired, TypedDict

import pyarrow.compute as pc

from reflection_assets.domain.wording import money, percent
from reflection_assets.home import Home
from reflection_assets.llm.messages import Reply, speaks_of_account
from reflection_assets.llm.prompts import prompt_version
from reflection_assets.reflection.model.earlier_keys import as_once_measured
from reflection_assets.reflection.model.validation import BadReply, read_reflection
from reflection_assets.storage.journal import Journal, Record
from reflection_assets.storage.schemas.reflections import REFLECTIONS

logger = logging.getLogger(__name__)

PROMPT = "reflection"
TRADE_PROMPT = "trade_reflection"  # for results with a P&L or without an alpha
TRIES = 2
_OF_A_REPLY = [
    *("decision_id", "reply_key", "author", "prompt_hash", "text", "lesson", "source_type"),
    *("input_tokens", "output_tokens", "cost_usd"),
]


class Asker(NamedTuple):
    """Failures count only against the model and the prompt that produced them."""

    model: str
    prompt_hash: str


class Subject(TypedDict):
    """What a request is about. The journal of an open batch holds it."""

    part: str
    decision_id: str
    ticker: str
    alpha: float | None
    raw_return: NotRequired[float]  # what the reply must cite if there is no alpha
    reply_key: str
    author: str
    prompt_hash: str
    tries_left: int
    like_for_like: NotRequired[bool]  # true from release 0.3 on: see `earlier_keys`


def reply_key(call: Mapping[str, Any]) -> str:
    """Hashes the call and its figures as shown, so that only a visible restatement is paid for again.

    Frozen: with any other value or order, every home would pay for all its reflections again.
    """
    decision = [call["decision_id"], call["rating"], call["text"]]
    alpha = None if call["cited_alpha"] is None else percent(call["cited_alpha"])
    figures = [percent(call["raw_return"]), alpha, call["holding_days"]]
    facts = [*decision, *figures, call["benchmark"], call["won"]]
    if call["pnl"] is not None:
        facts.append(money(call["pnl"], call["currency"]))
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=16).hexdigest()


def reply_journal(home: Home, part: str) -> Journal:
    return home.journal(f"replies/{part}")


def current_asker(home: Home) -> Asker:
    return Asker(home.settings.llm.model, prompt_version(home, PROMPT))


class SavedReplies:
    """One part's journal, by `reply_key`."""

    def __init__(self, home: Home, part: str) -> None:
        records = reply_journal(home, part).read()
        self.decision_ids = list({record["decision_id"] for record in records})
        self.accepted: dict[str, Record] = {}
        self._usual_benchmark = home.settings.returns.benchmark
        self._of_earlier_releases: dict[str, list[Record]] = defaultdict(list)  # by decision id
        self._failed: dict[tuple[str, Asker], dict[str, str]] = defaultdict(dict)
        for record in records:
            if speaks_of_account(record.get("failure", "")):  # which is no fault of the entry
                continue
            if "failure" in record:
                asker = Asker(record["author"], record["prompt_hash"])
                # By call, since a batch that is collected twice must count once.
                self._failed[record["reply_key"], asker][record["call"]] = record["failure"]
            else:
                self.accepted.setdefault(record["reply_key"], record)
                if not record.get("like_for_like"):
                    self._of_earlier_releases[record["decision_id"]].append(record)

    def reply_to(self, call: Mapping[str, Any]) -> Record | None:
        """A trade's reply still holds once benchmark prices arrive and give it an alpha."""
        before_its_alpha = {**call, "cited_alpha": None}
        reply = self.accepted.get(reply_key(call)) or self.accepted.get(reply_key(before_its_alpha))
        return reply or self._earlier_reply_to(call)

    def _earlier_reply_to(self, call: Mapping[str, Any]) -> Record | None:
        """Return the newest reply about this call as an earlier release measured it, if there is one."""
        for reply in reversed(self._of_earlier_releases.get(call["decision_id"], [])):
            versions = as_once_measured(call, reply["text"], self._usual_benchmark)
            if reply["reply_key"] in map(reply_key, versions):
                return reply
        return None

    def failures(self, key: str, asker: Asker) -> list[str]:
        """The cause of each failed try, oldest first."""
        return list(self._failed[key, asker].values())


def restore_replies(home: Home, part: str) -> None:
    """Where a journal was lost, the table still holds the replies that were paid for."""
    table = home.warehouse.table(REFLECTIONS)
    if not table.has_values(part, "reply_key"):
        return
    saved = SavedReplies(home, part).accepted
    paid = table.read_part(part, _OF_A_REPLY).filter(pc.field("reply_key").is_valid()).to_pylist()
    if lost := [row | {"call": "restored"} for row in paid if row["reply_key"] not in saved]:
        journal = reply_journal(home, part)
        journal.append(lost)
        logger.warning(
            "%s lacked %d paid replies. They were restored from the table.",
            home.label(journal.path),
            len(lost),
        )


def reply_record(call_id: str, subject: Subject, reply: Reply) -> Record:
    """The line to save for a reply: its reflection, or the `failure` that the checks found."""
    usage = {name: getattr(reply, name) for name in ("input_tokens", "output_tokens", "cost_usd")}
    try:
        reflection = read_reflection(
            reply, subject["ticker"], subject["alpha"], subject.get("raw_return", 0.0)
        )
    except BadReply as problem:
        return failure_record(call_id, subject, str(problem)) | usage
    return _about(call_id, subject) | asdict(reflection) | usage


def failure_record(call_id: str, subject: Subject, cause: str) -> Record:
    """The line to save for a try that gave no reflection."""
    return _about(call_id, subject) | {"failure": cause}


def _about(call_id: str, subject: Mapping[str, Any]) -> Record:
    saved = {name: subject[name] for name in ("decision_id", "reply_key", "author", "prompt_hash")}
    return saved | {"call": call_id, "like_for_like": subject.get("like_for_like", False)}
