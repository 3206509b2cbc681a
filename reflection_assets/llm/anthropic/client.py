"""The provider for Claude: direct calls and Message Batches."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from reflection_assets.config.settings import ModelSettings
from reflection_assets.llm.anthropic.failures import api_errors, fatal_result, not_an_answer
from reflection_assets.llm.messages import CallFailed, Reply, Request
from reflection_assets.llm.provider import BatchResult, BatchResults, UnknownBatch

_TIMEOUT_SECONDS = 300
_LISTING_SECONDS = 15 * 60  # a batch may be listed only this long after its request left
_CLOCK_SKEW_SECONDS = 3600
_REQUEST_STATES = ("processing", "succeeded", "errored", "canceled", "expired")


class Claude:
    """A `Provider` and a `BatchProvider`, whose methods say what these do."""

    def __init__(self, settings: ModelSettings, key: str) -> None:
        import anthropic

        # The SDK's own retries would wait out any retry-after, and could create a batch twice.
        self._sdk: Any = anthropic.Anthropic(api_key=key, max_retries=0, timeout=_TIMEOUT_SECONDS)
        self._model = settings.model

    def close(self) -> None:
        self._sdk.close()

    @api_errors()
    def send(self, request: Request) -> Reply:
        reply = _read_message(self._sdk.messages.create(**self._params(request)))
        if reply is None:
            raise not_an_answer()
        return reply

    @api_errors()
    def create_batch(self, requests: Mapping[str, Request]) -> str:
        body = [{"custom_id": call, "params": self._params(request)} for call, request in requests.items()]
        return _checked(self._sdk.messages.batches.create(requests=body)).id

    def batch_results(self, batch_id: str, calls: Sequence[str]) -> BatchResults | None:
        try:
            with api_errors():
                batch = _checked(self._sdk.messages.batches.retrieve(batch_id))
                return self._download(batch_id, calls) if batch.processing_status == "ended" else None
        except CallFailed as failure:
            if failure.status != 404:
                raise
            remedy = "Use a key of the workspace that sent it"
            raise UnknownBatch(f"The Anthropic API does not know the batch {batch_id}. {remedy}") from None

    @api_errors()
    def find_batch(self, calls: Sequence[str], sent_at: float) -> BatchResults | None:
        """Creation has no idempotency key, so the account's batches are searched, newest first."""
        may_yet_appear = time.time() < sent_at + _LISTING_SECONDS
        listing = self._sdk.messages.batches.list(limit=100)
        if not isinstance(getattr(listing, "data", None), list):
            raise not_an_answer()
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
        messages = [{"role": "user", "content": request.prompt}]
        params = {"model": self._model, "max_tokens": request.max_tokens, "messages": messages}
        if request.schema:
            params["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return params


def _read_message(message: Any) -> Reply | None:
    """None if it is no message: the SDK hands on whatever came with status 200, a proxy's page too."""
    try:
        text = "".join(block.text for block in message.content if block.type == "text")
        usage = message.usage
        return Reply(
            text.strip(), str(message.stop_reason), int(usage.input_tokens), int(usage.output_tokens)
        )
    except (AttributeError, TypeError, ValueError):
        return None


def _read_result(result: Any) -> BatchResult:
    if result.type == "succeeded":
        return BatchResult(reply=_read_message(result.message))
    error = getattr(getattr(result, "error", None), "error", None)
    said = str(getattr(error, "message", ""))[:200]
    kind = getattr(error, "type", "")
    code = getattr(getattr(error, "details", None), "error_code", "")
    if fatal := fatal_result(kind, f"{said} {code or ''}".strip()):
        return BatchResult(fatal=fatal)
    if kind == "invalid_request_error":
        return BatchResult(rejection=f"the API refused the request ({said})")
    return BatchResult()


def _checked(batch: Any) -> Any:
    """Refuses what only came with status 200, and is no batch."""
    if not getattr(batch, "id", None) or not isinstance(getattr(batch, "created_at", None), datetime):
        raise not_an_answer()
    return batch
