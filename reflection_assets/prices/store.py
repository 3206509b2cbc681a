"""The `price_histories` table: what it covers, and how deliveries enter it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from reflection_assets.home import Home
from reflection_assets.prices.bars import ticker_slices
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import part_name


def as_price_rows(columns: Mapping[str, Any]) -> pa.Table:
    return PRICE_HISTORIES.build({**columns, "unchecked_join": np.zeros(len(columns["date"]), bool)})


class PriceStore:
    """To write, hold the table's lock from before making one until after `save`."""

    def __init__(self, home: Home) -> None:
        self._warehouse = home.warehouse
        self.table = home.warehouse.table(PRICE_HISTORIES)
        self.state = home.warehouse.load_state(PRICE_HISTORIES.name)
        self.state.setdefault("errors", {})
        noted = self.state.get("parts", {})
        self.state["parts"] = {
            part: noted[part] if noted.get(part, {}).get("signature") == current else self._note(part)
            for part, current in self.table.signatures().items()
        }
        if self.state["parts"] != noted:  # a part was lost or replaced, so no file counts as read
            self.state.pop("files", None)

    @property
    def errors(self) -> dict[str, str]:
        """Why the last attempt to get a ticker's prices failed."""
        return self.state["errors"]

    def last_days(self) -> dict[str, int]:
        return {ticker: day for part in self.state["parts"].values() for ticker, day in part["last"].items()}

    def histories(self, bucket: int) -> dict[str, pa.Table]:
        rows = self.table.read_part(part_name(bucket))
        return {ticker: rows[span] for ticker, span in ticker_slices(rows["ticker"]).items()}

    def write(self, bucket: int, histories: Mapping[str, pa.Table]) -> None:
        if histories:
            part = part_name(bucket)
            rows = pa.concat_tables([histories[ticker] for ticker in sorted(histories)]).combine_chunks()
            self.table.write_part(part, rows)
            if rows.num_rows:
                self.state["parts"][part] = self._note(part, rows)

    def save(self) -> None:
        self.table.create()
        self._warehouse.save_state(PRICE_HISTORIES.name, self.state)

    def _note(self, part: str, rows: pa.Table | None = None) -> dict[str, Any]:
        signature = self.table.signature(part)
        rows = self.table.read_part(part, ["ticker", "date"], dictionary=["ticker"]) if rows is None else rows
        days = integers(rows["date"])
        last = {ticker: int(days[span.stop - 1]) for ticker, span in ticker_slices(rows["ticker"]).items()}
        return {"signature": signature, "last": last}
