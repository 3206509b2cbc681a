"""Notices what a user changes around the tables, so that the sensor has the checks looked at again."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.logbook import kept_aside_path
from reflection_assets.decisions.rejections import faulty_files
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.prices.files.reader import price_files
from reflection_assets.prices.source import is_remote
from reflection_assets.storage.disk import signature
from reflection_assets.storage.stamps import Due, fingerprint


@dataclass(frozen=True)
class _Seen:
    fingerprints: dict[str, str] = field(default_factory=dict)  # by what the sensor says if one changes


@contextmanager
def noting_surroundings(home: Home) -> Iterator[None]:
    """They are looked at before the work, so that a change during it shows afterwards."""
    seen = _Seen(_fingerprints(home))
    yield
    with home.warehouse.lock("surroundings"):
        home.warehouse.state("surroundings", _Seen).save(seen)


def surroundings_due(home: Home) -> Iterator[Due]:
    seen = home.warehouse.state("surroundings", _Seen).load().fingerprints
    now = _fingerprints(home) if seen else {}
    yield from (Due(reason, current) for reason, current in now.items() if current != seen.get(reason))
    if gone := [label for label in faulty_files(home) if not home.path(label).exists()]:
        yield Due("a faulty file was taken away", gone)


def _fingerprints(home: Home) -> dict[str, str]:
    settings = Home.open(home.root).settings  # and not what a single run was given
    removals = sorted(path.name for path in (home.root / "data" / "removed").glob("*"))
    return {
        "config.yaml changed": fingerprint(settings.model_dump(exclude={"as_of"})),
        "price files changed": fingerprint(_price_signatures(home, settings.prices.source)),
        "picks were removed": fingerprint(removals),
        "the log was mended": fingerprint(_log_faults(home), signature(kept_aside_path(home))),
    }


def _price_signatures(home: Home, source: str) -> list[str]:
    with suppress(InputError):  # a missing folder is for a run to report
        return [] if is_remote(source) else list(map(signature, price_files(home.path(source))))
    return []


def _log_faults(home: Home) -> list[object]:
    """Only what a run's own rewriting of the log leaves as it is."""
    log = LogFile(home.log_path).read()
    unrated = [
        entry.decision_id for entry in log.entries if entry.rating == REVIEW and entry.notes.rating_as_typed
    ]
    repeats = len(log.entries) - len({entry.key for entry in log.entries})
    return [[problem.cause for problem in log.problems], unrated, repeats]
