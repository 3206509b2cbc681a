"""Notices a part of `decision_entries` that went missing, and makes it anew from its sources or stops."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from reflection_assets.decisions.identity import settle_ids
from reflection_assets.decisions.imported_files import imported_files
from reflection_assets.decisions.imports.inbox import inbox_files
from reflection_assets.decisions.ledger.books import Books
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.losses import lost_parts, missing_part
from reflection_assets.decisions.merge import merge
from reflection_assets.decisions.sources import read_own_log, read_source
from reflection_assets.decisions.withdrawals import without_withdrawn
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import is_among
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS

logger = logging.getLogger(__name__)


def restore_lost_parts(home: Home, files: Sequence[Path]) -> None:
    """Restore each lost part from its sources, and raise StorageError if they lack some of it.

    A part is restored whole or not at all. Hold the table's lock.
    """
    lost = lost_parts(home)
    if not lost:
        return
    found = dict.fromkeys(lost, DECISION_ENTRIES.no_rows)
    for rows in _sources(home, files):
        for part, positions in rows_by_part(rows).items():
            if part in found:
                found[part] = merge(found[part], settle_ids(found[part], rows.take(positions))).rows
    errors = []
    for part, rows in found.items():
        measured = home.warehouse.table(REALIZED_RETURNS).read_part(part, ["decision_id"])
        if ids := measured["decision_id"].filter(~is_among(measured, rows)).to_pylist():
            cause = f", and no source holds {count(len(ids), 'decision')} of it, such as {min(ids)}"
            errors.append(missing_part(home, part, cause))
        else:
            home.warehouse.table(DECISION_ENTRIES).write_part(part, rows.filter(is_among(rows, measured)))
            restored = count(len(measured), "decision")
            logger.warning("Part %s of decision_entries was missing. Restored its %s.", part, restored)
    if errors:
        raise errors[0]


def _sources(home: Home, files: Sequence[Path]) -> Iterator[pa.Table]:
    """Yield the decisions that can still be read: from the log, from each known file, and from the fills."""
    yield read_own_log(home, home.log_path).rows
    origins = home.warehouse.table(DECISION_ENTRIES).read(["origin_file"])["origin_file"].unique().to_pylist()
    named = [home.path(label) for label in (*imported_files(home), *filter(None, origins))]
    for path in dict.fromkeys([*inbox_files(home.inbox), *named, *files]):
        with suppress(InputError):  # it is gone, or holds something else by now
            yield without_withdrawn(home, home.label(path), read_source(home, path).rows)
    books = Books(home)
    for bucket in books.buckets():
        yield books.match(bucket, books.read(bucket)).trades
