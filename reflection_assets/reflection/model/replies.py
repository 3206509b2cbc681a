"""The model's replies, good and bad, saved as they arrive: one journal for each part of the table."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pyarrow.compute as pc

from reflection_assets.domain.wording import money, percent
from reflection_assets.home import Home
from reflection_assets.llm.messages import Reply, speaks_of_account, speaks_of_key
from reflection_assets.llm.prompts import prompt_version
from reflection_assets.reflection.model.earlier_keys import as_once_measured
from reflection_assets.reflection.model.validation import BadReply, read_reflection
from reflection_assets.storage.journal import Journal, Record
from reflection_assets.storage.schemas.reflections import REFLECTIONS

logger = logging.getLogger(__name__)

PROMPT = "reflection"
TRIES = 2
_USAGE = ["input_tokens", "output_tokens", "cost_usd"]
# The columns of `reflections` that a saved reply fills.
OF_REPLY = ["reply_key", "author", "prompt_hash", "text", "lesson", "source_type", *_USAGE]


def reply_key(call: Mapping[str, Any]) -> str:
    """Hash the call and its figures as shown, so that only a visible restatement is paid for again.

    This is frozen: with any other value or order, every home would pay for all its reflections again.
    """
    decision = [call["decision_id"], call["rating"], call["text"]]
    alpha = None if call["cited_alpha"] is None else percent(call["cited_alpha"])
    figures = [percent(call["raw_return"]), alpha, call["holding_days"]]
    facts = [*decision, *figures, call["benchmark"], call["won"]]
    if call["pnl"] is not None:
        facts.append(money(call["pnl"], call["currency"]))
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=16).hexdigest()


def reply_journal(home: Home, part: str) -> Journal:
    """Return the journal that holds the model's tries at one part's reflections."""
    return home.journal(f"replies/{part}", cannot_wait=True)


def current_asker(home: Home) -> list[str]:
    """Return the model's name and the prompt's hash. A failure counts only against the pair that made it."""
    return [home.settings.llm.model, prompt_version(home, PROMPT)]


def saved_tries(home: Home, part: str) -> dict[str, list[Record]]:
    """Return the lines of a part's journal by decision id, oldest first. A failed try has a `failure`."""
    tries = defaultdict(list)
    for record in reply_journal(home, part).read():
        tries[record["decision_id"]].append(record)
    return tries


def accepted_reply(home: Home, call: Mapping[str, Any], tries: list[Record]) -> Record | None:
    """Return the reply among a call's saved tries that holds for the call as it is now, if one does.

    A trade's reply still holds once benchmark prices arrive and give it an alpha. So does the newest reply
    about the call as an earlier release measured it.
    """
    replies = [record for record in tries if "failure" not in record]
    for key in map(reply_key, (call, {**call, "cited_alpha": None})):
        if matching := [reply for reply in replies if reply["reply_key"] == key]:
            return matching[0]
    for reply in reversed(replies):
        versions = as_once_measured(call, reply["text"], home.settings.returns.benchmark)
        if not reply.get("like_for_like") and reply["reply_key"] in map(reply_key, versions):
            return reply
    return None


def failed_tries(home: Home, call: Mapping[str, Any], tries: list[Record]) -> list[str]:
    """Return the cause of each failed try of the current model and prompt at this call, oldest first.

    A refusal that speaks of the account or the key is left out, as that is no fault of the entry.
    """
    asked = [reply_key(call), *current_asker(home)]
    failed = [one for one in tries if "failure" in one]
    failed = [
        one for one in failed if not (speaks_of_account(one["failure"]) or speaks_of_key(one["failure"]))
    ]
    own = [one for one in failed if [one["reply_key"], one["author"], one["prompt_hash"]] == asked]
    # By the id of the request, since a batch that is collected twice must count once.
    return list({one["call"]: one["failure"] for one in own}.values())


def restore_replies(home: Home, part: str) -> None:
    """Copy back into a part's journal the paid replies that it has lost and the table still holds."""
    table = home.warehouse.table(REFLECTIONS)
    if not table.has_values(part, "reply_key"):
        return
    journal = reply_journal(home, part)
    saved = {record["reply_key"] for record in journal.read() if "failure" not in record}
    paid = (
        table.read_part(part, ["decision_id", *OF_REPLY]).filter(pc.field("reply_key").is_valid()).to_pylist()
    )
    if lost := [row | {"call": "restored"} for row in paid if row["reply_key"] not in saved]:
        journal.append(lost)
        label = home.label(journal.path)
        logger.warning("%s lacked %d paid replies. They were restored from the table.", label, len(lost))


def try_record(call_id: str, subject: Mapping[str, Any], result: Reply | str) -> Record:
    """Return the line to save for one try: its reflection, or the `failure` that kept it from giving one.

    `result` is the model's reply, or the reason why the service rejected the request. `subject` is that of
    the request. In a batch of an earlier release, it may lack `like_for_like` and `raw_return`.
    """
    record = {name: subject[name] for name in ("decision_id", "reply_key", "author", "prompt_hash")}
    record |= {"call": call_id, "like_for_like": subject.get("like_for_like", False)}
    if isinstance(result, str):
        return record | {"failure": result}
    usage = {name: getattr(result, name) for name in _USAGE}
    try:
        read = read_reflection(result, subject["ticker"], subject["alpha"], subject.get("raw_return", 0.0))
    except BadReply as problem:
        return record | {"failure": str(problem)} | usage
    return record | asdict(read) | usage
