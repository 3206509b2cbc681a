"""Changes the lessons by the results of one close: their counts, their confidence, and which stay active.

A call counts only for the lesson that it teaches, and against the opposite one. With
`instant_reflection_enabled` it also *moves* the confidence of every lesson that it *matches*: those on its
side whose market is similar enough. An array of shape (lessons,) has an item for each row of the catalog.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.lessons import catalog
from reflection_assets.lessons.catalog import CATALOG, IS_HOLD, IS_NEGATIVE, IS_POSITIVE, OPPOSITE
from reflection_assets.lessons.evidence import Outcomes

START = 0.5  # a new lesson's confidence
LOWEST = 0.1
HIGHEST = 1.0
RAISE = 1.05  # the factor of one matched call
LOWER = 0.95
_CAP_FROM = 10  # from so many active positive and negative lessons on, the share of positives is capped


@dataclass
class LessonState:
    """The state of every lesson in the catalog at one moment."""

    learned: np.ndarray  # (lessons,) whether any call has taught it
    active: np.ndarray  # (lessons,) whether it is learned and not retired
    confidence: np.ndarray  # (lessons,) its weight in a ranking, from LOWEST to HIGHEST
    helpful: np.ndarray  # (lessons,) the number of calls that bore it out
    harmful: np.ndarray  # (lessons,) the number that went against it

    def strength(self) -> np.ndarray:
        """Return how many standard errors each lesson's counts lie above those of a coin toss."""
        return (self.helpful - self.harmful) / np.sqrt(np.maximum(self.helpful + self.harmful, 1))


class Learner:
    """Applies outcomes to the lessons, under one home's settings."""

    def __init__(self, settings: ReviewSettings) -> None:
        self._settings = settings
        self._raised_by_loss = IS_NEGATIVE & settings.mirror_avoid_lessons

    @cached_property
    def _matches(self) -> np.ndarray:
        """A matrix of shape (lessons, lessons), with 1 if a call that teaches the row's matches the column's.

        A Hold matches nothing, since it neither wins nor loses.
        """
        is_similar = catalog.SIMILARITY[catalog.MARKET] >= self._settings.similarity_threshold
        is_same_side = np.equal.outer(catalog.SIDE, catalog.SIDE) & ~IS_HOLD
        return (is_similar & is_same_side).astype(np.float32)

    def moves(self, outcomes: Outcomes, active_then: np.ndarray) -> np.ndarray:
        """Count the calls that raise each lesson's confidence and those that lower it, in shape (2, lessons).

        `active_then` flags the lessons that were active when the calls were made. Only those can be moved.
        """
        if not self._settings.instant_reflection_enabled:
            return np.zeros((2, len(CATALOG)), int)
        wins = self._count_matches(outcomes.taught[outcomes.good]) * active_then
        losses = self._count_matches(outcomes.taught[~outcomes.good]) * active_then
        return np.where(self._raised_by_loss, [losses, wins], [wins, losses])

    def _count_matches(self, taught: np.ndarray) -> np.ndarray:
        """Count the calls that match each lesson, given the lesson that each call teaches."""
        calls = np.bincount(taught).astype(np.float32)
        rows = calls.nonzero()[0]
        return (calls[rows] @ self._matches[rows]).astype(int)

    def factors(self, lesson: int, outcomes: Outcomes, was_active: np.ndarray) -> np.ndarray:
        """Return what each outcome multiplied one lesson's confidence by.

        `was_active` says, for each outcome, whether the lesson was active when that call was made.
        """
        matched = (self._matches[outcomes.taught, lesson] > 0) & was_active
        factors = np.where(outcomes.good != self._raised_by_loss[lesson], RAISE, LOWER)
        return np.where(matched & self._settings.instant_reflection_enabled, factors, 1.0)

    def learn(
        self, before: LessonState, outcomes: Outcomes, raised: np.ndarray, lowered: np.ndarray
    ) -> LessonState:
        """Return the state after the outcomes of one close. `raised` and `lowered` are their `moves`.

        Those outcomes have no order, so their factors apply together and are bounded once.
        """
        taught = _count_by_lesson(outcomes.taught) > 0
        # A call bears out the lesson that it teaches, and goes against the opposite one. A Hold's lesson is
        # its own opposite, so a Hold does only one of the two: the first if its stock stayed flat.
        takes_a_side = ~IS_HOLD[outcomes.taught]
        borne_out = outcomes.taught[takes_a_side | outcomes.good]
        gone_against = OPPOSITE[outcomes.taught[takes_a_side | ~outcomes.good]]
        # The exponents are netted first, as a thousand moves of either kind alone would overflow.
        exponent = np.clip(raised * np.log(RAISE) + lowered * np.log(LOWER), -9, 9)
        after = LessonState(
            learned=before.learned | taught,
            active=before.active | taught,
            confidence=np.clip(before.confidence * np.exp(exponent), LOWEST, HIGHEST),
            helpful=before.helpful + _count_by_lesson(borne_out),
            harmful=before.harmful + _count_by_lesson(gone_against),
        )
        self._retire_weakest(after)
        return after

    def _retire_weakest(self, state: LessonState) -> None:
        """Retire, in place, the weakest positive lessons beyond their share and then any beyond the limit.

        With bias protection, negative lessons go last.
        """
        active = state.active
        is_protected = self._settings.bias_protection_enabled
        excess = self._excess_positives(active) if is_protected else 0
        if excess or active.sum() > self._settings.max_lessons:
            weakest_first = np.lexsort((state.strength(), state.confidence, IS_NEGATIVE & is_protected))
            positives = weakest_first[(active & IS_POSITIVE)[weakest_first]]
            active[positives[:excess]] = False
            remaining = weakest_first[active[weakest_first]]
            active[remaining[: -self._settings.max_lessons]] = False

    def _excess_positives(self, active: np.ndarray) -> int:
        """Return how many of the active positive lessons must go to meet `max_positive_ratio`."""
        positives = int((active & IS_POSITIVE).sum())
        negatives = int((active & IS_NEGATIVE).sum())
        kept = positives
        while kept + negatives >= _CAP_FROM and kept / (kept + negatives) > self._settings.max_positive_ratio:
            kept -= 1
        return positives - kept


def _count_by_lesson(lessons: np.ndarray) -> np.ndarray:
    """Count how often each row of the catalog occurs among these rows."""
    return np.bincount(lessons, minlength=len(CATALOG))
