"""Walks the dates, and puts each opportunity to both arms before the next date."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from random import Random

import numpy as np

from reflection_assets.config.own_code import described
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.errors import InputError, ModelError, ReflectionError
from reflection_assets.replays.answers import SavedAnswers
from reflection_assets.replays.brief import Brief, Picker, as_answer, entry_from
from reflection_assets.replays.memory import ArmMemory, MemoryAtDate
from reflection_assets.replays.opportunities import Opportunities

PASS = ""  # in place of a rating
_PROGRESS_STEPS = 10
_PROGRESS_SECONDS = 30


@dataclass(frozen=True)
class Arm:
    name: str  # journals hold it
    picker: Picker
    memory: ArmMemory | None


def walk(
    arms: Sequence[Arm], opportunities: Opportunities, saved: SavedAnswers, tell: Callable[[str], None]
) -> list[np.ndarray]:
    """Each arm's ratings, by place."""
    ratings = [np.full(len(opportunities), PASS, object) for _ in arms]
    dates = opportunities.by_date()
    told_at = time.monotonic()
    for done, (day, places) in enumerate(dates.items(), 1):
        for arm, own in _in_drawn_order(list(zip(arms, ratings, strict=True)), day):
            known = MemoryAtDate(arm.memory, day_number(day) * DAY) if arm.memory else None
            for place in places:
                if entry := _entry(arm, day, place, opportunities, known, saved):
                    own[place] = entry.rating
                    if arm.memory:
                        arm.memory.remember(place, entry)
        is_step = done * _PROGRESS_STEPS % len(dates) < _PROGRESS_STEPS
        if is_step or time.monotonic() - told_at > _PROGRESS_SECONDS:
            tell(f"Replayed {done:,} of {len(dates):,} dates, through {day}")
            told_at = time.monotonic()
    return ratings


def _in_drawn_order(turns: list[tuple[Arm, np.ndarray]], day: date) -> list[tuple[Arm, np.ndarray]]:
    """A picker that keeps state may answer the second arm otherwise. By lot, that favours neither."""
    return Random(day.isoformat()).sample(turns, len(turns))


def _entry(
    arm: Arm,
    day: date,
    place: int,
    opportunities: Opportunities,
    known: MemoryAtDate | None,
    saved: SavedAnswers,
) -> LogEntry | None:
    ticker = opportunities.tickers[place]
    is_saved = saved.has(arm.name, day, ticker)
    try:
        if is_saved:
            answer = saved.get(arm.name, day, ticker)
        else:
            brief = Brief(ticker, day, opportunities.prices_before(place), arm.name, known)
            answer = as_answer(arm.picker(brief))
        entry = None if answer is None else entry_from(ticker, day, answer)
    except Exception as error:  # a user's picker can raise anything
        is_ours = isinstance(error, ReflectionError)
        kind = next((kind for kind in (InputError, ModelError) if isinstance(error, kind)), ReflectionError)
        cause = str(error).rstrip(".") if is_ours else f"it raised {described(error)}"
        raise kind(
            f"The picker stopped at {ticker} on {day}: {cause}. Its earlier answers are saved, "
            "and the same replay goes on from here."
        ) from error
    if not is_saved:
        saved.save(arm.name, day, ticker, answer)
    return entry
