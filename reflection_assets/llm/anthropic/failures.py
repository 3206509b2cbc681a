"""Turns the errors of Anthropic's SDK into `CallFailed`, in words that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reflection_assets.config.providers import PROVIDERS
from reflection_assets.llm.messages import CallFailed

_VENDOR = PROVIDERS["anthropic"]
_FATAL_ADVICE = {
    401: f"Check {_VENDOR.key_variable}.",
    402: "Check the account's billing.",
    403: f"The key in {_VENDOR.key_variable} may not do this.",
    404: "Check llm.model.",
}


@contextmanager
def api_errors() -> Iterator[None]:
    """The SDK's errors are not chained to ours: their text and their requests can hold the key."""
    import anthropic
    import httpx2

    try:
        yield
    except anthropic.APIStatusError as error:
        raise _explain(error) from None
    except (anthropic.APITimeoutError, httpx2.TimeoutException):
        raise CallFailed("The Anthropic API did not answer in time.", timed_out=True) from None
    except (anthropic.APIConnectionError, httpx2.HTTPError):
        raise CallFailed("The Anthropic API cannot be reached. Check the network.") from None
    except (anthropic.AnthropicError, ValueError):
        raise not_an_answer() from None


def not_an_answer() -> CallFailed:
    return CallFailed("What came back is not an answer of the Anthropic API. Is a proxy in the way?")


def is_out_of_credit(said: str) -> bool:
    """The API reports that as a bad request, so only its words tell."""
    return "credit balance" in said.lower()


def _explain(error: Any) -> CallFailed:
    status = error.status_code
    said = str(error.api_message or "no explanation").replace(_VENDOR.key(), "[key]")
    said = " ".join(said.split())[:300]
    out_of_money = error.error_code == "enforced_spend_limit_reached" or is_out_of_credit(said)
    advice = _FATAL_ADVICE.get(402 if out_of_money else status, "")
    try:
        retry_after = max(0.0, float(error.response.headers.get("retry-after", "")))
    except ValueError:
        retry_after = None
    message = f"The Anthropic API answered {status}: {said.rstrip('.')}. {advice}".strip()
    return CallFailed(message, status=status, fatal=bool(advice), retry_after=retry_after)
