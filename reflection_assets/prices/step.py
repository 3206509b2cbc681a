"""Brings `price_histories` up to date from the configured source."""

import pyarrow as pa

from reflection_assets.errors import DataFeedError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.prices.files.source import load_price_files
from reflection_assets.prices.store import PriceStore
from reflection_assets.prices.yahoo.source import fetch_missing
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import Summary


def uses_yahoo(home: Home) -> bool:
    return home.settings.prices.source.lower() == "yahoo"


def update_prices(home: Home, *, scope: Scope = EVERYTHING, refresh: bool = False) -> Summary:
    """`refresh` gets whole histories again, to pick up a source's corrections."""
    with home.warehouse.lock(PRICE_HISTORIES.name):
        store = PriceStore(home)
        try:
            if uses_yahoo(home):
                work = {"tickers_fetched": fetch_missing(home, store, scope, refresh=refresh)}
            else:
                work = {"files_read": load_price_files(home, store, refresh=refresh)}
        except DataFeedError:
            store.save()  # the errors are the pending picks' reasons
            raise
        store.save()
    pa.default_memory_pool().release_unused()
    return {
        "rows": store.table.row_count(),
        "tickers": len(store.last_days()),
        "failed": len(store.errors),
        **work,
    }
