"""Brings `price_histories` up to date from the configured source."""

import logging

import pyarrow as pa

from reflection_assets.decisions.closes import recorded_closes, with_closes
from reflection_assets.decisions.trades import TELLING_COLUMNS, is_closed_trade, is_open_trade
from reflection_assets.errors import DataFeedError
from reflection_assets.home import EVERYTHING, Home
from reflection_assets.prices.source import NoPriceFiles, source_of
from reflection_assets.prices.store import PriceStore
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import Summary

logger = logging.getLogger(__name__)


def update_prices(run: Run) -> Summary:
    """Get the missing bars from the source, or whole histories with the option `refresh`."""
    home = run.home
    with home.warehouse.lock(PRICE_HISTORIES.name):
        home.warehouse.table(PRICE_HISTORIES).add_new_columns()
        store = PriceStore(home)
        store.use_source(home.settings.prices.source)
        followed = home.warehouse.state("upstream_prices", dict[str, str | None])
        upstream = (
            {home.settings.prices.asset: run.options.upstream_prices} if home.settings.prices.asset else {}
        )
        # Any bar may have been corrected upstream. Outside Dagster there is no telling whether it was.
        follows = bool(upstream) and run.options.scope == EVERYTHING and source_of(home).is_remote
        follows &= None in upstream.values() or upstream != followed.load()
        try:
            work = source_of(home).update(store, run.options.scope, refresh=run.options.refresh or follows)
            if follows and not store.errors:
                followed.save(upstream)
        except (DataFeedError, NoPriceFiles) as error:
            store.save()  # the errors are the pending picks' reasons
            if not _holds_only_trades(home):
                raise
            cause = str(error).split(". ")[0].rstrip(".")
            logger.warning("%s. Trades are measured from their fills, with no alpha.", cause)
            work = {}
        store.save()
    pa.default_memory_pool().release_unused()
    counts = {"rows": store.table.row_count(), "tickers": len(store.last_days()), "failed": len(store.errors)}
    return counts | work


def _holds_only_trades(home: Home) -> bool:
    """Return whether there are decisions and all are trades, which can be measured without prices."""
    rows = home.warehouse.table(DECISION_ENTRIES).read(["decision_id", *TELLING_COLUMNS, "fees", "exit_time"])
    rows = with_closes(rows, recorded_closes(home))
    return len(rows) > 0 and bool((is_closed_trade(rows) | is_open_trade(rows)).all())
