"""Walks the dates, and puts each opportunity to both arms before the next date."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from random import Random

from reflection_assets.config.own_code import described
from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.errors import InputError, ModelError, ReflectionError
from reflection_assets.replays.answers import SavedAnswers
from reflection_assets.replays.brief import Brief, Picker, as_answer, entry_from
from reflection_assets.replays.memory import ArmMemory, MemoryAtDate
from reflection_assets.replays.opportunities import Opportunities

Tell = Callable[[str], None]  # shows a line of progress
_PROGRESS_STEPS = 10
_PROGRESS_SECONDS = 30


@dataclass(frozen=True)
class Arm:
    """One of the two ways of asking that a replay compares, with the ratings that it has given."""

    name: str  # journals hold it
    picker: Picker
    memory: ArmMemory | None
    ratings: dict[int, str] = field(default_factory=dict)  # by place. An opportunity that it passed has none.


def walk(arms: list[Arm], opportunities: Opportunities, saved: SavedAnswers, tell: Tell) -> None:
    """Put every opportunity to both arms, date by date, and fill in their `ratings`."""
    dates = opportunities.by_date
    told_at = time.monotonic()
    for done, day in enumerate(dates, 1):
        # A picker that keeps state may answer the second arm otherwise. By lot, that favours neither.
        for arm in Random(day.isoformat()).sample(arms, len(arms)):
            _take_turn(arm, day, opportunities, saved)
        is_step = done * _PROGRESS_STEPS % len(dates) < _PROGRESS_STEPS
        if is_step or time.monotonic() - told_at > _PROGRESS_SECONDS:
            tell(f"Replayed {done:,} of {len(dates):,} dates, through {day}")
            told_at = time.monotonic()


def _take_turn(arm: Arm, day: date, opportunities: Opportunities, saved: SavedAnswers) -> None:
    """Get one arm's answers on one date, asking its picker only for those that are not saved."""
    known = MemoryAtDate(arm.memory, day_number(day) * DAY) if arm.memory else None
    for place in opportunities.by_date[day]:
        ticker = opportunities.tickers[place]
        question = (arm.name, str(day), ticker)
        try:
            if question in saved.answers:
                answer = saved.answers[question]
            else:
                brief = Brief(ticker, day, opportunities.prices_before(place), arm.name, known)
                answer = as_answer(arm.picker(brief))
            entry = None if answer is None else entry_from(ticker, day, answer)
        except Exception as error:  # a user's picker can raise anything
            raise _stopped(error, ticker, day) from error
        if question not in saved.answers:
            saved.save(question, answer)
        if entry:
            arm.ratings[place] = entry.rating
            if arm.memory:
                arm.memory.remember(place, entry)


def _stopped(error: Exception, ticker: str, day: date) -> ReflectionError:
    """Return the error that says where and why the picker stopped, of the same kind if it was one of ours."""
    kind = next((kind for kind in (InputError, ModelError) if isinstance(error, kind)), ReflectionError)
    cause = str(error).rstrip(".") if isinstance(error, ReflectionError) else f"it raised {described(error)}"
    remedy = "Its earlier answers are saved, and the same replay goes on from here."
    return kind(f"The picker stopped at {ticker} on {day}: {cause}. {remedy}")
