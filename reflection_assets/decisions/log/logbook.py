"""Appends a decision to the log, once."""

import logging
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import RecordedClose
from reflection_assets.decisions.log.file import LogFile, LogIndex
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.decisions.lookup import StoredKeys, rows_of_decisions
from reflection_assets.decisions.merge import same_content
from reflection_assets.domain.clock import from_day_number
from reflection_assets.domain.keys import DecisionKey, as_rows
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.tables import bucket_of, year_of

logger = logging.getLogger(__name__)


def kept_aside_path(home: Home) -> Path:
    """A second log, for entries whose key was already taken by other content."""
    return home.log_path.with_name(f"{home.log_path.stem}.kept_aside.md")


class Logbook:
    """Knows every decision of a home: those in the log, and those in the table."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._table = home.warehouse.table(DECISION_ENTRIES)
        self._stored = StoredKeys(self._table)
        self._reflected = StoredKeys(home.warehouse.table(REFLECTIONS))
        self._kept_aside = LogIndex(LogFile(kept_aside_path(home)))
        self.index = LogIndex(LogFile(home.log_path))

    def __contains__(self, key: DecisionKey) -> bool:
        # The log first: rotation takes an entry out of it only once it is in the table.
        self.index.refresh()
        return key in self.index.by_key or key in self._stored

    def has_result(self, key: DecisionKey) -> bool:
        return key in self._reflected

    def keys_of_day(self, plain: DecisionKey) -> list[DecisionKey]:
        """Of every decision with this date, ticker and source."""
        own = [plain] if plain in self else []
        return sorted({*own, *self.index.trades.get(plain, []), *self._stored.trades_of_day(plain)})

    def unimported(self) -> list[DecisionKey]:
        """The keys in the log that no run has taken in yet."""
        self.index.refresh()
        return [key for key in self.index.by_key if key not in self._stored]

    def find(self, key: DecisionKey) -> pa.Table:
        """The decision as a row of `decision_entries`, imported yet or not. No row if there is none."""
        self.index.refresh()
        logged = self.index.by_key.get(key)
        return rows_of(logged[:1]) if logged else rows_of_decisions(self._table, as_rows([key]))

    def find_closed(self, close: RecordedClose) -> pa.Table:
        """As `find`. A close does not hold its decision's date, so the years up to its exit are searched."""
        self.index.refresh()
        for key in self.index.by_key:
            if key.ticker == close.ticker and key.id == close.decision_id:
                return self.find(key)
        exit_year = from_day_number(close.exit_date).year
        for part in reversed(self._table.parts(bucket_of(close.ticker))):
            if year_of(part) <= exit_year:
                rows = self._table.read_part(part).filter(pc.field("decision_id") == close.decision_id)
                if rows.num_rows:
                    return rows
        return DECISION_ENTRIES.schema.empty_table()

    def store(self, entry: LogEntry, spelled: str | None = None) -> bool:
        """True if its key is new. `spelled` is another spelling of its ticker, for the tag."""
        key = entry.key
        self.index.refresh()  # a first, long read must not hold up other writers
        with self.index.file.lock():
            if key not in self:
                self.index.file.append_holding_lock(replace(entry, ticker=spelled) if spelled else entry)
                return True
        if self.conflicts_with(entry):
            self._keep_aside(entry)
        return False

    def conflicts_with(self, entry: LogEntry) -> bool:
        """Whether its key is taken by other content."""
        known = self.find(entry.key)
        return bool(known.num_rows and not same_content(known, rows_of([entry]))[0])

    def as_first_made(self, entry: LogEntry) -> LogEntry:
        """For an entry stamped by the clock: the same call made again that day is the same decision."""
        for time in self.find(entry.key)["time"].to_pylist():
            again = replace(entry, notes=entry.notes.model_copy(update={"time": time}))
            if not self.conflicts_with(again):
                return again
        return entry

    def _keep_aside(self, entry: LogEntry) -> None:
        file = self._kept_aside.file
        with file.lock():
            self._kept_aside.refresh()
            if entry not in self._kept_aside.by_key.get(entry.key, ()):
                file.append_holding_lock(entry)
        logger.warning(
            "%s is stored with other content. The new one is kept aside in %s; `run --replace` lets it win.",
            entry.decision_id,
            self._home.label(file.path),
        )
