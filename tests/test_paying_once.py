"""The whole loop against a model that refuses, cuts off, or arrives after the rules."""

import pytest

from reflection_assets import DecisionLog, ModelError
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.decisions.step import replace_decision
from reflection_assets.llm.ask import BudgetSpent, ask
from reflection_assets.review.weekly.step import stale_weeks, update_weekly_reports
from tests.support import fake_anthropic
from tests.support.fake_anthropic import error, message, prompt_of
from tests.support.homes import make_home, table, write_prices
from tests.support.loop import measured, rerun


@pytest.fixture
def root(tmp_path):
    write_prices(tmp_path, "SPY", [100] * 30)
    write_prices(tmp_path, "AAA", range(100, 130))
    return tmp_path


def test_an_entry_that_the_service_rejects_holds_up_neither_lessons_nor_every_later_run(root, monkeypatch):
    with fake_anthropic.serving(monkeypatch) as claude:
        claude.respond = lambda body: error(400) if "Unwelcome" in prompt_of(body) else None
        for _ in range(2):
            with pytest.raises(ModelError):
                measured(root, {"thesis": "Unwelcome."}, {"date": "2024-03-05", "thesis": "Cheap."})
            assert table(root, "lessons").helpful.tolist() == [2]
        assert rerun(root)["reflections"]["waiting"] == 1
        assert len(claude.requests) == 3


def test_looking_at_an_earlier_date_does_not_upgrade_rule_based_reflections(root, monkeypatch):
    measured(root, {"thesis": "Cheap."})
    with fake_anthropic.serving(monkeypatch) as claude:
        rerun(root, "2024-03-06")
        rerun(root)
    assert (claude.requests, table(root, "reflections").author.tolist()) == ([], ["rules"])


def test_prose_that_the_model_declines_is_asked_for_once(root, monkeypatch):
    review = {"weekly_reflection_enabled": True}
    measured(root, review_agent=review)
    home = make_home(root, "2024-03-18", review_agent=review)
    with fake_anthropic.serving(monkeypatch) as claude:
        claude.respond = lambda body: message(body, "", stop_reason="refusal")
        assert update_weekly_reports(home, stale_weeks(home))["written"] == 2
        assert (stale_weeks(home), len(claude.requests)) == ([], 1)


def test_a_cut_off_answer_goes_on_at_the_larger_size_once_the_budget_allows(root, monkeypatch):
    with fake_anthropic.serving(monkeypatch) as claude:
        claude.respond = lambda body: message(
            body, "Long.", stop_reason="max_tokens" if body["max_tokens"] == 1500 else "end_turn"
        )
        for _ in range(2):
            with pytest.raises(BudgetSpent):
                ask(make_home(root, llm={"daily_budget_usd": 0.02}), "Why?", key="why")
        assert ask(make_home(root), "Why?", key="why") == "Long."
        assert len(claude.requests) == 2


def test_a_long_lived_reader_sees_a_replaced_thesis(root):
    home = make_home(root)
    log = DecisionLog(home)
    log.store_decision("AAA", "2024-03-04", "First thoughts.", rating="Buy")
    log.resolve("AAA")
    assert "First thoughts." in log.get_past_context("AAA")
    replace_decision(home, new_entry("AAA", "2024-03-04", "Second thoughts.", rating="Buy"))
    rerun(root)
    assert "Second thoughts." in log.get_past_context("AAA")
