"""The lessons as they stood at any week's end."""

from dataclasses import dataclass

import numpy as np

from reflection_assets.clock import DAY
from reflection_assets.home import Home
from reflection_assets.warehouse.arrays import factorize, integers
from reflection_assets.warehouse.schemas.lessons import LESSON_EVENTS, LESSONS

_OPENINGS = {"positive": "Favour {side} calls", "negative": "Avoid {side} calls", "unknown": "Held back"}


@dataclass(frozen=True)
class LessonStanding:
    lesson_id: str
    statement: str
    helpful: int
    harmful: int

    @property
    def evidence(self) -> str:
        calls = self.helpful + self.harmful
        return f"borne out {self.helpful:,} of {calls:,}" if calls else "no scored calls"


@dataclass(frozen=True)
class LessonChanges:
    gained: list[LessonStanding]
    retired: list[LessonStanding]
    active: int


class LessonHistory:
    def __init__(self, home: Home) -> None:
        columns = ["lesson_id", "known_at", "helpful", "harmful", "active"]
        events = home.warehouse.table(LESSON_EVENTS).read(columns)
        events = events.sort_by([("lesson_id", "ascending"), ("known_at", "ascending")])
        codes, self._ids = factorize(events["lesson_id"])
        known_at, self._helpful, self._harmful, self._active = (
            integers(events[name]) for name in columns[1:]
        )
        self._keys = codes.astype(np.int64) << 40 | known_at
        self._first = np.searchsorted(codes, np.arange(len(self._ids)))
        self.learned_at = dict(zip(self._ids, known_at[self._first].tolist(), strict=True))
        # Not the lesson's `text`, which is today's and may hold advice or counts from after the week.
        lessons = home.warehouse.table(LESSONS).read(["lesson_id", "lesson_type", "side", "conditions"])
        self._statements = {
            lesson["lesson_id"]: f"{_OPENINGS[lesson['lesson_type']].format(**lesson)} {lesson['conditions']}"
            for lesson in lessons.to_pylist()
        }

    def changes(self, start_day: int, end_day: int) -> LessonChanges:
        _, was_active = self._standing(start_day)
        latest, is_active = self._standing(end_day)

        def listed(marks: np.ndarray) -> list[LessonStanding]:
            return [
                LessonStanding(
                    self._ids[lesson],
                    self._statements.get(self._ids[lesson], ""),
                    int(self._helpful[latest[lesson]]),
                    int(self._harmful[latest[lesson]]),
                )
                for lesson in np.flatnonzero(marks)
            ]

        gained, retired = listed(is_active & ~was_active), listed(was_active & ~is_active)
        return LessonChanges(gained, retired, int(is_active.sum()))

    def _standing(self, day: int) -> tuple[np.ndarray, np.ndarray]:
        """Each lesson's last event as of a bare date, and whether that left it active."""
        wanted = np.arange(len(self._ids), dtype=np.int64) << 40 | max(day, 0) * DAY
        latest = np.searchsorted(self._keys, wanted, side="right") - 1
        return latest, (latest >= self._first) & (self._active[latest] == 1)
