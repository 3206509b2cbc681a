"""How one market close changes the memory: 6a's confidence, and 6c's balance."""

from dataclasses import dataclass

import numpy as np

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.lessons.catalog import HOLD, IS_NEGATIVE, IS_POSITIVE, MARKETS, SIDE, SIMILARITY, SIZE
from reflection_assets.lessons.evidence import Evidence

START, LOWEST, HIGHEST = 0.5, 0.1, 1.0
RAISE, LOWER = 1.05, 0.95
_CAP_FROM = 10  # active positive and negative lessons


@dataclass
class Standing:
    """The memory at one moment, as arrays over the catalog."""

    learned: np.ndarray
    active: np.ndarray
    confidence: np.ndarray
    helpful: np.ndarray
    harmful: np.ndarray

    def strength(self) -> np.ndarray:
        """How many standard errors the evidence lies from a coin toss."""
        return (self.helpful - self.harmful) / np.sqrt(np.maximum(self.helpful + self.harmful, 1))


class Rules:
    def __init__(self, settings: ReviewSettings) -> None:
        self._settings = settings
        alike = settings.similarity_threshold <= SIMILARITY
        # By side and market, then lesson. A Hold neither wins nor loses, so it moves nothing.
        self._matches = np.concatenate([alike & (side == SIDE) & (side != HOLD) for side in range(3)]).astype(
            np.float32
        )
        self._swapped = IS_NEGATIVE & settings.mirror_avoid_lessons

    def moves(self, outcomes: Evidence, active_then: np.ndarray) -> np.ndarray:
        """How often each lesson is raised and lowered by calls made while `active_then` were active."""
        if not self._settings.instant_reflection_enabled:
            return np.zeros((2, SIZE), np.int64)
        situations = 3 * MARKETS
        tally = np.bincount(
            outcomes.good * situations + outcomes.side * MARKETS + outcomes.market, minlength=2 * situations
        )
        moves = (tally.reshape(2, situations).astype(np.float32) @ self._matches).astype(
            np.int64
        ) * active_then
        return np.where(self._swapped, moves, moves[::-1])

    def moved_by(self, lesson: int, outcomes: Evidence, was_active: np.ndarray) -> np.ndarray:
        """For one lesson: 1 for each outcome that raised it, -1 for each that lowered it."""
        matched = self._matches[outcomes.side * MARKETS + outcomes.market, lesson].astype(bool) & was_active
        raised = outcomes.good != self._swapped[lesson]
        return np.where(raised, 1, -1) * matched * self._settings.instant_reflection_enabled

    def learn(self, before: Standing, outcomes: Evidence, moves: np.ndarray) -> Standing:
        """Outcomes of one close have no order, so their factors apply together and are bounded once."""
        helpful, harmful = tallies(outcomes)
        taught = np.bincount(outcomes.taught(), minlength=SIZE) > 0
        # The exponents are netted first, as a thousand moves of either kind alone would overflow.
        factor = np.exp(np.clip(moves[0] * np.log(RAISE) + moves[1] * np.log(LOWER), -9, 9))
        after = Standing(
            before.learned | taught,
            before.active | taught,
            np.clip(before.confidence * factor, LOWEST, HIGHEST),
            before.helpful + helpful,
            before.harmful + harmful,
        )
        self._retire(after)
        return after

    def _retire(self, standing: Standing) -> None:
        settings, active = self._settings, standing.active
        protected = settings.bias_protection_enabled
        excess = 0
        if protected:
            positives, negatives = int((active & IS_POSITIVE).sum()), int((active & IS_NEGATIVE).sum())
            while (total := positives + negatives - excess) >= _CAP_FROM and (
                positives - excess
            ) / total > settings.max_positive_ratio:
                excess += 1
        if not excess and active.sum() <= settings.max_lessons:
            return
        weakest = np.lexsort((standing.strength(), standing.confidence, IS_NEGATIVE & protected))
        active[weakest[(active & IS_POSITIVE)[weakest]][:excess]] = False
        active[weakest[active[weakest]][: -settings.max_lessons]] = False


def tallies(outcomes: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """How many of the outcomes bear each lesson out, and how many go against it."""
    directed = outcomes.side != HOLD
    return (
        np.bincount(outcomes.taught()[directed | outcomes.good], minlength=SIZE),
        np.bincount(outcomes.contradicted()[directed | ~outcomes.good], minlength=SIZE),
    )
