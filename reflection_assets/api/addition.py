"""Logs one decision as a person types it."""

import math
from collections.abc import Mapping
from typing import Literal

from reflection_assets.api.draft import as_draft
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.thesis import ThesisFields, compose_thesis
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.ratings import REVIEW, find_rating, read_rating
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.memory.check import Check
from reflection_assets.memory.live import live_memory
from reflection_assets.outcomes.cutoffs import decision_cutoffs

Effect = Literal["logged", "replaced", "already stored"]


def labelled_thesis(ticker: str, rating: str | None, thesis: str, labels: ThesisFields) -> str:
    """Check a typed rating and price levels, and return the thesis with the `labels` written above it.

    The rating defaults to the one that the thesis states. Without labels, the thesis stays as it is.
    """
    call = read_rating(rating) if rating else find_rating(thesis)
    if call == REVIEW:
        typed = f"{rating!r} is not a rating" if rating else "No rating was given"
        raise InputError(f"{typed}. Write Buy, Overweight, Hold, Underweight or Sell after the ticker.")
    for name, level in {"entry": labels.entry, "target": labels.target, "stop": labels.stop}.items():
        if level is not None and not 0 < level < math.inf:
            raise InputError(f"--{name} must be a positive price, not {level:g}.")
    if labels == ThesisFields():
        return thesis
    return compose_thesis(normalize_ticker(ticker), call, thesis, labels)


def add_decision(
    home: Home, decision: LogEntry, fields: Mapping[str, str], *, is_dated: bool, replace: bool
) -> tuple[Effect, Check]:
    """Log a decision, and return what became of it and what the findings said of it beforehand.

    `fields` are the user's own columns. A decision that the user has not dated bears the clock's time, so
    the same call made again that day counts as the same decision. With `replace`, it wins over other
    content that is stored under its key.
    """
    logbook = Logbook(home)
    if not is_dated:
        decision = logbook.as_first_made(decision)
    draft = as_draft(decision, fields)
    decided_at = min(decision_cutoffs(draft)[0], seconds(home.now()))
    check = live_memory(home, logbook).check(draft, int(decided_at))
    if replace and logbook.conflicts_with(decision):
        from reflection_assets.decisions.step import replace_decision  # a plain add does without the steps
        from reflection_assets.pipeline.runs import derive

        with home.writing() as held:
            replace_decision(held, decision)
            derive(held)
        return "replaced", check
    return ("logged" if logbook.store(decision) else "already stored"), check
