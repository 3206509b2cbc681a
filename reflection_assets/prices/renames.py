"""Shows each ticker of a renamed company with the company's whole history.

The stored bars stay as they are.
"""

from collections.abc import Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.actions import Actions
from reflection_assets.home import Home
from reflection_assets.prices.stitch import join_renamed
from reflection_assets.reference.actions import actions_of
from reflection_assets.storage.arrays import with_column
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.tables import StoredTable, bucket_of, part_name


def price_table(home: Home) -> StoredTable:
    """Return `price_histories` as everything that measures must read it."""
    stored = home.warehouse.table(PRICE_HISTORIES)
    actions = actions_of(home)
    return _JoinedPrices(stored, actions) if actions.renames else stored


class _JoinedPrices(StoredTable):
    """The table of prices, in which all the tickers of one company have the same bars. It is only read."""

    def __init__(self, stored: StoredTable, actions: Actions) -> None:
        super().__init__(stored.folder, stored.spec)
        self._stored = stored
        self._actions = actions

    def version(self, part: str) -> str:
        """Return a hash of the part, and of the renames and the other parts that its histories come from."""
        names = [name for ticker in self._renamed_in(part) for name in self._actions.names_of(ticker)]
        sources = [(self._actions.renames.get(name), self._stored.version(_part_of(name))) for name in names]
        return fingerprint(self._stored.version(part), sources) if sources else self._stored.version(part)

    def read_part(
        self, part: str, columns: Sequence[str] | None = None, *, dictionary: Sequence[str] = ()
    ) -> pa.Table:
        """Return the part with whole histories for its renamed tickers."""
        renamed = self._renamed_in(part)
        if not renamed:
            return self._stored.read_part(part, columns, dictionary=dictionary)
        read = cache(lambda name: self._stored.read_part(name, self.spec.schema.names))
        histories = [read(part).filter(~pc.field("ticker").isin(renamed))]
        for ticker in renamed:
            *earlier, _ = names = self._actions.names_of(ticker)
            history, *later = (read(_part_of(name)).filter(pc.field("ticker") == name) for name in names)
            for name, new in zip(earlier, later, strict=True):
                history = join_renamed(history, new, self._actions.renames[name].day)
            histories.append(with_column(history, "ticker", pa.repeat(ticker, len(history))))
        return pa.concat_tables(histories).sort_by("ticker").select(columns or self.spec.schema.names)

    def _renamed_in(self, part: str) -> list[str]:
        """Return the tickers of renamed companies that belong in a part."""
        return [ticker for ticker in self._actions.companies if _part_of(ticker) == part]


def _part_of(ticker: str) -> str:
    """Return the part that holds a ticker's own bars."""
    return part_name(bucket_of(ticker))
