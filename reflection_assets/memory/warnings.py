"""The few points of the diagnosis that a prompt is told: what a picker's own trades warn of."""

from functools import lru_cache

import polars as pl
from polars import col

from reflection_assets.calls.frame import FRAME_TABLES, as_of, load_calls
from reflection_assets.calls.sources import source_key, spellings_of
from reflection_assets.diagnosis import decision_facts
from reflection_assets.diagnosis.catalog import POINTS, rows_of
from reflection_assets.diagnosis.columns import (
    as_diagnosed,
    has_trades,
)
from reflection_assets.diagnosis.record import IS_TRADE, Record
from reflection_assets.diagnosis.what_ifs import TRIED_RULES
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.watch import TableWatch, kept_until_changed

_TOLD = 3
_NEWEST_TRADES = 5000  # which bounds the time that a prompt waits
_NAMES = [function.__name__ for function in POINTS if function.__module__ != decision_facts.__name__]


class TradeWarnings:
    """Gives the warnings as of a cutoff. Each answer is kept until a table changes."""

    def __init__(self, home: Home) -> None:
        self._home = home
        watches = [TableWatch(home.warehouse.table(spec)) for spec in (*FRAME_TABLES, FILLS, PRICE_HISTORIES)]
        self._answers = kept_until_changed(
            lambda: [watch.versions() for watch in watches], lambda: lru_cache(maxsize=256)(self._warnings)
        )
        self._has_entries = kept_until_changed(watches[0].versions, self._read_has_entries)

    def __call__(self, cutoff: int, source: str | None) -> list[str]:
        """Return the costliest warnings about one source's trades, or about all."""
        if not self._has_entries():  # a home of picks is spared loading its calls
            return []
        return self._answers()(self._last_change(cutoff), source)

    def _read_has_entries(self) -> bool:
        """Return whether any decision has an entry price, as every trade does."""
        table = self._home.warehouse.table(DECISION_ENTRIES)
        return any(table.has_values(part, "entry") for part in table.parts())

    def _last_change(self, cutoff: int) -> int:
        """Return a moment at which the same was known as at the cutoff, and that nearby cutoffs share.

        That is the last decision or result, or else the last quarter of an hour, at which sessions end.
        """
        instants = load_calls(self._home).select("decided_at", "known_at", "alpha_known_at", "due_at")
        latest = instants.select(pl.max_horizontal(pl.all().filter(pl.all() <= cutoff).max())).item()
        return max(latest or 0, cutoff - cutoff % 900)

    def _warnings(self, moment: int, source: str | None) -> list[str]:
        """Diagnose the newest trades as of a moment."""
        home = self._home
        calls = as_of(load_calls(home), moment)
        if source is not None:
            aliases = home.settings.imports.aliases
            names = spellings_of(source_key(source, aliases), calls["source"].unique(), aliases)
            calls = calls.filter(col("source").is_in(names))
        calls = calls.filter(col("stake").is_not_null() | IS_TRADE)
        calls = calls.filter(col("decided_at") >= col("decided_at").top_k(_NEWEST_TRADES).min())
        if not has_trades(calls):
            return []
        record = Record(as_diagnosed(home, calls, TRIED_RULES, moment), home.settings)
        return [row["text"] for row in rows_of(record, _NAMES) if row["warns"]][:_TOLD]
