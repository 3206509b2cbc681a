"""The numbers that a search rests on, against hand calculations."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pytest import approx

from reflection_assets.findings.search.pool import Pool
from reflection_assets.findings.search.scan import Sums, estimate, run_tests
from reflection_assets.findings.targets import Target, scaled_results, wins
from reflection_assets.reports.weekly.results import results_of


def pool(values, picker=0, blocks=20):
    """Long calls, made in this order."""
    rows = np.arange(len(values))
    pickers = np.broadcast_to(picker, rows.shape)
    block = rows * blocks // len(rows)
    return Pool(Target(np.array(values, float)), rows, np.ones_like(rows), block, pickers, rows, blocks)


def test_a_result_is_a_trades_return_after_fees_or_a_picks_alpha():
    blank = {"size": None, "entry": None, "pnl": None, "currency": None, "raw_return": 0.05, "alpha": 0.02}
    blank["multiplier"] = 1.0
    trade = {"rating": "Buy", "is_trade": True, "entry": 100.0, "currency": "EUR"}
    calls = pa.Table.from_pylist(
        [
            blank | trade | {"size": 10.0, "pnl": 48.0},
            blank | trade | {"size": 1000.0, "pnl": 4800.0},
            blank | trade,
            blank | {"rating": "Sell", "is_trade": False},
            blank | {"rating": "Buy", "is_trade": False, "alpha": None},
        ]
    )
    results = results_of(calls, "alpha")
    assert results.result.tolist() == approx([0.048, 0.048, 0.05, -0.02, 0.05])
    assert results.gain.tolist() == approx([48, 4800, 0.05, -0.02, 0.05])
    assert results.unit.tolist() == ["EUR", "EUR", "return", "alpha", "return"]
    assert results_of(calls, "return").result[3] == approx(-0.05)


def test_a_target_is_indexed_by_the_calls_rows():
    assert wins(pd.DataFrame({"won": [True, False]}, index=[2, 0])).values == approx(
        [0, np.nan, 1], nan_ok=True
    )


def test_a_scale_by_hand():
    calls = pd.DataFrame({"picker": 0, "ticker": [0, 0, 1, 1], "result": [0.01, -0.01, 0.03, -0.03]})
    of_picker = (0.01 + 0.03 + 0.03 + 2 * 0.02) / (3 + 2)
    of_ticker = (0.01 + 8 * of_picker) / (1 + 8)
    assert scaled_results(calls).values[:2] == approx([0.01 / of_ticker, -0.01 / of_ticker])


def test_no_wild_ticker_bold_account_or_huge_trade_outweighs_the_rest():
    rng = np.random.default_rng(0)
    calls = pd.DataFrame({"picker": rng.integers(2, size=4000), "ticker": rng.integers(2, size=4000)})
    calls["result"] = rng.normal(0, 0.01, 4000) * (1 + 4 * calls.picker) * (1 + 4 * calls.ticker)
    calls.loc[0, "result"] = 500
    scaled = pd.Series(scaled_results(calls).values)
    assert scaled.abs().groupby([calls.picker, calls.ticker]).mean().tolist() == approx([1] * 4, abs=0.15)
    assert scaled[0] < 5


def test_scaling_leaves_a_fair_bet_fair_however_seldom_it_wins():
    results = np.random.default_rng(0).permutation([0.09] * 400 + [-0.01] * 3600)
    calls = pd.DataFrame({"picker": 0, "ticker": np.arange(4000) % 200, "result": results})
    assert scaled_results(calls).values.mean() == approx(0, abs=0.02)


def test_a_surprise_is_measured_against_the_same_pickers_later_calls():
    surprise = pool([1, 10, 2, 20, 6], picker=[0, 1, 0, 1, 0]).surprise
    half, two_thirds = np.sqrt([1 / 2, 2 / 3])
    assert surprise == approx([(1 - 4) * two_thirds, (10 - 20) * half, (2 - 6) * half, 0, 0])


def test_the_t_of_independent_calls_is_that_of_a_plain_test():
    rng = np.random.default_rng(0)
    holds = rng.random(4000) < 0.2
    values = rng.normal(size=4000) - 0.15 * holds
    gap = values[holds].mean() - values[~holds].mean()
    plain = gap / np.sqrt(values[holds].var() / holds.sum() + values[~holds].var() / (~holds).sum())
    calls = pool(values, blocks=160)
    scanned = run_tests(calls, Sums.of(calls, holds[None]), np.array([False]))
    assert plain < -3
    assert [estimate(calls, holds).t, scanned.z[0]] == approx([plain, plain], rel=0.12)


def test_short_records_of_unequal_skill_show_no_streak():
    rng = np.random.default_rng(0)
    picker = np.arange(6000) // 6
    won = rng.random(6000) < rng.uniform(0.2, 0.8, 1000)[picker]
    after_a_loss = np.append(False, ~won[:-1] & (np.diff(picker) == 0))
    calls = pool(won, picker, blocks=160)
    assert estimate(calls.across_pickers(), after_a_loss).t < -4
    assert abs(estimate(calls, after_a_loss).t) < 2


def test_many_small_wins_are_no_evidence_before_the_rare_loss_has_come():
    values = np.append(np.random.default_rng(0).normal(size=950), [0.2] * 50)
    order = np.random.default_rng(1).permutation(1000)
    assert 0 < estimate(pool(values[order]), order >= 950).t < 2
