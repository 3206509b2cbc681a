"""The errors of Anthropic's API."""

from reflection_assets.config.providers import PROVIDERS
from reflection_assets.llm.failures import Service
from reflection_assets.llm.messages import CallFailed, speaks_of_account

_API = Service(
    "Anthropic API",
    PROVIDERS["anthropic"].key_variable,
    "anthropic",
    lambda error: (error.error_code, error.api_message),
)
_STATUS_OF_KIND = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}
api_errors = _API.errors
not_an_answer = _API.not_an_answer


def fatal_result(kind: str, said: str) -> CallFailed | None:
    """For an error in a batch that would have stopped a direct call."""
    status = 402 if speaks_of_account(said) else _STATUS_OF_KIND.get(kind)
    if status is None:
        return None
    message = f"The Anthropic API refused a batch: {_API.shown(said)}. {_API.advice(status)}"
    return CallFailed(message, status, fatal=True)
