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
from reflection_assets.decisions.ledger.arrivals import is_unreadable
from reflection_assets.decisions.ledger.logged import join_logged, link_typed_exits, own_rows
from reflection_assets.decisions.ledger.round_trips import RoundTrips, Rules, round_trips
from reflection_assets.decisions.ledger.splits import split_histories
from reflection_assets.decisions.ledger.terms import Effect, Status
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.merge import in_row_order
from reflection_assets.home import Home
from reflection_assets.storage.arrays import flags, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.stamps import Stamps, fingerprint
from reflection_assets.storage.tables import BUCKETS, part_name


class Books:
    """The stored fills, a bucket at a time. Open it with `open_books`."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._fills = home.warehouse.table(FILLS)
        self._decisions = home.warehouse.table(DECISION_ENTRIES)
        self._stamps = Stamps(home.warehouse, FILLS.name, [FILLS])
        self._has_changed = False

    def buckets(self) -> list[int]:
        return list(map(int, self._fills.parts()))

    def read(self, bucket: int, columns: list[str] | None = None) -> pa.Table:
        return self._fills.read_part(part_name(bucket), columns or FILLS.schema.names)

    def was_lost(self, bucket: int) -> bool:
        """Return whether the bucket has no fills although none were taken out, as before its first import."""
        return bucket not in self.buckets() and not self._fills.was_emptied(part_name(bucket))

    def rules(self, bucket: int) -> Rules:
        return Rules(self._home.settings.imports.shorts, split_histories(self._home, bucket))

    def write(self, bucket: int, fills: pa.Table, without_ids: pa.Array | None = None) -> RoundTrips:
        """Write a bucket's fills, and then its trades. The decisions `without_ids` go in that write."""
        rules = self.rules(bucket)
        stored = self._decisions.read(parts=self._decisions.parts(bucket))
        own = own_rows(stored)
        if without_ids is not None:
            own = own.filter(pc.invert(pc.is_in(own["decision_id"], without_ids)))
        others, made = self._made(fills, rules, own)
        self._fills.write_part(part_name(bucket), made.fills)
        # A removed trade that was imported again from its backup is the ledger's once more.
        is_shown = ~made.is_removed | flags(made.trades["origin_figures"].is_valid())
        is_shown |= is_among(made.trades, stored)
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
        return [
            bucket
            for bucket in BUCKETS
            if not self.was_lost(bucket)
            and not self._stamps.is_fresh(part_name(bucket), self._inputs(bucket))
        ]

    def close(self) -> None:
        if self._has_changed:
            self._record_set_aside()
            self._stamps.save()

    def _inputs(self, bucket: int) -> str:
        """Fingerprint all that the bucket's trades are made from, beside its fills."""
        prices = self._home.warehouse.table(PRICE_HISTORIES)
        bars = prices.read_part(part_name(bucket), ["ticker", "date", "splits"], dictionary=["ticker"])
        splits = bars.filter(pc.greater(bars["splits"], 0)).to_pylist()
        return fingerprint(self._decisions.versions(bucket), self._home.settings.imports.shorts, splits)

    def _made(self, fills: pa.Table, rules: Rules, own: pa.Table) -> tuple[pa.Table, RoundTrips]:
        """Return the decisions that stay apart from the ledger, and the ledger's trades."""

        def joined(fills: pa.Table) -> tuple[pa.Table, RoundTrips]:
            made = round_trips(fills, rules)
            others, trades = join_logged(own, made.trades)
            place = pc.index_in(made.fills["decision_id"], made.trades["decision_id"].combine_chunks())
            fills = with_column(made.fills, "decision_id", trades["decision_id"].take(place))
            return others, RoundTrips(trades, made.is_removed, fills, made.order)

        others, made = joined(fills)
        is_new = flags(fills["status"].is_null())[made.order]
        linked = link_typed_exits(made.fills, is_new, made.trades, recorded_closes(self._home))
        if linked["closes"].equals(made.fills["closes"]):
            return others, made
        others, again = joined(linked)
        return others, RoundTrips(again.trades, again.is_removed, again.fills, made.order[again.order])

    def _record_set_aside(self) -> None:
        columns = ["origin_file", "origin_row", "status", "effect", "date", "side", "size", "price"]
        fills = self._fills.read([*columns, "ticker", "instrument"])
        fills = fills.filter(flags(pc.equal(fills["status"], Status.SET_ASIDE.value)) & ~is_unreadable(fills))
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
        rejections.record_rejections(
            self._home, found, settled=lambda row: row["cause"] in rejections.SET_ASIDE
        )


@contextmanager
def open_books(home: Home) -> Iterator[Books]:
    """Saves the stamps last, unless the work fails."""
    books = Books(home)
    yield books
    books.close()
