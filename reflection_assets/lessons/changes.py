"""How the lessons changed over a week, each worded with the evidence it had at that week's end."""

from dataclasses import dataclass

import numpy as np

from reflection_assets.lessons.catalog import CATALOG, LESSON_IDS
from reflection_assets.lessons.history import LessonHistory


@dataclass(frozen=True)
class LessonChanges:
    """The lessons that were gained and retired in some period, and the number that were active at its end."""

    gained: dict[str, str]  # each lesson's record, by its id; the best evidenced first
    retired: dict[str, str]
    active: int


def lesson_changes(history: LessonHistory, start: int, end: int) -> LessonChanges:
    """Return the lessons that became active between two moments, and those that were retired."""
    before, after = history.at(start), history.at(end)
    helpful, harmful = after.helpful, after.harmful
    strongest_first = np.argsort(-after.strength(), kind="stable")

    def records(chosen: np.ndarray) -> dict[str, str]:
        rows = strongest_first[chosen[strongest_first]].tolist()
        return {LESSON_IDS[row]: f"{CATALOG[row].record(helpful[row], harmful[row])}." for row in rows}

    gained = records(after.active & ~before.active)
    retired = records(before.active & ~after.active)
    return LessonChanges(gained, retired, active=int(after.active.sum()))
