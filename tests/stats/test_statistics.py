"""Each statistic against scipy or statsmodels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from reflection_assets.stats.bootstrap import (
    block_bootstrap,
    bootstrap_tail,
    mantel_haenszel_terms,
    pooled_gap,
)
from reflection_assets.stats.means import means_by, with_wilson_interval
from reflection_assets.stats.significance import bonferroni
from reflection_assets.stats.totals import clustered_total


def clustered(seed, blocks=12, size=10, step=2):
    """Equal blocks that share a shock. With `step` 2, none is another's neighbour."""
    rng = np.random.default_rng(seed)
    block = np.repeat(np.arange(blocks), size)
    values = rng.normal(0, 1, blocks)[block] + rng.normal(0, 1, len(block))
    return pd.DataFrame({"group": 0, "value": values, "block": block * step, "move": range(len(block))})


def mean_of(rows):
    return means_by(
        pl.DataFrame(rows.assign(has_copies=False).to_dict("list")), pl.col("group"), pl.col("value")
    ).row(0, named=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_of_a_mean_is_the_cluster_robust_one(seed):
    rows = clustered(seed)
    fit = sm.OLS(rows["value"], np.ones(len(rows))).fit(
        cov_type="cluster", cov_kwds={"groups": rows["block"]}, use_t=True
    )
    means = mean_of(rows)
    assert [means["low"], means["high"]] == pytest.approx(fit.conf_int().iloc[0].tolist())


def test_neighbouring_blocks_that_move_together_widen_it():
    rows = clustered(0, step=1)
    rows["value"] += rows["block"]
    means = rows.groupby("block")["value"].mean()
    fit = sm.OLS(means, np.ones(len(means))).fit(
        cov_type="HAC", cov_kwds={"maxlags": 1, "kernel": "uniform", "use_correction": True}
    )
    assert mean_of(rows)["variance"] == pytest.approx(fit.bse.iloc[0] ** 2)


def test_under_three_blocks_there_is_no_interval():
    assert mean_of(clustered(0, blocks=2))["low"] is None


def test_the_interval_of_a_share_is_wilsons():
    means = pl.DataFrame(
        {
            "mean": [0.3],
            "variance": 0.3 * 0.7 / 40,
            "effective_calls": 40,
            "critical_t": stats.norm.ppf(0.975),
        }
    )
    assert with_wilson_interval(means).select("low", "high").row(0) == pytest.approx(
        proportion_confint(12, 40, method="wilson")
    )


def test_a_total_has_the_cluster_robust_interval_and_p_value():
    rows = clustered(1)
    fit = sm.OLS(rows["value"], np.ones(len(rows))).fit(
        cov_type="cluster", cov_kwds={"groups": rows["block"]}, use_t=True
    )
    total = clustered_total(pl.DataFrame(rows.to_dict("list")), pl.col("value"))
    assert [total.low, total.high] == pytest.approx((fit.conf_int().iloc[0] * len(rows)).tolist())
    assert total.p_value == pytest.approx(fit.pvalues.iloc[0])
    assert (
        clustered_total(pl.DataFrame(clustered(1, blocks=4).to_dict("list")), pl.col("value")).p_value is None
    )


def test_the_correction_is_bonferronis():
    raw = pl.Series([0.001, 0.02, 0.4])
    expected = multipletests(raw, method="bonferroni")[1]
    assert pl.select(bonferroni(pl.lit(raw))).to_series().to_list() == pytest.approx(expected)


def test_the_pooled_gap_is_mantel_and_haenszels():
    counts = {"wins": [30, 4], "calls": [50, 20], "other_wins": [12, 9], "other_calls": [25, 60]}
    tallies = {
        f"{name}_{side}": [row[place]] for name, row in counts.items() for place, side in enumerate("ab")
    }
    terms = mantel_haenszel_terms(pl.DataFrame(tallies), "ab")
    pooled = StratifiedTable([np.array([[30, 20], [12, 13]]), np.array([[4, 16], [9, 51]])])
    # The pooled risk ratio is the ratio of the two rates under the same weights.
    weights = [50 * 25 / 75, 20 * 60 / 80]
    other_rate = np.average([12 / 25, 9 / 60], weights=weights)
    assert pooled_gap(terms)[0] == pytest.approx(other_rate * (pooled.riskratio_pooled - 1))


def test_resampled_weeks_spread_as_their_total_does():
    weeks = pl.DataFrame({"wins": np.random.default_rng(3).normal(2, 1, 200)})
    totals = block_bootstrap(weeks, 1, resamples=4000, seed=0)["wins"]
    assert totals.mean() == pytest.approx(weeks["wins"].sum(), rel=0.01)
    assert totals.std() == pytest.approx(200 * stats.sem(weeks["wins"]), rel=0.05)


def test_the_bootstrap_cuts_less_with_few_blocks():
    assert bootstrap_tail(1e6) == pytest.approx(0.025, rel=1e-3)
    assert bootstrap_tail(6) == pytest.approx(stats.norm.cdf(1.2**0.5 * stats.t.ppf(0.025, 5)))
