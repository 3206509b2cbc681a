"""One free-text question to Claude, within the daily budget."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.anthropic.client import Claude, api_key
from reflection_assets.llm.budget import Budget, BudgetSpent
from reflection_assets.llm.dispatch import send_all
from reflection_assets.llm.messages import Reply, Request, storable
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal, Record

__all__ = ["BudgetSpent", "NoAnswer", "ask", "model_available", "saved_answer"]

MORE_ROOM = 4  # a model's thinking counts toward max_tokens, so a reply that was cut off gets this much more
_CUT_OFF_ONCE = "cut off once"


class NoAnswer(ModelError):
    """The model declined or never finished. Asking again with the same prompt and model is pointless."""


def model_available(home: Home) -> bool:
    return bool(api_key()) and home.settings.llm.provider != "rules"


def saved_answer(home: Home, key: str) -> str | None:
    return _answer_in(_journal(home, key).read())


def ask(home: Home, prompt: str, *, key: str | None = None, max_tokens: int = 1500) -> str:
    """Claude's whole answer. Under a `key` it is saved, and never paid for again.

    Raises `BudgetSpent` before sending, or `ModelError`.
    """
    request = Request(storable(prompt), max_tokens)
    if key is None:
        return _ask(home, request, lambda record: None)
    journal = _journal(home, key)
    asked = stored_digest(request.prompt, max_tokens, home.settings.llm.model)
    with journal.lock():
        records = journal.read()
        if (answer := _answer_in(records)) is not None:
            return answer
        earlier = [record["stop_reason"] for record in records if record["asked"] == asked]
        if earlier and earlier[-1] != _CUT_OFF_ONCE:
            raise _no_answer(earlier[-1])
        return _ask(
            home,
            request,
            lambda record: journal.append_holding_lock([{"key": key, "asked": asked, **record}]),
            was_cut_off=bool(earlier),
        )


def _ask(home: Home, first: Request, save: Callable[[Record], None], *, was_cut_off: bool = False) -> str:
    roomier = replace(first, max_tokens=first.max_tokens * MORE_ROOM)
    outcomes: list[Record] = []

    def keep(request: Request, reply: Reply) -> Request | None:
        if reply.stop_reason == "max_tokens" and request is first:
            save({"stop_reason": _CUT_OFF_ONCE})
            return roomier
        whole = reply.stop_reason == "end_turn" and reply.text
        outcomes.append({"text": reply.text} if whole else {"stop_reason": reply.stop_reason})
        save(outcomes[0])
        return None

    with Claude(home.settings.llm) as claude:
        tally = send_all(claude, Budget(home), [roomier if was_cut_off else first], keep)
    if problem := tally.failure or tally.over_budget:
        raise problem
    if (answer := _answer_in(outcomes)) is None:
        raise _no_answer(outcomes[0]["stop_reason"])
    return answer


def _no_answer(stop_reason: str) -> NoAnswer:
    return NoAnswer(f"Claude gave no whole answer ({stop_reason}). Change the prompt or llm.model.")


def _answer_in(records: list[Record]) -> str | None:
    return next((record["text"] for record in records if "text" in record), None)


def _journal(home: Home, key: str) -> Journal:
    return home.journal(f"answers/{hashlib.blake2b(key.encode(), digest_size=16).hexdigest()}")
