"""Stores the rows of one file in `decision_entries`, and keeps aside what cannot be stored."""

import dataclasses
import logging
from collections import Counter

import pyarrow as pa

from reflection_assets.decisions import rejections
from reflection_assets.decisions.corrections import drop_mended
from reflection_assets.decisions.identity import settle_ids, with_prompt_keys
from reflection_assets.decisions.imports.sheet_reader import ReadPicks
from reflection_assets.decisions.ledger.logged import with_ledger_figures
from reflection_assets.decisions.log.edits import show_winners
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.merge import Merged, merge
from reflection_assets.decisions.reimports import reread_trades
from reflection_assets.decisions.repeated_trades import as_stored_trades
from reflection_assets.decisions.vanished import look_for_vanished, picks_of_file
from reflection_assets.decisions.withdrawals import withdraw
from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.threads import in_threads

logger = logging.getLogger(__name__)


def store_picks(
    home: Home, label: str, picks: ReadPicks, *, replace: bool, is_whole_file: bool = True
) -> Counter[str]:
    """Store a file's rows, and count those `read`, `stored`, `already_known` and `rejected`.

    `label` names the file. Hold the table's lock.
    """
    if picks.format_name:
        picks = dataclasses.replace(picks, rows=reread_trades(home, label, picks.rows))
    if label != home.label(home.log_path):  # whose entries are rewritten under their own keys
        picks = dataclasses.replace(picks, rows=with_prompt_keys(home, picks.rows))
    earlier = picks_of_file(home, label, picks.rows)
    drop_mended(home, label, picks.rows)
    merges = _merge_by_part(home, label, picks.rows, replace)
    replaced = {key for merged in merges for key in merged.displaced["decision_id"].to_pylist()}
    kept_aside = rejections.unreadable(label, picks.rejected)
    cause = rejections.REPLACED if replace else rejections.CONFLICT
    for merged in merges:
        kept_aside += rejections.losing(merged.conflicts, cause)
    rejections.record_rejections(
        home, kept_aside, settled=lambda row: row["file"] == label or row["decision_id"] in replaced
    )
    if replace:  # for every key, so that it also finishes what a crash cut short
        show_winners(home, set(picks.rows["decision_id"].to_pylist()))

    if is_whole_file:
        look_for_vanished(home, label, earlier, picks.rows, has_faults=bool(picks.rejected))

    read = len(picks.rows) + len(picks.rejected)
    stored = sum(merged.stored for merged in merges)
    counts = rejections.report(label, picks.warnings, kept_aside, read=read, stored=stored)
    if replaced:
        decisions = count(len(replaced), "decision")
        logger.info("Replaced %s. What lost is in data/warehouse/rejected_rows.", decisions)
    return counts


def _merge_by_part(home: Home, label: str, rows: pa.Table, replace: bool) -> list[Merged]:
    """Merge the rows into each part that they belong to, and write it."""
    table = home.warehouse.table(DECISION_ENTRIES)
    rows = rows.combine_chunks()  # taking from many chunks would join them again for each part
    positions = rows_by_part(rows)

    def merge_part(part: str) -> Merged:
        stored = table.read_part(part)
        incoming = settle_ids(stored, as_stored_trades(stored, rows.take(positions[part])))
        merged = merge(stored, with_ledger_figures(stored, incoming), replace=replace)
        if merged.displaced.num_rows:
            rejections.record_replaced(home, merged.displaced)
            withdraw(home, merged.displaced, besides=label)
        table.write_part(part, merged.rows)
        return dataclasses.replace(merged, rows=None)  # a large import must not hold every part in memory

    # Replacing writes to `rejected_rows` too, which takes one writer at a time.
    return list(map(merge_part, positions)) if replace else in_threads(merge_part, positions)
