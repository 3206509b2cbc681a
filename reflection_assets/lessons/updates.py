"""How one market close changes the memory: counts, confidence, and which lessons stay active."""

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
_CAP_FROM = 10  # active positive and negative lessons


@dataclass
class LessonState:
    """The memory at one moment, by lesson."""

    learned: np.ndarray
    active: np.ndarray
    confidence: np.ndarray
    helpful: np.ndarray
    harmful: np.ndarray

    def strength(self) -> np.ndarray:
        """How many standard errors the evidence lies from a coin toss."""
        return (self.helpful - self.harmful) / np.sqrt(np.maximum(self.helpful + self.harmful, 1))


@dataclass(frozen=True)
class Moves:
    """How many calls raise each lesson's confidence, and how many lower it."""

    raised: np.ndarray
    lowered: np.ndarray

    def plus(self, other: "Moves", times: int = 1) -> "Moves":
        return Moves(self.raised + times * other.raised, self.lowered + times * other.lowered)


_NO_MOVES = Moves(raised=np.zeros(len(CATALOG), int), lowered=np.zeros(len(CATALOG), int))


class Learner:
    """Applies outcomes to the memory, under one home's settings."""

    def __init__(self, settings: ReviewSettings) -> None:
        self._settings = settings
        self._raised_by_loss = IS_NEGATIVE & settings.mirror_avoid_lessons

    @cached_property
    def _matches(self) -> np.ndarray:
        """1 if a call that teaches the row's lesson moves the column's. A Hold neither wins nor loses."""
        is_similar = catalog.SIMILARITY[catalog.MARKET] >= self._settings.similarity_threshold
        is_same_side = np.equal.outer(catalog.SIDE, catalog.SIDE) & ~IS_HOLD
        return (is_similar & is_same_side).astype(np.float32)

    def moves(self, outcomes: Outcomes, active_then: np.ndarray) -> Moves:
        """Only the lessons that were active when the calls were made can be moved by them."""
        if not self._settings.instant_reflection_enabled:
            return _NO_MOVES
        wins = self._count_matches(outcomes.taught[outcomes.good]) * active_then
        losses = self._count_matches(outcomes.taught[~outcomes.good]) * active_then
        return Moves(
            raised=np.where(self._raised_by_loss, losses, wins),
            lowered=np.where(self._raised_by_loss, wins, losses),
        )

    def _count_matches(self, taught: np.ndarray) -> np.ndarray:
        calls = np.bincount(taught).astype(np.float32)
        rows = calls.nonzero()[0]
        return (calls[rows] @ self._matches[rows]).astype(int)

    def factors(self, lesson: int, outcomes: Outcomes, was_active: np.ndarray) -> np.ndarray:
        """What each outcome multiplied one lesson's confidence by."""
        matched = (self._matches[outcomes.taught, lesson] > 0) & was_active
        factors = np.where(outcomes.good != self._raised_by_loss[lesson], RAISE, LOWER)
        return np.where(matched & self._settings.instant_reflection_enabled, factors, 1.0)

    def learn(self, before: LessonState, outcomes: Outcomes, moves: Moves) -> LessonState:
        """Outcomes of one close have no order, so their factors apply together and are bounded once."""
        taught = _count_by_lesson(outcomes.taught) > 0
        # The exponents are netted first, as a thousand moves of either kind alone would overflow.
        exponent = np.clip(moves.raised * np.log(RAISE) + moves.lowered * np.log(LOWER), -9, 9)
        after = LessonState(
            learned=before.learned | taught,
            active=before.active | taught,
            confidence=np.clip(before.confidence * np.exp(exponent), LOWEST, HIGHEST),
            helpful=before.helpful + count_helpful(outcomes),
            harmful=before.harmful + count_harmful(outcomes),
        )
        self._retire_weakest(after)
        return after

    def _retire_weakest(self, state: LessonState) -> None:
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
        positives = int((active & IS_POSITIVE).sum())
        negatives = int((active & IS_NEGATIVE).sum())
        kept = positives
        while kept + negatives >= _CAP_FROM and kept / (kept + negatives) > self._settings.max_positive_ratio:
            kept -= 1
        return positives - kept


def count_helpful(outcomes: Outcomes) -> np.ndarray:
    """By lesson. A call bears out the lesson that it teaches, unless it is a Hold whose stock moved."""
    return _count_by_lesson(outcomes.taught[outcomes.good | ~IS_HOLD[outcomes.taught]])


def count_harmful(outcomes: Outcomes) -> np.ndarray:
    """By lesson. A call goes against the opposite lesson, unless it is a Hold whose stock stayed flat."""
    return _count_by_lesson(OPPOSITE[outcomes.taught[~(outcomes.good & IS_HOLD[outcomes.taught])]])


def _count_by_lesson(lessons: np.ndarray) -> np.ndarray:
    return np.bincount(lessons, minlength=len(CATALOG))
