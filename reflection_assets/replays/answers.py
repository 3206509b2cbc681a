"""A picker's answers, saved as they come, so that a replay goes on without asking twice."""

import inspect
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from reflection_assets.config.settings import Settings
from reflection_assets.replays.brief import Answer
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal, Record
from reflection_assets.storage.stamps import fingerprint

Question = tuple[str, str, str]  # the arm's name, the date and the ticker
_SYNC_SECONDS = 0.05  # a rule answers faster than a disk syncs


def name_of(picker: Callable[..., object]) -> str:
    """Return a picker's name, as `module:function`."""
    named = getattr(picker, "func", picker)  # of a partial
    return f"{getattr(named, '__module__', '')}:{getattr(named, '__qualname__', type(named).__qualname__)}"


def version_of(picker: Callable[..., object]) -> str | None:
    """Return a digest of a plain function's file and constants.

    It is None for a closure or an object, which may hold anything.
    """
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


def data_of(picker: Callable[..., object]) -> str:
    """Return a digest of the module's dicts that a function names, such as its parameters."""
    names = picker.__code__.co_names if inspect.isfunction(picker) else ()
    found = {name: value for name in names if isinstance(value := picker.__globals__.get(name), dict)}
    return fingerprint(repr(found))


def with_memory_settings(version: str, settings: Settings) -> list[str]:
    """Return the digests of the picker's version and the memory's settings under which answers hold.

    The first is the one to save. They are frozen: they spell out what differs from the defaults of
    release 0.2, whose `win_measure` was `return`. A home that never set it keeps its answers of that time.
    """
    review = settings.review_agent
    changed = set(review.model_dump(exclude_defaults=True)) - {"win_measure"}

    def digest(review_fields: set[str]) -> str:
        return stored_digest(
            version,
            settings.findings.model_dump_json(exclude_defaults=True),
            review.model_dump_json(include=review_fields),
            settings.decision_log.model_dump_json(exclude_defaults=True),
        )

    by_return, by_alpha = digest(changed), digest(changed | {"win_measure"})
    if "win_measure" not in review.model_fields_set:
        return [by_alpha, by_return]
    return [by_alpha if review.win_measure == "alpha" else by_return]


class SavedAnswers:
    """The answers of one picker on one plan. Hold the journal's lock to write.

    The journal holds *rounds*, each of which asks anew. Only the last one counts.
    """

    def __init__(
        self, journal: Journal, versions: Sequence[str], data: str, *, is_named: bool, fresh: bool
    ) -> None:
        """`versions` come from `with_memory_settings`, and a picker whose version cannot be told has none.

        A finished round is used again only if the picker `is_named`. Nothing else can vouch that it is the
        same, since it may read a file, a model or anything else.
        """
        self._journal = journal
        self._synced_at = 0.0
        records = journal.read()
        starts = [place for place, record in enumerate(records) if "round" in record]
        last = records[starts[-1] :] if starts else []
        is_finished = bool(last) and "finished" in last[-1]
        saved_under = [record["version"] for record in last if "version" in record]
        is_same = bool(saved_under) and saved_under[-1] in versions
        # A round that was stopped goes on after a change too: that is how a picker that raised is mended.
        goes_on = bool(last) and not fresh and ((is_same and is_named) or not is_finished)
        self.round = len(starts) + (not goes_on)
        has_other_data = not is_named and any(record.get("data", data) != data for record in last)
        self.may_be_anothers = goes_on and (not is_same or has_other_data)
        self.is_blend = self.may_be_anothers or (goes_on and len(saved_under) > 1)
        self._data = data
        self._version = versions[0] if versions else None
        self._goes_on = goes_on
        kept = last if goes_on else []
        self.answers = {tuple(record["asked"]): record["answer"] for record in kept if "asked" in record}
        self._is_finished = goes_on and is_finished

    def begin(self) -> None:
        """Note the start of a new round, or the version with which a stopped one goes on."""
        if not self._goes_on:
            self._append({"round": self.round, "version": self._version, "data": self._data})
        elif self.may_be_anothers:
            self._append({"version": self._version})

    def save(self, question: Question, answer: Answer) -> None:
        """Add an answer to the journal and to `answers`."""
        self._append({"asked": question, "answer": answer})
        self.answers[question] = answer

    def finish(self) -> None:
        """Note that the round has all its answers."""
        if not self._is_finished:
            self._journal.append_holding_lock([{"finished": True}])

    def _append(self, record: Record) -> None:
        """Add a line to the journal.

        Every line outlives a kill. After a power cut, the last moment's answers may be asked for again.
        """
        is_due = time.monotonic() - self._synced_at > _SYNC_SECONDS
        self._journal.append_holding_lock([record], durable=is_due)
        self._is_finished = False
        if is_due:
            self._synced_at = time.monotonic()
