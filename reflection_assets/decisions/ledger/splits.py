"""The splits that the stored prices list, and that a ledger's own rows may lack."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.adjustments import Split
from reflection_assets.decisions.ledger.fifo import Fill
from reflection_assets.home import Home
from reflection_assets.storage.arrays import integers, numbers
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import part_name


class SplitHistory:
    """One ticker's splits, with its closes, which are adjusted for all of them."""

    def __init__(self, days: np.ndarray, closes: np.ndarray, ratios: np.ndarray) -> None:
        self._days = days
        self._closes = closes
        self.splits = [
            Split(int(day), float(ratio))
            for day, ratio in zip(days[ratios > 0], ratios[ratios > 0], strict=True)
        ]

    def missing_from(self, fills: Sequence[Fill]) -> list[Split]:
        """Return the splits for which the broker has not restated the last fill before them."""
        missing = []
        for split in self.splits:
            earlier = [fill for fill in fills if fill.day < split.day and fill.price > 0]
            if earlier:
                last = earlier[-1]
                close = self._closes[max(int(self._days.searchsorted(last.day, "right")) - 1, 0)]
                since = np.prod([other.ratio for other in self.splits if other.day > last.day])
                as_quoted = np.log(last.price / (close * since))
                if abs(as_quoted) < abs(as_quoted + np.log(split.ratio)):
                    missing.append(split)
        return missing


def split_histories(home: Home, bucket: int) -> Mapping[str, SplitHistory]:
    """Return those of the bucket's tickers that have had a split."""
    bars = home.warehouse.table(PRICE_HISTORIES).read_part(
        part_name(bucket), ["ticker", "date", "close", "splits"]
    )
    histories = {}
    for ticker in bars["ticker"].filter(pc.greater(bars["splits"], 0)).unique().to_pylist():
        own = bars.filter(pc.field("ticker") == ticker)
        histories[ticker] = SplitHistory(integers(own["date"]), numbers(own["close"]), numbers(own["splits"]))
    return histories
