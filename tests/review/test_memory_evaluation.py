import numpy as np
import polars as pl
import pytest

from reflection_assets.calls.frame import load_calls
from reflection_assets.reports.memory_evaluation import evaluate_memory
from tests.review.tables import pick, review_home
from tests.support.homes import table
from tests.support.steps import update_memory_evaluations


def group(stance, rating, wins, losses, weeks=30, source=""):
    """So many wins and losses a week, give or take. The stance travels in the ticker's first letter."""
    rng = np.random.default_rng(wins)
    side = 1 if rating == "Buy" else -1
    return [
        pick(7 * number, f"{stance}{rating}{place}", rating, side * (0.01 if won else -0.01), source=source)
        for number in range(weeks)
        for place, won in enumerate(rng.random(wins + losses) < wins / (wins + losses))
    ]


def evaluate(root, picks):
    calls = load_calls(review_home(root, picks))
    stance = [{"S": 1, "W": -1}.get(ticker[0], 0) for ticker in calls["ticker"]]
    return evaluate_memory(calls.with_columns(stance=pl.Series(stance)))


def hit_rate(picks):
    return np.mean([row["won"] for row in picks])


@pytest.mark.parametrize(("good", "bad", "verdict"), [("S", "W", "helps"), ("W", "S", "hurts")])
def test_lift_is_the_gap_between_supported_and_warned_calls(tmp_path, good, bad, verdict):
    winners, losers, unjudged = group(good, "Buy", 3, 1), group(bad, "Buy", 1, 3), group("N", "Buy", 2, 2)
    result = evaluate(tmp_path, [*winners, *losers, *unjudged, pick(0, "P", alpha=None)])
    assert result.verdict == verdict
    assert abs(result.lift) == pytest.approx(hit_rate(winners) - hit_rate(losers))
    assert result.lift_low < result.lift < result.lift_high
    assert result.base_rate == pytest.approx(hit_rate(winners + losers + unjudged))
    assert (result.supported, result.warned, result.pending) == (120, 120, 1)


def test_long_good_and_short_bad_is_not_learning(tmp_path):
    longs = group("S", "Buy", 8, 2) + group("W", "Buy", 4, 1)
    shorts = group("S", "Sell", 1, 4) + group("W", "Sell", 2, 8)
    result = evaluate(tmp_path, longs + shorts)
    assert result.verdict == "no evidence"
    assert result.lift_low < 0 < result.lift_high


def test_copies_of_a_call_change_nothing(tmp_path):
    def picks(source):
        return group("S", "Buy", 2, 1, source=source) + group("W", "Buy", 1, 1, source=source)

    assert evaluate(tmp_path / "herd", picks("a") + picks("b") + picks("c")) == evaluate(tmp_path, picks("a"))


def test_blocks_are_no_shorter_than_the_holding_period(tmp_path):
    picks = group("S", "Buy", 3, 1) + group("W", "Buy", 1, 3)
    result = evaluate(tmp_path, [row | {"holding_days": 63} for row in picks])
    assert result.block_weeks * 5 >= 63
    assert (result.verdict, result.lift_low) == ("no evidence", None)


def test_an_empty_home_has_no_evidence(tmp_path):
    home = review_home(tmp_path)
    summary = update_memory_evaluations(home)
    assert (summary["verdict"], summary["lift"], summary["base_rate"]) == ("no evidence", None, None)
    assert list(table(tmp_path, "memory_evaluations").finding) == [summary["finding"]]
    assert update_memory_evaluations(home) == {**summary, "written": 0}
