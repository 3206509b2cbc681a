"""Keeps `fills`, and the trades in `decision_entries` that follow from them. Hold that table's lock.

Trades are made anew from all stored fills, so the order in which exports arrive does not matter. Each
bucket is stamped once its trades are written, so a run after a crash finishes what was left.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.closes import recorded_closes
from reflection_assets.decisions.columns import has, holds
from reflection_assets.decisions.ledger.arrivals import is_unreadable
from reflection_assets.decisions.ledger.logged import join_logged, link_typed_exits, own_rows
from reflection_assets.decisions.ledger.round_trips import RoundTrips, round_trips
from reflection_assets.decisions.ledger.splits import split_histories
from reflection_assets.decisions.ledger.terms import Effect, Status
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.merge import in_row_order
from reflection_assets.home import Home
from reflection_assets.storage.arrays import is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.stamps import Stamps, fingerprint
from reflection_assets.storage.tables import BUCKETS, part_name


class Books:
    """The stored fills, a bucket at a time. To write them, open it with `open_books`."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.fills = home.warehouse.table(FILLS)
        self._decisions = home.warehouse.table(DECISION_ENTRIES)
        self._stamps = Stamps(home.warehouse, FILLS.name, [FILLS])
        self._has_changed = False

    def buckets(self) -> list[int]:
        """Return the buckets that have fills."""
        return list(map(int, self.fills.parts()))

    def read(self, bucket: int) -> pa.Table:
        """Read the fills of one bucket."""
        return self.fills.read_part(part_name(bucket), FILLS.schema.names)

    def was_lost(self, bucket: int) -> bool:
        """Return whether the bucket has no fills although none were taken out, as before its first import."""
        return bucket not in self.buckets() and not self.fills.was_emptied(part_name(bucket))

    def match(self, bucket: int, fills: pa.Table) -> RoundTrips:
        """Match these fills of a bucket into trades, by the home's setting for shorts and its splits."""
        return round_trips(fills, self._home.settings.imports.shorts, split_histories(self._home, bucket))

    def write(self, bucket: int, fills: pa.Table, without: pa.Table | None = None) -> RoundTrips:
        """Write a bucket's fills, and then its trades. The decisions `without` are dropped in that write.

        Further columns of `fills` are not stored, but come back with the result.
        """
        stored = self._decisions.read(parts=self._decisions.parts(bucket))
        own = own_rows(stored)
        if without:
            own = own.filter(~is_among(own, without))
        others, made = self._joined(bucket, fills.append_column("is_new", fills["status"].is_null()), own)
        linked = link_typed_exits(made.fills, made.trades, recorded_closes(self._home))
        if not linked["closes"].equals(made.fills["closes"]):
            others, made = self._joined(bucket, linked, own)
        self.fills.write_part(part_name(bucket), made.fills.select(FILLS.schema.names).cast(FILLS.schema))
        # A removed trade that was imported again from its backup is the ledger's once more.
        is_shown = ~made.is_removed | has(made.trades, "origin_figures") | is_among(made.trades, stored)
        rows = pa.concat_tables([others, made.trades.filter(is_shown)])
        positions = rows_by_part(rows)
        for part in {*self._decisions.parts(bucket), *positions}:
            self._decisions.write_part(part, in_row_order(rows.take(positions.get(part, np.zeros(0, int)))))
        self._stamps.record(part_name(bucket), self._inputs(bucket))
        self._has_changed = True
        return made

    def edit(self, edit: Callable[[pa.Table], pa.Table]) -> None:
        """Change the stored fills, and make their trades anew."""
        for bucket in self.buckets():
            stored = self.read(bucket)
            if not (edited := edit(stored)).equals(stored):
                self.write(bucket, edited)

    def stale_buckets(self) -> list[int]:
        """Return the buckets whose trades a crash, a listed split, a setting or a logged trade may change."""
        known = [bucket for bucket in BUCKETS if not self.was_lost(bucket)]
        return [one for one in known if not self._stamps.is_fresh(part_name(one), self._inputs(one))]

    def close(self) -> None:
        """List the fills that are set aside, and save the stamps, if anything was written."""
        if self._has_changed:
            self._record_set_aside()
            self._stamps.save()

    def _inputs(self, bucket: int) -> str:
        """Fingerprint all that the bucket's trades are made from, beside its fills."""
        prices = self._home.warehouse.table(PRICE_HISTORIES)
        bars = prices.read_part(part_name(bucket), ["ticker", "date", "splits"], dictionary=["ticker"])
        splits = bars.filter(pc.greater(bars["splits"], 0)).to_pylist()
        return fingerprint(self._decisions.versions(bucket), self._home.settings.imports.shorts, splits)

    def _joined(self, bucket: int, fills: pa.Table, own: pa.Table) -> tuple[pa.Table, RoundTrips]:
        """Return those of the `own` decisions that stay apart, and the trades joined with the rest."""
        made = self.match(bucket, fills)
        others, trades = join_logged(own, made.trades)
        place = pc.index_in(made.fills["decision_id"], made.trades["decision_id"].combine_chunks())
        fills = with_column(made.fills, "decision_id", trades["decision_id"].take(place))
        return others, RoundTrips(trades, made.is_removed, fills)

    def _record_set_aside(self) -> None:
        """List the fills that are set aside in `rejected_rows`, and close those that no longer are."""
        columns = ["origin_file", "origin_row", "status", "effect", "date", "side", "size", "price"]
        fills = self.fills.read([*columns, "ticker", "instrument"])
        fills = fills.filter(holds(fills, "status", Status.SET_ASIDE) & ~is_unreadable(fills))
        found = [
            {
                "file": fill["origin_file"],
                "row": fill["origin_row"],
                "cause": rejections.NO_PRICE if fill["effect"] == Effect.TRANSFER else rejections.NO_OPENING,
                "content": f"{fill['date']}: {fill['side'] or 'Expiry of'} {fill['size']:g} "
                + (fill["instrument"] or fill["ticker"])
                + (f" at {fill['price']:g}" if fill["price"] else ""),
                "open": True,
            }
            for fill in fills.to_pylist()
        ]
        rejections.record_rejections(self._home, found, lambda row: row["cause"] in rejections.SET_ASIDE)


@contextmanager
def open_books(home: Home) -> Iterator[Books]:
    """Yield the books for writing, and save their stamps last, unless the work fails."""
    books = Books(home)
    yield books
    books.close()
