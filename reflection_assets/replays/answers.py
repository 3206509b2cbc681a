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
    """A hash of a plain function's file. None for a closure or an object, which may hold anything."""
    if inspect.isfunction(picker) and picker.__qualname__.isidentifier():
        with suppress(OSError, TypeError):
            return stored_digest(inspect.getsource(inspect.getmodule(picker) or picker))
    return None


class SavedAnswers:
    """Of one picker on one plan. The journal holds *rounds*, of which the last counts. Hold its lock."""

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
        self.picker_changed = goes_on and version is not None and not is_same
        self._answers = {
            tuple(record["asked"]): record["answer"] for record in last if goes_on and "asked" in record
        }
        self._is_finished = goes_on and is_finished
        if not goes_on:
            self._append({"round": self.round, "version": version})
        elif self.picker_changed:
            self._append({"version": version})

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
