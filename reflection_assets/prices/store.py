"""The `price_histories` table: how far each ticker's bars go, and why some are missing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from reflection_assets.home import Home
from reflection_assets.prices.bars import ticker_slices
from reflection_assets.prices.soundness import contradictions
from reflection_assets.prices.stitch import last_day
from reflection_assets.storage.arrays import with_column
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.stamps import Stamps
from reflection_assets.storage.tables import part_name

Histories = dict[str, pa.Table]  # each ticker's bars, in date order


def as_price_rows(columns: Mapping[str, Any]) -> pa.Table:
    """Turn a source's columns into rows of the table. It needs ticker, date, close and adj_close."""
    return PRICE_HISTORIES.build({**columns, "unchecked_join": np.zeros(len(columns["date"]), bool)})


@dataclass
class _Failures:
    """The last error of each ticker, and the source that gave them."""

    source: str = ""
    errors: dict[str, str] = field(default_factory=dict)


class PriceStore:
    """The stored prices, with each ticker's last day and last error.

    To write, hold the table's lock from before making the store until after `save`.
    """

    def __init__(self, home: Home) -> None:
        self.table = home.warehouse.table(PRICE_HISTORIES)
        self._failures_file = home.warehouse.state("price_errors", _Failures)
        self._failures = self._failures_file.load()
        self.errors = self._failures.errors  # by ticker, why the last attempt to get its prices failed
        self._coverage = Stamps(home.warehouse, "price_coverage")
        for part in {*self.table.parts(), *self._coverage.notes}:
            version = self.table.version(part)
            if not self._coverage.is_fresh(part, version):
                rows = self.table.read_part(part, ["ticker", "date"], dictionary=["ticker"])
                self._note_coverage(part, version, _by_ticker(rows))

    def last_days(self) -> dict[str, int]:
        """Return the day of each ticker's last bar, without reading the table."""
        return {ticker: day for part in self._coverage.notes.values() for ticker, day in part.items()}

    def use_source(self, setting: str) -> None:
        """Note which source is in use, and forget the errors of any other."""
        if setting != self._failures.source:
            self._failures.source = setting
            self.errors.clear()

    @contextmanager
    def editing(self, bucket: int) -> Iterator[Histories]:
        """Yield the bucket's histories, and write them back as the block leaves them."""
        part = part_name(bucket)
        histories = _by_ticker(self.table.read_part(part))
        yield histories
        if histories:
            ordered = [histories[ticker] for ticker in sorted(histories)]
            at_odds = pa.array(np.concatenate([contradictions(history) for history in ordered]))
            rows = pa.concat_tables(ordered).combine_chunks()
            self.table.write_part(part, with_column(rows, "contradictory", at_odds))
            self._note_coverage(part, self.table.version(part), histories)

    def save(self) -> None:
        """Write the last days and the errors. Create the table if it has no file yet."""
        self.table.create()
        self._coverage.save()
        self._failures_file.save(self._failures)

    def _note_coverage(self, part: str, version: str, histories: Histories) -> None:
        """Note the day of each ticker's last bar in this version of a part."""
        last_days = {ticker: last_day(history) for ticker, history in histories.items() if history}
        self._coverage.record(part, version, last_days)


def _by_ticker(rows: pa.Table) -> Histories:
    """Split rows that are grouped by ticker into histories."""
    return {ticker: rows[span] for ticker, span in ticker_slices(rows["ticker"]).items()}
