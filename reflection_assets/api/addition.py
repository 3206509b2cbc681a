"""Logs one decision as a person types it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from reflection_assets.api.draft import as_draft
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import local_day, new_entry
from reflection_assets.decisions.log.thesis import ThesisFields, compose_thesis
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.ratings import REVIEW, find_rating, read_rating
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.memory.check import Check
from reflection_assets.memory.live import live_memory
from reflection_assets.outcomes.cutoffs import decision_cutoffs


class Effect(Enum):
    LOGGED = auto()
    REPLACED = auto()
    ALREADY_STORED = auto()


@dataclass(frozen=True)
class Added:
    decision: LogEntry
    effect: Effect
    is_in_future: bool
    check: Check


def add_decision(
    home: Home,
    ticker: str,
    thesis: str,
    fields: ThesisFields,
    *,
    rating: str | None = None,
    date: str | None = None,
    source: str = "",
    trade_id: str | None = None,
    size: float | None = None,
    own_fields: Mapping[str, str] | None = None,
    replace: bool = False,
) -> Added:
    """The rating defaults to the thesis's, and the date to now. `fields` are written above the thesis."""
    call = read_rating(rating) if rating else find_rating(thesis)
    if call == REVIEW:
        typed = f"{rating!r} is not a rating" if rating else "No rating was given"
        raise InputError(f"{typed}. Write Buy, Overweight, Hold, Underweight or Sell after the ticker.")
    for name, level in {"entry": fields.entry, "target": fields.target, "stop": fields.stop}.items():
        if level is not None and not 0 < level < math.inf:
            raise InputError(f"--{name} must be a positive price, not {level:g}.")
    if fields != ThesisFields():
        thesis = compose_thesis(normalize_ticker(ticker), call, thesis, fields)
    now = home.now().replace(microsecond=0)
    decision = new_entry(
        ticker,
        date or now,
        thesis,
        rating=rating,
        source=source,
        trade_id=trade_id,
        size=size,
        fields=own_fields,
    )
    logbook = Logbook(home)
    if not date:
        decision = logbook.as_first_made(decision)
    draft = as_draft(decision, own_fields)
    decided_at = min(decision_cutoffs(draft)[0], seconds(now))
    check = live_memory(home, logbook).check(draft, int(decided_at))
    if replace and logbook.conflicts_with(decision):
        from reflection_assets.decisions.step import replace_decision  # a plain add does without the steps
        from reflection_assets.pipeline.runs import derive

        replace_decision(home, decision)
        derive(home)
        effect = Effect.REPLACED
    else:
        effect = Effect.LOGGED if logbook.store(decision) else Effect.ALREADY_STORED
    return Added(decision, effect, is_in_future=decision.date > local_day(decision.ticker, now), check=check)
