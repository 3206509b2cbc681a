import numpy as np
import pandas as pd
import pytest
from pytest import approx

from reflection_assets.domain.terms import REGIMES
from reflection_assets.outcomes.contexts.indicators import LOOKBACK, indicators_at, regime_codes
from tests.support.homes import random_walk, sessions, table, write_prices
from tests.support.loop import measured

START = "2023-01-03"
DAYS = sessions(START, 320)


def context(root, closes, when=DAYS[300], **pick):
    write_prices(root, "SPY", [100] * len(closes), START)
    write_prices(root, "AAA", closes, START, volume=range(1000, 1000 + len(closes)))
    measured(root, {"date": str(when), **pick})
    return table(root, "market_contexts").iloc[0]


def regime(closes):
    closes = np.array(closes, float)
    return REGIMES[regime_codes(indicators_at(closes, closes, np.array([len(closes) - 1])))[0]]


def test_features_equal_the_textbook_ones_at_the_close_before(tmp_path):
    closes = random_walk(1, 320)
    row, known = context(tmp_path, closes), pd.Series(closes[:300])
    gain, loss = (
        move.clip(lower=0).ewm(alpha=1 / 14).mean().iloc[-1] for move in (known.diff(), -known.diff())
    )
    month, returns = known.tail(20), known.pct_change()
    assert row.bar_date == DAYS[299]
    assert row.rsi == approx(100 * gain / (gain + loss), abs=0.02)
    assert row.macd_sign == np.sign((known.ewm(span=12).mean() - known.ewm(span=26).mean()).iloc[-1])
    assert row.trend == np.sign(known.iloc[-1] - known.tail(50).mean())
    assert row.bollinger == approx(0.5 + (known.iloc[-1] - month.mean()) / (4 * month.std(ddof=0)), abs=1e-6)
    assert row.relative_volatility == approx(returns.tail(20).std() / returns.tail(120).std(), abs=1e-6)
    assert row.relative_volume == approx(1299 / 1289.5, abs=1e-6)


def test_features_do_not_depend_on_where_the_history_starts_or_on_its_scale(tmp_path):
    closes = random_walk(2, 320)
    cut = [None] * (300 - LOOKBACK) + [close / 4 for close in closes[300 - LOOKBACK :]]
    assert context(tmp_path / "whole", closes).equals(context(tmp_path / "cut", cut))
    assert (
        context(tmp_path / "short", [None] * (301 - LOOKBACK) + closes[301 - LOOKBACK :]).regime == "unknown"
    )


@pytest.mark.parametrize(("clock", "bar"), [("15:59", 299), ("16:00", 300)])
def test_a_timed_decision_knows_the_days_bar_only_after_the_close(tmp_path, clock, bar):
    assert context(tmp_path, random_walk(3, 320), f"{DAYS[300]}T{clock}:00-04:00").bar_date == DAYS[bar]


def test_regimes():
    calm = [100, 101] * 60
    assert regime([*calm, 100]) == "ranging"
    assert regime([*calm, *range(102, 122)]) == "trending"
    assert regime([*calm, *[100, 104] * 10]) == "volatile"
    assert regime([100] * LOOKBACK) == "ranging"


def test_a_regime_that_the_user_supplies_wins(tmp_path):
    assert context(tmp_path, [100, 101] * 160, regime="Volatile").regime == "volatile"


def test_no_features_are_read_across_a_suspect_move_or_from_stale_prices(tmp_path):
    closes = random_walk(4, 320)
    assert pd.isna(context(tmp_path / "pence", [close * 100 for close in closes[:250]] + closes[250:]).rsi)
    assert pd.isna(context(tmp_path / "stale", closes[:250]).rsi)


@pytest.mark.parametrize(
    ("thesis", "basis"),
    [
        ("RSI is 28 and volume doubled at support.", "factual"),
        ("Sentiment Check: none.\nEntry Signal: RSI 28.", "factual"),
        ("The news flow feels euphoric.", "subjective"),
        ("RSI is 28, and the news is improving.", "mixed"),
        ("市场情绪高涨，传闻不断", "subjective"),
        ("", "factual"),
    ],
)
def test_what_a_thesis_rests_on(tmp_path, thesis, basis):
    assert context(tmp_path, [100] * 6, DAYS[0], thesis=thesis).thesis_basis == basis
