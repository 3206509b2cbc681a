"""The stand-in's class. TradingAgents measures outcomes and writes reflections, and this adds findings."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from reflection_assets.api import DecisionLog
from reflection_assets.api.arguments import cutoff_seconds
from reflection_assets.decisions.log.format import SEPARATOR, LogEntry, ParsedLog
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.domain.clock import When, parse_when
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.domain.wording import percent
from reflection_assets.errors import ReflectionError
from reflection_assets.findings.past_searches import FIRST_SEARCH
from reflection_assets.home import Home
from reflection_assets.memory.live import live_memory
from reflection_assets.memory.section import findings_section
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tradingagents.home import home_of
from reflection_assets.tradingagents.outcomes import rotate, settle

logger = logging.getLogger(__name__)


class TradingMemoryLog:
    """A memory log that takes TradingAgents' config. Without a `memory_log_path`, its methods do nothing."""

    _SEPARATOR = f"\n\n{SEPARATOR}\n\n"  # callers of the original read it

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        config = config or {}
        path = config.get("memory_log_path")
        self._memory = _Memory(home_of(Path(path).expanduser().resolve(), config)) if path else None
        self._max_entries = config.get("memory_log_max_entries") or 0

    def store_decision(
        self, ticker: str, trade_date: When, final_trade_decision: str, rating: str | None = None
    ) -> None:
        """Log a decision as pending."""
        if self._memory:
            entry = new_entry(ticker, trade_date, final_trade_decision, rating=rating)
            self._memory.logbook.store(entry, spelled=" ".join(ticker.split()))

    def load_entries(self) -> list[dict[str, Any]]:
        """Return the log's entries, in the form that TradingAgents gives them."""
        if not self._memory:
            return []
        log = self._memory.logbook.index.file.read()
        return [_as_theirs(log, entry) for entry in log.entries]

    def get_pending_entries(self) -> list[dict[str, Any]]:
        """Return the entries that have no outcome yet."""
        return [entry for entry in self.load_entries() if entry["pending"]]

    def get_past_context(
        self, ticker: str, n_same: int = 5, n_cross: int = 3, as_of: When | None = None
    ) -> str:
        """Return past analyses, then findings. As in TradingAgents, an `as_of` date knows its own close."""
        if not self._memory:
            return ""
        moment = None if as_of is None else parse_when(as_of)
        if moment and not isinstance(moment, datetime):
            moment += timedelta(days=1)
        past = self._memory.log.get_past_context(ticker, n_same, n_cross, moment)
        return "\n\n".join(filter(None, [past, self._memory.findings(normalize_ticker(ticker), moment)]))

    def update_with_outcome(
        self,
        ticker: str,
        trade_date: When,
        raw_return: float,
        alpha_return: float,
        holding_days: int,
        reflection: str,
        resolution_date: When | None = None,
    ) -> bool:
        """Write one decision's outcome and reflection into the log, and return whether it was pending."""
        figures = {"raw_return": raw_return, "alpha_return": alpha_return, "holding_days": holding_days}
        told = {"reflection": reflection, "resolution_date": resolution_date}
        return self._settle([{"ticker": ticker, "trade_date": trade_date, **figures, **told}])

    def batch_update_with_outcomes(self, updates: Sequence[Mapping[str, Any]]) -> None:
        """Write several outcomes at once, and then rotate old entries out if the config limits the log."""
        self._settle(updates)

    def _settle(self, updates: Sequence[Mapping[str, Any]]) -> bool:
        """Do the work of both updates, and return whether an outcome was written."""
        if not (self._memory and updates):
            return False
        has_written = settle(self._memory.home, updates)
        if self._max_entries > 0:
            rotate(self._memory.home, self._max_entries)
        return has_written

    @contextmanager
    def settling(self, wait: bool = True) -> Iterator[bool]:
        """Hold a lock for one pass over the pending entries, so that no reflection is paid for twice.

        The block is given whether the lock is held, which it may not be if it does not `wait`.
        """
        is_held = True
        with ExitStack() as stack:
            try:
                if self._memory:
                    stack.enter_context(FileLock(f"{self._memory.home.log_path}.settle", blocking=wait))
            except Timeout:
                is_held = False
            yield is_held


class _Memory:
    """The home behind a `TradingMemoryLog` that has a path, with its log and its findings."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.log = DecisionLog(home)
        self.logbook = Logbook(home)
        self._memory = live_memory(home, self.logbook)
        self._searched: object = None  # the log's resolved entries, which are one object until they change

    def findings(self, ticker: str, as_of: When | None) -> str:
        """Return the section of a prompt that gives the findings which stood at `as_of`."""
        self._search()
        cutoff = cutoff_seconds(self.home, as_of)
        standing = self._memory.standing(cutoff)
        return findings_section(ticker, standing, self._memory.findings_in_market(ticker, cutoff))

    def _search(self) -> None:
        """Search for findings after new outcomes, once there are enough.

        Only this asks for prices, and it calls no model.
        """
        self.logbook.index.refresh()
        resolved = self.logbook.index.resolved
        if resolved is self._searched:
            return
        self._searched = resolved
        if max(len(resolved), self.home.warehouse.table(DECISION_ENTRIES).row_count()) < FIRST_SEARCH:
            return
        from reflection_assets.pipeline.runs import THROUGH_FINDINGS, run_steps

        try:
            run_steps(self.home, THROUGH_FINDINGS)  # no reflection, so the log stays as it is
        except ReflectionError as error:
            logger.warning("The findings stay as they were. %s", error)


def _as_theirs(log: ParsedLog, entry: LogEntry) -> dict[str, Any]:
    """Return an entry in the form that TradingAgents gives it.

    The ticker is as it was typed, since TradingAgents compares it with its own spelling.
    """
    outcome = entry.outcome
    return {
        "date": entry.date.isoformat(),
        "ticker": log.content[entry.place.start : entry.place.tag_end].split("|")[1].strip(),
        "rating": entry.rating,
        "pending": outcome is None,
        "raw": outcome and percent(outcome.raw_return),
        "alpha": outcome and ("n/a" if outcome.alpha is None else percent(outcome.alpha)),
        "holding": outcome and f"{outcome.days}d",
        "resolved": outcome and outcome.resolved_on and outcome.resolved_on.isoformat(),
        "decision": entry.text.strip(),
        "reflection": outcome.reflection.strip() if outcome else "",
    }
