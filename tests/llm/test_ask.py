import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reflection_assets.errors import InputError, ModelError
from reflection_assets.llm.anthropic import client
from reflection_assets.llm.ask import ask, saved_answer
from reflection_assets.llm.budget import BudgetSpent, spent_today
from reflection_assets.llm.provider import model_available
from tests.support.fake_anthropic import HTML_PAGE, error, message
from tests.support.homes import ROOT, make_home


def test_a_keyed_answer_is_paid_for_once_even_by_parallel_askers(tmp_path, claude):
    home = make_home(tmp_path)
    claude.delay = 0.05
    claude.respond = lambda body: message(body, "Too many buys.", thinking=True, usage=(1000, 200))
    assert saved_answer(home, "week/1") is None
    with ThreadPoolExecutor(3) as pool:
        answers = set(pool.map(lambda prompt: ask(home, prompt, key="week/1"), "abc"))
    assert answers == {saved_answer(home, "week/1")} == {"Too many buys."}
    assert (len(claude.requests), spent_today(home)) == (1, pytest.approx(0.002))


def test_the_budget_follows_the_real_day_and_refuses_before_sending(tmp_path, claude):
    claude.respond = lambda body: message(body, usage=(1000, 1400))
    ask(make_home(tmp_path, as_of="2020-01-02", llm={"daily_budget_usd": 0.01}), "Why?", key="first")
    with pytest.raises(BudgetSpent, match="daily_budget_usd"):
        ask(make_home(tmp_path, as_of="2021-01-04", llm={"daily_budget_usd": 0.01}), "Why?", key="second")
    assert len(claude.requests) == 1


def test_processes_share_one_budget(tmp_path):
    home = make_home(tmp_path, llm={"daily_budget_usd": 25})
    spend = (
        "import sys; from reflection_assets.home import Home\n"
        "from reflection_assets.llm.budget import Budget\n"
        "budget = Budget(Home.open(sys.argv[1]))\n"
        "while True: budget.set_aside(0.25); print(flush=True)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    runs = [subprocess.Popen([sys.executable, "-c", spend, tmp_path], cwd=ROOT, **pipes) for _ in range(2)]
    assert sum(run.communicate()[0].count(b"\n") for run in runs) == 100
    assert spent_today(home) == 25


def test_passing_faults_are_retried(tmp_path, claude):
    claude.script(HTML_PAGE, error(529, retry_after="soon"), "Here.")
    assert ask(make_home(tmp_path), "Why?", key="why") == "Here."


def test_a_call_that_timed_out_is_not_repeated_and_counts_as_spent(tmp_path, claude, monkeypatch):
    monkeypatch.setattr(client, "_TIMEOUT_SECONDS", 0.3)
    gave_up = threading.Event()
    claude.respond = lambda body: gave_up.wait(20) and None
    home = make_home(tmp_path)
    with pytest.raises(ModelError, match="in time"):
        ask(home, "Why?", key="why")
    gave_up.set()
    assert len(claude.requests) <= 1 and spent_today(home) > 0


def test_an_answer_that_is_cut_off_gets_more_room_once_and_is_not_bought_again(tmp_path, claude):
    claude.respond = lambda body: message(body, "The week", stop_reason="max_tokens")
    home = make_home(tmp_path)
    for _ in range(2):
        with pytest.raises(ModelError, match="max_tokens"):
            ask(home, "Why?", key="week", max_tokens=100)
    assert [body["max_tokens"] for body in claude.requests] == [100, 400]
    assert saved_answer(home, "week") is None


@pytest.mark.parametrize("key", ["", "sk-ant-\u2026", "sk-ant\nsecret"])
def test_a_missing_or_mangled_key_is_bad_input(tmp_path, claude, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY") as raised:
        ask(make_home(tmp_path), "Why?", key="why")
    assert "sk-ant" not in str(raised.value)


def test_availability(tmp_path, claude, monkeypatch):
    assert model_available(make_home(tmp_path))
    assert not model_available(make_home(tmp_path, llm={"provider": "rules"}))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    assert not model_available(make_home(tmp_path))


def test_the_sdk_is_loaded_only_for_a_call():
    code = "import sys, reflection_assets.reflection.step; sys.exit('anthropic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
