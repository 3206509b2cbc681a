"""The cap, paying once and the check of replies hold whoever answers."""

import json
import sys

import pytest

from reflection_assets import InputError, ModelError
from reflection_assets.llm.ask import ask
from reflection_assets.llm.budget import spent_today
from reflection_assets.reflection.step import waiting_reflections
from tests.reflection.outcomes import pick, picks, reflections, store
from tests.support.fake_anthropic import (
    BROKEN_OFF,
    HANG_UP,
    HTML_PAGE,
    FakeAnthropic,
    Response,
    default_text,
    error,
    message,
    serving,
)
from tests.support.fake_openai import FakeOpenAI
from tests.support.homes import make_home
from tests.support.servers import free_port
from tests.support.steps import update_reflections


@pytest.fixture(params=[FakeAnthropic, FakeOpenAI])
def server(request, monkeypatch):
    with serving(monkeypatch, request.param) as fake:
        yield fake


@pytest.fixture
def openai(monkeypatch):
    with serving(monkeypatch, FakeOpenAI) as fake:
        yield fake


def home_on(server, root, rows, **llm):
    store(home := make_home(root, llm=getattr(server, "llm", {}) | llm), rows)
    return home


def test_a_reply_is_paid_for_once(server, tmp_path):
    server.respond = lambda body: message(body, usage=(1000, 200))
    home = home_on(server, tmp_path, picks(4))
    for _ in range(2):
        update_reflections(home)
        ask(home, "Why?", key="why")
        for lost in (tmp_path / "data/warehouse/reflections").glob("*.parquet"):
            lost.unlink()
    assert (len(server.requests), spent_today(home)) == (5, pytest.approx(5 * 0.002))


def test_the_cap_holds_and_the_rest_follows_later(server, tmp_path):
    server.respond = lambda body: message(body, usage=(1000, 600))
    home = home_on(server, tmp_path, picks(12), daily_budget_usd=0.02)
    assert update_reflections(home)["waiting"] == 8
    assert spent_today(home) <= 0.02
    update_reflections(home := home_on(server, tmp_path, picks(12)))
    assert len(server.requests) == len(reflections(home)) == 12


@pytest.mark.parametrize("lost", [BROKEN_OFF, HANG_UP, HTML_PAGE, error(504)])
@pytest.mark.slow
def test_an_answer_that_was_lost_counts_against_the_cap(server, tmp_path, lost):
    server.respond = lambda body: lost
    home = home_on(server, tmp_path, picks(6), daily_budget_usd=0.01)
    with pytest.raises(ModelError):
        update_reflections(home)
    assert 0 < len(server.requests) * 700 * 5 / 1e6 <= spent_today(home) <= 0.01


def test_nonsense_is_asked_about_once_more_and_never_stored(server, tmp_path):
    server.script("Bananas.", {"reflection": "The alpha was +99.0%. Bananas."})
    home = home_on(server, tmp_path, [pick()])
    for _ in range(2):
        update_reflections(home)
    assert (len(server.requests), reflections(home)) == (2, {})
    assert "does not give the alpha as measured" in waiting_reflections(home)["2024-05-10:NVDA"]


def test_a_reply_that_is_cut_off_gets_more_room(server, tmp_path):
    server.respond = lambda body: message(
        body, stop_reason="max_tokens" if body["max_tokens"] == 700 else "end_turn"
    )
    assert update_reflections(home_on(server, tmp_path, [pick()]))["written"] == 1
    assert [body["max_tokens"] for body in server.requests] == [700, 2800]


def test_a_server_that_is_down_is_named_and_costs_nothing(openai, tmp_path):
    port = free_port()
    down = home_on(openai, tmp_path, picks(2), base_url=f"http://me:secret@127.0.0.1:{port}/v1")
    with pytest.raises(ModelError, match=f"^The server at 127.0.0.1:{port} cannot be reached. Start it"):
        update_reflections(down)
    assert spent_today(down) == 0
    assert update_reflections(home_on(openai, tmp_path, picks(2)))["written"] == 2


def test_a_server_without_schemas_and_usage_still_serves_within_the_cap(openai, tmp_path):
    def respond(body):
        if "response_format" in body:
            return error(400, "response_format is not supported")
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return f"<think>Hm.</think>\n```json\n{json.dumps(default_text(body))}\n```"

    openai.respond, openai.reports_usage = respond, False
    home = home_on(openai, tmp_path, picks(3), max_concurrency=1)
    assert update_reflections(home)["written"] == 3
    assert len(openai.requests) == 5
    assert {row["input_tokens"] for row in reflections(home).values()} == {None}
    assert spent_today(home) > 3 * 700 * 5 / 1e6


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (error(401, "Bad key sk-mine"), r"Bad key \[key\]\. Check SERVER_KEY"),
        (error(429, "insufficient_quota"), "billing"),
        (error(404), "Check llm.model. llm.base_url usually ends in /v1"),
    ],
)
def test_a_fault_of_the_account_stops_at_once(openai, tmp_path, monkeypatch, refusal, advice):
    monkeypatch.setenv("SERVER_KEY", "sk-mine")
    openai.respond = lambda body: refusal
    with pytest.raises(ModelError, match=advice):
        update_reflections(home_on(openai, tmp_path, picks(3), max_concurrency=1, api_key_env="SERVER_KEY"))
    assert len(openai.requests) == 1


def completion(text, finish_reason):
    return Response(200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]})


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        (completion("", "error"), r"broke off its answer \(error\)", 3),
        (
            Response(200, {"error": {"message": "Upstream is down", "code": 502}}),
            "failed: Upstream is down",
            3,
        ),
        (
            Response(200, {"error": {"message": "Insufficient credits", "code": 402}}),
            "credits. Check the account",
            1,
        ),
    ],
)
def test_a_fault_under_status_200_is_named_and_not_kept_as_the_answer(openai, tmp_path, fault, cause, tries):
    openai.respond = lambda body: fault
    home = home_on(openai, tmp_path, [])
    with pytest.raises(ModelError, match=cause):
        ask(home, "Why?", key="why")
    assert len(openai.requests) == tries
    openai.respond = lambda body: completion("Because.", "eos_token")
    assert ask(home, "Why?", key="why") == "Because."


def test_openai_itself_needs_a_key_and_auto_never_uses_one(openai, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        update_reflections(home_on(openai, tmp_path, [pick()], base_url=None))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.llm["base_url"])
    update_reflections(home_on(openai, tmp_path / "auto", [pick()], provider="auto", base_url=None))
    assert openai.requests == []
    update_reflections(home_on(openai, tmp_path, [pick()], base_url=None))
    (sent,) = openai.requests
    assert (sent["max_completion_tokens"], sent["response_format"]["type"]) == (700, "json_schema")


@pytest.mark.parametrize(
    ("llm", "cause"),
    [({"provider": "auto"}, "set llm.provider: openai"), ({"base_url": "localhost:11434"}, "not an address")],
)
def test_an_address_that_would_not_be_used_is_refused(openai, tmp_path, llm, cause):
    with pytest.raises(InputError, match=cause):
        home_on(openai, tmp_path, [], **llm)


def test_a_missing_extra_says_how_to_install_it(openai, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(InputError, match=r"pip install '\.\[openai\]'"):
        update_reflections(home_on(openai, tmp_path, [pick()]))
