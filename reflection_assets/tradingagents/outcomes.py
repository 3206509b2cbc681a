"""Writes the outcomes that TradingAgents hands in, and keeps its log short without losing an entry."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.format import Outcome, ParsedLog, splice, with_outcome
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes
from reflection_assets.decisions.log.rows import local_day, rows_of
from reflection_assets.decisions.lookup import rows_of_decisions
from reflection_assets.decisions.merge import same_content
from reflection_assets.domain.limits import MAX_HOLDING_DAYS
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.llm.messages import storable
from reflection_assets.storage.arrays import align, flags
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES


def settle(home: Home, updates: Sequence[Mapping[str, Any]]) -> bool:
    """Write each update into the first pending entry of its date and ticker, or over an outcome of ours.

    Return whether any was written. Updates that are no outcome raise `InputError`, after the others are
    written.
    """
    outcomes = {}
    refused = []
    for update in updates:
        try:
            key, outcome = _read_update(update)
            outcomes[key] = outcome
        except InputError as error:  # the others' reflections are paid for
            refused.append(str(error))

    def edit(log: ParsedLog) -> str:
        own = OwnOutcomes(home).refresh()
        waiting = dict(outcomes)
        edits = []
        for entry in log.entries:
            key = (entry.date, entry.ticker)
            if key in waiting and (entry.outcome is None or own.include(entry.decision_id, entry.outcome)):
                edits.append((entry, with_outcome(log.content, entry, waiting.pop(key))))
        return splice(log.content, edits)

    has_written = LogFile(home.log_path).rewrite(edit)
    if refused:
        raise InputError(" ".join(refused))
    return has_written


def rotate(home: Home, most_resolved: int) -> None:
    """Take the oldest resolved entries out of the log, once the table holds them with their outcomes."""
    from reflection_assets.decisions.step import update_decisions

    file = LogFile(home.log_path)
    if sum(bool(entry.outcome) for entry in file.read().entries) <= most_resolved:
        return
    update_decisions(home)

    def edit(log: ParsedLog) -> str:
        oldest = [entry for entry in log.entries if entry.outcome][:-most_resolved]
        rows = rows_of(oldest)
        stored = align(rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), rows), rows["decision_id"])
        own = OwnOutcomes(home).refresh()
        is_ours = np.array([own.include(entry.decision_id, entry.outcome) for entry in oldest], bool)
        is_safe = same_content(stored, rows) & (flags(stored["logged_days"].is_valid()) | is_ours)
        return splice(log.content, [(entry, "") for entry in compress(oldest, is_safe)])

    file.rewrite(edit)


def _read_update(update: Mapping[str, Any]) -> tuple[tuple[date, str], Outcome]:
    """Return an update's date and ticker, and its outcome. Raises `InputError` if it is no outcome."""
    ticker = normalize_ticker(update["ticker"])
    day = local_day(ticker, update["trade_date"])
    raw_return, alpha, days = (update[name] for name in ("raw_return", "alpha_return", "holding_days"))
    if not _is_number(raw_return) or not _is_number(days) or not 0 <= days <= MAX_HOLDING_DAYS:
        raise InputError(f"{ticker} on {day} stays pending: {raw_return} over {days} days is no outcome.")
    resolved_on = update.get("resolution_date")
    return (day, ticker), Outcome(
        raw_return,
        alpha if _is_number(alpha) else None,
        int(days),
        storable(str(update["reflection"])),
        local_day(ticker, resolved_on) if resolved_on else None,
    )


def _is_number(value: object) -> bool:
    """Return whether the value is a finite number."""
    return isinstance(value, Real) and math.isfinite(value)
