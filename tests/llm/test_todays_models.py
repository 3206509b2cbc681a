"""Reasoning models, and the ways in which compatible servers count and refuse."""

import json

import pytest

from reflection_assets import ModelError
from reflection_assets.llm.budget import spent_total
from reflection_assets.pipeline.runs import run_core
from reflection_assets.reflection.step import waiting_reflections
from tests.support.commands import drop, pick, rising_home
from tests.support.fake_anthropic import Response, default_text, message, prompt_of, serving
from tests.support.fake_openai import FakeOpenAI
from tests.support.homes import sessions, table

DAYS = sessions("2024-03-04", 12)


@pytest.fixture
def server():
    with FakeOpenAI() as fake:
        yield fake


def home_with(root, count, text="Cheap.", **llm):
    home = rising_home(root, llm=llm)
    drop(home, "picks.csv", [pick(date=day, text=f"{text} {day}") for day in DAYS[:count]])
    return home


def thinking(tokens):
    def respond(body):
        if body["max_tokens"] < tokens:
            return message(body, "", stop_reason="max_tokens", usage=(400, body["max_tokens"]))
        return message(body, usage=(400, tokens))

    return respond


@pytest.mark.parametrize(("needed", "wasted"), [(1000, 1), (3000, 2)])
def test_a_reasoning_models_limit_is_learned_once(tmp_path, server, needed, wasted):
    server.respond = thinking(needed)
    run_core(home_with(tmp_path, 10, **server.llm))
    run_core(home_with(tmp_path, 12, **server.llm))
    assert len(table(tmp_path, "reflections")) == 12
    assert len(server.requests) == 12 + wasted


def test_a_set_limit_wastes_nothing_and_one_that_is_too_low_stops_the_run(tmp_path, server):
    server.respond = thinking(3000)
    run_core(home_with(tmp_path / "enough", 10, **server.llm, max_tokens=4000))
    assert len(server.requests) == 10
    with pytest.raises(ModelError, match=r"Raise llm\.max_tokens"):
        run_core(home_with(tmp_path / "short", 10, **server.llm, max_tokens=1000))
    assert len(server.requests) == 13


def test_a_batch_goes_out_only_once_the_limit_is_known(tmp_path, monkeypatch):
    with serving(monkeypatch) as claude:
        claude.respond = thinking(3000)
        home = home_with(tmp_path, 6, provider="anthropic", model="claude-haiku-5-5", batch_threshold=3)
        run_core(home)
        run_core(home)
    assert (len(claude.requests), len(claude.batches), len(table(tmp_path, "reflections"))) == (3, 1, 6)


def test_no_batch_goes_out_with_a_set_limit_that_is_too_low(tmp_path, monkeypatch):
    llm = {"provider": "anthropic", "model": "claude-haiku-5-5", "batch_threshold": 3, "max_tokens": 1000}
    with serving(monkeypatch) as claude, pytest.raises(ModelError, match=r"Raise llm\.max_tokens"):
        claude.respond = thinking(30_000)
        run_core(home_with(tmp_path, 6, **llm))
    assert claude.batches == []


def test_the_late_note_of_a_batch_that_was_closed_stops_no_run(tmp_path, monkeypatch):
    home = home_with(tmp_path, 1, provider="anthropic")
    home.journal("batches/closed").append([{"batch_id": "msgbatch_1"}])
    with serving(monkeypatch):
        run_core(home)
    assert len(table(tmp_path, "reflections")) == 1


def completion(body, **usage):
    choice = {
        "message": {"role": "assistant", "content": json.dumps(default_text(body))},
        "finish_reason": "stop",
    }
    return Response(200, {"choices": [choice], "usage": usage})


def test_thinking_that_shows_only_in_the_total_is_paid_for(tmp_path, server):
    server.route = lambda *request: completion(
        request[2], prompt_tokens=600, completion_tokens=600, total_tokens=4800
    )
    run_core(home := home_with(tmp_path, 1, **server.llm))
    assert spent_total(home) == pytest.approx(0.0216)


def test_flagged_theses_wait_and_block_no_other(tmp_path, server):
    flagged = Response(
        403, {"error": {"code": 403, "message": "This model requires moderation. Your input was flagged"}}
    )
    server.respond = lambda body: flagged if any(str(day) in prompt_of(body) for day in DAYS[2:6]) else None
    run_core(home := home_with(tmp_path, 6, **server.llm))
    assert len(table(tmp_path, "reflections")) == 2
    assert ["moderator's flag" in cause for cause in waiting_reflections(home).values()] == [True] * 4


def test_a_bad_key_that_comes_as_a_bad_request_stops_the_run_and_uses_no_try(tmp_path, server, monkeypatch):
    monkeypatch.setenv("GEMINI_KEY", "dummy")
    said = {
        "code": 400,
        "message": "API key not valid. Please pass a valid API key.",
        "status": "INVALID_ARGUMENT",
    }
    server.respond = lambda body: Response(400, json.dumps([{"error": said}]))
    home = home_with(tmp_path, 3, **server.llm, api_key_env="GEMINI_KEY")
    for _ in range(3):
        with pytest.raises(ModelError, match="Check GEMINI_KEY"):
            run_core(home)
    server.respond = lambda body: None
    run_core(home)
    assert (len(server.requests), len(table(tmp_path, "reflections"))) == (6, 3)


@pytest.mark.parametrize(("counted", "is_cut"), [(4096, True), (6500, False), (30, False)])
def test_a_prompt_that_the_server_cut_is_noticed_from_the_usage(tmp_path, server, counted, is_cut):
    server.respond = lambda body: message(body, usage=(counted, 50))
    run_core(home := home_with(tmp_path, 1, "It is up. " * 1500, **server.llm, max_thesis_chars=20_000))
    assert ["larger context" in cause for cause in waiting_reflections(home).values()] == [True] * is_cut
