"""Reports say what is true of their own period, in words that a reader can act on."""

import re
from itertools import product

import pytest

from reflection_assets.pipeline.runs import run_core
from reflection_assets.reports.prompts.patch import Prompt
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS
from tests.replays.pickers import DAYS, TICKERS, alphas_ahead, market_home
from tests.review.tables import WEEKLY, pick, review_home, rows_of, week
from tests.support.commands import command, stop_clock
from tests.support.fake_anthropic import serving
from tests.support.homes import make_home, write_picks
from tests.support.steps import (
    stale_weeks,
    update_memory_evaluations,
    update_prompt_evaluations,
    update_weekly_reports,
)


def report(root, picks, number):
    return update_weekly_reports(review_home(root, picks), [week(number)])["markdown"]


def test_the_lead_and_the_table_have_one_basis(tmp_path):
    crowd = [pick(0, "NKE", alpha=0.05, source=f"firm {number}") for number in range(8)]
    text = report(tmp_path, [*crowd, pick(0, "A", alpha=-0.04), pick(0, "B", alpha=-0.04)], 1)
    headline = text.splitlines()[2]
    assert headline.startswith("**8 of 10")
    assert "a mean alpha of +3.20%" in headline
    assert "| This week | 10 | 10 | 80% | +3.20% |" in text


def test_each_row_counts_the_pending_decisions_of_its_own_period(tmp_path):
    old = [pick(0, f"T{number}", alpha=None) for number in range(5)]
    text = report(tmp_path, [*old, pick(200), pick(203, "B", alpha=None), pick(210, "C", alpha=None)], 30)
    pending = {
        line.split("|")[1].strip(): line.split("|")[-2].strip() for line in text.splitlines() if "|" in line
    }
    assert (pending["This week"], pending["Last 26 weeks"]) == ("1", "2")
    assert "Made earlier: 5 not closed yet." in text


def test_a_modest_picker_that_wins_is_not_told_to_be_careful(tmp_path):
    picks = [
        pick(
            0, f"T{number}", alpha=0.01 if number % 5 else -0.01, days=3, conviction=0.4, prompt_version="v1"
        )
        for number in range(40)
    ]
    text = update_prompt_evaluations(review_home(tmp_path, picks), [week(0)])["markdown"]
    assert "won more often than you said" in text
    assert "strongest case against" not in text


def test_calls_that_no_prompt_made_get_no_patch(tmp_path):
    home = review_home(tmp_path, [pick(0, alpha=-0.01, days=3, conviction=0.9, text="Cheap.", source="UBS")])
    summary = update_prompt_evaluations(home, [week(0)])
    assert (summary["diff"], rows_of(home, PROMPT_EVALUATIONS)[0]["suggestions"]) == ("", [])
    assert "No decision was made with a prompt" in summary["markdown"]


def test_a_patched_prompt_still_ends_with_its_instruction():
    patch = Prompt(b"You pick stocks.\n\nEnd with exactly this line:\nRating: X\n", True).patch(["Be brief."])
    assert patch.index(b"+- Be brief.") < patch.index(b" End with exactly")


def test_a_long_horizon_is_not_called_too_few_calls(tmp_path):
    home = review_home(tmp_path, [pick(0, f"T{number}", days=200) for number in range(93)])
    finding = update_memory_evaluations(home)["finding"]
    assert "93 distinct calls closed" in finding
    assert "too few" not in finding.lower()


@pytest.mark.slow
def test_a_finding_becomes_a_line_for_the_prompt_with_the_replay_that_tests_it(tmp_path, monkeypatch):
    market_home(tmp_path, 5)
    home = make_home(tmp_path, as_of=str(DAYS[330]), review_agent=WEEKLY)
    alphas = alphas_ahead(tmp_path / "prices", TICKERS)
    made = {"rating": "Buy", "prompt_version": "v1", "conviction": 0.6}
    made["text"] = "Trend Confirmation: up. Entry Signal: RSI. Final Decision: act."
    calls = []
    for number, (day, ticker) in enumerate(product(DAYS[130:330:5], TICKERS[:7])):
        is_fomo = number % 10 < (1 if alphas.at[str(day), ticker] > 0 else 4)
        calls.append({"date": day, "ticker": ticker, "setup": "a{{b" if is_fomo else "value", **made})
    run_core(home, [write_picks(tmp_path / "picks.csv", calls)])
    text = update_prompt_evaluations(home, stale_weeks(home)[-1:])["markdown"]
    assert "Add to the prompt:** Avoid calls tagged setup = a((b:" in text
    (words,) = re.findall(r"reflection-assets (replay .*)", text)
    stop_clock(home, DAYS[330])
    with serving(monkeypatch) as claude:
        command(tmp_path, *words.split(), "--tickers", "T0", "--start", DAYS[300])
    assert (
        sum("Avoid calls tagged setup" in prompt for prompt in claude.prompts) * 2 == len(claude.prompts) > 0
    )
