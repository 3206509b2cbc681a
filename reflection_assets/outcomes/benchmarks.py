"""The benchmarks' prices, loaded once for all the buckets of tickers that a step measures."""

import threading

from reflection_assets.domain.benchmarks import benchmark_of, possible_benchmarks
from reflection_assets.home import Home
from reflection_assets.outcomes.returns.session_grid import Benchmark
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.store import PriceStore
from reflection_assets.storage.tables import bucket_in, bucket_of, part_name


class Benchmarks:
    """The benchmarks of one home, as they were known at the second `now`. Threads may share it."""

    def __init__(self, home: Home, now: int) -> None:
        self._settings = home.settings
        self._now = now
        self._prices = PriceStore(home)
        self._loaded: dict[str, Benchmark] = {}
        self._loading = threading.Lock()
        returns = home.settings.returns
        stored = possible_benchmarks(returns.benchmark, returns.benchmarks) & self._prices.last_days().keys()
        self._versions = [self._prices.table.version(part_name(bucket_of(name))) for name in sorted(stored)]

    def prices_behind(self, part: str) -> list[str]:
        """Return the versions of the prices that a part's decisions are measured with."""
        return [self._prices.table.version(part_name(bucket_in(part))), *self._versions]

    def named(self, name: str) -> Benchmark:
        """Return the benchmark that has this ticker."""
        with self._loading:
            if name not in self._loaded:
                bars = Bars(self._prices.table, bucket_of(name), self._now)
                self._loaded[name] = Benchmark(name, bars, self._settings.prices.vouched)
            return self._loaded[name]

    def of_ticker(self, ticker: str) -> Benchmark:
        """Return the benchmark that the ticker is measured against."""
        returns = self._settings.returns
        return self.named(benchmark_of(ticker, returns.benchmark, returns.benchmarks))
