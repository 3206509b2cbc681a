"""Makes the stored rows of an input equal to the rows that it has now. Hold the lock of `decision_entries`.

An input *owns* the rows that it brought, and takes over those that a file brought with the same content. A
pick that the log or another input holds stays theirs.
"""

import logging
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.backups import new_backup_folder, save_fills, save_picks
from reflection_assets.decisions.columns import are_same, has, holds
from reflection_assets.decisions.identity import settle_ids, with_prompt_keys
from reflection_assets.decisions.imports.sheet_reader import ReadPicks
from reflection_assets.decisions.inputs.labels import followed_labels
from reflection_assets.decisions.ledger.accounts import settle_accounts
from reflection_assets.decisions.ledger.arrivals import arrive, is_unreadable
from reflection_assets.decisions.ledger.books import open_books
from reflection_assets.decisions.ledger.logged import with_ledger_figures
from reflection_assets.decisions.ledger.round_trips import IDENTITY
from reflection_assets.decisions.log.edits import show_winners
from reflection_assets.decisions.lookup import buckets_of, rows_by_part, rows_of_decisions
from reflection_assets.decisions.merge import CONTENT, merge, same_content
from reflection_assets.decisions.repeated_trades import as_stored_trades
from reflection_assets.decisions.withdrawals import withdraw
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, flags, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.spec import COUNT

logger = logging.getLogger(__name__)

_FEW_ROWS = 10
_LARGEST_SHARE = 0.2
_OWNED_BY = ["decision_id", "ticker", "date", "origin_file", "origin_fills", "origin_figures", "input_id"]
_RESTATING = [*CONTENT, "extra", "prompt_version"]


def mirror(home: Home, label: str, read: ReadPicks, unread_ids: pa.Array, *, replace: bool) -> Counter[str]:
    """Mirror the input's rows, and count them as a file's are, and as `restated`, `removed` and `let_go`.

    A stored row whose id is among `unread_ids` stays as it was. If too many rows would go, this raises
    InputError before anything changes, unless `replace` allows it.
    """
    picks = _Picks(home, label, read.rows, unread_ids, replace)
    fills = _Fills(home, label, FILLS.no_rows if read.fills is None else read.fills, unread_ids, replace)
    held, lost = picks.held + fills.held, picks.lost + fills.lost
    arriving = len(read.rows) + int((~is_unreadable(fills.incoming)).sum())
    is_too_many = lost > max(_FEW_ROWS, _LARGEST_SHARE * held) or (lost and not arriving)
    if is_too_many and not replace:
        unread = (
            f" {count(len(read.rejected), 'row')} could not be read: {read.rejected[0].cause}."
            if read.rejected
            else ""
        )
        raise InputError(
            f"It would lose {lost:,} of its {count(held, 'row')}.{unread} If that is meant, run with "
            f"--replace "
            "(in the UI, `replace: true` in the run config of decision_entries)."
        )
    kept_aside = rejections.unreadable(label, read.rejected)
    changes = picks.write(kept_aside) + fills.write(kept_aside)
    rejections.record_rejections(
        home, kept_aside, lambda row: row["file"] == label and row["cause"] not in rejections.SET_ASIDE
    )
    stored = changes["new"] + changes["restated"]
    counts = rejections.report(
        label, read.warnings, kept_aside, read=arriving + len(read.rejected), stored=stored
    )
    if changes["restated"] or changes["removed"]:
        saved = " What was removed is in data/removed/." if changes["removed"] else ""
        logger.info("%s: %d restated, %d removed.%s", label, changes["restated"], changes["removed"], saved)
    counts.update(restated=changes["restated"], removed=changes["removed"], let_go=picks.let_go)
    return counts


def _has_id_in(rows: pa.Table, ids: pa.Array) -> np.ndarray:
    """Flag the rows whose `input_id` is one of these."""
    return flags(pc.is_in(rows["input_id"], ids, skip_nulls=True))


def _is_own(rows: pa.Table, label: str) -> np.ndarray:
    """Flag the stored decisions that the input brought as rows, and not as fills."""
    return holds(rows, "origin_file", label) & (~has(rows, "origin_fills") | has(rows, "origin_figures"))


class _Picks:
    """The change that an input makes to `decision_entries`. It owns `held` rows, of which `lost` would go.

    A row whose id stays is not lost, even if its date or its ticker has changed. But its old key is among
    those that the input has `let_go`.
    """

    def __init__(self, home: Home, label: str, rows: pa.Table, unread_ids: pa.Array, replace: bool) -> None:
        self._home = home
        self._label = label
        self._replace = replace
        self._table = home.warehouse.table(DECISION_ENTRIES)
        rows = with_prompt_keys(home, rows).combine_chunks()
        self._incoming = {part: self._keyed(part, rows.take(own)) for part, own in rows_by_part(rows).items()}
        keys = pa.concat_tables([rows[:0], *self._incoming.values()]).select(["decision_id"])
        own = self._table.read(_OWNED_BY)
        own = own.filter(_is_own(own, label))
        self._gone = own.filter(~is_among(own, keys) & ~_has_id_in(own, unread_ids))
        self.held = len(own)
        self.let_go = len(self._gone)
        self.lost = int((~_has_id_in(self._gone, rows["input_id"].combine_chunks())).sum())

    def write(self, kept_aside: list[dict]) -> Counter[str]:
        """Write the change, add the rows that lost to another's to `kept_aside`, and return its counts."""
        if len(self._gone):
            going = rows_of_decisions(self._table, self._gone)
            save_picks(self._home, new_backup_folder(self._home), going)
            withdraw(self._home, going)
        moved = len(self._gone) - self.lost
        changes = Counter(removed=self.lost, restated=moved, new=-moved)
        for part in dict.fromkeys([*self._incoming, *rows_by_part(self._gone)]):
            changes.update(self._write_part(part, kept_aside))
        return changes

    def _keyed(self, part: str, rows: pa.Table) -> pa.Table:
        """Give the trades among one part's rows the ids under which they are stored."""
        if not pc.any(pc.not_equal(rows["trade_key"], "")).as_py():
            return rows
        stored = self._table.read_part(part)
        rows = as_stored_trades(stored.filter(~_is_own(stored, self._label)), rows)
        return with_ledger_figures(stored, settle_ids(stored, rows))

    def _write_part(self, part: str, kept_aside: list[dict]) -> Counter[str]:
        """Write one part with the input's rows in the place of those that it owned."""
        home = self._home
        stored = self._table.read_part(part)
        incoming = self._incoming.get(part, DECISION_ENTRIES.no_rows)
        offered = align(incoming, stored["decision_id"])
        is_offered = has(offered, "decision_id")
        is_own = _is_own(stored, self._label)
        keep_their_rows = pa.array([home.label(home.log_path), *followed_labels(home)])
        is_a_files = ~flags(pc.is_in(stored["origin_file"], keep_their_rows)) & ~has(stored, "origin_fills")
        gives_way = is_offered & (is_own | (is_a_files & same_content(stored, offered)))
        others = stored.filter(~gives_way & ~is_among(stored, self._gone))
        # Among the input's own rows with one key the first wins, with `replace` too.
        distinct = merge(DECISION_ENTRIES.no_rows, incoming)
        merged = merge(others, distinct.rows, replace=self._replace)
        kept_aside += rejections.losing(distinct.conflicts, rejections.TWICE)
        kept_aside += rejections.losing(merged.conflicts, rejections.CONFLICT)
        if len(merged.displaced):
            rejections.record_replaced(home, merged.displaced)
            withdraw(home, merged.displaced)
        # A row's place moves with every insert above it, which must not rewrite the whole table.
        places = pc.if_else(
            _is_own(merged.rows, self._label), pa.scalar(None, COUNT), merged.rows["origin_row"]
        )
        self._table.write_part(part, with_column(merged.rows, "origin_row", places))
        if len(merged.displaced):
            show_winners(home, set(merged.displaced["decision_id"].to_pylist()))
        restated = (
            gives_way & is_own & ~are_same(stored, align(merged.rows, stored["decision_id"]), *_RESTATING)
        )
        new = int((~is_among(merged.rows, stored)).sum())
        return Counter(new=new, restated=int(restated.sum()) + len(merged.displaced))


class _Fills:
    """The same as `_Picks`, for `fills`. A fill is known by its figures, or else by its id."""

    def __init__(self, home: Home, label: str, fills: pa.Table, unread_ids: pa.Array, replace: bool) -> None:
        self.incoming = fills
        self._home = home
        self._label = label
        self._replace = replace
        self._unread_ids = unread_ids
        table = home.warehouse.table(FILLS)
        self._own = table.read(FILLS.schema.names).filter(pc.field("origin_file") == label)
        if len(fills):
            with open_books(home) as books:
                self.incoming = settle_accounts(books, fills)
        own = self._own.filter(~is_unreadable(self._own) & ~_has_id_in(self._own, unread_ids))
        self._gone = own.filter(_twins(own, self.incoming).is_null())
        self.held = len(own)
        self.lost = int((~_has_id_in(self._gone, fills["input_id"].combine_chunks())).sum())

    def write(self, kept_aside: list[dict]) -> Counter[str]:
        """Write the change, and make the trades anew. A trade keeps its key while its first fill stays."""
        if len(self._gone):
            save_fills(new_backup_folder(self._home), self._gone)
        incoming = self._with_keys(self.incoming.filter(~_has_id_in(self.incoming, self._unread_ids)))
        added = 0
        with open_books(self._home) as books:
            buckets = buckets_of(incoming)
            for bucket in np.union1d(buckets, buckets_of(self._own)).astype(int).tolist():
                stored = books.read(bucket)
                stays = ~holds(stored, "origin_file", self._label) | _has_id_in(stored, self._unread_ids)
                merged = arrive(
                    stored.filter(stays), incoming.filter(buckets == bucket), replace=self._replace
                )
                kept_aside += rejections.losing(merged.conflicts, rejections.CORRECTION)
                if len(merged.displaced):
                    rejections.record_replaced(self._home, merged.displaced)
                books.write(bucket, merged.rows)
                added += merged.stored
        restated = len(self._gone) - self.lost
        return Counter(new=max(added - (self.held - self.lost), 0), restated=restated, removed=self.lost)

    def _with_keys(self, incoming: pa.Table) -> pa.Table:
        """Give each fill what the home had noted of its stored self."""
        by_id = pc.index_in(incoming["input_id"], self._own["input_id"].combine_chunks(), skip_nulls=True)
        earlier = self._own.take(pc.coalesce(_twins(incoming, self._own), by_id.cast(pa.int64())))
        for name in ("trade_key", "removed", "closes", "status"):
            incoming = with_column(incoming, name, pc.coalesce(earlier[name], incoming[name]))
        return incoming


def _twins(fills: pa.Table, others: pa.Table) -> pa.Array:
    """Return, for each fill, the place of one of the others with the same figures, or null.

    None is used twice.
    """
    if not len(fills) or not len(others):
        return pa.nulls(len(fills), pa.int64())
    left, right = (table.select(IDENTITY).to_pandas() for table in (fills, others))
    for frame in (left, right):
        frame["repeat"] = frame.groupby(list(IDENTITY), dropna=False).cumcount()
    paired = left.merge(right.assign(place=range(len(right))), on=[*IDENTITY, "repeat"], how="left")
    return pa.array(paired["place"], pa.int64(), from_pandas=True)
