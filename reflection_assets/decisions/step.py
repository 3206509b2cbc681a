"""Brings the log, the inbox and named files into `decision_entries`."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from reflection_assets.decisions import rejections
from reflection_assets.decisions.imports.inbox import inbox_files, is_settled, seconds_until_settled
from reflection_assets.decisions.imports.reading import ReadPicks
from reflection_assets.decisions.log.edits import drop_entries, show_winners
from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.logbook import Logbook, kept_aside_path
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.merge import merge
from reflection_assets.decisions.sources import label_of, read_own_log, read_source
from reflection_assets.decisions.withdrawals import withdraw, without_withdrawn
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.disk import signature
from reflection_assets.storage.freshness import Due, fingerprint
from reflection_assets.storage.journal import verify_journals
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.tables import Summary
from reflection_assets.storage.threads import in_threads
from reflection_assets.tabular.rejection import Rejection

logger = logging.getLogger(__name__)

_COUNTS = ("read", "stored", "already_known", "rejected")


def update_decisions(home: Home, files: Sequence[Path] = (), *, replace: bool = False) -> Summary:
    """`replace` applies to `files`, or to the log and the inbox if there are none."""
    home.warehouse.verify()
    verify_journals(home.journals)
    replace_own = replace and not files
    time.sleep(max(map(seconds_until_settled, changed_inbox_files(home)), default=0))
    table = home.warehouse.table(DECISION_ENTRIES)
    totals = Counter(dict.fromkeys(_COUNTS, 0))
    with home.warehouse.lock(DECISION_ENTRIES.name):
        table.add_new_columns()
        state = home.warehouse.load_state(DECISION_ENTRIES.name)
        table_untouched = state.get("table") == fingerprint(table.signatures())
        seen = state.get("files", {}) if table_untouched and not replace_own else {}
        versions = {}
        for path in (home.log_path, kept_aside_path(home)):
            label, current = home.label(path), signature(path)
            versions[label] = current
            if seen.get(label) != current:
                picks = read_own_log(home, path)
                totals.update(_store(home, label, picks, replace_own))
                if replace_own and path != home.log_path:
                    drop_entries(LogFile(path), set(picks.rows["decision_id"].to_pylist()))
        named = {path.resolve() for path in files}
        for path in inbox_files(home.inbox):
            label, version = label_of(home, path), _version(home, path)
            if seen.get(label) == version:
                versions[label] = version
            elif path.resolve() not in named and (dropped := _read_dropped(home, path, version)):
                wanted = without_withdrawn(home, label, dropped)
                totals.update(_store(home, label, wanted, replace_own))
                totals.update(dict.fromkeys(["read", "already_known"], len(dropped.rows) - len(wanted.rows)))
                versions[label] = version
        for path in files:
            version = _version(home, path)
            totals.update(_store(home, home.label(path), read_source(home, path), replace))
            if path.resolve().is_relative_to(home.inbox):
                versions[home.label(path)] = version
        inbox = f"{home.label(home.inbox)}/"
        present = {label_of(home, path) for path in home.inbox.rglob("*")}
        rejections.record_rejections(
            home, [], lambda row: row["file"].startswith(inbox) and row["file"] not in present
        )
        table.create()
        state = {"table": fingerprint(table.signatures()), "files": versions}
        home.warehouse.save_state(DECISION_ENTRIES.name, state)
    pa.default_memory_pool().release_unused()
    return {"rows": table.row_count(), **totals}


def replace_decision(home: Home, entry: LogEntry) -> None:
    """Lets `entry` win over the decision that has its key, and other content."""
    update_decisions(home)
    label = home.label(home.log_path)
    with home.warehouse.lock(DECISION_ENTRIES.name):
        _store(home, label, ReadPicks(rows_of([entry], label), [], []), replace=True)


def decisions_due(home: Home) -> Iterator[Due]:
    if new := Logbook(home).unimported():
        tickers = sorted({key.ticker for key in new})
        yield Due(f"{count(len(new), 'new pick')} in the log ({', '.join(tickers[:5])})", new)
    if dropped := [path for path in changed_inbox_files(home) if is_settled(path)]:
        yield Due(f"{count(len(dropped), 'file')} in the inbox", [signature(path) for path in dropped])


def changed_inbox_files(home: Home) -> list[Path]:
    seen = home.warehouse.load_state(DECISION_ENTRIES.name).get("files", {})
    return [
        path for path in inbox_files(home.inbox) if seen.get(label_of(home, path)) != _version(home, path)
    ]


def _version(home: Home, path: Path) -> str:
    return fingerprint(signature(path), home.settings.imports)


def _read_dropped(home: Home, path: Path, version: str) -> ReadPicks | None:
    """None while it is being copied. A file that is refused must not stop the others."""
    if is_settled(path):
        try:
            picks = read_source(home, path)
        except InputError as error:
            picks = ReadPicks(DECISION_ENTRIES.from_rows([]), [Rejection(None, str(error), "")], [])
        if _version(home, path) == version:
            return picks
    logger.warning("%s is still being written. A later run takes it.", home.label(path))
    return None


def _store(home: Home, label: str, picks: ReadPicks, replace: bool) -> dict[str, int]:
    table = home.warehouse.table(DECISION_ENTRIES)
    rows = picks.rows.combine_chunks()  # taking from many chunks would join them again for each part

    def store_part(item: tuple[str, np.ndarray]) -> tuple[int, int, pa.Table, list[str]]:
        merged = merge(table.read_part(item[0]), rows.take(item[1]), replace=replace)
        if merged.displaced.num_rows:  # saved before it is overwritten
            rejections.record_rejections(home, rejections.losing(merged.displaced, rejections.REPLACED))
            withdraw(home, merged.displaced, besides=label)
        table.write_part(item[0], merged.rows)
        return merged.stored, merged.known, merged.conflicts, merged.displaced["decision_id"].to_pylist()

    parts = rows_by_part(rows).items()
    results = list(map(store_part, parts)) if replace else in_threads(store_part, parts)
    cause = rejections.REPLACED if replace else rejections.CONFLICT
    found = rejections.unreadable(label, picks.rejected)
    found += [row for _, _, conflicts, _ in results for row in rejections.losing(conflicts, cause)]
    replaced = {key for *_, keys in results for key in keys}
    rejections.record_rejections(
        home, found, lambda row: row["file"] == label or row["decision_id"] in replaced
    )
    if replace:  # for every key, so that it also finishes what a crash cut short
        show_winners(home, set(rows["decision_id"].to_pylist()))

    stored, known = sum(result[0] for result in results), sum(result[1] for result in results)
    read = rows.num_rows + len(picks.rejected)
    for warning in picks.warnings:
        logger.warning("%s", warning)
    if stored or found:
        summary = (
            f"{count(read, 'row')} read: {stored:,} stored, {known:,} already known, {len(found):,} rejected"
        )
        logger.info("%s: %s", label, summary)
    if replaced:
        logger.info(
            "Replaced %s. What lost is in data/warehouse/rejected_rows.", count(len(replaced), "decision")
        )
    for row in sorted((row for row in found if row["open"]), key=lambda row: row["row"] or 0)[:5]:
        logger.warning("%s", rejections.describe(row))
    return dict(zip(_COUNTS, (read, stored, known, len(found)), strict=True))
