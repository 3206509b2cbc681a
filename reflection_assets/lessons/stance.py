"""Finds the lessons' *stance* on each of many calls: whether they backed it or warned of it at the time.

Reports set that against the calls' results, to tell whether the lessons help.
"""

import numpy as np
import polars as pl

from reflection_assets.domain.terms import Side
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import IS_NEGATIVE, IS_POSITIVE, SIDE
from reflection_assets.lessons.history import read_history
from reflection_assets.lessons.markets import market_rows
from reflection_assets.lessons.ranking import ranking_weights, scores_of

_STANCE = np.select([IS_POSITIVE, IS_NEGATIVE], [1, -1])  # (lessons,)
_ROWS_OF_DIRECTION = {1: np.flatnonzero(SIDE == Side.LONG), -1: np.flatnonzero(SIDE == Side.SHORT)}


def stances_of(home: Home, calls: pl.DataFrame) -> pl.DataFrame:
    """Return what the lessons said of each call when it was made, as two columns for the frame of calls.

    `stance` is 1 if the top lesson on the call's side supported it, -1 if it warned, and otherwise 0.
    `had_lessons` says whether any lesson matched its market.
    """
    history = read_history(home)
    weights = ranking_weights(home.settings.review_agent)
    markets = market_rows(calls)
    directions = calls["direction"].to_numpy()
    decided_at = calls["decided_at"].to_numpy()
    stance = np.zeros(len(calls), np.int8)
    had_lessons = np.zeros(len(calls), bool)
    in_order = np.argsort(decided_at)
    # The calls between two closes met the same memory. Those before the first met none.
    cohorts = np.split(in_order, np.searchsorted(decided_at[in_order], history.closes))[1:]
    for close, cohort in zip(history.closes, cohorts, strict=True):
        if not len(cohort):
            continue
        state = history.at(close)
        scores = scores_of(state, weights)
        had_lessons[cohort] = scores.max(axis=1)[markets[cohort]] > 0
        for direction, lessons in _ROWS_OF_DIRECTION.items():
            # In order of evidence, so that argmax breaks ties as a prompt does.
            strongest_first = lessons[np.argsort(-state.strength()[lessons], kind="stable")]
            on_side = scores[:, strongest_first]
            by_market = _STANCE[strongest_first[on_side.argmax(axis=1)]] * on_side.any(axis=1)
            such = cohort[directions[cohort] == direction]
            stance[such] = by_market[markets[such]]
    return pl.DataFrame({"stance": stance, "had_lessons": had_lessons})
