"""Notices a part of `decision_entries` that went missing, and makes it anew from its sources or stops."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.identity import settle_ids
from reflection_assets.decisions.imported_files import imported_files
from reflection_assets.decisions.imports.inbox import inbox_files
from reflection_assets.decisions.ledger.books import Books
from reflection_assets.decisions.ledger.round_trips import round_trips
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.losses import lost_parts, missing_part
from reflection_assets.decisions.merge import merge
from reflection_assets.decisions.sources import read_own_log, read_source
from reflection_assets.decisions.withdrawals import without_withdrawn
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS

logger = logging.getLogger(__name__)


def restore_lost_parts(home: Home, files: Sequence[Path]) -> None:
    """A part is restored whole or not at all. Hold the table's lock."""
    lost = lost_parts(home)
    if not lost:
        return
    found = dict.fromkeys(lost, DECISION_ENTRIES.schema.empty_table())
    for rows in _sources(home, files):
        for part, positions in rows_by_part(rows).items():
            if part in found:
                found[part] = merge(found[part], settle_ids(found[part], rows.take(positions))).rows
    unrestored = {}
    for part, rows in found.items():
        measured = home.warehouse.table(REALIZED_RETURNS).read_part(part, ["decision_id"])["decision_id"]
        rows = rows.filter(pc.is_in(rows["decision_id"], measured.combine_chunks()))
        if len(rows) < len(measured):
            unrestored[part] = sorted(set(measured.to_pylist()) - set(rows["decision_id"].to_pylist()))
        else:
            home.warehouse.table(DECISION_ENTRIES).write_part(part, rows)
            logger.warning(
                "Part %s of decision_entries was missing. Restored its %s.",
                part,
                count(len(rows), "decision"),
            )
    for part, ids in unrestored.items():
        raise missing_part(
            home, part, f", and no source holds {count(len(ids), 'decision')} of it, such as {ids[0]}"
        )


def _sources(home: Home, files: Sequence[Path]) -> Iterator[pa.Table]:
    yield read_own_log(home, home.log_path).rows
    origins = home.warehouse.table(DECISION_ENTRIES).read(["origin_file"])["origin_file"].unique().to_pylist()
    named = [home.path(label) for label in (*imported_files(home), *filter(None, origins))]
    for path in dict.fromkeys([*inbox_files(home.inbox), *named, *files]):
        with suppress(InputError):  # it is gone, or holds something else by now
            yield without_withdrawn(home, home.label(path), read_source(home, path).rows)
    books = Books(home)
    for bucket in books.buckets():
        yield round_trips(books.read(bucket), books.rules(bucket)).trades
