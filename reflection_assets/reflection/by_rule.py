"""Rule-based reflections: three sentences from measured facts, for whole columns at once."""

from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.ratings import RATINGS, REVIEW, directions
from reflection_assets.domain.setups import NO_SETUP, SETUPS, setup_codes
from reflection_assets.domain.terms import REGIMES, Regime
from reflection_assets.domain.wording import count, percent
from reflection_assets.storage.arrays import Values, codes_in, flags, integers, labels, numbers

RULES_VERSION = 1  # raise it with any change of wording, so that stored rows are rewritten
HITS = {
    "target": "the price reached the target first",
    "stop": "the price reached the stop first",
    "both": "the price reached the target and the stop in one session",
    "neither": "the price reached neither the target nor the stop",
}
_OPENINGS = (*(f"The {rating} call on " for rating in RATINGS), "The decision on ")  # the last is for REVIEW
_ENDINGS = (*(f", and {words}" for words in HITS.values()), "")  # the last is for no `first_hit`
_NOTABLE_ALPHA = 0.02  # a Hold that strayed this far from its benchmark passed up a move


def rule_texts(calls: pa.Table) -> Values:
    """One reflection for each of these resolved calls: its result, its setup and a lesson."""
    setup = setup_codes(numbers(calls["rsi"]), integers(calls["trend"], missing=0))
    verdicts, lessons = _verdicts_and_lessons(calls, has_setup=setup != NO_SETUP)
    days, day_codes = np.unique(integers(calls["holding_days"], missing=0), return_inverse=True)
    pieces = [
        labels(codes_in(calls["rating"], RATINGS, missing=len(RATINGS)), _OPENINGS),
        calls["ticker"],
        _first_that_holds(verdicts, " {}: the stock returned "),
        _percents(calls["raw_return"]),
        labels(day_codes, [f" over {count(int(day), 'session')}, an alpha of " for day in days]),
        _percents(calls["alpha"]),
        " against ",
        calls["benchmark"].fill_null("its benchmark"),
        _setup_sentences(calls, setup),
        _first_that_holds(lessons, "{}"),
    ]
    return pc.binary_join_element_wise(*pieces, "")


def _verdicts_and_lessons(calls: pa.Table, has_setup: np.ndarray) -> tuple[dict[str, np.ndarray], ...]:
    """Each maps its wordings to the calls that they fit. A call gets the first that fits."""
    side = directions(calls["rating"])
    alpha = numbers(calls["alpha"])
    won = flags(calls["won"])
    by_return = numbers(calls["raw_return"]) * side > 0
    by_alpha = alpha * side > 0
    return_only = by_return & ~by_alpha
    alpha_only = by_alpha & ~by_return
    unread = flags(pc.equal(calls["rating"], REVIEW))
    held = side == 0
    missed_rise = held & (alpha >= _NOTABLE_ALPHA)
    missed_lag = held & (alpha <= -_NOTABLE_ALPHA)
    hit_target = flags(pc.equal(calls["first_hit"], "target"))
    hit_stop = flags(pc.equal(calls["first_hit"], "stop"))
    verdicts = {
        "has no readable rating, so it counts as neither right nor wrong": unread,
        "took no side, and missed a gain on the benchmark": missed_rise,
        "took no side, and the stock fell behind": missed_lag,
        "took no side, and missed little": held,
        "was right on direction, but not against the benchmark": won & return_only,
        "was right against the benchmark, but not on direction": won & alpha_only,
        "was right": won,
        "was wrong against the benchmark, though right on direction": by_return,
        "was wrong on direction, though right against the benchmark": by_alpha,
        "was wrong": ~won,
    }
    lessons = {
        "State the rating on a line of its own next time, so that the call can be scored.": unread,
        "Next time, name the price at which a Hold like this becomes a Buy.": missed_rise,
        "Next time, name the price at which a Hold like this becomes a Sell.": missed_lag,
        "Staying out cost little here, so keep to Hold when no signal stands out.": held,
        "The stop would have closed a call that won, so leave it more room and size smaller.": hit_stop & won,
        "The gain was there and was given back, so take it when the target is reached.": hit_target & ~won,
        "Leave at the stop next time, instead of holding to the end of the window.": hit_stop & ~by_return,
        "The market made this move, so ask what sets the stock apart from its benchmark.": return_only,
        "The market's move outweighed the stock's, so hedge such a call with the benchmark.": alpha_only,
        "Load earlier prices before the next such call, so that its setup can be judged.": ~has_setup,
        "Buying in that setup paid here, so look for it again.": won & (side > 0),
        "Selling in that setup paid here, so look for it again.": won,
        "Do not buy in that setup again without a second signal.": side > 0,
        "Do not sell in that setup again without a second signal.": side < 0,
    }
    return verdicts, lessons


def _first_that_holds(conditions: dict[str, np.ndarray], frame: str) -> pa.Array:
    chosen = np.select(list(conditions.values()), range(len(conditions)))
    return labels(chosen, [frame.format(words) for words in conditions])


def _percents(fractions: Values) -> pa.Array:
    """Formats each distinct tenth of a percent once."""
    tenths, codes = np.unique(np.rint(numbers(fractions) * 1000), return_inverse=True)
    return labels(codes, [percent(tenth / 1000) for tenth in tenths.tolist()])


def _setup_sentences(calls: pa.Table, setup: np.ndarray) -> pa.Array:
    regime = codes_in(calls["regime"], REGIMES, missing=REGIMES.index(Regime.UNKNOWN))
    ending = codes_in(calls["first_hit"], list(HITS), missing=len(HITS))
    position = np.ravel_multi_index((setup, regime, ending), (len(SETUPS), len(REGIMES), len(_ENDINGS)))
    return _every_setup_sentence().take(position)


@cache
def _every_setup_sentence() -> pa.Array:
    return pa.array(
        f". It was made {setup.describe(regime)}{ending}. "
        for setup, regime, ending in product(SETUPS, REGIMES, _ENDINGS)
    )
