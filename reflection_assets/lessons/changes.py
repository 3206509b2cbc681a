"""How the lessons changed over a week, each worded with the evidence it had at that week's end."""

from dataclasses import dataclass

import numpy as np

from reflection_assets.domain.clock import DAY
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import CATALOG, LESSON_IDS
from reflection_assets.lessons.history import read_history


@dataclass(frozen=True)
class LessonChanges:
    gained: dict[str, str]  # each lesson's record, by its id; the best evidenced first
    retired: dict[str, str]
    active: int


class LessonHistory:
    """Reads the events once, for many weeks. `learned_at` holds seconds, by lesson id."""

    def __init__(self, home: Home) -> None:
        self._history = read_history(home)
        self.learned_at = {LESSON_IDS[row]: moment for row, moment in self._history.learned_at.items()}

    def changes(self, start_day: int, end_day: int) -> LessonChanges:
        """From 00:00 UTC of one day number to that of the other."""
        before = self._history.at(start_day * DAY)
        after = self._history.at(end_day * DAY)
        strongest_first = np.argsort(-after.strength(), kind="stable")

        def texts(chosen: np.ndarray) -> dict[str, str]:
            rows = strongest_first[chosen[strongest_first]].tolist()
            return {
                LESSON_IDS[row]: f"{CATALOG[row].record(after.helpful[row], after.harmful[row])}."
                for row in rows
            }

        gained = texts(after.active & ~before.active)
        retired = texts(before.active & ~after.active)
        return LessonChanges(gained, retired, active=int(after.active.sum()))
