"""All that was known of some calls when they were made: what features are read from."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.reference import Reference
from reflection_assets.calls.text_column import TextColumn, as_cell, one_line
from reflection_assets.decisions.extra import read_extra
from reflection_assets.outcomes.contexts.indicators import REPORTED
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.tabular.headers import exact_key

FeatureValues = np.ndarray | TextColumn  # a number for each call with NaN for none, or a text for each
Measure = Callable[[Behaviour, pl.DataFrame], pl.Series]  # a method of `Behaviour`
# The stored columns that features read, beyond those of the frame of calls.
FEATURE_COLUMNS = ["text", "extra", "stop", *REPORTED]
_LONGEST_NAME = 60


class _OwnColumns(NamedTuple):
    """The user's own columns, by a key that ignores the case and the spacing of their names."""

    extras: TextColumn  # each call's `extra`
    cells: dict[str, dict[int, str]]  # by key, then by the place of an `extra` among `extras.texts`
    names: dict[str, str]  # by key, as the first call with the column spelled it


class EntryFacts:
    """Some rows of the frame of calls with the FEATURE_COLUMNS, and the means to look up more about them.

    `behaviour` takes a measure, and returns its value for each of the calls.
    """

    def __init__(
        self,
        calls: pl.DataFrame,
        behaviour: Callable[[Measure], pl.Series],
        reference: Reference,
        markets: LiveMarkets,
    ) -> None:
        self.calls = calls
        self.behaviour = behaviour
        self.reference = reference
        self._markets = markets
        self._kept: dict[object, FeatureValues] = {}

    def kept(self, key: object, read: Callable[["EntryFacts"], FeatureValues]) -> FeatureValues:
        """Return what `read` gives for these calls. It is called only once for each key."""
        if key not in self._kept:
            self._kept[key] = read(self)
        return self._kept[key]

    def number(self, name: str) -> np.ndarray:
        """Return a column of the calls as floats, with NaN for null."""
        return self.calls[name].cast(pl.Float64).to_numpy()

    def text(self, name: str) -> TextColumn:
        """Return a column of the calls as text."""
        return TextColumn.of(self.calls[name])

    @cached_property
    def tickers(self) -> TextColumn:
        """Each call's ticker."""
        return self.text("ticker")

    @cached_property
    def days(self) -> np.ndarray:
        """Each call's date, in days since 1970."""
        return self.calls["date"].to_physical().to_numpy()

    @cached_property
    def direction(self) -> np.ndarray:
        """1 for each long call, and -1 for each short one."""
        return self.calls["direction"].to_numpy()

    @cached_property
    def decided_at(self) -> np.ndarray:
        """When each call was made, in seconds."""
        return self.calls["decided_at"].to_numpy()

    def benchmark_trend(self) -> np.ndarray:
        """Return 1 for each call whose benchmark was at or above its 50-day average, -1 if below, or NaN."""
        benchmarks = np.array([self._markets.benchmark_of(ticker) for ticker in self.tickers.texts])
        trend = np.full(len(self.calls), np.nan)
        for benchmark in set(benchmarks):
            uses_it = (benchmarks == benchmark)[self.tickers.codes]
            trend[uses_it] = self._markets.at(str(benchmark), self.decided_at[uses_it])["trend"]
        return trend

    def own(self, name: str) -> TextColumn:
        """Return one of the user's own columns, whatever the case or spacing of its name."""
        extras = self._own.extras
        texts = {"": 0}
        codes = np.zeros(len(extras.texts), np.int32)
        for place, cell in self._own.cells.get(_key(name), {}).items():
            codes[place] = texts.setdefault(cell, len(texts))
        return TextColumn(codes[extras.codes], list(texts))

    @property
    def own_names(self) -> list[str]:
        """The names of the user's own columns, as the first call with each spelled it."""
        return list(self._own.names.values())

    @cached_property
    def _own(self) -> _OwnColumns:
        """The user's own columns, read once from each distinct `extra`."""
        own = _OwnColumns(self.text("extra"), defaultdict(dict), {})
        for place, extra in enumerate(own.extras.texts):
            for name, value in read_extra(extra).items():
                key = _key(name)
                if key not in own.names:
                    own.names[key] = one_line(name)[:_LONGEST_NAME]
                own.cells[key][place] = value if isinstance(value, str) else as_cell(value)
        return own


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    """Return what all spellings of a column's name share."""
    return exact_key(one_line(name)[:_LONGEST_NAME]) or name
