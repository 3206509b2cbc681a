"""Message Batches, and crashes while money is at stake."""

import os
import subprocess
import sys
import time

import pytest

from reflection_assets.errors import ModelError
from reflection_assets.llm import batches
from reflection_assets.llm.ask import ask
from reflection_assets.llm.budget import BudgetSpent, spent_today
from reflection_assets.reflection.step import waiting_reflections
from tests.reflection.outcomes import pick, picks, reflections, store, why_due
from tests.support.fake_anthropic import CANCELED, EXPIRED, HANG_UP, HTML_PAGE, error, message, prompt_of
from tests.support.homes import ROOT, make_home
from tests.support.steps import update_reflections

RUN = "import sys; from reflection_assets.home import Home; import tests.support.steps as s; "
RUN += "s.update_reflections(Home.open(sys.argv[1]))"


def home_with(tmp_path, rows, **llm):
    home = make_home(tmp_path, llm={"batch_threshold": 4, **llm})
    store(home, rows)
    return home


def start_run(home):
    return subprocess.Popen([sys.executable, "-c", RUN, home.root], cwd=ROOT, env=os.environ)


def let_minutes_pass(monkeypatch, minutes):
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + minutes * 60)


def foreign_requests(count):
    params = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    return [{"custom_id": f"other-{n}", "params": params} for n in range(count)]


def test_a_batch_is_sent_once_and_collected_later_at_half_price(tmp_path, claude):
    claude.batches_end_at_once = False
    claude.respond = lambda body: message(body, usage=(1000, 200), thinking=True)
    home = home_with(tmp_path, [pick(f"T{n}", alpha=n / 100) for n in range(6)])
    for _ in range(2):
        summary = update_reflections(home)
        assert (summary["rows"], summary["waiting"], summary["open_batches"]) == (0, 6, 1)
    assert why_due(home) == "a batch is open"
    assert {"batch" in reason for reason in waiting_reflections(home).values()} == {True}
    claude.end_batches()
    summary = update_reflections(home)
    assert (summary["rows"], summary["calls"], summary["open_batches"]) == (6, 6, 0)
    assert all(f"+{n}.0%" in reflections(home)[f"2024-05-10:T{n}"]["text"] for n in range(6))
    assert spent_today(home) == pytest.approx(0.006)
    assert (len(claude.batches), claude.requests, why_due(home)) == (1, [], None)


def test_only_what_a_batch_left_unanswered_is_asked_again(tmp_path, claude):
    home = home_with(tmp_path, picks(9), batch_threshold=6)
    update_reflections(home)
    claude.script(EXPIRED, None, error(529), CANCELED, "Not JSON", error(400))
    assert update_reflections(home)["rows"] == 9
    assert (len(claude.batches), len(claude.requests)) == (1, 5)


def test_open_batches_hold_the_budget_for_the_newest(tmp_path, claude):
    claude.batches_end_at_once = False
    rows = picks(40)
    home = home_with(tmp_path, rows, daily_budget_usd=0.02)
    update_reflections(home)
    update_reflections(home)
    [batch] = claude.batches
    assert 0.017 < spent_today(home) <= 0.02
    for request, row in zip(batch["requests"], reversed(rows), strict=False):
        assert f"{row['ticker']}, made on {row['date']}" in prompt_of(request["params"])
    with pytest.raises(BudgetSpent):
        ask(home, "Explain the week.", key="why")


def test_a_large_backfill_is_split(tmp_path, claude, monkeypatch):
    monkeypatch.setattr(batches, "MOST_REQUESTS", 4)
    home = home_with(tmp_path, picks(9))
    update_reflections(home)
    assert [len(batch["requests"]) for batch in claude.batches] == [4, 4, 1]
    assert update_reflections(home)["rows"] == 9


@pytest.mark.slow
def test_a_kill_between_create_and_save_sends_nothing_twice(tmp_path, claude):
    claude.batches_end_at_once = False
    home = home_with(tmp_path, picks(5))
    claude.after_create = lambda: (run.kill(), run.wait(), HANG_UP)[-1]
    run = start_run(home)
    assert run.wait(60) != 0 and len(claude.batches) == 1
    for size in (5, 2, 5):
        claude.add_batch(foreign_requests(size))
    assert update_reflections(home)["open_batches"] == 1
    claude.end_batches()
    assert update_reflections(home)["rows"] == 5
    assert (len(claude.batches), claude.requests) == (4, [])


@pytest.mark.slow
def test_a_kill_among_direct_calls_pays_again_only_for_the_one_in_flight(tmp_path, claude):
    home = home_with(tmp_path, picks(5), batch_threshold=None, max_concurrency=1)
    claude.respond = lambda body: (run.kill(), run.wait(), HANG_UP)[-1] if len(claude.requests) == 4 else None
    run = start_run(home)
    assert run.wait(60) != 0
    summary = update_reflections(home)
    assert (summary["rows"], summary["calls"]) == (5, 2)


@pytest.mark.parametrize("lost", [error(500), HTML_PAGE, HANG_UP])
def test_a_batch_whose_answer_was_lost_is_found(tmp_path, claude, lost):
    home = home_with(tmp_path, picks(5))
    claude.after_create = lambda: lost
    with pytest.raises(ModelError):
        update_reflections(home)
    assert (update_reflections(home)["rows"], len(claude.batches)) == (5, 1)


def test_a_batch_that_is_listed_late_is_waited_for(tmp_path, claude, monkeypatch):
    home = home_with(tmp_path, picks(5))
    claude.after_create = lambda: HANG_UP
    with pytest.raises(ModelError):
        update_reflections(home)
    unlisted = claude.batches.pop()
    let_minutes_pass(monkeypatch, 14)
    assert update_reflections(home)["waiting"] == 5
    assert (claude.batches, claude.requests) == ([], [])
    claude.batches.append(unlisted)
    assert (update_reflections(home)["rows"], len(claude.batches)) == (5, 1)


@pytest.mark.parametrize("refusal", [error(500), error(429)])
def test_a_batch_that_was_never_created_is_sent_again(tmp_path, claude, refusal, monkeypatch):
    home = home_with(tmp_path, picks(5))
    claude.before_create = lambda: refusal
    with pytest.raises(ModelError):
        update_reflections(home)
    claude.before_create = lambda: None
    let_minutes_pass(monkeypatch, 16)
    update_reflections(home)
    summary = update_reflections(home)
    assert (summary["rows"], len(claude.batches)) == (5, 1)
    assert spent_today(home) == pytest.approx(summary["cost_usd"])


@pytest.mark.parametrize("damage", [lambda lines: lines[:2], lambda lines: ["<html>\n"]])
def test_results_that_arrive_damaged_are_fetched_again(tmp_path, claude, damage):
    home = home_with(tmp_path, picks(5))
    update_reflections(home)
    claude.edit_results = damage
    with pytest.raises(ModelError):
        update_reflections(home)
    claude.edit_results = lambda lines: lines
    assert (update_reflections(home)["rows"], len(claude.batches), claude.requests) == (5, 1, [])


def test_results_kept_twice_count_once(tmp_path, claude):
    home = home_with(tmp_path, picks(5))
    update_reflections(home)
    [path] = batches.batch_files(home)
    still_open = path.read_bytes()
    claude.script("Not JSON", None, None, None, None, error(401))
    with pytest.raises(ModelError):
        update_reflections(home)
    spent = spent_today(home)
    path.write_bytes(still_open)
    claude.script(error(401))
    with pytest.raises(ModelError):
        update_reflections(home)
    assert spent_today(home) == pytest.approx(spent)
    assert update_reflections(home)["rows"] == 5


def test_an_unknown_batch_is_reported_until_its_results_would_be_gone(tmp_path, claude, monkeypatch):
    home = home_with(tmp_path, picks(5))
    update_reflections(home)
    claude.batches.clear()
    with pytest.raises(ModelError, match=r"delete data/journal/batches/\w+\.jsonl"):
        update_reflections(home)
    next_month = time.time() + 30 * 86_400
    monkeypatch.setattr(time, "time", lambda: next_month)
    update_reflections(home)
    assert len(claude.batches) == 1
