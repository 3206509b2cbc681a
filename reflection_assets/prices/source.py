"""What a source of prices must do, and which source a setting names."""

import re
from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import ClassVar

from reflection_assets.errors import InputError
from reflection_assets.home import Home, Scope
from reflection_assets.prices.store import PriceStore
from reflection_assets.storage.stamps import Due
from reflection_assets.storage.tables import Summary

# Patterns for `prices.source`, of which the first to match counts. A class is imported when it is chosen.
SOURCES = {
    "yahoo": "reflection_assets.prices.yahoo.source:Yahoo",
    "python:.*": "reflection_assets.prices.function:PriceFunction",
    ".*": "reflection_assets.prices.files.source:PriceFiles",
}


class NoPriceFiles(InputError):
    """The folder of prices is empty."""


class PriceSource(ABC):
    """A source that is asked by ticker gets all of this from `Feed`, and adds only a name and `fetch`."""

    is_remote: ClassVar[bool] = True  # a service, as opposed to the user's files
    bar_delay: ClassVar[int] = 0  # seconds from a session's close until its bar is final

    def __init__(self, home: Home) -> None:
        self.home = home

    @staticmethod
    def checked(typed: str) -> str:
        """A typed `--prices` value as a setting that holds in any folder. Raises InputError."""
        return typed

    @abstractmethod
    def update(self, store: PriceStore, scope: Scope, *, refresh: bool) -> Summary:
        """Puts new bars and each ticker's errors in the store. Raises DataFeedError if all fails."""

    @abstractmethod
    def due(self, last_overdue: int | None, *, has_failed: bool) -> Due | None:
        """Why a run might get prices now. `last_overdue` is when the newest window without them closed."""


def source_class(setting: str) -> type[PriceSource]:
    pattern = next(pattern for pattern in SOURCES if re.fullmatch(pattern, setting, re.I | re.DOTALL))
    return resolve_name(SOURCES[pattern])


def source_of(home: Home) -> PriceSource:
    return source_class(home.settings.prices.source)(home)


def is_remote(setting: str) -> bool:
    return source_class(setting).is_remote


def checked_source(typed: str) -> str:
    return source_class(typed).checked(typed)
