"""A home's memory for a long-lived reader: kept in the process, and current with the files."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial

import polars as pl
from polars import col

from reflection_assets.calls.behaviour import BEHAVIOUR_COLUMNS, Behaviour
from reflection_assets.calls.frame import FRAME_TABLES, HAS_COPIES, load_calls
from reflection_assets.calls.sources import source_key, spellings_of
from reflection_assets.calls.stored import with_stored
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.domain.clock import NEVER, seconds
from reflection_assets.errors import StorageError
from reflection_assets.findings.events import FindingEvents
from reflection_assets.findings.history import FindingHistory
from reflection_assets.findings.lifecycle import search_through_time
from reflection_assets.findings.sample import ClosedCalls, Sample
from reflection_assets.findings.saved_searches import SavedSearches
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import EVIDENCE_COLUMNS, evidence_of
from reflection_assets.lessons.history import LessonHistory, read_history
from reflection_assets.lessons.replay import replayed_from
from reflection_assets.memory.memory import Memory
from reflection_assets.memory.unmeasured import WaitingCloses, unmeasured_calls
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.disk import file_stamp, locked
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.state import StateFile
from reflection_assets.storage.watch import TableWatch, kept_until_changed


def live_memory(home: Home, logbook: Logbook) -> Memory:
    """Return the memory of all the home's calls, with those logged or closed since the last run."""
    markets = LiveMarkets(home)
    frame_versions = _frame_watch(home)
    finding_events = TableWatch(home.warehouse.table(FINDING_EVENTS))
    lesson_events = TableWatch(home.warehouse.table(LESSON_EVENTS))
    closes = WaitingCloses(home, logbook, markets)

    def read_behaviour() -> Behaviour:
        """Return the picker's behaviour over the stored calls and those that no run has taken in."""
        stored = load_calls(home)
        logged = [logbook.index.by_key[key][0] for key in logbook.unimported()]
        newer = unmeasured_calls(home, closes.measured(), logged, stored["source"].unique())
        return Behaviour(_with_newer(stored, newer, BEHAVIOUR_COLUMNS))

    def read_lessons() -> LessonHistory:
        """Return the stored lessons, replayed from the first moment that a waiting close changes."""
        history = stored_lessons()
        if not closes.measured():
            return history
        stored = with_stored(home, load_calls(home), EVIDENCE_COLUMNS)
        newer = unmeasured_calls(home, closes.measured())
        replaced = stored.join(newer.select("decision_id"), on="decision_id", how="semi")
        moment = min([*newer["known_at"].drop_nulls(), *replaced["known_at"].drop_nulls()], default=NEVER)
        calls = _with_newer(stored, newer, stored.columns).with_columns(has_copies=HAS_COPIES)
        return replayed_from(home, history.events, evidence_of(home, calls), moment)

    stored_lessons = kept_until_changed(lesson_events.versions, lambda: read_history(home))
    return Memory(
        home,
        markets,
        behaviour=kept_until_changed(
            lambda: (frame_versions(), file_stamp(home.log_path), closes.version()), read_behaviour
        ),
        findings=kept_until_changed(finding_events.versions, lambda: FindingHistory.read(home)),
        lessons=kept_until_changed(lambda: (lesson_events.versions(), closes.version()), read_lessons),
    )


def source_memories(home: Home) -> Callable[[str], Memory]:
    """Return a function that gives the memory that one source would have if the home held no other.

    It takes the source's name or an alias. Each memory is learned on first use, and then kept.
    """
    memory_of = cache(partial(_source_memory, home, LiveMarkets(home), _frame_watch(home)))
    return lambda source: memory_of(source_key(source, home.settings.imports.aliases))


def _source_memory(home: Home, markets: LiveMarkets, versions: Callable[[], object], key: str) -> Memory:
    """Return a memory that learns from one source's calls again whenever `versions` change.

    Its searches are saved.

    `key` is the source's `source_key`, which all of its spellings share.
    """
    aliases = home.settings.imports.aliases
    # Beside a bucket's copy, which holds only what is committed.
    folder = (home.bucket.cache.folder if home.bucket else home.warehouse.state_folder) / "sources"
    notes = StateFile(folder / f"{fingerprint(key)}.json", SavedSearches)

    def calls() -> pl.DataFrame:
        stored = load_calls(home)
        names = spellings_of(key, stored["source"].unique(), aliases)
        return stored.filter(col("source").is_in(names))

    def findings() -> FindingHistory:
        sample = Sample(ClosedCalls(home, calls(), markets))
        searches = search_through_time(sample, notes.load().usable_for(sample.closed))
        with suppress(StorageError), locked(folder / ".lock"):  # a reader may have no right to write
            notes.save(SavedSearches.of(sample.closed, searches))
        return FindingHistory(FindingEvents(sample, searches, seconds(home.now())).events())

    def lessons() -> LessonHistory:
        return replayed_from(home, LESSON_EVENTS.no_rows, evidence_of(home, calls()), 0)

    kept = partial(kept_until_changed, versions)
    return Memory(home, markets, kept(lambda: Behaviour(calls())), kept(findings), kept(lessons))


def _frame_watch(home: Home) -> Callable[[], list[dict[str, str]]]:
    """Return a quick function that gives the versions of the tables behind the frame of calls."""
    watches = [TableWatch(home.warehouse.table(spec)) for spec in FRAME_TABLES]
    return lambda: [watch.versions() for watch in watches]


def _with_newer(stored: pl.DataFrame, newer: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return some columns of the stored calls and the newer ones, which replace those with their ids."""
    if newer.is_empty():
        return stored.select(columns)
    kept = stored.select(columns).filter(~col("decision_id").is_in(newer["decision_id"].implode()))
    return pl.concat([kept, newer.select(columns)])
