"""Ranks lessons for a market: 6b's regimes, 6c's boost and 6d's weighting."""

import numpy as np

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.domain.setups import BASES
from reflection_assets.domain.terms import REGIMES
from reflection_assets.lessons.catalog import BASIS, IS_NEGATIVE, MARKETS, REGIME, SIMILARITY
from reflection_assets.lessons.learning import Standing

THIN_BELOW = 10  # calls


class Ranking:
    def __init__(self, settings: ReviewSettings) -> None:
        factors = np.array([_factors(settings, REGIMES[market % len(REGIMES)]) for market in range(MARKETS)])
        self._weights = np.where(settings.similarity_threshold <= SIMILARITY, SIMILARITY * factors, 0)

    def scores(self, standing: Standing, markets: int | np.ndarray) -> np.ndarray:
        """Similarity x confidence x factors, and 0 for a lesson that does not match or is not shown."""
        return self._weights[markets] * (standing.confidence * worth_showing(standing))

    def ranked(self, standing: Standing, market: int) -> tuple[np.ndarray, np.ndarray]:
        """The matching lessons, best first, and their scores. Evidence breaks ties."""
        scores = self.scores(standing, market)
        codes = np.flatnonzero(scores)
        codes = codes[np.lexsort((-standing.strength()[codes], -scores[codes]))]
        return codes, scores[codes]


def worth_showing(standing: Standing) -> np.ndarray:
    """Each loss teaches "do not" and each win "do". Only the one that the count favours reaches a prompt."""
    margin = standing.helpful - standing.harmful
    return standing.active & ((margin > 0) | ((margin == 0) & (standing.helpful == 1)))


def best_evidenced(standing: Standing) -> np.ndarray:
    codes = np.flatnonzero(worth_showing(standing))
    return codes[np.lexsort((-standing.confidence[codes], -standing.strength()[codes]))]


def _factors(settings: ReviewSettings, regime: str) -> np.ndarray:
    factors = np.ones(len(REGIME))
    if settings.regime_aware_enabled and regime != "unknown":
        factors[~np.isin(REGIME, [REGIMES.index(regime), REGIMES.index("unknown")])] *= (
            settings.regime_mismatch_factor
        )
    if settings.bias_protection_enabled:
        factors[IS_NEGATIVE] *= settings.negative_confidence_boost
    if settings.fact_subjective_split_enabled:
        if regime == "trending":
            factors[BASES.index("subjective") == BASIS] *= settings.trending_subjective_boost
        elif regime != "unknown":
            factors[BASES.index("factual") == BASIS] *= settings.ranging_factual_boost
    return factors
