"""Turns the errors of Anthropic's SDK into `CallFailed`, in words that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reflection_assets.config.providers import PROVIDERS
from reflection_assets.llm.messages import CallFailed, speaks_of_account

_VENDOR = PROVIDERS["anthropic"]
_FATAL_ADVICE = {
    401: f"Check {_VENDOR.key_variable}.",
    402: "Check the account's billing and its limits.",
    403: f"The key in {_VENDOR.key_variable} may not do this.",
    404: "Check llm.model.",
}

_STATUS_OF_KIND = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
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
    except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
        cause = error.__cause__ if isinstance(error, anthropic.APIConnectionError) else error
        never_sent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
        if isinstance(cause, httpx2.TimeoutException) and not never_sent:
            raise CallFailed("The Anthropic API did not answer in time.", timed_out=True) from None
        fault = "cannot be reached" if never_sent else "cannot be reached, or its answer broke off"
        raise CallFailed(f"The Anthropic API {fault}. Check the network.", never_sent=never_sent) from None
    except (anthropic.AnthropicError, ValueError):
        raise not_an_answer() from None


def not_an_answer() -> CallFailed:
    return CallFailed("What came back is not an answer of the Anthropic API. Is a proxy in the way?")


def fatal_result(kind: str, said: str) -> CallFailed | None:
    """For an error in a batch that would have stopped a direct call."""
    status = 402 if speaks_of_account(said) else _STATUS_OF_KIND.get(kind)
    if status is None:
        return None
    return CallFailed(
        f"The Anthropic API refused a batch: {_shown(said)}. {_FATAL_ADVICE[status]}", status, fatal=True
    )


def _shown(said: str) -> str:
    return " ".join(said.replace(_VENDOR.key(), "[key]").split())[:300].rstrip(".")


def _explain(error: Any) -> CallFailed:
    status = error.status_code
    said = _shown(str(error.api_message or "no explanation"))
    out_of_money = speaks_of_account(f"{error.error_code} {said}") and 400 <= status < 500
    advice = _FATAL_ADVICE.get(402 if out_of_money else status, "")
    try:
        retry_after = max(0.0, float(error.response.headers.get("retry-after", "")))
    except ValueError:
        retry_after = None
    message = f"The Anthropic API answered {status}: {said}. {advice}".strip()
    return CallFailed(message, status=status, fatal=bool(advice), retry_after=retry_after)
