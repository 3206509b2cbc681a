"""What a model provider must offer, and the one place where a home's provider is chosen."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Protocol, runtime_checkable

from reflection_assets.config.providers import RULES
from reflection_assets.errors import InputError, ModelError
from reflection_assets.home import Home
from reflection_assets.llm.keys import key_to_send, key_variable, read_variable, vendor_of
from reflection_assets.llm.messages import CallFailed, Reply, Request


class Provider(Protocol):
    """A connection to a model, made as `Class(settings.llm, key)`. Import its SDK only then: that is slow."""

    def send(self, request: Request) -> Reply:
        """Make one try at a request, or raise `CallFailed`.

        Several threads call it at once. The budget, the pace and retries are not its job.
        """

    def close(self) -> None:
        """Release the connection."""


@dataclass(frozen=True)
class BatchResult:
    """What became of one request of a batch. With no field, it expired or met a passing error."""

    reply: Reply | None = None
    rejection: str | None = None  # why the service will never answer it
    fatal: CallFailed | None = None  # a fault of the key, the account or the model, and not of the request


BatchResults = dict[str, BatchResult]  # by the id of the call


class UnknownBatch(ModelError):
    """The service has no batch of that id. The message ends in a remedy, to which a second one is added."""


@runtime_checkable
class BatchProvider(Protocol):
    """What a provider adds if it can answer many requests later, at a discount."""

    def create_batch(self, requests: Mapping[str, Request]) -> str:
        """Send the requests, each under the id of its call, and return the batch's id. Never retry."""

    def batch_results(self, batch_id: str, calls: Sequence[str]) -> BatchResults | None:
        """Return a result for each call, or None while the batch is under way. May raise `UnknownBatch`."""

    def find_batch(self, calls: Sequence[str], sent_at: float) -> BatchResults | None:
        """Return the `batch_results` of a batch whose id was lost. They are empty if it was never created."""


def connect(home: Home) -> closing[Provider]:
    """Return the home's provider, for a `with` block. Every request passes here, so `rules` sends nothing."""
    if not model_available(home):
        raise InputError(f"This needs {model_label(home)}, but {why_no_model(home)}.")
    settings = home.settings.llm
    key = key_to_send(settings)
    provider_class = resolve_name(vendor_of(settings).provider_class)
    return closing(provider_class(settings, key))


def offers_batches(home: Home) -> bool:
    """Return whether the home's provider is a `BatchProvider`, without connecting to it."""
    return issubclass(resolve_name(vendor_of(home.settings.llm).provider_class), BatchProvider)


def model_label(home: Home) -> str:
    """Return what messages call the home's model."""
    return vendor_of(home.settings.llm).label or home.settings.llm.model


def lacks_key(home: Home) -> bool:
    """Return whether the provider needs a key, and none is set."""
    settings = home.settings.llm
    variable = key_variable(settings)
    return vendor_of(settings).needs_key and variable is not None and not read_variable(variable)


def model_available(home: Home) -> bool:
    """Return whether the settings and the environment allow a call. Nothing is sent to find out."""
    return home.settings.llm.provider != RULES and not lacks_key(home)


def why_no_model(home: Home) -> str:
    """Return the cause, as a clause for a message, when `model_available` is false."""
    if home.settings.llm.provider == RULES:
        return f"llm.provider is {RULES}"
    return f"{key_variable(home.settings.llm)} is not set"
