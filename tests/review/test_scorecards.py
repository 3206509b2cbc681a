import numpy as np
import pandas as pd
import polars as pl
import pytest

from reflection_assets.calls.frame import load_calls
from reflection_assets.reports.groups.scorecards import scorecards_of
from reflection_assets.stats.means import means_by, with_wilson_interval
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from tests.review.tables import files_in, pick, review_home, varied_picks, week
from tests.support.homes import table
from tests.support.steps import update_scorecards


def test_every_group_equals_a_plain_calculation(tmp_path):
    picks = varied_picks(6, weeks=12)
    summary = update_scorecards(review_home(tmp_path, picks))
    frame = pd.DataFrame(picks).assign(all="all")
    cards = table(tmp_path, "scorecards")
    assert set(cards.group_by) == {"all", "source", "rating", "ticker", "regime", "prompt_version"}
    assert set(cards.groupby("group_by").decisions.sum()) == {len(picks)}
    for card in cards.itertuples():
        own = frame[frame[card.group_by] == card.group]
        scored = own[own.won.notna()]
        signed = scored.alpha * np.where(scored.rating == "Sell", -1, 1)
        assert (card.pending, card.scored) == ((own.status == "pending").sum(), len(scored))
        expected = (scored.won.astype(float).mean(), signed.mean())
        assert (card.hit_rate, card.mean_signed_alpha) == pytest.approx(expected, nan_ok=True)
        if card.scored > 10:
            assert 0 <= card.hit_rate_low < card.hit_rate < card.hit_rate_high <= 1
            assert card.signed_alpha_low < card.mean_signed_alpha < card.signed_alpha_high
    assert (summary["hit_rate"], summary["pending"]) == (cards.hit_rate[0], cards.pending[0])


def test_intervals_cover_the_truth_when_neighbouring_weeks_share_a_market():
    rng = np.random.default_rng(0)
    groups, weeks, per_week = 600, 52, 10
    market = rng.normal(size=(groups, weeks + 1, 1))
    alphas = (market[:, 1:] + market[:, :-1] + rng.normal(size=(groups, weeks, per_week))).ravel()
    group, block, _ = np.indices((groups, weeks, per_week)).reshape(3, -1)
    calls = pl.DataFrame(
        {"group": group, "block": block, "move": np.arange(len(alphas)), "alpha": alphas, "has_copies": False}
    )
    for truth, means in [
        (0, means_by(calls, pl.col("group"), pl.col("alpha"))),
        (0.5, with_wilson_interval(means_by(calls, pl.col("group"), pl.col("alpha") > 0))),
    ]:
        assert 0.91 <= ((means["low"] <= truth) & (means["high"] >= truth)).mean() <= 0.98


def test_copies_of_a_call_do_not_narrow_the_interval(tmp_path):
    def interval(name, sources):
        picks = [row | pick_id for row in varied_picks(7, 12, 3) for pick_id in copies(row, sources)]
        home = review_home(tmp_path / name, picks)
        (card,) = scorecards_of(load_calls(home), home.settings, ["all"]).to_pylist()
        return [card[column] for column in ("hit_rate_low", "hit_rate_high", "signed_alpha_low")]

    def copies(row, sources):
        return [{"source": str(n), "decision_id": f"{row['decision_id']}{n}"} for n in range(sources)]

    assert interval("herd", 20) == pytest.approx(interval("alone", 1))


def test_the_clock_decides_what_is_known_and_a_rerun_changes_nothing(tmp_path):
    review_home(tmp_path, [pick(0), pick(8), pick(30)])
    for as_of, expected in [(week(2), (1, 1)), (week(9), (3, 0)), (week(1), (0, 1))]:
        home = review_home(tmp_path, as_of=as_of)
        summary = update_scorecards(home)
        assert (summary["resolved"], summary["pending"]) == expected
        before = files_in(tmp_path / "data")
        assert update_scorecards(home) == {**summary, "written": 0}
        assert files_in(tmp_path / "data") == before


def test_decisions_that_are_not_measured_yet_are_pending(tmp_path):
    home = review_home(tmp_path, [pick(0), pick(1)])
    for spec in (REALIZED_RETURNS, MARKET_CONTEXTS):
        home.warehouse.table(spec).write({})
    summary = update_scorecards(home)
    assert (summary["pending"], summary["hit_rate"]) == (2, None)


def test_a_call_without_an_alpha_counts_only_in_the_hit_rate(tmp_path):
    picks = [pick(0, alpha=0.03), pick(1, alpha=-0.01), pick(2) | {"alpha": None}]
    summary = update_scorecards(review_home(tmp_path, picks))
    assert (summary["scored"], summary["hit_rate"]) == (3, 2 / 3)
    assert summary["mean_signed_alpha"] == pytest.approx(0.01)


def test_an_empty_home(tmp_path):
    summary = update_scorecards(review_home(tmp_path))
    assert (summary["rows"], summary["decisions"], summary["mean_signed_alpha"]) == (1, 0, None)
