"""Closes the learning loop of anyone who picks stocks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reflection_assets.errors import DataFeedError, InputError, ModelError, ReflectionError, StorageError

if TYPE_CHECKING:
    from reflection_assets.api import DecisionLog, ReviewAgent
    from reflection_assets.replays.run import replay

__all__ = [
    "DataFeedError",
    "DecisionLog",
    "InputError",
    "ModelError",
    "ReflectionError",
    "ReviewAgent",
    "StorageError",
    "replay",
]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `--help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'replays.run' if name == 'replay' else 'api'}"), name)
