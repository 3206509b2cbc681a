"""Closes the learning loop of anyone who picks stocks."""

from typing import TYPE_CHECKING, Any

from reflection_assets.errors import DataFeedError, InputError, ModelError, ReflectionError, StorageError

if TYPE_CHECKING:
    from reflection_assets.api import DecisionLog, ReviewAgent

__all__ = [
    "DataFeedError",
    "DecisionLog",
    "InputError",
    "ModelError",
    "ReflectionError",
    "ReviewAgent",
    "StorageError",
]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `--help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from reflection_assets import api

    return getattr(api, name)
