"""The cap holds, and a fault of the account costs no entry its tries."""

import pytest

from reflection_assets import InputError, ModelError, StorageError
from reflection_assets.llm.budget import spent_today
from reflection_assets.reflection.model.validation import concrete_lesson
from tests.reflection.outcomes import pick, picks, reflections, store
from tests.support.fake_anthropic import BROKEN_OFF, HANG_UP, error, message
from tests.support.homes import make_home
from tests.support.steps import update_reflections


def home_with(tmp_path, rows, **llm):
    store(home := make_home(tmp_path, llm=llm), rows)
    return home


@pytest.mark.parametrize("lost", [BROKEN_OFF, HANG_UP, error(504)])
def test_each_try_whose_answer_was_lost_counts_against_the_cap(tmp_path, claude, lost):
    claude.respond = lambda body: lost
    home = home_with(tmp_path, picks(6), daily_budget_usd=0.01)
    with pytest.raises(ModelError):
        update_reflections(home)
    longest_replies = sum(request["max_tokens"] for request in claude.requests) * 5 / 1e6
    assert 0 < longest_replies <= spent_today(home) <= 0.01


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "You have reached your specified workspace API usage limits."),
        error(400, "This organization cannot be used.", code="organization_on_hold"),
        error(429, "No more.", code="contract_spend_limit_reached"),
    ],
)
@pytest.mark.slow
def test_a_fault_of_the_account_stops_the_run_and_costs_no_try(tmp_path, claude, refusal):
    claude.respond = lambda body: refusal
    home = home_with(tmp_path, picks(2))
    for _ in range(3):
        with pytest.raises(ModelError, match="billing"):
            update_reflections(home)
    assert (len(claude.requests), spent_today(home)) == (3, 0)
    claude.script()
    assert update_reflections(home)["written"] == 2


def test_a_batch_for_an_unknown_model_is_fatal(tmp_path, claude):
    claude.respond = lambda body: error(404, "model: not found")
    home = home_with(tmp_path, picks(3), batch_threshold=2)
    update_reflections(home)
    with pytest.raises(ModelError, match=r"Check llm\.model"):
        update_reflections(home)
    assert len(claude.batches) == 1


@pytest.mark.parametrize(
    ("llm", "cost"),
    [
        ({"model": "claude-fable-5-2"}, 0.016),
        ({"model": "claude-haiku-4-5-20251001"}, 0.002),
        ({"model": "other", "input_usd_per_mtok": 3, "output_usd_per_mtok": 10}, 0.005),
    ],
)
def test_a_model_is_priced_as_itself(tmp_path, claude, llm, cost):
    claude.respond = lambda body: message(body, usage=(1000, 200))
    assert update_reflections(home_with(tmp_path, [pick()], **llm))["cost_usd"] == pytest.approx(cost)


def test_an_unknown_model_needs_both_prices(tmp_path, claude):
    with pytest.raises(InputError, match="Set both"):
        update_reflections(home_with(tmp_path, [pick()], model="other", input_usd_per_mtok=3))
    assert claude.requests == []


def test_nothing_is_paid_for_that_cannot_be_saved(tmp_path, claude):
    home = home_with(tmp_path, [pick()])
    (home.journals / "replies").mkdir(parents=True)
    (part,) = (tmp_path / "data/warehouse/decision_entries").glob("*.parquet")
    (home.journals / "replies" / f"{part.stem}.jsonl").symlink_to(tmp_path / "no such folder" / "file")
    with pytest.raises(StorageError):
        update_reflections(home)
    assert claude.requests == []


def test_a_reply_of_nothing_but_brackets_is_saved_as_a_bad_one(tmp_path, claude):
    claude.respond = lambda body: "[" * 2000
    home = home_with(tmp_path, [pick()])
    for _ in range(2):
        update_reflections(home)
    assert (len(claude.requests), reflections(home)) == (2, {})


@pytest.mark.parametrize(
    ("lesson", "is_kept"),
    [
        ("Buy the first pullback after a breakout, which wins 93% of the time.", False),
        ("This setup has a win rate of about 80% when volume confirms.", False),
        ("Fade gaps above the band, since nine times out of ten they fill.", False),
        ("Buy oversold leaders, as such trades return 4% on average.", False),
        ("Wait for a pullback after a stock gains 10% in a week.", True),
        ("Cut the position when it falls 8% below the entry.", True),
    ],
)
def test_a_lesson_may_name_a_threshold_but_no_result(lesson, is_kept):
    assert (concrete_lesson(lesson, "NVDA") == lesson) == is_kept


def test_a_reflection_with_a_made_up_rate_is_asked_for_again(tmp_path, claude):
    claude.script(
        {
            "reflection": "The alpha was +1.2%. This works 93% of the time.",
            "lesson": "",
            "source_type": "mixed",
        }
    )
    update_reflections(home := home_with(tmp_path, [pick()]))
    (row,) = reflections(home).values()
    assert (len(claude.requests), "93%" in row["text"]) == (2, False)
