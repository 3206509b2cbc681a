"""Turns the errors of a provider's SDK into `CallFailed`, in words that say what to do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from reflection_assets.llm.keys import read_variable
from reflection_assets.llm.messages import CallFailed, speaks_of_account, speaks_of_key


@dataclass(frozen=True)
class Service:
    """A model's service whose SDK raises `APIStatusError` and `APIConnectionError`."""

    name: str  # as it stands after "the"
    key_variable: str | None  # None if it is sent no key
    sdk: str  # the module's name
    explanation: Callable[[Any], tuple[object, object]]  # the code and the message of an `APIStatusError`
    if_unreachable: str = "Check the network."

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn the SDK's errors in the block into `CallFailed`.

        They are not chained to ours, since their text and their requests can hold the key.
        """
        import httpx2

        sdk = import_module(self.sdk)
        try:
            yield
        except sdk.APIStatusError as error:
            raise self._explain(error) from None
        except (sdk.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, sdk.APIConnectionError) else error
            never_sent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            if isinstance(cause, httpx2.TimeoutException) and not never_sent:
                raise CallFailed(f"The {self.name} did not answer in time.", timed_out=True) from None
            fault = "cannot be reached" if never_sent else "cannot be reached, or its answer broke off"
            message = f"The {self.name} {fault}. {self.if_unreachable}"
            raise CallFailed(message, never_sent=never_sent) from None
        except (sdk.APIError.__base__, ValueError):  # the root of the SDK's own errors
            raise self.not_an_answer() from None

    def not_an_answer(self) -> CallFailed:
        """Return the error for a response that did not come from the service, such as a proxy's page."""
        return CallFailed(f"What came back is not an answer of the {self.name}. Is a proxy in the way?")

    def advice(self, status: int) -> str:
        """Return the remedy for a status after which other requests would fail too, or else an empty text."""
        if self.key_variable is None and status in (401, 403):
            return "No key was sent. Name the variable that holds this server's key in llm.api_key_env."
        return {
            401: f"Check {self.key_variable}.",
            402: "Check the account's billing and its limits.",
            403: f"The key in {self.key_variable} may not do this.",
            404: "Check llm.model.",
        }.get(status, "")

    def shown(self, said: str) -> str:
        """Return what the service said, on one short line and without the key."""
        if key := read_variable(self.key_variable):
            said = said.replace(key, "[key]")
        return " ".join(said.split())[:300].rstrip(".")

    def refusal(self, status: int, code: object, explanation: object) -> CallFailed:
        """Return the error for a request that the service answered with an error status."""
        said = self.shown(str(explanation or "no explanation"))
        out_of_money = speaks_of_account(f"{code} {said}") and 400 <= status < 500
        has_bad_key = speaks_of_key(f"{code} {said}") and 400 <= status < 500
        advice = self.advice(402 if out_of_money else 401 if has_bad_key else status)
        message = f"The {self.name} answered {status}: {said}. {advice}".strip()
        return CallFailed(message, status=status, fatal=bool(advice))

    def _explain(self, error: Any) -> CallFailed:
        """Return the `refusal` for an `APIStatusError`, with the pause that the service asks for."""
        failure = self.refusal(error.status_code, *self.explanation(error))
        with suppress(ValueError):
            failure.retry_after = max(0.0, float(error.response.headers.get("retry-after", "")))
        return failure
