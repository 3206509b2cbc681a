"""Confidence and balance, on outcomes that are spelled out."""

import csv
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.domain.clock import DAY, NEVER
from reflection_assets.domain.setups import SETUPS, setup_code
from reflection_assets.domain.terms import REGIMES, Regime, Side
from reflection_assets.lessons.catalog import (
    CATALOG,
    IS_NEGATIVE,
    IS_POSITIVE,
    LESSON_IDS,
    LESSON_TAUGHT,
    SIMILARITY,
)
from reflection_assets.lessons.history import LessonHistory
from reflection_assets.lessons.markets import MARKET_ROW, MARKETS, Market, market_rows
from reflection_assets.lessons.replay import replay
from reflection_assets.lessons.updates import Learner
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS


def market(rsi, regime=Regime.RANGING):
    return MARKET_ROW[Market(SETUPS[setup_code(rsi, trend=1)], regime)]


HOT, COLD = market(80), market(20)


def call(closed, good, where=HOT, side=Side.LONG, made=None, basis=0, advice=None):
    """By default it is made just before it closes, so it has seen every earlier close."""
    decided = closed * DAY if made is None else made * DAY
    return {
        "known_at": closed * DAY + 1,
        "decided_at": decided,
        "taught": code(good, where, side, basis),
        "good": good,
        "advice": advice,
    }


def history(calls, **review):
    evidence = pl.DataFrame(calls, schema_overrides={"advice": pl.String}).sort(
        "known_at", maintain_order=True
    )
    learner = Learner(ReviewSettings(**{"instant_reflection_enabled": True, **review}))
    no_past = LessonHistory(LESSON_EVENTS.schema.empty_table(), "return")
    return LessonHistory(replay(evidence, learner, no_past), "return")


def code(good, where=HOT, side=Side.LONG, basis=0):
    return int(LESSON_TAUGHT[{Side.LONG: 1, Side.SHORT: -1, Side.HOLD: 0}[side], int(good), where, basis])


def confidence(calls, lesson, **review):
    return history(calls, **review).at(NEVER).confidence[lesson]


def test_a_win_and_a_loss_move_a_positive_lesson_by_the_factors():
    assert confidence([call(1, True)], code(True)) == 0.5
    assert confidence([call(1, True), call(2, True)], code(True)) == approx(0.525)
    assert confidence([call(1, True), call(2, False)], code(True)) == approx(0.475)
    assert confidence([call(1, True), call(2, True)], code(True), instant_reflection_enabled=False) == 0.5


@pytest.mark.parametrize(("mirror", "after_loss", "after_win"), [(True, 0.525, 0.475), (False, 0.475, 0.525)])
def test_a_loss_bears_out_a_negative_lesson_unless_mirroring_is_off(mirror, after_loss, after_win):
    for good, expected in ((False, after_loss), (True, after_win)):
        assert confidence(
            [call(1, False), call(2, good)], code(False), mirror_avoid_lessons=mirror
        ) == approx(expected)


@pytest.mark.parametrize(
    "later",
    [
        call(9, True, made=1),
        call(9, True, COLD),
        call(9, True, side=Side.SHORT),
        call(9, True, side=Side.HOLD),
    ],
    ids=["made before the lesson", "another market", "the other side", "a hold"],
)
def test_only_calls_that_matched_when_they_were_made_move_a_lesson(later):
    assert confidence([call(5, True), later], code(True)) == 0.5


def test_a_similar_market_moves_the_confidence_but_is_not_counted_as_evidence():
    standing = history([call(1, True), call(2, True, market(80, "trending"))]).at(NEVER)
    assert (standing.confidence[code(True)], standing.helpful[code(True)]) == (approx(0.525), 1)


def test_confidence_stops_at_its_bounds_even_after_a_flood_of_calls():
    flood = [call(1, True), call(1, False), *[call(2, True)] * 20_000]
    assert history(flood).at(NEVER).confidence[[code(True), code(False)]].tolist() == [1.0, 0.1]


def test_calls_that_say_the_same_thing_merge_into_one_sentence_with_the_first_advice():
    calls = [
        call(day, day > 14, advice={3: "Wait for a pullback.", 4: "Let it cool."}.get(day))
        for day in range(1, 20)
    ]
    past = history(calls)
    assert past.at(NEVER).learned.sum() == 2
    assert past.lesson(code(False), past.at(NEVER), NEVER).text == (
        "Do not buy at RSI above 70 in a ranging market; such buys lost 14 times in 19. Wait for a pullback."
    )
    assert past.lesson(code(False), past.at(3 * DAY), 3 * DAY).text.endswith("2 times in 2.")


def test_lesson_ids_are_distinct_and_never_change():
    assert len(set(LESSON_IDS)) == len(CATALOG)
    assert LESSON_IDS[code(False)] == "L-edd2e5"


def test_every_lesson_keeps_its_id_and_its_place_in_the_catalog():
    """The file is from the first release. Never write it anew: users' logs hold these ids."""
    with Path(__file__).with_name("lesson_ids.csv").open(newline="") as file:
        _, *frozen = csv.reader(file)
    assert len(frozen) == 540
    assert frozen == [
        [row.lesson_id, row.side, row.lesson_type, row.basis, row.market.regime, row.conditions]
        for row in CATALOG
    ]


def test_a_table_of_calls_gets_the_markets_of_its_rows():
    charts = [(None, None), *product([10.0, 30.0, 45.0, 70.0, 90.0], [-1, 1])]
    rows = [{"rsi": rsi, "trend": trend, "regime": regime} for rsi, trend in charts for regime in REGIMES]
    calls = pl.DataFrame(rows).with_columns(pl.col("regime").cast(pl.Enum(REGIMES)))
    assert [MARKETS[row] for row in market_rows(calls)] == [
        Market(SETUPS[setup_code(row["rsi"], row["trend"])], row["regime"]) for row in rows
    ]


def test_opposite_ends_of_the_rsi_do_not_look_alike():
    assert SIMILARITY[HOT, code(True)] == 1
    assert SIMILARITY[COLD, code(True)] < 0.01


def test_eviction_spares_negatives_only_with_bias_protection():
    calls = [call(1, False), *(call(day, True) for day in range(2, 6)), call(6, True, COLD)]
    for protected in (True, False):
        standing = history(calls, max_lessons=2, bias_protection_enabled=protected).at(NEVER)
        assert (standing.active.sum(), standing.active[code(False)]) == (2, protected)


def test_a_retired_lesson_keeps_its_evidence_and_can_return():
    calls = [call(1, True), call(1, True), *[call(2, True, COLD)] * 3, *[call(3, True)] * 2]
    past = history(calls, max_lessons=1)
    seen = [
        (past.at(day * DAY + 1).active[code(True)], past.at(day * DAY + 1).helpful[code(True)])
        for day in (1, 2, 3)
    ]
    assert seen == [(True, 2), (False, 2), (True, 4)]


def test_positives_are_capped_only_with_bias_protection():
    calls = [call(1, where < 3, where, Side.SHORT) for where in range(6)] + [
        call(2, True, where) for where in range(20)
    ]
    for protected, positives in ((True, 7), (False, 23)):
        active = history(calls, bias_protection_enabled=protected).at(NEVER).active
        assert ((active & IS_POSITIVE).sum(), (active & IS_NEGATIVE).sum()) == (positives, 3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.floats(0.05, 0.98), st.floats(0.2, 0.95), st.integers(3, 200), st.booleans())
@pytest.mark.slow
def test_bounds_and_cap_hold_after_every_step(seed, win_rate, ratio, most, mirror):
    rng = np.random.default_rng(seed)
    calls = [
        call(
            day,
            bool(rng.random() < win_rate),
            int(rng.integers(len(MARKETS))),
            list(Side)[rng.integers(3)],
            day - 5,
            int(rng.integers(3)),
        )
        for day in rng.integers(6, 60, 600).tolist()
    ]
    past = history(
        calls,
        bias_protection_enabled=True,
        max_positive_ratio=ratio,
        max_lessons=most,
        mirror_avoid_lessons=mirror,
    )
    for close in past.closes:
        standing = past.at(close)
        positives, negatives = (standing.active & IS_POSITIVE).sum(), (standing.active & IS_NEGATIVE).sum()
        assert 0.1 <= standing.confidence.min() <= standing.confidence.max() <= 1
        assert 0 < standing.active.sum() <= most
        assert positives + negatives < 10 or positives / (positives + negatives) <= ratio
