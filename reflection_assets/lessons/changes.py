"""How the lessons changed over a week, each worded with the evidence it had at that week's end."""

from dataclasses import dataclass

import numpy as np

from reflection_assets.domain.clock import DAY
from reflection_assets.home import Home
from reflection_assets.lessons.history import History, read_events
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS


@dataclass(frozen=True)
class LessonChanges:
    gained: dict[str, str]  # each lesson's text, by its id; the best evidenced first
    retired: dict[str, str]
    active: int


class LessonHistory:
    def __init__(self, home: Home) -> None:
        events = read_events(home.warehouse.table(LESSON_EVENTS))
        self._history = History(events, home.settings.review_agent.win_measure)
        first = events.group_by("lesson_id").aggregate([("known_at", "min")])
        moments = integers(first["known_at_min"]).tolist()
        self.learned_at = dict(zip(first["lesson_id"].to_pylist(), moments, strict=True))

    def changes(self, start_day: int, end_day: int) -> LessonChanges:
        before, after = self._history.at(start_day * DAY), self._history.at(end_day * DAY)
        by_evidence = np.argsort(-after.strength(), kind="stable")

        def texts(marks: np.ndarray) -> dict[str, str]:
            codes = by_evidence[marks[by_evidence]].tolist()
            lessons = (self._history.lesson(code, after, end_day * DAY) for code in codes)
            return {lesson.lesson_id: lesson.text for lesson in lessons}

        gained, retired = texts(after.active & ~before.active), texts(before.active & ~after.active)
        return LessonChanges(gained, retired, int(after.active.sum()))
