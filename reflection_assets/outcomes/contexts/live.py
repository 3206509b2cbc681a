"""The stored prices for a long-lived reader: kept in memory, and current with the files."""

import threading

import numpy as np

from reflection_assets.domain.benchmarks import benchmark_of
from reflection_assets.domain.clock import NEVER
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.market import MarketIndicators
from reflection_assets.prices.renames import price_table
from reflection_assets.reference.benchmarks import settings_with_benchmarks
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import bucket_of, part_name
from reflection_assets.storage.watch import TableWatch


class LiveMarkets:
    """Gives the indicators of any ticker, and loads a bucket's prices again when their file changes.

    Threads may share it.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._prices = TableWatch(home.warehouse.table(PRICE_HISTORIES))
        self._guard = threading.Lock()
        self._loaded: dict[int, tuple[str | None, MarketIndicators]] = {}  # by bucket, with its version

    def indicators_of(self, ticker: str) -> MarketIndicators:
        """Return the indicators of the bucket that holds the ticker."""
        bucket = bucket_of(ticker)
        with self._guard:
            version = self._prices.versions().get(part_name(bucket))
            if self._home.settings.reference.actions:  # a renamed company's bars come from other parts too
                version = price_table(self._home).version(part_name(bucket))
            if bucket not in self._loaded or self._loaded[bucket][0] != version:
                self._loaded[bucket] = (version, MarketIndicators(self._home, bucket, NEVER))
            return self._loaded[bucket][1]

    def at(self, ticker: str, cutoffs: np.ndarray) -> dict[str, np.ndarray]:
        """Return the ticker's figures at each cutoff, as `MarketIndicators.at` does."""
        return self.indicators_of(ticker).at(ticker, cutoffs)

    def benchmark_of(self, ticker: str) -> str:
        """Return the name of the benchmark that the ticker is measured against."""
        returns = settings_with_benchmarks(self._home).returns
        return benchmark_of(ticker, returns.benchmark, returns.benchmarks)
