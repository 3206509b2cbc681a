"""Every decision with its market and its result, as arrays: what all of the review reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from reflection_assets.analysis.repeats import call_keys, first_known
from reflection_assets.domain.clock import DAY, NEVER, from_day_number
from reflection_assets.domain.keys import DecisionKey
from reflection_assets.domain.ratings import RATINGS, REVIEW, directions
from reflection_assets.domain.setups import rsi_bands, setup_codes
from reflection_assets.domain.terms import REGIMES
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, codes_in, factorize, integers, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.threads import in_threads

CALL_TABLES = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS)
HIGH_CONVICTION = 0.7
_NAMED = ("ticker", "source", "prompt_version")
_ENTRY_COLUMNS = ("decision_id", "date", "rating", "conviction", *_NAMED)
_RESULT_COLUMNS = ("decision_id", "known_at", "holding_days", "raw_return", "alpha", "won")
_CONTEXT_COLUMNS = ("decision_id", "decided_at", "regime", "rsi", "trend")

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Grouping:
    """Each decision's group, as a position in `names`."""

    codes: np.ndarray
    names: tuple[str, ...]

    def name_of(self, row: int) -> str:
        return self.names[self.codes[row]]


@dataclass(frozen=True)
class Calls:
    """One element per decision, pending ones included. Days and instants are as in `clock`."""

    groups: dict[str, Grouping]  # source, rating, ticker, regime and prompt_version
    day: np.ndarray
    decided_at: np.ndarray
    known_at: np.ndarray  # NEVER while pending
    direction: np.ndarray
    conviction: np.ndarray  # NaN if none was given
    rsi_band: np.ndarray
    setup: np.ndarray
    holding_days: np.ndarray
    raw_return: np.ndarray
    signed_alpha: np.ndarray
    won: np.ndarray  # 1 or 0, and -1 for a Hold or while pending

    @cached_property
    def closed_day(self) -> np.ndarray:
        """The day before the first bare as-of date that knows the result."""
        return np.maximum((self.known_at - 1) // DAY, self.day)

    @cached_property
    def call_key(self) -> np.ndarray:
        return call_keys(self.groups["ticker"].codes, self.day, self.direction)

    @cached_property
    def is_evidence(self) -> np.ndarray:
        return first_known(self.call_key, self.known_at, self.won >= 0)

    def decision_id(self, row: int) -> str:
        ticker, source = self.groups["ticker"].name_of(row), self.groups["source"].name_of(row)
        return DecisionKey(from_day_number(self.day[row]), ticker, source).id


def load_calls(home: Home) -> Calls:
    return load_calls_with(home, (), lambda entries, arrays: {})[0]


def load_calls_with(
    home: Home, columns: tuple[str, ...], measure: Callable[[pa.Table, Arrays], Arrays]
) -> tuple[Calls, Arrays]:
    """Also gives what `measure` makes of more `columns` of each part, so theses need not stay in memory."""
    entry_table, result_table, context_table = (home.warehouse.table(spec) for spec in CALL_TABLES)

    def read(part: str) -> tuple[pa.Table, Arrays, Arrays]:
        entries = entry_table.read_part(part, [*_ENTRY_COLUMNS, *columns])
        results = align(result_table.read_part(part, _RESULT_COLUMNS), entries["decision_id"])
        contexts = align(context_table.read_part(part, _CONTEXT_COLUMNS), entries["decision_id"])
        arrays = _arrays(entries, results, contexts)
        return entries.select(_NAMED), arrays, measure(entries, arrays)

    # A part that does not exist reads as no rows, which gives an empty home its columns.
    names, arrays, measured = zip(*in_threads(read, entry_table.parts() or ["none"]), strict=True)
    joined, named = _join(arrays), pa.concat_tables(names)
    groups = {name: _grouping(named[name]) for name in _NAMED}
    groups["rating"] = Grouping(joined.pop("rating"), (*RATINGS, REVIEW))
    groups["regime"] = Grouping(joined.pop("regime"), REGIMES)
    return Calls(groups, **joined), _join(measured)


def _arrays(entries: pa.Table, results: pa.Table, contexts: pa.Table) -> Arrays:
    day = integers(entries["date"])
    direction = directions(entries["rating"]).astype(np.int8)
    decided_at = integers(contexts["decided_at"], NEVER)
    rsi = numbers(contexts["rsi"])
    return {
        "day": day,
        "decided_at": np.where(decided_at == NEVER, day * DAY, decided_at),
        "known_at": integers(results["known_at"], NEVER),
        "rating": codes_in(entries["rating"], RATINGS, len(RATINGS)).astype(np.int8),
        "regime": codes_in(contexts["regime"], REGIMES, REGIMES.index("unknown")).astype(np.int8),
        "direction": direction,
        "conviction": numbers(entries["conviction"]),
        "rsi_band": rsi_bands(rsi).astype(np.int8),
        "setup": setup_codes(rsi, integers(contexts["trend"], 0)).astype(np.int8),
        "holding_days": integers(results["holding_days"], 0).astype(np.int32),
        "raw_return": numbers(results["raw_return"]),
        "signed_alpha": numbers(results["alpha"]) * direction,
        "won": np.where(direction == 0, -1, integers(results["won"])).astype(np.int8),
    }


def _join(parts: tuple[Arrays, ...]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _grouping(values: pa.ChunkedArray) -> Grouping:
    """Names are sorted, so that ties break the same way whichever other picks are stored."""
    codes, names = factorize(values.fill_null(""))
    order = sorted(range(len(names)), key=names.__getitem__)
    return Grouping(np.argsort(order).astype(np.int32)[codes], tuple(names[position] for position in order))
