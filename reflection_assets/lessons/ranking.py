"""Ranks lessons for a market, by similarity × confidence × the factors that the settings switch on."""

import numpy as np

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.domain.terms import Basis, Regime
from reflection_assets.lessons.catalog import BASIS, IS_NEGATIVE, MARKET, SIMILARITY
from reflection_assets.lessons.markets import MARKETS, Market
from reflection_assets.lessons.updates import LessonState


def ranking_weights(settings: ReviewSettings) -> np.ndarray:
    """Return similarity × factors, of shape (markets, lessons). It is 0 where a lesson does not match."""
    factors = np.array([_factors(settings, market) for market in MARKETS])
    return np.where(settings.similarity_threshold <= SIMILARITY, SIMILARITY * factors, 0)


def _factors(settings: ReviewSettings, market: Market) -> np.ndarray:
    """Return the product of the settings' boosts and penalties for each lesson, in one market."""
    factors = np.ones(len(MARKET))
    if settings.regime_aware_enabled:
        is_other_regime = np.array([market.is_other_regime(other) for other in MARKETS])
        factors[is_other_regime[MARKET]] *= settings.regime_mismatch_factor
    if settings.bias_protection_enabled:
        factors[IS_NEGATIVE] *= settings.negative_confidence_boost
    if settings.fact_subjective_split_enabled:
        if market.regime == Regime.TRENDING:
            factors[BASIS == Basis.SUBJECTIVE] *= settings.trending_subjective_boost
        elif market.regime != Regime.UNKNOWN:
            factors[BASIS == Basis.FACTUAL] *= settings.ranging_factual_boost
    return factors


def scores_of(state: LessonState, weights: np.ndarray) -> np.ndarray:
    """Return each lesson's score, from the `ranking_weights` of one market or of all, in the same shape.

    A lesson that is not worth showing scores 0.
    """
    return weights * (state.confidence * worth_showing(state))


def worth_showing(state: LessonState) -> np.ndarray:
    """Flag the active lessons that may reach a prompt.

    Each loss teaches "do not" and each win "do", and only the one that the count favours is shown. After one
    win and one loss both are, but not at any later tie.
    """
    is_first_tie = (state.helpful == 1) & (state.harmful == 1)
    return state.active & ((state.helpful > state.harmful) | is_first_tie)


def best_scored(state: LessonState, scores: np.ndarray) -> list[int]:
    """Return the rows of the lessons that have a score, the best first. Evidence breaks ties."""
    rows = np.flatnonzero(scores)
    return rows[np.lexsort((-state.strength()[rows], -scores[rows]))].tolist()


def best_evidenced(state: LessonState) -> list[int]:
    """Return the rows of the lessons that are worth showing, the strongest first. Confidence breaks ties."""
    rows = np.flatnonzero(worth_showing(state))
    return rows[np.lexsort((-state.confidence[rows], -state.strength()[rows]))].tolist()
