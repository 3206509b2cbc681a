"""The provider for chat completions. Compatible servers differ in what they accept and report."""

import json
import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from reflection_assets.config.settings import ModelSettings
from reflection_assets.errors import needing_extra
from reflection_assets.llm.failures import Service
from reflection_assets.llm.keys import address_of, key_variable
from reflection_assets.llm.messages import (
    FINISHED,
    FLAGGED,
    OUT_OF_TOKENS,
    PROMPT_CUT,
    CallFailed,
    Reply,
    Request,
)

_OWN_ADDRESS = "https://api.openai.com/v1"
_TIMEOUT_SECONDS = 600  # a model on a laptop is slow
# Servers have many words for a whole reply, so it is the other endings that are listed.
_UNFINISHED = {
    **dict.fromkeys(["length", "model_length", "max_tokens"], OUT_OF_TOKENS),
    **{reason: reason for reason in ("content_filter", "refusal", "safety", "tool_calls", "function_call")},
}
_BROKEN_OFF = ("error", "abort", "network_error", "insufficient_system_resource")
_ABOUT_SCHEMAS = re.compile(r"(?i)response.format|json.schema|structured output")
_MODERATED = re.compile(r"(?i)\bflagged\b|moderation|content[ _](?:management )?(?:policy|filter)")
_WORD_OR_SIGN = re.compile(r"[A-Za-z0-9]+|[^\w\s]+")  # each is about a token at least, in any tokenizer
_SURELY_READ = 0.8  # of those
_SMALLEST_CONTEXT = 2000  # a lower count may only leave out what the server had cached
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class ChatCompletions:
    """A `Provider` for a chat server. It learns from a first refusal what that server does not take."""

    def __init__(self, settings: ModelSettings, key: str) -> None:
        with needing_extra("openai", "llm.provider: openai"):
            import openai

        address = address_of(settings)
        # The SDK's own retries would get past the budget. Given no key, it would send OPENAI_API_KEY.
        self._sdk: Any = openai.OpenAI(
            api_key=key or "none", base_url=address or _OWN_ADDRESS, max_retries=0, timeout=_TIMEOUT_SECONDS
        )
        self._model = settings.model
        self._takes_schemas = True
        # OpenAI's newer models refuse the old name, and some other servers ignore the new one.
        self._limit_name = "max_tokens" if settings.base_url else "max_completion_tokens"
        host = urlsplit(str(self._sdk.base_url)).netloc.rpartition("@")[2]
        remedy = "Start it, or check llm.base_url." if address else "Check the network."
        self._service = Service(f"server at {host}", key_variable(settings), "openai", _explanation, remedy)

    def close(self) -> None:
        """Release the connection."""
        self._sdk.close()

    def send(self, request: Request) -> Reply:
        """Make one try at a request, or raise `CallFailed`. A refused form of it is sent again in another."""
        try:
            return self._complete(request)
        except CallFailed as failure:
            if failure.rejected and _MODERATED.search(failure.message):  # other prompts may well pass
                return Reply("", FLAGGED, 0, 0)
            raise

    def _complete(self, request: Request) -> Reply:
        """Do the work of `send`, but raise a moderator's refusal like any other."""
        params = self._params(request)
        try:
            with self._service.errors():
                completion = self._sdk.chat.completions.create(**params)
        except CallFailed as failure:
            if failure.status == 404:
                raise CallFailed(f"{failure} llm.base_url usually ends in /v1.", 404, fatal=True) from None
            if failure.may_be_billed or not self._adapts_to(failure.message, params):
                raise
            return self._complete(request)
        try:
            self._raise_if_failed(completion)
            reply = _read_completion(completion, wants_json=bool(request.schema))
        except (AttributeError, TypeError, LookupError):
            raise self._service.not_an_answer() from None
        fewest_tokens = _SURELY_READ * len(_WORD_OR_SIGN.findall(request.prompt))
        was_cut = _SMALLEST_CONTEXT <= (reply.input_tokens or 0) < fewest_tokens
        return replace(reply, stop_reason=PROMPT_CUT) if was_cut else reply

    def _raise_if_failed(self, completion: Any) -> None:
        """Raise `CallFailed` for a fault in the body, where a server reports one after status 200."""
        if error := getattr(completion, "error", None):
            code, said = _code_and_message(error)
            if isinstance(code, int) and 400 <= code < 500:
                raise self._service.refusal(code, code, said)
            raise CallFailed(f"The {self._service.name} failed: {self._service.shown(str(said))}.")
        if (ending := _ending(completion.choices[0])) in _BROKEN_OFF:
            raise CallFailed(f"The {self._service.name} broke off its answer ({ending}).")

    def _params(self, request: Request) -> dict[str, Any]:
        """Return a request in the form that this server takes, as far as that is known."""
        params: dict[str, Any] = {"model": self._model, self._limit_name: request.max_tokens}
        prompt = request.prompt
        if request.schema:  # in the prompt too, as a server may accept a schema and ignore it
            keys = json.dumps(list(request.schema.get("properties", ())))
            prompt += f"\n\nReply with one JSON object and nothing else. Its keys are {keys}."
        if request.schema and self._takes_schemas:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            params["response_format"] = {"type": "json_schema", "json_schema": schema}
        return params | {"messages": [{"role": "user", "content": prompt}]}

    def _adapts_to(self, refusal: str, params: dict[str, Any]) -> bool:
        """Learn from a refusal, and return whether the request is worth sending in another form."""
        if "response_format" in params and _ABOUT_SCHEMAS.search(refusal):
            self._takes_schemas = False
        elif "max_tokens" in params and re.search("(?i)use.{1,3}max_completion_tokens", refusal):
            self._limit_name = "max_completion_tokens"
        else:
            return False
        return True


def _explanation(error: Any) -> tuple[object, object]:
    """Return the code and the message of an error of the SDK."""
    return _code_and_message(error.body)


def _code_and_message(body: object) -> tuple[object, object]:
    """Return the code and the message in an error's body, which may be a plain text."""
    if isinstance(body, list) and body and isinstance(body[0], dict):  # as Google wraps it
        body = body[0].get("error", body[0])
    if not isinstance(body, dict):
        return None, body
    return body.get("code"), body.get("message") or body.get("detail")


def _ending(choice: Any) -> str:
    """Return the server's word for why an answer ended, in lower case."""
    return str(choice.finish_reason).lower()


def _read_completion(completion: Any, *, wants_json: bool) -> Reply:
    """Return the reply in a completion, without the model's thinking or a fence around its JSON.

    The SDK hands on whatever came with status 200, a proxy's page too, so this may raise on any field.
    """
    choice = completion.choices[0]
    text = _THINKING.sub("", choice.message.content or "").strip()
    if wants_json and (fenced := _CODE_FENCE.fullmatch(text)):
        text = fenced[1].strip()
    stop_reason = _UNFINISHED.get(_ending(choice), FINISHED)
    tokens = [getattr(completion.usage, name, None) for name in ("prompt_tokens", "completion_tokens")]
    is_counted = all(isinstance(number, int) and number >= 0 for number in tokens) and any(tokens)
    input_tokens, output_tokens = tokens if is_counted else (None, None)
    total = getattr(completion.usage, "total_tokens", None)
    if input_tokens is not None and output_tokens is not None and isinstance(total, int):
        output_tokens = max(output_tokens, total - input_tokens)  # some count thinking only in the total
    return Reply(text, "refusal" if choice.message.refusal else stop_reason, input_tokens, output_tokens)
