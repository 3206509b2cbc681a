"""The Anthropic client, with our own retries. The SDK takes seconds to import, so it loads on first use."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reflection_assets.config.settings import ModelSettings
from reflection_assets.errors import InputError, ModelError
from reflection_assets.llm.messages import Reply, Request, Tariff, read_message
from reflection_assets.llm.pace import Pace

KEY_VARIABLE = "ANTHROPIC_API_KEY"
FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_TIMEOUT_SECONDS = 300
_TRIES = 3
_TRIES_WHEN_BUSY = 6
_ADVICE = {
    401: f"Check {KEY_VARIABLE}.",
    402: "Check the account's billing.",
    403: f"The key in {KEY_VARIABLE} may not do this.",
    404: "Check llm.model.",
}


class CallFailed(ModelError):
    """`fatal` if other requests would fail too. `status` is None if no answer came."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        fatal: bool = False,
        timed_out: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.fatal, self.timed_out, self.retry_after = status, fatal, timed_out, retry_after

    @property
    def busy(self) -> bool:
        return self.status in (429, 529)

    @property
    def refused(self) -> bool:
        """The service certainly did not act on the request."""
        return self.busy or (self.status is not None and 400 <= self.status < 500 and self.status != 408)


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def not_an_answer() -> CallFailed:
    return CallFailed("What came back is not an answer of the Anthropic API. Is a proxy in the way?")


class Claude:
    def __init__(self, settings: ModelSettings) -> None:
        key = api_key()
        if not key:
            raise InputError(f"This needs Claude, and {KEY_VARIABLE} is not set.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Copy it again.")
        import anthropic

        # The SDK's own retries would wait out any retry-after, and could create a batch twice.
        self.sdk: Any = anthropic.Anthropic(api_key=key, max_retries=0, timeout=_TIMEOUT_SECONDS)
        self.settings = settings
        self.tariff = Tariff.of(settings)
        self.pace = Pace(settings.max_concurrency)

    def __enter__(self) -> "Claude":
        return self

    def __exit__(self, *error: object) -> None:
        self.sdk.close()

    def send(self, request: Request) -> Reply:
        tries = 0
        while True:
            tries += 1
            try:
                return self._send_once(request)
            except CallFailed as failure:
                self._pause_or_raise(failure, tries)

    def _send_once(self, request: Request) -> Reply:
        with self.pace.turn(), api_errors():
            reply = read_message(self.sdk.messages.create(**request.params(self.settings.model)), self.tariff)
        if reply is None:
            raise not_an_answer()
        self.pace.speed_up()
        return reply

    def _pause_or_raise(self, failure: CallFailed, tries: int) -> None:
        pause = FIRST_PAUSE_SECONDS * 2 ** (tries - 1) if failure.retry_after is None else failure.retry_after
        if failure.fatal or failure.timed_out or (failure.refused and not failure.busy):
            raise failure
        if pause > _LONGEST_PAUSE_SECONDS:
            message = f"{failure} It asks for a pause of {pause:,.0f} seconds. Run again later."
            raise CallFailed(message, status=failure.status, fatal=True)
        if tries >= (_TRIES_WHEN_BUSY if failure.busy else _TRIES):
            failure.fatal = failure.busy
            raise failure
        if failure.busy:
            self.pace.slow_down(pause)
        else:
            time.sleep(pause)


@contextmanager
def api_errors() -> Iterator[None]:
    """Turns the SDK's errors into `CallFailed`, unchained: their text and requests can hold the key."""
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


def _explain(error: Any) -> CallFailed:
    status = error.status_code
    said = " ".join(str(error.api_message or "no explanation").replace(api_key(), "[key]").split())[:300]
    out_of_money = error.error_code == "enforced_spend_limit_reached" or "credit balance" in said.lower()
    advice = _ADVICE.get(402 if out_of_money else status, "")
    try:
        retry_after = max(0.0, float(error.response.headers.get("retry-after", "")))
    except ValueError:
        retry_after = None
    message = f"The Anthropic API answered {status}: {said.rstrip('.')}. {advice}".strip()
    return CallFailed(message, status=status, fatal=bool(advice), retry_after=retry_after)
