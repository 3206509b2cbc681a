"""All that was known of some calls when they were made: what features are read from."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.reference import Reference
from reflection_assets.calls.text_column import TextColumn, as_cell, one_line
from reflection_assets.decisions.extra import read_extra
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.arrays import integers, numbers
from reflection_assets.tabular.headers import exact_key

Column = np.ndarray | TextColumn  # numbers with NaN for none, or text
_LONGEST_NAME = 60


class EntryFacts:
    """`calls` has columns of the table of calls. `rows` says where each call lies in `conduct`."""

    def __init__(
        self,
        calls: pa.Table,
        conduct: Behaviour,
        rows: np.ndarray,
        reference: Reference,
        markets: LiveMarkets,
    ) -> None:
        self.calls = calls
        self.conduct = conduct
        self.rows = rows
        self.reference = reference
        self._markets = markets
        self._kept: dict[object, Column] = {}

    def kept(self, key: object, read: Callable[["EntryFacts"], Column]) -> Column:
        if key not in self._kept:
            self._kept[key] = read(self)
        return self._kept[key]

    def number(self, name: str) -> np.ndarray:
        return numbers(self.calls[name])

    def text(self, name: str) -> TextColumn:
        return TextColumn.of(self.calls[name])

    @cached_property
    def tickers(self) -> TextColumn:
        return self.text("ticker")

    @cached_property
    def days(self) -> np.ndarray:
        return integers(self.calls["date"])

    @cached_property
    def direction(self) -> np.ndarray:
        return self.conduct.direction[self.rows]

    @cached_property
    def decided_at(self) -> np.ndarray:
        return self.conduct.decided_at[self.rows]

    def benchmark_trend(self) -> np.ndarray:
        benchmarks = np.array([self._markets.benchmark_of(ticker) for ticker in self.tickers.texts])
        trend = np.full(len(self.rows), np.nan)
        for benchmark in set(benchmarks):
            uses_it = (benchmarks == benchmark)[self.tickers.codes]
            trend[uses_it] = self._markets.at(str(benchmark), self.decided_at[uses_it])["trend"]
        return trend

    def own(self, name: str) -> TextColumn:
        """One of the user's own columns, whatever the case or spacing of its name."""
        extras, cells, _ = self._own
        texts = {"": 0}
        codes = np.zeros(len(extras.texts), np.int32)
        for place, cell in cells.get(_key(name), {}).items():
            codes[place] = texts.setdefault(cell, len(texts))
        return TextColumn(codes[extras.codes], list(texts))

    @property
    def own_names(self) -> list[str]:
        """As the first call with each spelled it."""
        return list(self._own[2].values())

    @cached_property
    def _own(self) -> tuple[TextColumn, dict[str, dict[int, str]], dict[str, str]]:
        extras = self.text("extra")
        cells: dict[str, dict[int, str]] = defaultdict(dict)
        names: dict[str, str] = {}
        for place, extra in enumerate(extras.texts):
            for name, value in read_extra(extra).items():
                key = _key(name)
                if key not in names:
                    names[key] = one_line(name)[:_LONGEST_NAME]
                cells[key][place] = value if isinstance(value, str) else as_cell(value)
        return extras, cells, names


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return exact_key(one_line(name)[:_LONGEST_NAME]) or name
