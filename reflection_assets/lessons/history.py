"""The memory as it stood at any moment, read back from `lesson_events`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import NEVER, from_day_number
from reflection_assets.lessons.catalog import LESSON_IDS, OPPOSITE, SIZE, STATEMENTS
from reflection_assets.lessons.learning import START, Standing
from reflection_assets.storage.arrays import codes_in, integers, numbers
from reflection_assets.storage.tables import StoredTable

_TIME_BITS = 40


@dataclass(frozen=True)
class Lesson:
    """A row of `lessons`. From a look-up, also how it ranked: `matched` is false without recent prices."""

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


def read_events(table: StoredTable, parts: Iterable[str] | None = None) -> pa.Table:
    """The columns of `lesson_events` that a History needs."""
    return table.read(
        ["lesson_id", "date", "known_at", "confidence", "helpful", "harmful", "active", "advice"], parts
    )


class History:
    def __init__(self, events: pa.Table, win_measure: str) -> None:
        """`events` are in the order of `known_at`."""
        lessons, known_at = codes_in(events["lesson_id"], LESSON_IDS), integers(events["known_at"])
        order = np.argsort(lessons.astype(np.int16), kind="stable")
        self._win_measure = win_measure
        self.closes = known_at[np.flatnonzero(np.diff(known_at, prepend=-1))]
        # Item 0 of each array stands for "not learned yet".
        self._keys = np.append(-1, (lessons << _TIME_BITS | known_at)[order])
        self._active = np.append(False, integers(events["active"])[order] == 1)
        self._confidence = np.append(START, numbers(events["confidence"])[order])
        self._helpful, self._harmful = (
            np.append(0, integers(events[name])[order]) for name in ("helpful", "harmful")
        )
        first = order[np.flatnonzero(np.diff(lessons[order], prepend=-1))]
        learned = lessons[first]
        self._first_seen = dict(
            zip(learned.tolist(), map(from_day_number, integers(events["date"])[first]), strict=True)
        )
        advised = np.flatnonzero(events["advice"].is_valid().to_numpy())
        self.advice = {
            int(lessons[row]): (int(known_at[row]), events["advice"][row].as_py()) for row in advised
        }

    def at(self, cutoff: int) -> Standing:
        rows = self._rows(np.arange(SIZE), np.array(cutoff))
        helpful = self._helpful[rows]
        # A lesson has no events before it is learned, but its opposite has counted the calls against it.
        harmful = np.where(rows > 0, self._harmful[rows], helpful[OPPOSITE])
        return Standing(rows > 0, self._active[rows], self._confidence[rows], helpful, harmful)

    def was_active(self, lesson: int, cutoffs: np.ndarray) -> np.ndarray:
        return self._active[self._rows(np.array(lesson), cutoffs)]

    def confidence_of(self, lesson: int, cutoffs: np.ndarray) -> np.ndarray:
        return self._confidence[self._rows(np.array(lesson), cutoffs)]

    def _rows(self, lessons: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
        keys = lessons << _TIME_BITS | np.clip(cutoffs, 0, 2**_TIME_BITS - 1)
        rows = np.searchsorted(self._keys, keys, "right") - 1
        return np.where(self._keys[rows] >> _TIME_BITS == lessons, rows, 0)

    def lesson(
        self,
        code: int,
        standing: Standing,
        cutoff: int,
        similarity: float | None = None,
        score: float | None = None,
    ) -> Lesson:
        statement, helpful, harmful = (
            STATEMENTS[code],
            int(standing.helpful[code]),
            int(standing.harmful[code]),
        )
        text = statement.sentence(helpful, harmful, self._win_measure)
        advised_at, advice = self.advice.get(code, (NEVER + 1, ""))
        return Lesson(
            statement.lesson_id,
            f"{text} {advice}" if advised_at <= cutoff else text,
            statement.side,
            statement.conditions,
            statement.lesson_type,
            statement.source_type,
            statement.regime,
            float(standing.confidence[code]),
            helpful,
            harmful,
            bool(standing.active[code]),
            self._first_seen.get(code),
            similarity,
            score,
            similarity is not None,
        )

    def lessons(self, standing: Standing, cutoff: int, chosen: np.ndarray) -> list[Lesson]:
        """The active first, then by confidence and evidence."""
        order = np.lexsort((-standing.strength(), -standing.confidence, ~standing.active))
        return [self.lesson(code, standing, cutoff) for code in order[chosen[order]].tolist()]
