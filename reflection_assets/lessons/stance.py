"""What the memory said about each of many calls, at the moment when it was made."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reflection_assets.domain.setups import setup_codes
from reflection_assets.domain.terms import REGIMES, Regime
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import IS_NEGATIVE, IS_POSITIVE, SIDE, market_codes, side_codes
from reflection_assets.lessons.history import History, read_events
from reflection_assets.lessons.ranking import Ranking
from reflection_assets.storage.arrays import codes_in, integers, numbers
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS

_VERDICT = IS_POSITIVE.astype(np.int8) - IS_NEGATIVE


@dataclass(frozen=True)
class Stances:
    verdict: np.ndarray  # 1 if the top lesson on the call's side supported it, -1 if it warned, else 0
    had_lessons: np.ndarray


def stances_of(home: Home, calls: pa.Table) -> pa.Table:
    """Takes `decided_at`, `direction`, `regime`, `rsi` and `trend`, and gives a row for each call.

    `stance` is 1 if the top lesson on the call's side supported it, -1 if it warned, else 0.
    `had_lessons` says whether any lesson matched its market.
    """
    setups = setup_codes(numbers(calls["rsi"]), integers(calls["trend"], 0))
    regimes = codes_in(calls["regime"], REGIMES, missing=REGIMES.index(Regime.UNKNOWN))
    found = stances(home, integers(calls["decided_at"]), setups, regimes, integers(calls["direction"]))
    return pa.table({"stance": found.verdict, "had_lessons": found.had_lessons})


def stances(
    home: Home, decided_at: np.ndarray, setups: np.ndarray, regimes: np.ndarray, directions: np.ndarray
) -> Stances:
    settings = home.settings.review_agent
    history, ranking = (
        History(read_events(home.warehouse.table(LESSON_EVENTS)), settings.win_measure),
        Ranking(settings),
    )
    markets, sides = market_codes(setups.astype(int), regimes.astype(int)), side_codes(directions)
    verdict, had_lessons = np.zeros(len(markets), np.int8), np.zeros(len(markets), bool)
    seen = np.searchsorted(history.closes, decided_at, "right")
    order = np.argsort(seen, kind="stable")
    counts, starts = np.unique(seen[order], return_index=True)
    for count, calls in zip(counts, np.split(order, starts[1:]), strict=False):
        if count:
            standing = history.at(history.closes[count - 1])
            distinct, market_of = np.unique(markets[calls], return_inverse=True)
            by_evidence = np.argsort(
                -standing.strength(), kind="stable"
            )  # argmax then breaks ties as a prompt does
            scores = ranking.scores(standing, distinct)[:, by_evidence]
            per_side = scores[:, None, :] * (SIDE[by_evidence] == np.arange(3)[:, None])
            top = np.where(per_side.any(2), _VERDICT[by_evidence][per_side.argmax(2)], 0)
            verdict[calls], had_lessons[calls] = top[market_of, sides[calls]], scores.max(1)[market_of] > 0
    return Stances(verdict, had_lessons)
