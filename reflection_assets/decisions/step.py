"""Brings the log, the inbox, named files and followed inputs into `decision_entries`."""

import dataclasses
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.imported_files import Unfinished, note_import, own_formats, unfinished
from reflection_assets.decisions.imports.inbox import inbox_files, is_settled, seconds_until_settled
from reflection_assets.decisions.imports.sheet_reader import SKIPPED_AS, ReadPicks
from reflection_assets.decisions.inputs.labels import followed_labels
from reflection_assets.decisions.inputs.step import follow_inputs, input_failures, inputs_due
from reflection_assets.decisions.intake import store_picks
from reflection_assets.decisions.ledger.books import Books, open_books
from reflection_assets.decisions.ledger.store import store_fills
from reflection_assets.decisions.log.edits import drop_entries
from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.decisions.recovery import restore_lost_parts
from reflection_assets.decisions.repeated_trades import refuse_second_backtest
from reflection_assets.decisions.sources import label_of, read_own_log, read_source
from reflection_assets.decisions.vanished import decide_on_vanished
from reflection_assets.decisions.withdrawals import without_withdrawn
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError, UpstreamError
from reflection_assets.home import EVERYTHING, Home
from reflection_assets.runner import Run
from reflection_assets.storage.journal import verify_journals
from reflection_assets.storage.manifest import content_hash, manifest_of
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES, REJECTED_ROWS
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.stamps import Due, Stamps, fingerprint, updating
from reflection_assets.storage.tables import Summary
from reflection_assets.tabular.rejection import Rejection

logger = logging.getLogger(__name__)


def import_decisions(run: Run) -> Summary:
    """Run the step that writes `decision_entries`, `fills` and `rejected_rows`."""
    home, options = run.home, run.options
    follows = options.scope == EVERYTHING  # a picker's call about one ticker waits for no database
    counts = update_decisions(
        home, options.files, replace=options.replace, follows=follows, vanished=options.vanished
    )
    if follows and (failures := input_failures(home)):
        raise UpstreamError(" ".join(failures))
    return counts


def update_decisions(
    home: Home,
    files: Sequence[Path] = (),
    *,
    replace: bool = False,
    follows: bool = False,
    vanished: str | None = None,
) -> Summary:
    """Store what is new in the log, the inbox and `files`, and return the counts.

    `replace` applies to `files`, or else to all that is read unasked. With `follows`, the inputs are mirrored
    too. `vanished` says whether to "remove" or "keep" the picks that their files no longer hold.
    """
    unlisted = home.warehouse.verify()
    verify_journals(home.journals)
    manifest_of(home.warehouse.folder).tidy(unlisted)
    time.sleep(max(map(seconds_until_settled, changed_inbox_files(home)), default=0))
    table = home.warehouse.table(DECISION_ENTRIES)
    totals = Counter(read=0, stored=0, already_known=0, rejected=0)
    replace_own = replace and not files

    with updating(home.warehouse, DECISION_ENTRIES.name, [DECISION_ENTRIES]) as stamps:
        for spec in (DECISION_ENTRIES, FILLS):
            home.warehouse.table(spec).add_new_columns()
        restore_lost_parts(home, files)
        _finish_removals(home)
        _follow_fills(home)
        totals.update(_take_logs(home, stamps, _logs(home), replace=replace_own))
        named = {path.resolve() for path in files}
        for path in watched_files(home):
            if path.resolve() not in named:
                totals.update(_take_dropped(home, stamps, path, replace_own))
        for path, replaces in (_cut_short(home) | dict.fromkeys(files, replace)).items():
            version = _version(home, path)
            read = _read_file(home, path) if path in files else _read_or_refuse(home, path)
            totals.update(_take_named(home, stamps, home.label(path), read, replace=replaces))
            stamps.record(home.label(path), version)
        if follows:
            totals.update(follow_inputs(home, stamps, replace=replace_own))
        if vanished:
            decide_on_vanished(home, vanished)
            _take_moved(home, stamps)
        _follow_fills(home)
        _forget_departed_files(home, stamps)
        for spec in (DECISION_ENTRIES, FILLS, REJECTED_ROWS):
            home.warehouse.table(spec).create()
    pa.default_memory_pool().release_unused()
    return {"rows": table.row_count(), **totals}


def ledger_is_behind(home: Home) -> bool:
    """Return whether this step would make some ledger's trades anew, as it does once prices list a split."""
    return bool(Books(home).stale_buckets())


def _take_moved(home: Home, stamps: Stamps) -> None:
    """Read the watched files again, since a pick that has vanished from one may have moved to another."""
    files = watched_files(home)
    stamps.void([*(label_of(home, path) for path in files), *followed_labels(home)])
    for path in files:
        _take_dropped(home, stamps, path, replace=False)


def _follow_fills(home: Home) -> None:
    """Make the trades of each bucket anew whose fills, splits or logged trades changed."""
    with open_books(home) as books:
        for bucket in books.stale_buckets():
            books.write(bucket, books.read(bucket))


def _finish_removals(home: Home) -> None:
    """Take out the fills of the ledgers that `remove --file` has marked."""
    state = unfinished(home)
    work = state.load()
    if not work.removals:
        return
    with open_books(home) as books:
        books.edit(lambda fills: fills.filter(~pc.field("origin_file").isin(work.removals)))
    rejections.record_rejections(home, [], lambda row: row["file"] in work.removals)
    state.save(Unfinished(work.imports))


def _cut_short(home: Home) -> dict[Path, bool]:
    """Return the named files whose import did not end, each with whether it was to replace."""
    begun = unfinished(home).load().imports
    for label in begun:
        logger.warning("The import of %s was cut short, so it is read again.", label)
    return {home.path(label): replace for label, replace in begun.items()}


def replace_decision(home: Home, entry: LogEntry) -> None:
    """Let `entry` win over the stored decision that has its key and other content."""
    update_decisions(home)
    label = home.label(home.log_path)
    with updating(home.warehouse, DECISION_ENTRIES.name, [DECISION_ENTRIES]):
        store_picks(
            home, label, ReadPicks(rows_of([entry], label), [], []), replace=True, is_whole_file=False
        )


def decisions_due(home: Home) -> Iterator[Due]:
    """Yield the reasons why this step would store something, or why its checks would answer otherwise."""
    if new := Logbook(home).unimported():
        tickers = sorted({key.ticker for key in new})
        yield Due(f"{count(len(new), 'new pick')} in the log ({', '.join(tickers[:5])})", new)
    if (work := unfinished(home).load()).imports or work.removals:
        yield Due("an import was cut short", [*work.imports, *work.removals])
    if dropped := [path for path in changed_inbox_files(home) if is_settled(path)]:
        yield Due(f"{count(len(dropped), 'file')} in the inbox", list(map(home.stamp, dropped)))
    if gone := [label for label in rejections.faulty_files(home) if not home.path(label).exists()]:
        yield Due("a faulty file was taken away", gone)
    noted = Stamps(home.warehouse, DECISION_ENTRIES.name).notes
    for path in _logs(home):
        if noted.get(home.label(path)) not in (None, faults := _log_faults(path, home)):
            yield Due("the log was mended", faults)
    if home.settings.inputs:
        yield from inputs_due(home, decision_stamps(home))
    if ledger_is_behind(home):
        yield Due("the prices list a split", home.warehouse.table(PRICE_HISTORIES).versions())


def _log_faults(path: Path, home: Home) -> str:
    """Fingerprint what is wrong in a log. A run's own rewriting of the log leaves that as it is."""
    if path != home.log_path:
        return content_hash(path)  # all that was kept aside is a fault
    log = LogFile(path).read()
    unrated = [one.decision_id for one in log.entries if one.rating == REVIEW and one.notes.rating_as_typed]
    repeats = len(log.entries) - len({entry.key for entry in log.entries})
    return fingerprint([problem.cause for problem in log.problems], unrated, repeats)


def watched_files(home: Home) -> list[Path]:
    """Return the files in the inbox, and those that were named once and still have rows kept aside.

    Mending such a file is then enough, without naming it again.
    """
    faulty = [path for path in map(home.path, rejections.faulty_files(home)) if path not in _logs(home)]
    named = [path for path in faulty if path.is_file() and not path.is_relative_to(home.inbox)]
    return [*inbox_files(home.inbox), *named]


def decision_stamps(home: Home) -> Stamps:
    """Return the stamps of the files and inputs that this step has read."""
    return Stamps(home.warehouse, DECISION_ENTRIES.name, [DECISION_ENTRIES])


def changed_inbox_files(home: Home) -> list[Path]:
    """Return the watched files that have changed, which the next run reads."""
    stamps = decision_stamps(home)
    files = watched_files(home)
    return [path for path in files if not stamps.is_fresh(label_of(home, path), _version(home, path))]


def _version(home: Home, path: Path) -> str:
    """Fingerprint a file, with the settings and the declared formats by which it is read."""
    return fingerprint(home.stamp(path), home.settings.imports, list(map(home.stamp, own_formats(home))))


def _logs(home: Home) -> list[Path]:
    """Return the log, and the log of the entries that were kept aside because they lost to one of its own."""
    return [home.log_path, home.kept_aside_path]


def _take_logs(home: Home, stamps: Stamps, paths: list[Path], *, replace: bool) -> Counter[str]:
    """Store those of these logs that have changed, or with `replace` all of them.

    They are read last to first, and stored first to last. So for each entry that was kept aside, the entry
    that it lost to is stored before it.
    """
    changed = []
    for path in reversed(paths):
        version = home.stamp(path)
        if replace or not stamps.is_fresh(home.label(path), version):
            changed.append((path, version, read_own_log(home, path)))
    counts = Counter[str]()
    for path, version, picks in reversed(changed):
        counts.update(
            store_picks(home, home.label(path), picks, replace=replace, is_whole_file=path == home.log_path)
        )
        if replace and path != home.log_path:  # what was kept aside has now won
            drop_entries(LogFile(path), set(picks.rows["decision_id"].to_pylist()))
        stamps.record(home.label(path), version, _log_faults(path, home))
    return counts


def _take_named(home: Home, stamps: Stamps, label: str, read: ReadPicks, *, replace: bool) -> Counter[str]:
    """Store a file that the user named. It is noted as unfinished meanwhile, in case of a crash."""
    state = unfinished(home)
    work = state.load()
    state.save(Unfinished(work.imports | {label: replace}, work.removals))
    counts = _store(home, stamps, label, read, replace=replace, revive=True)
    work.imports.pop(label, None)
    state.save(work)
    if counts["stored"] and not read.format_name:
        note_import(home, label)
    return counts


def _take_dropped(home: Home, stamps: Stamps, path: Path, replace: bool) -> Counter[str]:
    """Store a watched file if it has changed and nobody is writing it, less its withdrawn rows."""
    label = label_of(home, path)
    version = _version(home, path)
    if stamps.is_fresh(label, version) and not replace:
        return Counter()
    picks = _read_or_refuse(home, path) if is_settled(path) else None
    if picks is None or _version(home, path) != version:
        logger.warning("%s is still being written. A later run takes it.", home.label(path))
        return Counter()
    wanted = dataclasses.replace(picks, rows=without_withdrawn(home, label, picks.rows))
    counts = _store(home, stamps, label, wanted, replace=replace, revive=False)
    withdrawn = len(picks.rows) - len(wanted.rows)
    counts.update(read=withdrawn, already_known=withdrawn)
    stamps.record(label, version)
    return counts


def _store(
    home: Home, stamps: Stamps, label: str, read: ReadPicks, *, replace: bool, revive: bool
) -> Counter[str]:
    """Store a file's fills or picks, and return the counts. `revive` brings back its removed trades."""
    if read.format_name:
        _note_export(home, label, read)
    if read.fills is not None:
        return store_fills(home, label, read, replace=replace, revive=revive)
    if replace:
        return store_picks(home, label, read, replace=True)
    # A picker that was told "stored" since the log was read must not lose to this file.
    with LogFile(home.log_path).lock():
        _take_logs(home, stamps, [home.log_path], replace=False)
        return store_picks(home, label, read, replace=False)


def _read_file(home: Home, path: Path) -> ReadPicks:
    """Read a file. Raise InputError if it is refused whole, as a second backtest of a strategy is."""
    read = read_source(home, path)
    label = home.label(path)
    refuse_second_backtest(home, label, read.rows)
    if read.format_name:
        from reflection_assets.decisions.swapped_copies import refuse_swapped_copy  # brings pandas

        refuse_swapped_copy(home, label, read)
    return read


def _note_export(home: Home, label: str, read: ReadPicks) -> None:
    """Say which format an export has and which rows were skipped, and remember the format."""
    skipped = {kind: len(rows) for kind, rows in read.skipped.items() if len(rows)}
    left_out = ", ".join(f"{count(number, 'row')} {SKIPPED_AS[kind]}" for kind, number in skipped.items())
    logger.info("%s: format: %s.%s", label, read.format_name, f" Skipped {left_out}." if left_out else "")
    note_import(home, label, read.format_name)


def _read_or_refuse(home: Home, path: Path) -> ReadPicks:
    """Read a file, or return its refusal as a rejected row, so that it does not stop the other files."""
    try:
        return _read_file(home, path)
    except InputError as error:
        return ReadPicks(DECISION_ENTRIES.no_rows, [Rejection(None, str(error), "")], [])


def _forget_departed_files(home: Home, stamps: Stamps) -> None:
    """Close the faults of the files that are gone, and drop their stamps, to read them if they return."""
    inbox = f"{home.label(home.inbox)}/"
    present = {label_of(home, path) for path in home.inbox.rglob("*")}
    lasting = {*map(home.label, _logs(home)), *followed_labels(home)}

    @cache
    def has_departed(label: str) -> bool:
        if label.startswith(inbox):
            return label not in present
        return label not in lasting and not home.path(label).exists()

    rejections.record_rejections(
        home, [], settled=lambda row: row["cause"] not in rejections.SET_ASIDE and has_departed(row["file"])
    )
    for label in filter(has_departed, stamps.notes):
        stamps.forget(label)
