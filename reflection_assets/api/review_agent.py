"""The lesson memory, as a picker and a reader use it."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import polars as pl

from reflection_assets.api import diagnosis
from reflection_assets.api.arguments import (
    HomeLike,
    as_home,
    checked_count,
    checked_number,
    checked_source,
    cutoff_seconds,
)
from reflection_assets.api.draft import draft_of
from reflection_assets.api.exits import Exit, close_decision, find_decision
from reflection_assets.calls import frame
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.diagnosis.comparison import Comparison
from reflection_assets.diagnosis.own_rule import OwnRule, WhatIfResult
from reflection_assets.domain.clock import When, as_moment, cutoff, seconds
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.findings.history import Finding
from reflection_assets.findings.sample import ClosedCalls
from reflection_assets.home import Home
from reflection_assets.lessons.history import Lesson
from reflection_assets.memory.check import Check
from reflection_assets.memory.live import live_memory, source_memories
from reflection_assets.memory.section import with_warnings, write_section
from reflection_assets.memory.warnings import TradeWarnings


class ReviewAgent:
    """A home's lesson memory. Keep one for many calls: it remembers what it has read."""

    def __init__(self, home: HomeLike = None) -> None:
        self._home = as_home(home)
        self._logbook = Logbook(self._home)
        self._memory = live_memory(self._home, self._logbook)
        self._memory_of = source_memories(self._home)
        self._warnings = TradeWarnings(self._home)

    def get_similar_lessons(self, ticker: str, as_of: When | None = None, limit: int = 5) -> list[Lesson]:
        """Return the lessons that match the ticker's market, the best first."""
        self._home.refresh()
        lessons = self._memory.similar_lessons(normalize_ticker(ticker), cutoff_seconds(self._home, as_of))
        return list(islice(lessons, checked_count("limit", limit)))

    def vft_section(self, ticker: str, as_of: When | None = None, *, source: str | None = None) -> str:
        """Return the diagnosis's warnings, the findings and the best lessons for a prompt, or "" without any.

        VFT is verbal fine-tuning: teaching a model through its prompt. With a `source`, all is
        learned from its calls alone.
        """
        self._home.refresh()
        ticker = normalize_ticker(ticker)
        source = checked_source(source)
        memory = self._memory if source is None else self._memory_of(source)
        moment = cutoff_seconds(self._home, as_of)
        section = write_section(ticker, memory.advice(ticker, moment), self._home.settings.review_agent)
        return with_warnings(section.text, self._warnings(moment, source))

    def diagnose(
        self, *, source: str | None = None, account: str | None = None, as_of: When | None = None
    ) -> list[dict[str, Any]]:
        """Return where the money went, as rows of `diagnoses`. Each picker's costliest point is first."""
        self._home.refresh()
        return diagnosis.diagnose(self._home, source, account, as_of)

    def what_if(
        self,
        *,
        stop: str | float | None = None,
        take_profit: str | float | None = None,
        max_days: str | int | None = None,
        equal_size: bool = False,
        daily_loss: str | float | None = None,
        skip: str | None = None,
        source: str | None = None,
        account: str | None = None,
        as_of: When | None = None,
    ) -> WhatIfResult:
        """Return what the record would have been under one rule, such as `stop="5%"`."""
        self._home.refresh()
        rule = OwnRule(stop, take_profit, max_days, equal_size, daily_loss, skip)
        return diagnosis.what_if(self._home, rule, source, account, as_of)

    def compare(self, a: str, b: str, *, by: str | None = None, as_of: When | None = None) -> Comparison:
        """Compare two sources, or two values of `prompt_version`, on the opportunities that both answered."""
        self._home.refresh()
        return diagnosis.compare(self._home, a, b, by, as_of)

    def check(
        self,
        ticker: str,
        rating: str,
        text: str = "",
        *,
        as_of: When | None = None,
        source: str = "",
        conviction: str | float | None = None,
        size: float | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Check:
        """Return whether the findings speak against this call, for it, or neither. It stores nothing.

        `fields` are your own columns. They may hold entry, stop, target, account, regime and prompt_version.
        """
        self._home.refresh()
        when = self._home.now() if as_of is None else cutoff(as_of, self._home.settings.timezone)
        stated = {"source": source, "conviction": conviction, "size": size}
        draft = draft_of(ticker, rating, text, as_moment(seconds(when)), fields, **stated)
        return self._memory.check(draft, cutoff_seconds(self._home, as_of))

    def record_close(
        self,
        ticker: str,
        trade_date: When,
        exit_date: When,
        entry_price: float,
        exit_price: float,
        *,
        source: str = "",
        trade_id: str | int | None = None,
        fees: float | None = None,
    ) -> None:
        """Record a stored decision's real exit. `exit_date` may be a time, and `fees` are of both legs.

        Among several trades of one day, `trade_id` names one; else its time or its entry price does.
        """
        self._home.refresh(at_once=True)
        entry_price = checked_number("entry_price", entry_price)
        key = find_decision(self._logbook, ticker, trade_date, source, trade_id, entry_price)
        close_decision(self._home, self._logbook, key, Exit(exit_date, entry_price, exit_price, fees))


def list_lessons(home: Home, *, everything: bool = False) -> list[Lesson]:
    """Return the lessons that can reach a prompt. `everything` adds those that are retired or refuted."""
    return live_memory(home, Logbook(home)).lessons(seconds(home.now()), everything=everything)


def calls_under(home: Home, finding: Finding) -> list[dict[str, Any]]:
    """Return the calls under a finding that had closed by the home's clock, in the order of closing."""
    closed = ClosedCalls(home, frame.as_of(frame.load_calls(home), seconds(home.now())))
    rows = closed.outcomes["row"].filter(closed.matches([finding.rule])[finding.rule]["is_under"])
    known_at = pl.from_epoch("known_at").dt.replace_time_zone("UTC")
    calls = closed.calls[rows].select("decision_id", known_at, "won", "raw_return", "pnl", "currency")
    return calls.to_dicts()
