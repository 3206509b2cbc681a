"""Writes reflections by rule: three sentences from measured facts, for whole columns at once.

One outcome is no evidence, so they describe and never give an order. Where a finding had spoken of the call
before it was made, the last sentence names that finding.

This works on Arrow and NumPy, since on a part of a few thousand rows Polars takes over twice as long.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.exchanges import is_coin
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.ratings import RATINGS, REVIEW, directions
from reflection_assets.domain.setups import NO_SETUP, SETUPS, setup_codes
from reflection_assets.domain.terms import REGIMES, Regime
from reflection_assets.domain.wording import held_for, money, percent
from reflection_assets.storage.arrays import Values, codes_in, flags, integers, labels, numbers

HITS = {
    "target": "the price reached the target first",
    "stop": "the price reached the stop first",
    "both": "the price reached the target and the stop in one session",
    "neither": "the price reached neither the target nor the stop",
}
_NOTABLE_ALPHA = 0.02  # a Hold that strayed this far from its benchmark passed up a move


def is_early_reading(calls: pa.Table) -> np.ndarray:
    """Flag the picks that were measured after at most half of the horizon that their thesis states."""
    return (numbers(calls["thesis_horizon"]) >= 2 * numbers(calls["holding_days"])) & ~flags(
        calls["is_trade"]
    )


def rule_texts(calls: pa.Table) -> Values:
    """Return a reflection for each of these resolved calls: its result, its setup and a lesson."""
    verdicts, remarks = _verdicts_and_remarks(calls)
    asset = _in_words(calls["ticker"], lambda ticker: "coin" if is_coin(ticker) else "stock")
    alpha = _percents(numbers(calls["cited_alpha"]), ", an alpha of {} against ")
    pieces = [
        _in_words(calls["rating"], lambda one: f"The {one} call" if one in RATINGS else "The decision"),
        " on ",
        calls["ticker"],
        _first_that_holds(verdicts, " {}: the "),
        pc.coalesce(_joined("contract ", calls["instrument"]), asset),
        _percents(numbers(calls["raw_return"]) * put_signs(calls["instrument"]), " returned {}"),
        _in_words(calls["holding_days"].fill_null(0), lambda days: f" {held_for(days)}"),
        _joined(alpha, calls["benchmark"].fill_null("its benchmark")).fill_null(""),
        _profits(calls),
        _setups(calls),
        _in_words(calls["first_hit"].fill_null(""), lambda hit: f", and {HITS[hit]}. " if hit else ". "),
        pc.coalesce(_finding_sentences(calls), _first_that_holds(remarks, "{}")),
    ]
    return _joined(*pieces)


def _verdicts_and_remarks(calls: pa.Table) -> tuple[dict[str, np.ndarray], ...]:
    """Return the wordings that judge a call, and those of its closing sentence.

    Each maps its wordings to flags for the calls that they fit. A call gets the first that fits.
    """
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
    outlived_stop = hit_stop & ~by_return & ~flags(calls["is_trade"])
    is_early = is_early_reading(calls) & ~held
    verdicts = {
        "has no readable rating, so it counts as neither right nor wrong": unread,
        "took no side, and missed a gain on the benchmark": missed_rise,
        "took no side, and the stock fell behind": missed_lag,
        "took no side, and missed little": missed_little,
        "took no side": held,
        "is ahead at an early reading": is_early & won,
        "is behind at an early reading": is_early,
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
        "Its thesis states a longer horizon, so this does not settle it.": is_early,
        "The move was too small to pay for the trade.": lost_to_fees,
        "The stop would have closed this call before it won.": hit_stop & won,
        "The gain was there at the target, and was given back.": hit_target & ~won,
        "It was still open after the price had reached its stop.": outlived_stop,
        "The market made this move: the benchmark went further.": return_only,
        "The market's move outweighed the call's own.": alpha_only,
        "One win is no evidence that such calls pay.": won,
        "One loss is no evidence against such calls.": ~won,
    }
    return verdicts, remarks


def _finding_sentences(calls: pa.Table) -> Values:
    """Return the sentence that names the finding that had spoken of each call, or null where none had."""
    if calls["finding_id"].null_count == len(calls):
        return pa.nulls(len(calls), pa.string())
    verb = pc.if_else(pc.equal(calls["finding_kind"], "avoid"), " had warned against ", " had favoured ")
    return _joined("Before it was made, finding ", calls["finding_id"], verb, calls["finding_subject"], ".")


def _profits(calls: pa.Table) -> Values | str:
    """Return a clause for each call with a P&L, such as `, for a P&L of -12.30 USD (-1.1R)`."""
    if calls["pnl"].null_count == len(calls):
        return ""
    results = zip(*(calls[name].to_pylist() for name in ("pnl", "currency", "r_multiple")), strict=True)
    return pa.array(
        ""
        if pnl is None
        else f", for a P&L of {money(pnl, currency)}" + ("" if risks is None else f" ({risks:+.1f}R)")
        for pnl, currency, risks in results
    )


def _setups(calls: pa.Table) -> pa.Array:
    """Return the start of the sentence on the market in which each call was made."""
    setup = setup_codes(numbers(calls["rsi"]), integers(calls["trend"], missing=0))
    regime = codes_in(calls["regime"], REGIMES, missing=REGIMES.index(Regime.UNKNOWN))
    unknown = ". Too few earlier prices are stored to describe its market"
    sentences = [
        unknown if one == SETUPS[NO_SETUP] else f". It was made {one.describe(name)}"
        for one, name in product(SETUPS, REGIMES)
    ]
    return labels(setup * len(REGIMES) + regime, sentences)


def _first_that_holds(conditions: dict[str, np.ndarray], template: str) -> pa.Array:
    """Return, for each call, the first wording whose condition holds, set into the template."""
    chosen = np.select(list(conditions.values()), range(len(conditions)))
    return labels(chosen, [template.format(words) for words in conditions])


def _percents(fractions: np.ndarray, template: str) -> pa.Array:
    """Set each fraction into the template as a percentage, formatting each distinct figure once."""
    tenths = pa.chunked_array([pa.array(np.rint(fractions * 1000), from_pandas=True)])
    return _in_words(tenths, lambda tenth: template.format(percent(tenth / 1000)))


def _in_words(values: pa.ChunkedArray, words: Callable[[Any], str]) -> pa.Array:
    """Return the `words` for each value, calling that function once per distinct one. Nulls stay null."""
    encoded = values.combine_chunks().dictionary_encode()
    return labels(encoded.indices, list(map(words, encoded.dictionary.to_pylist())))


def _joined(*pieces: Values | str) -> Values:
    """Join texts row by row. A row is null if one of its pieces is."""
    return pc.binary_join_element_wise(*pieces, "")
