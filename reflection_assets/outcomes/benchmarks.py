"""The benchmarks' prices, loaded once for all the buckets of tickers that a step measures."""

import threading

from reflection_assets.domain.benchmarks import benchmark_of, possible_benchmarks
from reflection_assets.home import Home
from reflection_assets.outcomes.returns.session_grid import Benchmark
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.renames import price_table
from reflection_assets.prices.store import PriceStore
from reflection_assets.reference.actions import actions_of
from reflection_assets.reference.benchmarks import settings_with_benchmarks
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.tables import bucket_in, bucket_of, part_name


class Benchmarks:
    """The benchmarks of one home, as they were known at the second `now`. Threads may share it."""

    def __init__(self, home: Home, now: int) -> None:
        self.settings = settings_with_benchmarks(home)
        self._now = now
        self.prices = price_table(home)
        self._loaded: dict[str, Benchmark] = {}
        self._loading = threading.Lock()
        returns = self.settings.returns
        priced = {
            name for ticker in PriceStore(home).last_days() for name in actions_of(home).names_of(ticker)
        }
        stored = possible_benchmarks(returns.benchmark, returns.benchmarks) & priced
        self._versions = [self.prices.version(part_name(bucket_of(name))) for name in sorted(stored)]
        self._versions.append(fingerprint(returns.benchmarks))

    def prices_behind(self, part: str) -> list[str]:
        """Return the versions of the prices that a part's decisions are measured with."""
        return [self.prices.version(part_name(bucket_in(part))), *self._versions]

    def named(self, name: str) -> Benchmark:
        """Return the benchmark that has this ticker."""
        with self._loading:
            if name not in self._loaded:
                bars = Bars(self.prices, bucket_of(name), self._now)
                self._loaded[name] = Benchmark(name, bars, self.settings.prices.vouched)
            return self._loaded[name]

    def of_ticker(self, ticker: str) -> Benchmark:
        """Return the benchmark that the ticker is measured against."""
        returns = self.settings.returns
        return self.named(benchmark_of(ticker, returns.benchmark, returns.benchmarks))
