"""A vendor's key goes to that vendor alone. The real SDK sends over a transport that only takes notes."""

import httpx2
import pytest

from reflection_assets import InputError, ModelError
from reflection_assets.llm.ask import ask
from tests.support.homes import make_home

OPENAI = {"provider": "openai", "model": "small", "input_usd_per_mtok": 1, "output_usd_per_mtok": 5}
KEYS = {"OPENAI_API_KEY": "of-openai", "ANTHROPIC_API_KEY": "of-anthropic", "SERVER_KEY": "of-the-server"}
OTHER = "https://models.example/v1"


class Wire:
    def __init__(self):
        self.requests = []
        self.status = 200

    def answer(self, request):
        self.requests.append(request)
        choice = {"message": {"content": "Because."}, "finish_reason": "stop"}
        return httpx2.Response(self.status, json={"choices": [choice]})

    def sent(self):
        """The host of the only request, and the keys in any of its headers."""
        (request,) = self.requests
        headers = " ".join(request.headers.values())
        return request.url.host, [key for key in KEYS.values() if key in headers]


@pytest.fixture
def wire(monkeypatch):
    wire = Wire()
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", lambda _, request: wire.answer(request))
    monkeypatch.delenv("OPENAI_BASE_URL")
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    return wire


def ask_with(root, **llm):
    return ask(make_home(root, llm=OPENAI | llm), "Why?", key="why")


@pytest.mark.parametrize(
    ("address", "host", "keys"),
    [
        ("", "api.openai.com", ["of-openai"]),
        ("https://api.openai.com/v1", "api.openai.com", ["of-openai"]),
        ("https://eu.api.openai.com/v1", "eu.api.openai.com", ["of-openai"]),
        ("http://api.openai.com/v1", "api.openai.com", []),
        ("https://api.openai.com.example/v1", "api.openai.com.example", []),
        ("https://models.example/api.openai.com", "models.example", []),
        ("http://localhost:11434/v1", "localhost", []),
    ],
)
@pytest.mark.parametrize("named_in", ["settings", "environment"])
def test_openais_key_goes_only_to_openai(wire, tmp_path, monkeypatch, named_in, address, host, keys):
    if named_in == "environment":
        monkeypatch.setenv("OPENAI_BASE_URL", address)
    ask_with(tmp_path, base_url=address if named_in == "settings" else None)
    assert wire.sent() == (host, keys)


def test_another_server_gets_the_key_that_is_named_for_it(wire, tmp_path):
    ask_with(tmp_path, base_url=OTHER, api_key_env="SERVER_KEY")
    assert wire.sent() == ("models.example", ["of-the-server"])


@pytest.mark.parametrize(
    ("llm", "cause"),
    [
        ({"api_key_env": "OPENAI_API_KEY"}, "OPENAI_API_KEY is sent only to https://api.openai.com"),
        ({"api_key_env": "ANTHROPIC_API_KEY"}, "ANTHROPIC_API_KEY is sent only to https://api.anthropic.com"),
        ({"api_key_env": "ANTHROPIC_API_KEY", "base_url": None}, "sent only to https://api.anthropic.com"),
        ({"api_key_env": "UNSET_KEY"}, "UNSET_KEY is not set"),
        ({"provider": "anthropic"}, "would not use it"),
        ({"provider": "anthropic", "base_url": None, "api_key_env": "SERVER_KEY"}, "would not use it"),
        ({"provider": "rules"}, "llm.provider is rules"),
    ],
)
def test_nothing_is_sent_with_a_key_that_is_missing_or_anothers(wire, tmp_path, llm, cause):
    with pytest.raises(InputError, match=cause):
        ask_with(tmp_path, **{"base_url": OTHER} | llm)
    assert wire.requests == []


def test_a_server_that_wants_a_key_is_answered_with_the_setting(wire, tmp_path):
    wire.status = 401
    with pytest.raises(ModelError, match=r"No key was sent\..*llm\.api_key_env"):
        ask_with(tmp_path, base_url=OTHER)
    assert wire.sent() == ("models.example", [])


def test_a_key_in_place_of_its_variable_is_refused_and_not_shown(tmp_path):
    with pytest.raises(InputError, match="name of an environment variable") as raised:
        make_home(tmp_path, llm=OPENAI | {"api_key_env": "short-s3cret"})
    assert "s3cret" not in str(raised.value)
