"""What a picker calls. Storing and reading use no network and import no Dagster."""

import math
import os
from collections.abc import Sequence
from itertools import islice
from typing import TypedDict

from reflection_assets.decisions.closes import RecordedClose, record_close
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import entry_of, local_day, new_entry, outcome_of, row_of
from reflection_assets.decisions.lookup import rows_of_decisions, scope_of
from reflection_assets.domain.clock import When, cutoff, day_number, seconds
from reflection_assets.domain.keys import DecisionKey, as_rows, normalize_source
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.lessons.history import Lesson
from reflection_assets.lessons.memory import Memory
from reflection_assets.lessons.vft import shown_lessons, write_section
from reflection_assets.reflection.past.block import write_context
from reflection_assets.reflection.past.index import ContextIndex
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.reflections import REFLECTIONS

HomeLike = Home | str | os.PathLike[str] | None


class Entry(TypedDict):
    """A decision. The last four are None while it is pending. Returns are fractions."""

    date: str
    ticker: str
    source: str
    rating: str
    conviction: float | None
    decision: str
    pending: bool
    raw_return: float | None
    alpha: float | None
    holding_days: int | None
    reflection: str | None


class DecisionLog:
    """A home's decision log. Keep one for many calls: it remembers what it has read.

    `home` is a folder; without it, REFLECTION_HOME, or else the current folder.
    """

    def __init__(self, home: HomeLike = None) -> None:
        self._home = _open(home)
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
    ) -> bool:
        """Logs a pending decision. False if its date, ticker and source are already stored.

        The rating and conviction are read from `text` unless given. `trade_date` may be a timestamp.
        """
        entry = new_entry(
            ticker,
            trade_date,
            text,
            rating=rating,
            conviction=conviction,
            source=source,
            prompt_version=prompt_version,
            lessons_shown=lessons_shown,
        )
        return self._logbook.store(entry)

    def resolve(self, ticker: str, date: When | None = None) -> list[Entry]:
        """Resolves the ticker's decisions whose window has closed, and returns them.

        Raises DataFeedError if it has no prices.
        """
        return resolve_entries(self._home, ticker, date)

    def get_past_context(
        self, ticker: str, n_same: int | None = None, n_cross: int | None = None, as_of: When | None = None
    ) -> str:
        """Past analyses for the next prompt, or "". The counts default to the settings, 5 and 3."""
        settings, ticker = self._home.settings.decision_log, normalize_ticker(ticker)
        n_same = _count("n_same", settings.same_ticker if n_same is None else n_same)
        n_cross = _count("n_cross", settings.cross_ticker if n_cross is None else n_cross)
        same, cross = self._context.newest(ticker, _cutoff(self._home, as_of), n_same, n_cross)
        return write_context(ticker, same, cross, settings.max_context_chars)

    def load_entries(self) -> list[Entry]:
        """The entries of the markdown log, in its order. Imported and rotated ones are in Parquet."""
        return [_as_dict(entry) for entry in self._logbook.index.file.read().entries]

    def get_pending_entries(self) -> list[Entry]:
        return [entry for entry in self.load_entries() if entry["pending"]]


class ReviewAgent:
    """A home's lesson memory. Keep one for many calls: it remembers what it has read."""

    def __init__(self, home: HomeLike = None) -> None:
        self._home = _open(home)
        self._logbook = Logbook(self._home)
        self._memory = Memory(self._home, self._logbook)

    def get_similar_lessons(self, ticker: str, as_of: When | None = None, limit: int = 5) -> list[Lesson]:
        """The lessons that match the ticker's market, best first."""
        advice = self._memory.advice(normalize_ticker(ticker), _cutoff(self._home, as_of))
        return list(islice(advice.lessons, _count("limit", limit)))

    def vft_section(self, ticker: str, as_of: When | None = None) -> str:
        """The best lessons, without repeats, as a section for a prompt, or ""."""
        ticker = normalize_ticker(ticker)
        advice = self._memory.advice(ticker, _cutoff(self._home, as_of))
        return write_section(
            ticker, advice.market, shown_lessons(advice.lessons), self._home.settings.review_agent
        )

    def record_close(
        self,
        ticker: str,
        trade_date: When,
        exit_date: When,
        entry_price: float,
        exit_price: float,
        *,
        source: str = "",
    ) -> None:
        """Records a stored decision's real exit, which replaces its default window."""
        ticker = normalize_ticker(ticker)
        day, exit_day = local_day(ticker, trade_date), local_day(ticker, exit_date)
        key = DecisionKey(day, ticker, normalize_source(source))
        if not day <= exit_day <= local_day(ticker, self._home.now()):
            raise InputError(
                f"The exit date {exit_day} must lie between the decision's date, {day}, and today."
            )
        prices = _price("entry_price", entry_price), _price("exit_price", exit_price)
        if key not in self._logbook:
            raise InputError(
                f"No decision {key.id} is stored. Store it first, with the same date and source."
            )
        record_close(self._home, RecordedClose(key.id, ticker, day_number(exit_day), *prices))


def resolve_entries(home: Home, ticker: str, date: When | None, *, upgrade: bool = False) -> list[Entry]:
    from reflection_assets.operations.pipeline import (
        resolve_scope,  # storing and reading do without its imports
    )

    keys = resolve_scope(home, scope_of([ticker], date, date), upgrade=upgrade)
    decisions, reflections = (
        rows_of_decisions(home.warehouse.table(spec), as_rows(keys)).to_pylist()
        for spec in (DECISION_ENTRIES, REFLECTIONS)
    )
    outcomes = {row["decision_id"]: outcome_of(row) for row in reflections}
    return [_as_dict(entry_of(row, outcomes.get(row["decision_id"]))) for row in decisions]


def _open(home: HomeLike) -> Home:
    return home if isinstance(home, Home) else Home.open(home)


def _cutoff(home: Home, as_of: When | None) -> int:
    now = home.now()
    return seconds(now if as_of is None else min(now, cutoff(as_of, home.settings.timezone)))


def _count(name: str, value: int) -> int:
    if value < 0:
        raise InputError(f"{name} must be 0 or more, not {value}.")
    return value


def _price(name: str, value: float) -> float:
    try:
        price = float(value)
    except (TypeError, ValueError):
        price = math.nan
    if not 0 < price < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return price


def _as_dict(entry: LogEntry) -> Entry:
    outcome = entry.outcome
    return Entry(
        date=entry.date.isoformat(),
        ticker=entry.ticker,
        source=entry.notes.source,
        rating=entry.rating,
        conviction=row_of(entry)["conviction"],
        decision=entry.text,
        pending=outcome is None,
        raw_return=outcome.raw_return if outcome else None,
        alpha=outcome.alpha if outcome else None,
        holding_days=outcome.days if outcome else None,
        reflection=outcome.reflection if outcome else None,
    )
