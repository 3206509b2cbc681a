"""The whole loop, from a pick to the next one's prompt, against a loopback model."""

from datetime import date

import pytest

from reflection_assets.api.log import DecisionLog
from reflection_assets.errors import DataFeedError, InputError, ModelError
from reflection_assets.home import Home
from reflection_assets.llm.prompts import prompt_version
from reflection_assets.picker.picks import make_picks
from reflection_assets.pipeline.runs import run_core
from tests.support.fake_anthropic import error
from tests.support.homes import make_home, random_walk, table, write_prices

PICK_TIME = "2024-05-10T12:00-04:00"
AFTER_THE_WINDOW = "2024-05-20T12:00-04:00"


@pytest.fixture
def home(tmp_path):
    """NVDA rises 1% a day, so that its market looks the same at both picks."""
    write_prices(tmp_path, "NVDA", [100 * 1.01**day for day in range(400)], "2023-01-03")
    write_prices(tmp_path, "SPY", random_walk(1, 400), "2023-01-03")
    return make_home(tmp_path, PICK_TIME, review_agent={"instant_reflection_enabled": True})


def test_a_pick_is_logged_then_resolved_and_the_next_prompt_learns_from_it(home, claude):
    claude.script("It has momentum.", "It is overbought.")
    [first] = make_picks(home, "NVDA", debate=1, reflect=True)
    bull, bear, manager = claude.prompts
    assert "You are the bull" in bull and "It has momentum." in bear
    assert "It has momentum." in manager and "It is overbought." in manager
    assert "on 2024-05-09" in manager  # the day's own bar has not closed at noon
    assert (first.date, first.rating, first.logged) == (date(2024, 5, 10), "Buy", True)
    [entry] = DecisionLog(home).get_pending_entries()
    assert entry["decision"].startswith("Rating: Buy\nTicker: NVDA\nConviction: 7/10\nEntry: 100 | Exit: 110")

    later = Home.open(home.root, as_of=AFTER_THE_WINDOW)
    [second] = make_picks(later, "NVDA")
    [entry] = DecisionLog(later).load_entries()
    assert (entry["pending"], second.logged, len(claude.requests)) == (False, False, 5)
    assert "[2024-05-10 | NVDA | Buy | +5.1% |" in claude.prompts[-1]
    assert entry["reflection"] in claude.prompts[-1]
    review_match = claude.prompts[-1].split("## Step 4: Review Match")[-1].split("## Step 5")[0]
    assert "won 1 of 1: no edge shown" in review_match
    assert second.lessons_shown and all(lesson_id in review_match for lesson_id in second.lessons_shown)

    assert make_picks(later, "NVDA", reflect=True)[0].logged
    assert len(claude.requests) == 5
    run_core(later)
    stored = table(home.root, "decision_entries")
    assert [list(ids) for ids in stored.lessons_shown] == [[], second.lessons_shown]
    assert set(stored.prompt_version) == {prompt_version(home, "portfolio_manager")}


def test_a_ticker_logged_that_day_is_not_paid_for_again(home, claude):
    [first] = make_picks(home, "NVDA", reflect=True)
    evening = Home.open(home.root, as_of="2024-05-10T22:00-04:00")
    [again] = make_picks(evening, "Is $nvda still a buy?", debate=2, reflect=True)
    assert (again.text, again.logged, len(claude.requests)) == (first.text, False, 1)


def test_a_debate_that_was_cut_short_goes_on_where_it_stopped(home, claude):
    claude.script("Up.", "Down.", error(402))
    with pytest.raises(ModelError):
        make_picks(home, "NVDA", debate=1, reflect=True)
    assert DecisionLog(home).load_entries() == []
    assert make_picks(home, "NVDA", debate=1, reflect=True)[0].logged
    assert len(claude.requests) == 4


def test_an_answer_without_a_rating_is_not_guessed_at(home, claude):
    claude.script("Do not buy. Exit now.")
    assert make_picks(home, "NVDA", reflect=True)[0].rating == "REVIEW"
    assert DecisionLog(home).load_entries()[0]["rating"] == "REVIEW"


@pytest.mark.parametrize("ticker", ["NONE", "OLD"])
def test_a_ticker_without_recent_prices_stops_the_run_before_any_call(home, claude, ticker):
    write_prices(home.root, "OLD", random_walk(2, 30), "2023-01-03")
    with pytest.raises(DataFeedError, match=ticker):
        make_picks(home, f"NVDA {ticker}")
    assert claude.requests == []


def test_a_faulty_prompt_wastes_no_debate(home, claude):
    (home.root / "prompts").mkdir()
    (home.root / "prompts" / "portfolio_manager.md").write_text("{{ lesons }}")
    with pytest.raises(InputError, match="lesons"):
        make_picks(home, "NVDA", debate=1)
    assert claude.requests == []


def test_picks_need_a_key(home):
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY"):
        make_picks(home, "NVDA")
