"""What goes to the model, what comes back, and what it costs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reflection_assets.config.settings import ModelSettings

BATCH_DISCOUNT = 0.5
_FRAMING_TOKENS = 300  # the service adds the reply's schema and its own framing to a prompt


@dataclass(frozen=True)
class Request:
    prompt: str
    max_tokens: int
    schema: Mapping[str, Any] | None = None
    subject: Mapping[str, Any] = field(default_factory=dict)  # JSON that is never sent, for the reader

    def params(self, model: str) -> dict[str, Any]:
        params: dict[str, Any] = {
            "model": model,
            "max_tokens": self.max_tokens,
            "messages": [{"role": "user", "content": self.prompt}],
        }
        if self.schema:
            params["output_config"] = {"format": {"type": "json_schema", "schema": self.schema}}
        return params


@dataclass(frozen=True)
class Reply:
    text: str
    stop_reason: str
    input_tokens: int
    output_tokens: int
    cost_usd: float


@dataclass(frozen=True)
class Tariff:
    """Dollars per million tokens."""

    input_usd: float
    output_usd: float

    @classmethod
    def of(cls, settings: ModelSettings, *, batch: bool = False) -> "Tariff":
        share = BATCH_DISCOUNT if batch else 1
        return cls(settings.input_usd_per_mtok * share, settings.output_usd_per_mtok * share)

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input_usd + output_tokens * self.output_usd) / 1e6

    def ceiling(self, request: Request) -> float:
        """What to set aside: the longest reply allowed, and twice the tokens that prose takes."""
        return self.cost(len(request.prompt.encode()) / 2 + _FRAMING_TOKENS, request.max_tokens)

    def likely(self, request: Request, output_tokens: int) -> float:
        return self.cost(len(request.prompt.encode()) / 4 + _FRAMING_TOKENS, output_tokens)


def read_message(message: Any, tariff: Tariff) -> Reply | None:
    """None if it is no message: the SDK hands on whatever came with status 200, a proxy's page too."""
    try:
        text = "".join(block.text for block in message.content if block.type == "text")
        sent, received = int(message.usage.input_tokens), int(message.usage.output_tokens)
    except (AttributeError, TypeError, ValueError):
        return None
    return Reply(
        storable(text).strip(), str(message.stop_reason), sent, received, tariff.cost(sent, received)
    )


def storable(text: str) -> str:
    """JSON can carry half a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
