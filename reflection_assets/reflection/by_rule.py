"""Rule-based reflections: three sentences from measured facts, for whole columns at once."""

from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.ratings import RATINGS, REVIEW, directions
from reflection_assets.domain.setups import NO_SETUP, SETUPS, setup_codes
from reflection_assets.domain.terms import REGIMES
from reflection_assets.domain.wording import count, percent
from reflection_assets.storage.arrays import Values, codes_in, integers, labels, numbers

RULES = "rules"
RULES_VERSION = 1  # raise it with any change of wording, so that stored rows are rewritten
HITS = {
    "target": "the price reached the target first",
    "stop": "the price reached the stop first",
    "both": "the price reached the target and the stop in one session",
    "neither": "the price reached neither the target nor the stop",
}
_OPENINGS = (*(f"The {rating} call on " for rating in RATINGS), "The decision on ")
_NOTABLE_ALPHA = 0.02  # a Hold that strayed this far from its benchmark passed up a move

_VERDICTS = {
    "right": "was right",
    "right_by_return": "was right on direction, but not against the benchmark",
    "right_by_alpha": "was right against the benchmark, but not on direction",
    "wrong": "was wrong",
    "wrong_by_alpha": "was wrong against the benchmark, though right on direction",
    "wrong_by_return": "was wrong on direction, though right against the benchmark",
    "held": "took no side, and missed little",
    "missed_rise": "took no side, and missed a gain on the benchmark",
    "missed_lag": "took no side, and the stock fell behind",
    "unread": "has no readable rating, so it counts as neither right nor wrong",
}
_LESSONS = {
    "unread": "State the rating on a line of its own next time, so that the call can be scored.",
    "held": "Staying out cost little here, so keep to Hold when no signal stands out.",
    "missed_rise": "Next time, name the price at which a Hold like this becomes a Buy.",
    "missed_lag": "Next time, name the price at which a Hold like this becomes a Sell.",
    "tight_stop": "The stop would have closed a call that won, so leave it more room and size smaller.",
    "gave_back": "The gain was there and was given back, so take it when the target is reached.",
    "honour_stop": "Leave at the stop next time, instead of holding to the end of the window.",
    "market_carried": "The market made this move, so ask what sets the stock apart from its benchmark.",
    "market_spoiled": "The market's move outweighed the stock's, so hedge such a call with the benchmark.",
    "repeat_long": "Buying in that setup paid here, so look for it again.",
    "repeat_short": "Selling in that setup paid here, so look for it again.",
    "avoid_long": "Do not buy in that setup again without a second signal.",
    "avoid_short": "Do not sell in that setup again without a second signal.",
    "no_setup": "Load earlier prices before the next such call, so that its setup can be judged.",
}


def rule_texts(rows: pa.Table) -> Values:
    """One reflection for each resolved row of `plan.load_part`."""
    raw, alpha = numbers(rows["raw_return"]), numbers(rows["alpha"])
    setup = setup_codes(numbers(rows["rsi"]), integers(rows["trend"], 0))
    regime = codes_in(rows["regime"], REGIMES, REGIMES.index("unknown"))
    hit = codes_in(rows["first_hit"], list(HITS), len(HITS))
    verdict, lesson = _judge(rows, raw, alpha, setup, hit)
    days, day_codes = np.unique(integers(rows["holding_days"], 0), return_inverse=True)
    return pc.binary_join_element_wise(
        labels(codes_in(rows["rating"], RATINGS, len(RATINGS)), _OPENINGS),
        rows["ticker"],
        labels(verdict, [f" {words}: the stock returned " for words in _VERDICTS.values()]),
        _percents(raw),
        labels(day_codes, [f" over {count(int(day), 'session')}, an alpha of " for day in days]),
        _percents(alpha),
        " against ",
        rows["benchmark"].fill_null("its benchmark"),
        _setup_sentences().take((setup * len(REGIMES) + regime) * (len(HITS) + 1) + hit),
        labels(lesson, list(_LESSONS.values())),
        "",
    )


def _judge(
    rows: pa.Table, raw: np.ndarray, alpha: np.ndarray, setup: np.ndarray, hit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions in `_VERDICTS` and `_LESSONS`. The first condition that holds decides."""
    side = directions(rows["rating"])
    won = integers(rows["won"]) == 1
    by_return, by_alpha = raw * side > 0, alpha * side > 0
    target_first, stop_first = (hit == list(HITS).index(name) for name in ("target", "stop"))
    no_side = {
        "unread": codes_in(rows["rating"], [REVIEW]) == 0,
        "missed_rise": (side == 0) & (alpha >= _NOTABLE_ALPHA),
        "missed_lag": (side == 0) & (alpha <= -_NOTABLE_ALPHA),
        "held": side == 0,
    }
    verdicts = {
        **no_side,
        "right_by_return": won & by_return & ~by_alpha,
        "right_by_alpha": won & by_alpha & ~by_return,
        "right": won,
        "wrong_by_alpha": by_return,
        "wrong_by_return": by_alpha,
        "wrong": ~won,
    }
    lessons = {
        **no_side,
        "tight_stop": won & stop_first,
        "gave_back": ~won & target_first,
        "honour_stop": stop_first & ~by_return,
        "market_carried": by_return & ~by_alpha,
        "market_spoiled": by_alpha & ~by_return,
        "no_setup": setup == NO_SETUP,
        "repeat_long": won & (side > 0),
        "repeat_short": won,
        "avoid_long": side > 0,
        "avoid_short": side < 0,
    }
    return _first_that_holds(verdicts, list(_VERDICTS)), _first_that_holds(lessons, list(_LESSONS))


def _first_that_holds(conditions: dict[str, np.ndarray], names: list[str]) -> np.ndarray:
    return np.select(list(conditions.values()), [names.index(name) for name in conditions])


def _percents(fractions: np.ndarray) -> pa.Array:
    tenths, codes = np.unique(np.rint(fractions * 1000), return_inverse=True)
    return labels(codes, [percent(tenth / 1000) for tenth in tenths.tolist()])


@cache
def _setup_sentences() -> pa.Array:
    endings = [*(f", and {words}" for words in HITS.values()), ""]
    return pa.array(
        f". It was made {setup.describe(regime)}{ending}. "
        for setup, regime, ending in product(SETUPS, REGIMES, endings)
    )
