"""Rule-based reflections: three sentences from measured facts, for whole columns at once.

One outcome is no evidence, so they describe and never give an order. Where a finding had spoken of the call
before it was made, the last sentence names that finding.
"""

import math
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.exchanges import is_coin
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.ratings import RATINGS, REVIEW, directions
from reflection_assets.domain.setups import NO_SETUP, SETUPS, setup_codes
from reflection_assets.domain.terms import REGIMES, Regime
from reflection_assets.domain.wording import held_for, money, percent
from reflection_assets.storage.arrays import Values, codes_in, factorize, flags, integers, labels, numbers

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
    verdicts, remarks = _verdicts_and_remarks(calls)
    days, day_codes = np.unique(integers(calls["holding_days"], missing=0), return_inverse=True)
    ticker_codes, tickers = factorize(calls["ticker"])
    alphas = [
        ", an alpha of ",
        _percents(calls["cited_alpha"]),
        " against ",
        calls["benchmark"].fill_null("its benchmark"),
    ]
    pieces = [
        labels(codes_in(calls["rating"], RATINGS, missing=len(RATINGS)), _OPENINGS),
        calls["ticker"],
        _first_that_holds(verdicts, " {}: the "),
        pc.coalesce(
            pc.binary_join_element_wise("contract ", calls["instrument"], " returned ", ""),
            labels(
                ticker_codes, ["coin returned " if is_coin(one) else "stock returned " for one in tickers]
            ),
        ),
        _percents(pa.array(numbers(calls["raw_return"]) * put_signs(calls["instrument"]))),
        labels(day_codes, [f" {held_for(int(day))}" for day in days]),
        pc.binary_join_element_wise(*alphas, "").fill_null(""),
        _profits(calls),
        _setup_sentences(calls, setup),
        pc.coalesce(_finding_sentences(calls), _first_that_holds(remarks, "{}")),
    ]
    return pc.binary_join_element_wise(*pieces, "")


def _verdicts_and_remarks(calls: pa.Table) -> tuple[dict[str, np.ndarray], ...]:
    """Each maps its wordings to the calls that they fit. A call gets the first that fits."""
    side = directions(calls["rating"])
    alpha = numbers(calls["cited_alpha"])
    won = flags(calls["won"])
    by_return = numbers(calls["raw_return"]) * side > 0
    by_alpha = np.where(np.isnan(alpha), by_return, alpha * side > 0)
    return_only = by_return & ~by_alpha
    alpha_only = by_alpha & ~by_return
    lost_to_fees = by_return & (numbers(calls["pnl"]) <= 0)
    unread = flags(pc.equal(calls["rating"], REVIEW))
    held = side == 0
    missed_rise = held & (alpha >= _NOTABLE_ALPHA)
    missed_lag = held & (alpha <= -_NOTABLE_ALPHA)
    missed_little = held & (np.abs(alpha) < _NOTABLE_ALPHA)
    hit_target = flags(pc.equal(calls["first_hit"], "target"))
    hit_stop = flags(pc.equal(calls["first_hit"], "stop"))
    verdicts = {
        "has no readable rating, so it counts as neither right nor wrong": unread,
        "took no side, and missed a gain on the benchmark": missed_rise,
        "took no side, and the stock fell behind": missed_lag,
        "took no side, and missed little": missed_little,
        "took no side": held,
        "was right on direction, but lost after fees": lost_to_fees,
        "was right on direction, but not against the benchmark": won & return_only,
        "was right against the benchmark, but not on direction": won & alpha_only,
        "was right": won,
        "was wrong against the benchmark, though right on direction": by_return,
        "was wrong on direction, though right against the benchmark": by_alpha,
        "was wrong": ~won,
    }
    remarks = {
        "A rating on a line of its own would have let the call be scored.": unread,
        "A Buy would have beaten the benchmark.": missed_rise,
        "A Sell would have beaten the benchmark.": missed_lag,
        "Staying out cost little here.": missed_little,
        "It counts as neither right nor wrong.": held,
        "The move was too small to pay for the trade.": lost_to_fees,
        "The stop would have closed this call before it won.": hit_stop & won,
        "The gain was there at the target, and was given back.": hit_target & ~won,
        "It was still open after the price had reached its stop.": hit_stop
        & ~by_return
        & ~flags(calls["is_trade"]),
        "The market made this move: the benchmark went further.": return_only,
        "The market's move outweighed the call's own.": alpha_only,
        "One win is no evidence that such calls pay.": won,
        "One loss is no evidence against such calls.": ~won,
    }
    return verdicts, remarks


def _finding_sentences(calls: pa.Table) -> Values:
    """Null for a call that no finding had spoken of."""
    if calls["finding_id"].null_count == len(calls):
        return pa.nulls(len(calls), pa.string())
    verb = pc.if_else(pc.equal(calls["finding_kind"], "avoid"), " had warned against ", " had favoured ")
    pieces = ["Before it was made, finding ", calls["finding_id"], verb, calls["finding_subject"], "."]
    return pc.binary_join_element_wise(*pieces, "")


def _profits(calls: pa.Table) -> Values | str:
    """For example: , for a P&L of -12.30 USD (-1.1R)"""
    if calls["pnl"].null_count == len(calls):
        return ""
    results = zip(*(calls[name].to_pylist() for name in ("pnl", "currency", "r_multiple")), strict=True)
    return pa.array(
        ""
        if pnl is None
        else f", for a P&L of {money(pnl, currency)}" + ("" if risks is None else f" ({risks:+.1f}R)")
        for pnl, currency, risks in results
    )


def _first_that_holds(conditions: dict[str, np.ndarray], frame: str) -> pa.Array:
    chosen = np.select(list(conditions.values()), range(len(conditions)))
    return labels(chosen, [frame.format(words) for words in conditions])


def _percents(fractions: Values) -> pa.Array:
    """Formats each distinct tenth of a percent once."""
    tenths, codes = np.unique(np.rint(numbers(fractions) * 1000), return_inverse=True)
    return labels(codes, [None if math.isnan(tenth) else percent(tenth / 1000) for tenth in tenths.tolist()])


def _setup_sentences(calls: pa.Table, setup: np.ndarray) -> pa.Array:
    regime = codes_in(calls["regime"], REGIMES, missing=REGIMES.index(Regime.UNKNOWN))
    ending = codes_in(calls["first_hit"], list(HITS), missing=len(HITS))
    position = np.ravel_multi_index((setup, regime, ending), (len(SETUPS), len(REGIMES), len(_ENDINGS)))
    return _every_setup_sentence().take(position)


@cache
def _every_setup_sentence() -> pa.Array:
    return pa.array(
        f". It was made {setup.describe(regime)}{ending}. "
        if setup != SETUPS[NO_SETUP]
        else f". Too few earlier prices are stored to describe its market{ending}. "
        for setup, regime, ending in product(SETUPS, REGIMES, _ENDINGS)
    )
