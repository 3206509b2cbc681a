"""Finds a decision in the log or the table, and appends one to the log only once."""

import logging
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import RecordedClose
from reflection_assets.decisions.log.file import LogFile, LogIndex
from reflection_assets.decisions.log.format import LogEntry, write_entry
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


class Logbook:
    """Every decision of a home: those in the log, and those in the table."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._table = home.warehouse.table(DECISION_ENTRIES)
        self._stored = StoredKeys(self._table)
        self._reflected = StoredKeys(home.warehouse.table(REFLECTIONS))
        self._kept_aside = LogIndex(LogFile(home.kept_aside_path))
        self.index = LogIndex(LogFile(home.log_path))

    def __contains__(self, key: DecisionKey) -> bool:
        """Return whether the log or the table holds a decision with this key."""
        # The log first: rotation takes an entry out of it only once it is in the table.
        self.index.refresh()
        return key in self.index.by_key or key in self._stored

    def has_result(self, key: DecisionKey) -> bool:
        """Return whether the decision has a stored reflection."""
        return key in self._reflected

    def keys_of_day(self, plain: DecisionKey) -> list[DecisionKey]:
        """Return the keys of all decisions with this date, ticker and source."""
        own = [plain] if plain in self else []
        return sorted({*own, *self.index.trades.get(plain, []), *self._stored.trades_of_day(plain)})

    def unimported(self) -> list[DecisionKey]:
        """Return the keys in the log that no run has taken in yet."""
        self.index.refresh()
        return [key for key in self.index.by_key if key not in self._stored]

    def find(self, key: DecisionKey) -> pa.Table:
        """Return the decision as a row of `decision_entries`, imported yet or not, or else no row."""
        self.index.refresh()
        logged = self.index.by_key.get(key)
        return rows_of(logged[:1]) if logged else rows_of_decisions(self._table, as_rows([key]))

    def find_closed(self, close: RecordedClose) -> pa.Table:
        """Return the decision that a recorded close belongs to, as `find` does.

        A close does not hold its decision's date, so the years up to its exit are searched.
        """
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
        return DECISION_ENTRIES.no_rows

    def store(self, entry: LogEntry, spelled: str | None = None) -> bool:
        """Append the entry if its key is new, and return whether it was.

        If the key is taken by other content, the entry is kept aside. `spelled` is another spelling of its
        ticker, for the tag.
        """
        key = entry.key
        shown = replace(entry, ticker=spelled) if spelled else entry
        self._home.refresh(at_once=True)
        self.index.refresh()  # a first, long read must not hold up other writers
        with self.index.file.lock():
            # In a bucket, a claim settles a race with other machines. One that outlived its pick is ignored.
            for claim in (key.id, None):
                if key not in self and self._append(self.index.file, shown, claim):
                    return True
        if self.conflicts_with(entry):
            self._keep_aside(entry)
        return False

    def conflicts_with(self, entry: LogEntry) -> bool:
        """Return whether the entry's key is taken by other content."""
        known = self.find(entry.key)
        return bool(known.num_rows and not same_content(known, rows_of([entry]))[0])

    def as_first_made(self, entry: LogEntry) -> LogEntry:
        """Give the entry the time of the stored decision, if only their times differ.

        It is for an entry whose time came from the clock: the same call made again that day is the same
        decision.
        """
        for time in self.find(entry.key)["time"].to_pylist():
            again = replace(entry, notes=entry.notes.model_copy(update={"time": time}))
            if not self.conflicts_with(again):
                return again
        return entry

    def _append(self, file: LogFile, entry: LogEntry, claim: str | None = None) -> bool:
        """Add the entry to a log, and return False if another machine has just made the same claim."""
        if self._home.bucket:
            return self._home.bucket.append(file.path, write_entry(entry).encode(), claim)
        file.append_holding_lock(entry)
        return True

    def _keep_aside(self, entry: LogEntry) -> None:
        """Append the entry to the second log unless it is there already, and warn of the conflict."""
        file = self._kept_aside.file
        with file.lock():
            self._kept_aside.refresh()
            if entry not in self._kept_aside.by_key.get(entry.key, ()):
                self._append(file, entry)
        logger.warning(
            "%s is stored with other content. The new one is kept aside in %s; `run --replace` lets it win.",
            entry.decision_id,
            self._home.label(file.path),
        )
