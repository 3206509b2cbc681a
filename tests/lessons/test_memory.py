"""The memory through the whole loop: evidence, real exits, explanations and learning."""

import math

import pytest
from pytest import approx

from reflection_assets import DecisionLog, InputError, ReviewAgent
from reflection_assets.domain.clock import NEVER
from reflection_assets.home import Home
from reflection_assets.lessons.explain import explain_lesson
from reflection_assets.pipeline.runs import run_core
from tests.lessons.learning import warned_shares
from tests.support.homes import make_home, table, write_picks, write_prices
from tests.support.loop import measured, rerun
from tests.support.markets import make_picks, write_market

INSTANT = {"instant_reflection_enabled": True}


@pytest.fixture
def root(tmp_path):
    write_prices(tmp_path, "SPY", [100] * 40)
    write_prices(tmp_path, "AAA", range(100, 140))
    return tmp_path


def standing(agent, as_of=None):
    return {
        lesson.lesson_type: (round(lesson.confidence, 6), lesson.helpful, lesson.harmful)
        for lesson in agent.get_similar_lessons("AAA", as_of, 99)
    }


def test_twenty_analysts_with_one_call_are_one_piece_of_evidence(root):
    herd = [
        {"date": "2024-03-18", "source": f"firm {number}", "rating": ("Buy", "Outperform")[number % 2]}
        for number in range(20)
    ]
    measured(root, {}, *herd, review_agent=INSTANT)
    assert standing(ReviewAgent(root)) == {"positive": (0.525, 2, 0)}


def test_a_hold_teaches_an_unknown_lesson_and_an_unreadable_rating_none(root):
    measured(root, {"rating": "Hold"}, {"rating": "???", "source": "other"})
    assert table(root, "lessons")[["side", "lesson_type"]].values.tolist() == [["hold", "unknown"]]


@pytest.mark.parametrize("already_measured", [False, True])
@pytest.mark.parametrize("exit_price", [90, 120])
@pytest.mark.slow
def test_a_recorded_close_shows_at_once_counts_once_and_equals_the_replay(root, already_measured, exit_price):
    measured(root, {}, {"date": "2024-03-05"}, review_agent=INSTANT)
    DecisionLog(root).store_decision("AAA", "2024-03-18", "Rating: Buy")
    if already_measured:
        rerun(root)
    agent = ReviewAgent(root)
    agent.get_similar_lessons("AAA")
    for _ in range(2):
        agent.record_close("aaa", "2024-03-18", "2024-03-20", 100, exit_price)
    expected = {"positive": (0.525, 3, 0) if exit_price > 100 else (0.475, 2, 1)}
    assert standing(agent) == standing(ReviewAgent(root)) == expected
    assert standing(agent, "2024-03-20") == {"positive": (0.5, 2, 0)}

    rerun(root)
    assert standing(agent) == expected
    row = table(root, "realized_returns").iloc[-1]
    assert (str(row.exit_date), row.holding_days, row.raw_return) == (
        "2024-03-20",
        2,
        approx(exit_price / 100 - 1),
    )


def test_a_recorded_close_teaches_before_any_run_or_price(tmp_path):
    DecisionLog(make_home(tmp_path)).store_decision("AAA", "2024-03-04", "Rating: Sell")
    agent = ReviewAgent(tmp_path)
    agent.record_close("AAA", "2024-03-04", "2024-03-06", 100, 110)
    assert standing(agent) == {"negative": (0.5, 1, 0)}


@pytest.mark.parametrize(
    ("close", "message"),
    [
        (("BBB", "2024-03-04", "2024-03-06", 1, 2), "No decision 2024-03-04:BBB"),
        (("AAA", "2024-03-04", "2024-03-01", 1, 2), "must lie between"),
        (("AAA", "2024-03-04", "2099-03-01", 1, 2), "must lie between"),
        (("AAA", "2024-03-04", "2024-03-06", 0, 2), "entry_price"),
        (("AAA", "2024-03-04", "2024-03-06", 1, math.nan), "exit_price"),
    ],
)
def test_a_bad_close_is_refused(root, close, message):
    measured(root)
    with pytest.raises(InputError, match=message):
        ReviewAgent(root).record_close(*close)


@pytest.mark.slow
def test_the_decisions_behind_a_lesson_add_up_to_its_evidence_and_confidence(tmp_path):
    write_market(tmp_path, 2)
    # By their returns, these calls take no confidence to its bound, where the product would stop.
    review = {**INSTANT, "bias_protection_enabled": True, "max_lessons": 30, "win_measure": "return"}
    home = make_home(tmp_path, review_agent=review)
    run_core(home, [write_picks(tmp_path / "picks.csv", make_picks(2, 150))])
    lessons = table(tmp_path, "lessons")
    assert not lessons.active.all()
    for stored in lessons.itertuples():
        _, calls = explain_lesson(home, stored.lesson_id, NEVER)
        verdicts = [call.borne_out for call in calls]
        assert (verdicts.count(True), verdicts.count(False)) == (stored.helpful, stored.harmful)
        assert 0.5 * math.prod(call.factor for call in calls) == approx(stored.confidence)
    with pytest.raises(InputError, match="no lesson L-000000"):
        explain_lesson(Home.open(tmp_path), "L-000000", NEVER)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_memory_learns_that_overbought_buys_lose(tmp_path, real_data, seed):
    overbought, others = warned_shares(tmp_path, real_data / "prices" / "us", seed, start="2021-01-01")
    top_lesson, section = overbought
    assert top_lesson >= 0.9
    assert section >= 0.5  # it waits for a finding
    assert max(others) <= 0.35


def test_a_close_recorded_during_the_session_shows_at_once_and_outlasts_a_late_bar(tmp_path):
    write_prices(tmp_path, "SPY", [100, 100])
    write_prices(tmp_path, "AAA", [100, 100])
    home = make_home(tmp_path, "2024-03-06T11:00")
    DecisionLog(home).store_decision("AAA", "2024-03-04", "Rating: Buy")
    agent = ReviewAgent(home)
    agent.record_close("AAA", "2024-03-04", "2024-03-06", 100, 90)
    assert standing(agent) == {"negative": (0.5, 1, 0)}
    assert standing(agent, "2024-03-06T10:00") == {}
    rerun(tmp_path)
    assert standing(ReviewAgent(tmp_path)) == {"negative": (0.5, 1, 0)}


def test_resolve_restates_a_resolved_pick_whose_real_exit_was_recorded(root):
    log = DecisionLog(make_home(root))
    log.store_decision("AAA", "2024-03-04", "Rating: Buy")
    log.resolve("AAA")
    ReviewAgent(root).record_close("AAA", "2024-03-04", "2024-03-06", 100, 80)
    assert [entry["raw_return"] for entry in log.resolve("AAA")] == [approx(-0.2)]
    assert "| -20.0% | -20.0% | 2d]" in log.get_past_context("AAA")
    assert log.resolve("AAA") == []
