"""A picker's answers, saved as they come, so that a replay goes on without asking twice."""

import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date

from reflection_assets.replays.brief import Answer
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal, Record

_SYNC_SECONDS = 0.05  # a rule answers faster than a disk syncs


def name_of(picker: Callable[..., object]) -> str:
    named = getattr(picker, "func", picker)  # of a partial
    return f"{getattr(named, '__module__', '')}:{getattr(named, '__qualname__', type(named).__qualname__)}"


def version_of(picker: Callable[..., object]) -> str | None:
    """Of a plain function's file and constants. None for a closure or an object, which may hold anything."""
    if not inspect.isfunction(picker) or not picker.__qualname__.isidentifier() or picker.__closure__:
        return None
    constants = {
        name: value
        for name, value in picker.__globals__.items()
        if name.isupper() and isinstance(value, str | int | float)
    }
    with suppress(OSError, TypeError, SyntaxError):
        source = inspect.getsource(inspect.getmodule(picker) or picker)
        is_loaded = picker.__code__ in compile(source, "", "exec").co_consts  # else the file was edited since
        return stored_digest(source, repr(constants)) if is_loaded else None
    return None


class SavedAnswers:
    """Of one picker on one plan. The journal holds *rounds*, of which the last counts. Lock it to write."""

    def __init__(self, journal: Journal, version: str | None, *, fresh: bool) -> None:
        self._journal = journal
        self._synced_at = 0.0
        records = journal.read()
        starts = [place for place, record in enumerate(records) if "round" in record]
        last = records[starts[-1] :] if starts else []
        is_finished = bool(last) and "finished" in last[-1]
        versions = [record["version"] for record in last if "version" in record]
        is_same = version is not None and versions[-1:] == [version]
        # A round that was stopped goes on after a change too: that is how a picker that raised is mended.
        goes_on = bool(last) and not fresh and (is_same or not is_finished)
        self.round = len(starts) + (not goes_on)
        self.may_be_anothers = goes_on and not is_same
        self._version = version
        self._goes_on = goes_on
        self._answers = {
            tuple(record["asked"]): record["answer"] for record in last if goes_on and "asked" in record
        }
        self._is_finished = goes_on and is_finished

    def begin(self) -> None:
        if not self._goes_on:
            self._append({"round": self.round, "version": self._version})
        elif self.may_be_anothers:
            self._append({"version": self._version})

    def has(self, arm: str, day: date, ticker: str) -> bool:
        return (arm, str(day), ticker) in self._answers

    def get(self, arm: str, day: date, ticker: str) -> Answer:
        return self._answers[arm, str(day), ticker]

    def save(self, arm: str, day: date, ticker: str, answer: Answer) -> None:
        self._append({"asked": [arm, str(day), ticker], "answer": answer})
        self._answers[arm, str(day), ticker] = answer

    def finish(self) -> None:
        if not self._is_finished:
            self._journal.append_holding_lock([{"finished": True}])

    def _append(self, record: Record) -> None:
        """Every line outlives a kill. After a power cut, the last moment's may be asked for again."""
        is_due = time.monotonic() - self._synced_at > _SYNC_SECONDS
        self._journal.append_holding_lock([record], durable=is_due)
        self._is_finished = False
        if is_due:
            self._synced_at = time.monotonic()
