"""The decision log, as a picker uses it. Storing and reading use no network and import no Dagster."""

from collections.abc import Mapping, Sequence
from typing import Any

from reflection_assets.api.arguments import HomeLike, as_home, checked_count, checked_source, cutoff_seconds
from reflection_assets.api.entries import Entry, as_entry
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.domain.clock import When
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.memory.past_context import write_context
from reflection_assets.memory.past_index import ContextIndex


class DecisionLog:
    """A home's decision log. Keep one for many calls: it remembers what it has read.

    `home` is a folder or a bucket's URL; without it, REFLECTION_HOME, or else the current folder.
    """

    def __init__(self, home: HomeLike = None) -> None:
        self._home = as_home(home)
        self._logbook = Logbook(self._home)
        self._context = ContextIndex(self._home, self._logbook.index)

    def store_decision(
        self,
        ticker: str,
        trade_date: When,
        text: str,
        *,
        rating: str | None = None,
        conviction: str | float | None = None,
        source: str = "",
        prompt_version: str | None = None,
        lessons_shown: Sequence[str] | None = None,
        trade_id: str | int | None = None,
        entry: float | None = None,
        size: float | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> bool:
        """Log a pending decision, and return whether it is new. It is False if it is already stored.

        The rating and conviction are read from `text` unless given. `trade_date` may be a timestamp.
        With an `entry` and a `size` it is a trade, and waits for its close. `fields` are your own columns.
        """
        decision = new_entry(
            ticker,
            trade_date,
            text,
            rating=rating,
            conviction=conviction,
            source=source,
            prompt_version=prompt_version,
            lessons_shown=lessons_shown,
            trade_id=trade_id,
            entry=entry,
            size=size,
            fields=fields,
        )
        return self._logbook.store(decision)

    def resolve(self, ticker: str, date: When | None = None) -> list[Entry]:
        """Resolve the ticker's decisions whose holding window has closed, and return them.

        It raises DataFeedError if the ticker has no prices.
        """
        from reflection_assets.api.resolution import resolve_ticker  # only this call needs the steps

        with self._home.writing() as home:
            return resolve_ticker(home, ticker, date).resolved

    def get_past_context(
        self,
        ticker: str,
        n_same: int | None = None,
        n_cross: int | None = None,
        as_of: When | None = None,
        *,
        source: str | None = None,
    ) -> str:
        """Return the past analyses for the next prompt, or "" if there are none.

        `n_same` are of this ticker and `n_cross` of others. They default to the settings, 5 and 3. With a
        `source`, only that source's own are shown.
        """
        self._home.refresh()
        settings = self._home.settings.decision_log
        ticker = normalize_ticker(ticker)
        n_same = checked_count("n_same", settings.same_ticker if n_same is None else n_same)
        n_cross = checked_count("n_cross", settings.cross_ticker if n_cross is None else n_cross)
        cutoff = cutoff_seconds(self._home, as_of)
        same, cross = self._context.newest(ticker, cutoff, n_same, n_cross, checked_source(source))
        return write_context(ticker, same, cross, settings.max_context_chars)

    def load_entries(self) -> list[Entry]:
        """Return the entries of the markdown log, in its order. Imported and rotated ones are in Parquet."""
        self._home.refresh()
        return [as_entry(entry) for entry in self._logbook.index.file.read().entries]

    def get_pending_entries(self) -> list[Entry]:
        """Return the entries of the markdown log that have no outcome yet."""
        return [entry for entry in self.load_entries() if entry["pending"]]
