"""The provider for Claude: direct calls and Message Batches."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from reflection_assets.config.providers import PROVIDERS
from reflection_assets.config.settings import ModelSettings
from reflection_assets.llm.failures import Service
from reflection_assets.llm.messages import CallFailed, Reply, Request, speaks_of_account
from reflection_assets.llm.provider import BatchResult, BatchResults, UnknownBatch

_TIMEOUT_SECONDS = 300
_LISTING_SECONDS = 15 * 60  # a batch may be listed only this long after its request left
_CLOCK_SKEW_SECONDS = 3600
_REQUEST_STATES = ("processing", "succeeded", "errored", "canceled", "expired")
_KEY_VARIABLE = PROVIDERS["anthropic"].key_variable
_API = Service("Anthropic API", _KEY_VARIABLE, "anthropic", attrgetter("error_code", "api_message"))
# The errors in a batch that would have stopped a direct call, with the status that it would have got.
_FATAL = {"authentication_error": 401, "billing_error": 402, "permission_error": 403, "not_found_error": 404}


class Claude:
    """A connection to Anthropic's API, which is both a `Provider` and a `BatchProvider`."""

    def __init__(self, settings: ModelSettings, key: str) -> None:
        import anthropic

        # The SDK's own retries would wait out any retry-after, and could create a batch twice.
        self._sdk: Any = anthropic.Anthropic(api_key=key, max_retries=0, timeout=_TIMEOUT_SECONDS)
        self._model = settings.model

    def close(self) -> None:
        """Release the connection."""
        self._sdk.close()

    @_API.errors()
    def send(self, request: Request) -> Reply:
        """Make one try at a request, or raise `CallFailed`."""
        reply = _read_message(self._sdk.messages.create(**self._params(request)))
        if reply is None:
            raise _API.not_an_answer()
        return reply

    @_API.errors()
    def create_batch(self, requests: Mapping[str, Request]) -> str:
        """Send the requests as one batch, and return its id."""
        body = [{"custom_id": call, "params": self._params(request)} for call, request in requests.items()]
        return _checked(self._sdk.messages.batches.create(requests=body)).id

    def batch_results(self, batch_id: str, calls: Sequence[str]) -> BatchResults | None:
        """Return a result for each call of a batch, or None while it is under way."""
        try:
            with _API.errors():
                batch = _checked(self._sdk.messages.batches.retrieve(batch_id))
                return self._download(batch_id, calls) if batch.processing_status == "ended" else None
        except CallFailed as failure:
            if failure.status != 404:
                raise
            remedy = "Use a key of the workspace that sent it"
            raise UnknownBatch(f"The Anthropic API does not know the batch {batch_id}. {remedy}") from None

    @_API.errors()
    def find_batch(self, calls: Sequence[str], sent_at: float) -> BatchResults | None:
        """Return the results of a batch whose id was lost. They are empty if it was never created.

        It returns None while the batch may yet appear or end. Creation has no idempotency key, so the
        account's batches are searched, newest first.
        """
        may_yet_appear = time.time() < sent_at + _LISTING_SECONDS
        listing = self._sdk.messages.batches.list(limit=100)
        if not isinstance(getattr(listing, "data", None), list):
            raise _API.not_an_answer()
        for batch in map(_checked, listing):
            if batch.created_at.timestamp() < sent_at - _CLOCK_SKEW_SECONDS:
                break
            if sum(getattr(batch.request_counts, state) for state in _REQUEST_STATES) != len(calls):
                continue
            # Another home may have sent as many. Only the results tell whose it is.
            if batch.processing_status != "ended":
                may_yet_appear = True
            elif results := self._download(batch.id, calls, may_be_foreign=True):
                return results
        return None if may_yet_appear else {}

    def _download(self, batch_id: str, calls: Sequence[str], *, may_be_foreign: bool = False) -> BatchResults:
        """Return an ended batch's results. They are empty if it `may_be_foreign` and holds another's call."""
        ours = set(calls)
        results = {}
        for line in self._sdk.messages.batches.results(batch_id):
            call = getattr(line, "custom_id", "")
            if call in ours:
                results[call] = _read_result(line.result)
            elif may_be_foreign and call:
                return {}
        if len(results) < len(calls):
            raise CallFailed(f"The results of the batch {batch_id} arrived incomplete. Run again.")
        return results

    def _params(self, request: Request) -> dict[str, Any]:
        """Return a request as the API takes it."""
        messages = [{"role": "user", "content": request.prompt}]
        params = {"model": self._model, "max_tokens": request.max_tokens, "messages": messages}
        if request.schema:
            params["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return params


def _read_message(message: Any) -> Reply | None:
    """Return the reply in a message, or None if it is no message.

    The SDK hands on whatever came with status 200, a proxy's page too.
    """
    try:
        text = "".join(block.text for block in message.content if block.type == "text")
        tokens = int(message.usage.input_tokens), int(message.usage.output_tokens)
        return Reply(text.strip(), str(message.stop_reason), *tokens)
    except (AttributeError, TypeError, ValueError):
        return None


def _read_result(result: Any) -> BatchResult:
    """Return what became of one request of a batch, from its line in the results."""
    if result.type == "succeeded":
        return BatchResult(reply=_read_message(result.message))
    error = getattr(getattr(result, "error", None), "error", None)
    said = str(getattr(error, "message", ""))[:200]
    kind = getattr(error, "type", "")
    code = getattr(getattr(error, "details", None), "error_code", "")
    told = f"{said} {code or ''}".strip()
    if status := (402 if speaks_of_account(told) else _FATAL.get(kind)):
        message = f"The Anthropic API refused a batch: {_API.shown(told)}. {_API.advice(status)}"
        return BatchResult(fatal=CallFailed(message, status, fatal=True))
    if kind == "invalid_request_error":
        return BatchResult(rejection=f"the API refused the request ({said})")
    return BatchResult()


def _checked(batch: Any) -> Any:
    """Return the batch, or raise `CallFailed` for something that only came with status 200."""
    if not getattr(batch, "id", None) or not isinstance(getattr(batch, "created_at", None), datetime):
        raise _API.not_an_answer()
    return batch
