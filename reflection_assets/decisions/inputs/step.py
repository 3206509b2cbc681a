"""Follows every input of a home, and tells the sensor which of them have changed."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress

from reflection_assets.config.settings import InputSettings
from reflection_assets.decisions.imported_files import note_import
from reflection_assets.decisions.imports.inbox import is_settled, seconds_until_settled
from reflection_assets.decisions.inputs.labels import label_of_input
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.stamps import Due, Stamps, fingerprint
from reflection_assets.storage.state import StateFile

_POLL_MINUTES = 5
_POLL_MINUTES_WITH_ASSET = 60  # its materializations start runs, and each query may wake a warehouse


def follow_inputs(home: Home, stamps: Stamps, *, replace: bool) -> Counter[str]:
    """Mirror each input that has changed, and return the counts. Hold the lock of `decision_entries`.

    An input that fails changes nothing and stops no other. `input_failures` then gives the cause.
    """
    counts = Counter[str]()
    failures: dict[str, str] = {}
    waiting = deque(home.settings.inputs)
    while waiting:
        name = waiting.popleft()
        try:
            own = _follow(home, name, stamps, replace)
        except InputError as error:
            failures[name] = str(error)
            continue
        has_let_go = own.pop("let_go", 0) or own["removed"]
        counts.update(own)
        if has_let_go:  # another input may hold a row that this one has let go
            others = [other for other in home.settings.inputs if other != name and other not in failures]
            stamps.void(map(label_of_input, others))
            waiting += [other for other in others if other not in waiting]
    _failures_file(home).save(failures)
    return counts


def failed_inputs(home: Home) -> dict[str, str]:
    """Return why the last run could not mirror an input, by its name."""
    return _failures_file(home).load()


def input_failures(home: Home) -> list[str]:
    """Return a message on each input that the last run could not mirror."""
    causes = failed_inputs(home)
    return [
        f"The input {name} was left as it is. {causes[name]}"
        for name in home.settings.inputs
        if name in causes
    ]


def inputs_due(home: Home, stamps: Stamps) -> Iterator[Due]:
    """Yield the reasons to follow an input that need no query: it is new, it failed, or its file changed."""
    failed = failed_inputs(home)
    for name, settings in home.settings.inputs.items():
        if name in failed:
            yield Due(f"the input {name} failed")
        elif stamps.notes.get(label_of_input(name)) != fingerprint(settings):
            yield Due(f"the input {name} is new or was set anew", fingerprint(settings))
        elif settings.file and is_settled(home.path(settings.file)):
            yield from changes_upstream(home, name, stamps)


def poll_seconds(settings: InputSettings) -> float | None:
    """Return how often the sensor asks for an input's rows, or None if it never does."""
    usual = _POLL_MINUTES_WITH_ASSET if settings.asset else _POLL_MINUTES
    minutes = usual if settings.poll_minutes is None else settings.poll_minutes
    return None if settings.file or not minutes else 60 * minutes


def changes_upstream(home: Home, name: str, stamps: Stamps) -> list[Due]:
    """Ask for an input's rows, and return a reason to run if they have changed or cannot be had."""
    from reflection_assets.decisions.inputs.reading import Upstream  # brings pandas

    with suppress(InputError):
        upstream = Upstream(home, name)
        is_same = stamps.is_fresh(upstream.label, upstream.version)
        return [] if is_same else [Due(f"the input {name} has changed", upstream.version)]
    return [Due(f"the input {name} failed")]  # a run then says why


def _follow(home: Home, name: str, stamps: Stamps, replace: bool) -> Counter[str]:
    """Mirror one input, unless it is as it was."""
    from reflection_assets.decisions.inputs.mirror import mirror
    from reflection_assets.decisions.inputs.reading import Upstream

    settings = home.settings.inputs[name]
    if settings.file and (path := home.path(settings.file)).is_file():
        time.sleep(seconds_until_settled(path))
        if not is_settled(path):
            raise InputError(f"{settings.file} is still being written. A later run takes it.")
    upstream = Upstream(home, name)
    counts = Counter[str]()
    if replace or not stamps.is_fresh(upstream.label, upstream.version):
        read, unread_ids = upstream.read()
        counts = mirror(home, upstream.label, read, unread_ids, replace=replace)
        if read.format_name:
            note_import(home, upstream.label, read.format_name)
    stamps.record(upstream.label, upstream.version, fingerprint(settings))
    return counts


def _failures_file(home: Home) -> StateFile[dict[str, str]]:
    """Return the file that notes the failures."""
    return home.warehouse.state("input_failures", dict[str, str])
