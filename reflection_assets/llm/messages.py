"""What goes to a model, what comes back, and what it costs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from reflection_assets.config.providers import LISTED_PRICES
from reflection_assets.config.settings import ModelSettings
from reflection_assets.errors import InputError, ModelError

# Stop reasons, as journals hold them. A provider translates its own into these, and passes on any other.
FINISHED = "end_turn"
OUT_OF_TOKENS = "max_tokens"
FLAGGED = "a moderator's flag on the prompt"
PROMPT_CUT = "a prompt that the server had cut short; give the server a larger context"

MORE_ROOM = 4  # a model's thinking counts toward max_tokens, so a reply that was cut off gets this much more
_OF_GATEWAYS = (502, 504, 520, 522, 524)
_ACCOUNT = re.compile(
    r"(?i)credit balance|usage limits?|spend(?:ing)?[ _]limit|on[ _]hold|insufficient_quota"
)
_BAD_KEY = re.compile(
    r"(?i)api[ _]key (?:is )?(?:not valid|invalid|expired)|API_KEY_INVALID"
    r"|(?:invalid|incorrect|valid) api[ _]key"
)
_PRICE_KEYS = ("input_usd_per_mtok", "output_usd_per_mtok")
_BATCH_DISCOUNT = 0.5
_FRAMING_TOKENS = 300  # the service adds the reply's schema and its own framing to a prompt


@dataclass(frozen=True)
class Request:
    """One prompt, without any conversation before it."""

    prompt: str
    max_tokens: int
    schema: Mapping[str, Any] | None = None  # the JSON Schema that the reply must follow
    subject: Any = None  # JSON that is never sent: it tells the asker what a reply is about


@dataclass(frozen=True)
class Reply:
    """A model's answer. A provider leaves the cost to `Tariff.priced`."""

    text: str
    stop_reason: str
    input_tokens: int | None  # None if the server does not say
    output_tokens: int | None
    cost_usd: float = 0.0


@dataclass(eq=False)
class CallFailed(ModelError):
    """The only error that a provider raises for a call. Its fields decide on retries and refunds."""

    message: str
    status: int | None = None  # of HTTP, if an answer came
    fatal: bool = False  # other requests would fail too
    timed_out: bool = False
    retry_after: float | None = None  # the seconds that the service asks us to wait
    never_sent: bool = False  # no connection was made

    @property
    def may_be_billed(self) -> bool:
        """Whether the answer may have been lost on the way. An error of the service's own is free."""
        return not self.never_sent and (self.status is None or self.status in _OF_GATEWAYS)

    @property
    def busy(self) -> bool:
        """Whether the service says to slow down."""
        return self.status in (429, 529)

    @property
    def rejected(self) -> bool:
        """Whether the service would turn the same request down again. 408 is only its own timeout."""
        return self.status in range(400, 500) and self.status != 408 and not self.busy


@dataclass(frozen=True)
class Tariff:
    """A model's prices, in dollars per million tokens."""

    input_usd: float
    output_usd: float

    @classmethod
    def of(cls, settings: ModelSettings, *, batch: bool = False) -> "Tariff":
        """Return the model's prices, as set or else as listed. Raises `InputError` if there are none."""
        share = _BATCH_DISCOUNT if batch else 1
        undated = re.sub(r"-(?:\d{8}|latest)$", "", settings.model)
        prices = dict(zip(_PRICE_KEYS, LISTED_PRICES.get(undated, ()), strict=False))
        prices |= {key: getattr(settings, key) for key in _PRICE_KEYS if key in settings.model_fields_set}
        if len(prices) < len(_PRICE_KEYS):
            raise InputError(
                f"The prices of {settings.model} are not known, so the budget could not hold. "
                "Set both llm.input_usd_per_mtok and llm.output_usd_per_mtok, to 0 if it costs nothing."
            )
        return cls(*(prices[key] * share for key in _PRICE_KEYS))

    def priced(self, reply: Reply, if_uncounted: float = 0.0) -> Reply:
        """Return the reply with its cost, which is `if_uncounted` where the server counts no tokens."""
        if reply.input_tokens is None or reply.output_tokens is None:
            return replace(reply, cost_usd=if_uncounted)
        return replace(reply, cost_usd=self._cost(reply.input_tokens, reply.output_tokens))

    def ceiling(self, request: Request) -> float:
        """Return what to set aside: the longest reply allowed, and twice the tokens that prose takes."""
        return self._cost(len(request.prompt.encode()) / 2 + _FRAMING_TOKENS, request.max_tokens)

    def likely(self, request: Request, output_tokens: int) -> float:
        """Estimate the cost of a request, at four bytes of prose a token."""
        return self._cost(len(request.prompt.encode()) / 4 + _FRAMING_TOKENS, output_tokens)

    def _cost(self, input_tokens: float, output_tokens: float) -> float:
        """Return the cost of so many tokens, in dollars."""
        return (input_tokens * self.input_usd + output_tokens * self.output_usd) / 1e6


def speaks_of_account(said: str) -> bool:
    """Return whether an error's words tell of a spent or frozen account.

    Services report that as a bad request, so only their words tell.
    """
    return bool(_ACCOUNT.search(said))


def speaks_of_key(said: str) -> bool:
    """Return whether an error's words tell of a bad key, which some services report as a bad request."""
    return bool(_BAD_KEY.search(said))


def storable(text: str) -> str:
    """Replace each half of a surrogate pair, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
