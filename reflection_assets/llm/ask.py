"""Puts one free-text question to the model, within the daily budget, and saves the answer."""

import hashlib
from dataclasses import replace

from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.dispatch import Dispatcher
from reflection_assets.llm.messages import (
    FINISHED,
    MORE_ROOM,
    OUT_OF_TOKENS,
    PROMPT_CUT,
    Reply,
    Request,
    storable,
)
from reflection_assets.llm.provider import connect, model_label
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal

_CUT_OFF_ONCE = "cut off once"  # saved as a stop reason: the try with more room is still to come


class NoAnswer(ModelError):
    """The model declined or never finished. Asking again with the same prompt and model is pointless."""


def saved_answer(home: Home, key: str) -> str | None:
    """Return the answer that was paid for under `key`, if there is one."""
    return next((record["text"] for record in _journal(home, key).read() if "text" in record), None)


def save_answer(home: Home, key: str, text: str) -> None:
    """Save under `key` an answer that was paid for under another key."""
    _journal(home, key).append([{"key": key, "asked": "", "text": text}])


def ask(home: Home, prompt: str, *, key: str, max_tokens: int = 1500) -> str:
    """Return the model's whole answer. It is saved under `key`, and never paid for again.

    Each try is saved, with the `text` of a whole answer or else a `stop_reason`, and a later call goes on
    from there. Raises `BudgetSpent` before sending, or `ModelError`.
    """
    request = Request(storable(prompt), max_tokens)
    roomier = replace(request, max_tokens=max_tokens * MORE_ROOM)
    journal = _journal(home, key)
    limit = max(max_tokens, home.settings.llm.max_tokens or 0)
    asked = stored_digest(request.prompt, limit, home.settings.llm.model)  # frozen: journals hold it

    def keep(sent: Request, reply: Reply) -> Request | None:
        try_again = reply.stop_reason == OUT_OF_TOKENS and sent is request
        if reply.stop_reason == FINISHED and reply.text:
            tries.append({"text": storable(reply.text)})
        else:
            tries.append({"stop_reason": _CUT_OFF_ONCE if try_again else reply.stop_reason})
        journal.append_holding_lock([{"key": key, "asked": asked, **tries[-1]}])
        return roomier if try_again else None

    with journal.lock():
        if saved := saved_answer(home, key):
            return saved
        journal.check_writable()
        tries = [record for record in journal.read() if record["asked"] == asked]
        last = tries[-1]["stop_reason"] if tries else None
        if last in (None, _CUT_OFF_ONCE, PROMPT_CUT):  # the server may have a larger context by now
            with connect(home) as provider:
                tally = Dispatcher(home, provider, keep).send_all(
                    [roomier if last == _CUT_OFF_ONCE else request]
                )
            if problem := tally.failure or tally.over_budget:
                raise problem
    if "text" in tries[-1]:
        return tries[-1]["text"]
    cause = tries[-1]["stop_reason"]
    raise NoAnswer(f"{model_label(home)} gave no whole answer ({cause}). Change the prompt or llm.model.")


def _journal(home: Home, key: str) -> Journal:
    """Return the journal of a key. Its name is frozen: under another, the answer would be paid for again."""
    return home.journal(
        f"answers/{hashlib.blake2b(key.encode(), digest_size=16).hexdigest()}", cannot_wait=True
    )
