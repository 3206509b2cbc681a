"""The whole loop against a model that refuses, cuts off, or arrives after the rules."""

import pytest

from reflection_assets import DecisionLog, ModelError
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.decisions.step import replace_decision
from reflection_assets.llm.ask import ask
from reflection_assets.llm.batches import batch_files
from reflection_assets.llm.budget import BudgetSpent
from reflection_assets.picker.decision import ask_once
from reflection_assets.reflection.model.replies import reply_key
from reflection_assets.storage.journal import Journal
from tests.reflection.outcomes import pick, store
from tests.support import fake_anthropic
from tests.support.fake_anthropic import error, message, prompt_of
from tests.support.homes import make_home, table, write_prices
from tests.support.loop import measured, rerun
from tests.support.steps import stale_weeks, update_reflections, update_weekly_reports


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


# Homes hold the keys below. If one of these tests fails, users would pay for their replies again.


def test_the_keys_of_reflections_are_frozen():
    hold = pick("VOD.L", rating="Hold", won=None, text='Café "谨慎"', alpha=-0.031)
    assert reply_key(pick()) == "27fe572c525e503d0b02afe7bee2c467"
    assert reply_key(hold) == "21deb82a53e78cb78b2d0cf0746228b3"


def test_the_keys_and_file_names_of_answers_are_frozen(tmp_path, monkeypatch):
    home = make_home(tmp_path)
    with fake_anthropic.serving(monkeypatch):
        ask(home, 'Why "so"?\nIt\'s café.', key="week/2024-03-04", max_tokens=100)
        ask_once(home, "Rate NVDA.\nIt's café.", 600)
    [weekly] = home.journal("answers/ea0fc77c2155b25ba51fa4fe3fe16165").read()
    [picked] = home.journal("answers/d2431d4d09935ec1eace6c74042c4cad").read()
    assert (weekly["key"], weekly["asked"]) == ("week/2024-03-04", "e0e32e2c614c2453")
    assert (picked["key"], picked["asked"]) == ("pick:92416e9686391794", "3a506df0549454be")


def test_the_journal_of_an_open_batch_and_the_ids_of_its_calls_are_frozen(tmp_path, monkeypatch):
    home = make_home(tmp_path, llm={"batch_threshold": 1})
    store(home, [pick("AAPL")])
    with fake_anthropic.serving(monkeypatch) as claude:
        update_reflections(home)
    [path] = batch_files(home)
    intent, created = Journal(path).read()
    assert (list(intent), list(created)) == (["charge", "tariff", "sent_at", "subjects"], ["batch_id"])
    assert intent["subjects"][0]["reply_key"] == "9e1bd13f2cbea42702452774b5bd0f46"
    assert claude.batches[0]["requests"][0]["custom_id"] == f"{intent['charge']['id']}-0"
