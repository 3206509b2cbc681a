"""Claude's replies, good and bad, saved as they arrive: one journal for each part of the table."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from reflection_assets.domain.wording import percent
from reflection_assets.home import Home
from reflection_assets.llm.messages import Reply
from reflection_assets.llm.prompts import prompt_version
from reflection_assets.reflection.model.validation import BadReply, read_reflection
from reflection_assets.storage.journal import Journal, Record

PROMPT = "reflection"
TRIES = 2
KEY_COLUMNS = ("decision_id", "rating", "text", "raw_return", "alpha", "holding_days", "benchmark", "won")


def reply_key(row: Mapping[str, Any]) -> str:
    """Hashes the call and its figures as shown, so that only a visible restatement is paid for again."""
    facts = [percent(row[name]) if name in ("raw_return", "alpha") else row[name] for name in KEY_COLUMNS]
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=16).hexdigest()


def reply_journal(home: Home, part: str) -> Journal:
    return home.journal(f"replies/{part}")


def current_asker(home: Home) -> tuple[str, str]:
    """The model and the prompt's version. Failures count only against the pair that produced them."""
    return home.settings.llm.model, prompt_version(home, PROMPT)


class SavedReplies:
    def __init__(self, home: Home, part: str) -> None:
        records = reply_journal(home, part).read()
        self.decision_ids = list({record["decision_id"] for record in records})
        self.accepted: dict[str, Record] = {}
        self._failed: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
        for record in records:
            if "failure" in record:
                # By call, since a batch that is collected twice must count once.
                asked = (record["reply_key"], record["author"], record["prompt_hash"])
                self._failed[asked][record["call"]] = record["failure"]
            else:
                self.accepted.setdefault(record["reply_key"], record)

    def failures(self, key: str, asker: tuple[str, str]) -> list[str]:
        return list(self._failed.get((key, *asker), {}).values())


def judge(call: str, subject: Mapping[str, Any], reply: Reply) -> Record:
    """The record to save for a reply to the request about `subject`."""
    usage = {name: getattr(reply, name) for name in ("input_tokens", "output_tokens", "cost_usd")}
    try:
        reflection = read_reflection(reply, subject["ticker"], subject["alpha"])
    except BadReply as problem:
        return failure_record(call, subject, str(problem)) | usage
    return _about(call, subject) | asdict(reflection) | usage


def failure_record(call: str, subject: Mapping[str, Any], cause: str) -> Record:
    return _about(call, subject) | {"failure": cause}


def _about(call: str, subject: Mapping[str, Any]) -> Record:
    return {name: subject[name] for name in ("decision_id", "reply_key", "author", "prompt_hash")} | {
        "call": call
    }
