"""The splits that the stored prices list, and that a ledger's own rows may lack."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.adjustments import Split
from reflection_assets.decisions.ledger.fifo import Fill
from reflection_assets.home import Home
from reflection_assets.storage.arrays import integers, numbers
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import part_name


class SplitHistory:
    """One ticker's splits, with its closes, which are adjusted for all of them."""

    def __init__(self, bars: pa.Table) -> None:
        self._days = integers(bars["date"])
        self._closes = numbers(bars["close"])
        ratios = numbers(bars["splits"])
        self.splits = list(map(Split, self._days[ratios > 0].tolist(), ratios[ratios > 0].tolist()))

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
    """Return the history of each of the bucket's tickers that has had a split."""
    prices = home.warehouse.table(PRICE_HISTORIES)
    bars = prices.read_part(part_name(bucket), ["ticker", "date", "close", "splits"])
    tickers = bars["ticker"].filter(pc.greater(bars["splits"], 0)).unique().to_pylist()
    return {ticker: SplitHistory(bars.filter(pc.field("ticker") == ticker)) for ticker in tickers}
