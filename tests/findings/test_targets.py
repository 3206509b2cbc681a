"""The numbers that a search rests on, against hand calculations."""

import numpy as np
import pandas as pd
import polars as pl
from pytest import approx

from reflection_assets.findings.rules import Kind, Rule
from reflection_assets.findings.search.cusum import doubt_of, has_stopped
from reflection_assets.findings.search.hindsight import _share_between
from reflection_assets.findings.search.pool import Pool
from reflection_assets.findings.search.scan import Sums, estimate, run_tests
from reflection_assets.findings.tallies import tallies_of
from reflection_assets.findings.targets import Target, scaled_results, wins


def scaled(calls):
    return scaled_results(pl.DataFrame(calls.to_dict("list")).with_row_index("place")).values


def pool(values, picker=0, blocks=20):
    """Long calls, made in this order."""
    rows = np.arange(len(values))
    pickers = np.broadcast_to(picker, rows.shape)
    block = rows * blocks // len(rows)
    target = Target(np.array(values, float))
    return Pool(target, rows, np.ones_like(rows), block, pickers, rows, blocks, facts=len(rows))


def test_a_target_is_indexed_by_the_calls_rows():
    assert wins(pl.DataFrame({"won": [True, False], "place": [2, 0]})).values == approx(
        [0, np.nan, 1], nan_ok=True
    )


def test_a_scale_by_hand():
    calls = pd.DataFrame({"picker": 0, "ticker": [0, 0, 1, 1], "result": [0.01, -0.01, 0.03, -0.03]})
    of_picker = (0.01 + 0.03 + 0.03 + 2 * 0.02) / (3 + 2)
    of_ticker = (0.01 + 8 * of_picker) / (1 + 8)
    assert scaled(calls)[:2] == approx([0.01 / of_ticker, -0.01 / of_ticker])


def test_no_wild_ticker_bold_account_or_huge_trade_outweighs_the_rest():
    rng = np.random.default_rng(0)
    calls = pd.DataFrame({"picker": rng.integers(2, size=4000), "ticker": rng.integers(2, size=4000)})
    calls["result"] = rng.normal(0, 0.01, 4000) * (1 + 4 * calls.picker) * (1 + 4 * calls.ticker)
    calls.loc[0, "result"] = 500
    results = pd.Series(scaled(calls))
    assert results.abs().groupby([calls.picker, calls.ticker]).mean().tolist() == approx([1] * 4, abs=0.15)
    assert results[0] < 5


def test_scaling_leaves_a_fair_bet_fair_however_seldom_it_wins():
    results = np.random.default_rng(0).permutation([0.09] * 400 + [-0.01] * 3600)
    calls = pd.DataFrame({"picker": 0, "ticker": np.arange(4000) % 200, "result": results})
    assert scaled(calls).mean() == approx(0, abs=0.02)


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


class EveryFourthCall:
    """Stands in for a rule to avoid, which holds for a quarter of the calls."""

    sign = -1

    def holds(self, calls):
        return np.arange(calls) % 4 == 0

    def can_tell(self, calls):
        return np.ones(calls, bool)


def test_doubt_grows_only_once_a_habit_has_stopped_costing():
    rule = EveryFourthCall()
    noise = np.random.default_rng(0).normal(size=4000)
    cost = 0.8 * rule.holds(4000)
    lasting, stopped = noise - cost, noise - cost * (np.arange(4000) < 2000)
    assert doubt_of(rule, pool(lasting, blocks=40)) < 1
    assert has_stopped(rule, pool(stopped, blocks=40))


def test_the_share_of_variance_between_groups_is_an_anovas():
    rng = np.random.default_rng(0)
    groups = rng.integers(5, size=3000)
    values = rng.normal(size=3000) + 0.4 * groups
    values -= values.mean()
    between = pd.Series(values).groupby(groups).transform("mean").var() / values.var(ddof=1)
    assert _share_between(groups, values, values) == approx(between, abs=0.005)


def test_tallies_count_an_open_position_at_its_mark_until_it_closes():
    blank = {
        "picker": 0,
        "direction": 1,
        "unit": "USD",
        "is_open": False,
        "is_under": True,
        "is_since": False,
    }
    calls = pl.DataFrame(
        [
            blank | {"known_at": 10, "closes_at": 10, "gain": -30.0},
            blank | {"known_at": 11, "closes_at": 11, "gain": 8.0, "is_under": False},
            blank | {"known_at": 20, "closes_at": 30, "gain": -50.0, "is_open": True},
            blank | {"known_at": 30, "closes_at": 30, "gain": 40.0},
        ]
    ).with_columns(is_other=~pl.col("is_under"), won=pl.col("gain") > 0, result=pl.col("gain") / 100)
    tallies = tallies_of(Rule(Kind.AVOID, 0, ()), calls, [15, 25, 35])
    assert tallies.select(
        "calls", "counted", "cost", "open_cost", "others_mean_gain", "follows_the_money"
    ).rows() == [
        (1, 1, 30, 0, 8, True),
        (1, 2, 80, 50, 8, True),
        (2, 2, -10, 0, 8, False),
    ]
