"""Brings `price_histories` up to date from the configured source."""

import pyarrow as pa

from reflection_assets.errors import DataFeedError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.prices.source import source_of
from reflection_assets.prices.store import PriceStore
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import Summary


def update_prices(home: Home, *, scope: Scope = EVERYTHING, refresh: bool = False) -> Summary:
    """`refresh` gets whole histories again, to pick up a source's corrections."""
    with home.warehouse.lock(PRICE_HISTORIES.name):
        home.warehouse.table(PRICE_HISTORIES).add_new_columns()
        store = PriceStore(home)
        store.use_source(home.settings.prices.source)
        try:
            work = source_of(home).update(store, scope, refresh=refresh)
        except DataFeedError:
            store.save()  # the errors are the pending picks' reasons
            raise
        store.save()
    pa.default_memory_pool().release_unused()
    counts = {"rows": store.table.row_count(), "tickers": len(store.last_days()), "failed": len(store.errors)}
    return counts | work
