"""The lessons as they stood at any moment, read back from `lesson_events`."""

from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import from_day_number
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import CATALOG, LESSON_IDS, OPPOSITE
from reflection_assets.lessons.updates import START, LessonState
from reflection_assets.storage.arrays import codes_in, flags, integers, numbers
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.watch import kept_until_changed


@dataclass(frozen=True)
class Lesson:
    """A lesson with its record: a row of `lessons`, whose schema describes the fields.

    One that was looked up for a ticker also says how it ranked, by `similarity` and `score`. `matched` is
    false if the ticker had no recent prices to match it with.
    """

    lesson_id: str
    text: str
    side: str
    conditions: str
    lesson_type: str
    source_type: str
    source_regime: str
    confidence: float
    helpful: int
    harmful: int
    active: bool
    first_seen: date | None
    similarity: float | None = None
    score: float | None = None
    matched: bool = False
    proven: bool = False


class LessonHistory:
    """Answers how the lessons stood at any moment, from events that are sorted by `known_at`.

    Its methods name a lesson by its row in the catalog. `closes` are the distinct moments of the events.
    `learned_at` and `advised_at` say, by row, when a lesson was first taught and when it got a model's
    advice. All times are in seconds.
    """

    def __init__(self, events: pa.Table, win_measure: str) -> None:
        self.events = events
        self._win_measure = win_measure
        lessons = codes_in(events["lesson_id"], LESSON_IDS)
        known_at = integers(events["known_at"])
        starts_close = np.diff(known_at, prepend=-1) != 0
        self.closes = known_at[starts_close]
        # Events count from 1. Event 0 is where every lesson starts: not learned yet.
        self._active = np.append(False, flags(events["active"]))
        self._confidence = np.append(START, numbers(events["confidence"]))
        self._helpful = np.append(0, integers(events["helpful"]))
        self._harmful = np.append(0, integers(events["harmful"]))
        # (closes + 1, lessons): each lesson's latest event, once so many closes were seen.
        self._latest = np.zeros((len(self.closes) + 1, len(CATALOG)), np.int32)
        self._latest[starts_close.cumsum(), lessons] = np.arange(1, len(events) + 1)
        np.maximum.accumulate(self._latest, out=self._latest)

        learned, first = np.unique(lessons.astype(np.int16), return_index=True)
        self.learned_at = dict(zip(learned.tolist(), known_at[first].tolist(), strict=True))
        first_days = map(from_day_number, integers(events["date"])[first])
        self._first_seen = dict(zip(learned.tolist(), first_days, strict=True))
        advised = np.flatnonzero(flags(events["advice"].is_valid())).tolist()
        self.advised_at = {int(lessons[event]): int(known_at[event]) for event in advised}
        self._advice = {int(lessons[event]): events["advice"][event].as_py() for event in advised}

    def closes_seen(self, cutoffs: np.ndarray | int) -> np.ndarray:
        """Return how many closes were known at each cutoff."""
        return np.asarray(np.searchsorted(self.closes, cutoffs, "right"))

    def at(self, cutoff: int) -> LessonState:
        """Return the state of every lesson at the cutoff."""
        events = self._latest[self.closes_seen(cutoff)]
        learned = events > 0
        helpful = self._helpful[events]
        # A lesson has no events before it is learned, but its opposite has counted the calls against it.
        harmful = np.where(learned, self._harmful[events], helpful[OPPOSITE])
        return LessonState(learned, self._active[events], self._confidence[events], helpful, harmful)

    def active_by_close(self) -> np.ndarray:
        """Flag the lessons that were active after each number of closes, in shape (closes + 1, lessons)."""
        return self._active[self._latest]

    def confidence_of(self, lesson: int, cutoffs: np.ndarray) -> np.ndarray:
        """Return one lesson's confidence at each cutoff."""
        return self._confidence[self._latest[self.closes_seen(cutoffs), lesson]]

    def lesson(
        self,
        row: int,
        state: LessonState,
        cutoff: int,
        similarity: float | None = None,
        score: float | None = None,
    ) -> Lesson:
        """Return one lesson, worded with its counts in `state` and any advice that was known at `cutoff`."""
        statement = CATALOG[row]
        helpful = int(state.helpful[row])
        harmful = int(state.harmful[row])
        text = statement.sentence(helpful, harmful, self._win_measure)
        if row in self.advised_at and self.advised_at[row] <= cutoff:
            text += f" {self._advice[row]}"
        return Lesson(
            lesson_id=statement.lesson_id,
            text=text,
            side=str(statement.side),
            conditions=statement.conditions,
            lesson_type=str(statement.lesson_type),
            source_type=str(statement.basis),
            source_regime=str(statement.market.regime),
            confidence=float(state.confidence[row]),
            helpful=helpful,
            harmful=harmful,
            active=bool(state.active[row]),
            first_seen=self._first_seen.get(row),
            similarity=similarity,
            score=score,
            matched=similarity is not None,
        )

    def lessons(self, state: LessonState, cutoff: int, chosen: np.ndarray) -> list[Lesson]:
        """Return the lessons that `chosen` flags: the active first, then by confidence and by evidence."""
        order = np.lexsort((-state.strength(), -state.confidence, ~state.active))
        return [self.lesson(row, state, cutoff) for row in order.tolist() if chosen[row]]


def _version(home: Home) -> object:
    """Return something that changes whenever the home's history would."""
    return home.warehouse.table(LESSON_EVENTS).versions(), home.settings.review_agent.win_measure


@partial(kept_until_changed, _version)  # several steps of a run ask for it
def read_history(home: Home) -> LessonHistory:
    """Return the history of the home's stored events."""
    return LessonHistory(home.warehouse.table(LESSON_EVENTS).read(), home.settings.review_agent.win_measure)
