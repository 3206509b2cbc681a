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
    """The error for a folder of prices that holds no price file."""


class PriceSource(ABC):
    """Where a home's prices come from. For a source that is asked by ticker, subclass `Feed`."""

    is_remote: ClassVar[bool] = True  # a service, as opposed to the user's files
    bar_delay: ClassVar[int] = 0  # seconds from a session's close until its bar is final

    def __init__(self, home: Home) -> None:
        self.home = home

    @staticmethod
    def checked(typed: str) -> str:
        """Turn a typed `--prices` value into a setting that holds in any folder, or raise InputError."""
        return typed

    def asked_tickers(self) -> set[str] | None:
        """Return the tickers that the source has been asked for, or None if it gives all that it has."""
        return None

    @abstractmethod
    def update(self, store: PriceStore, scope: Scope, *, refresh: bool) -> Summary:
        """Put new bars and each ticker's error in the store. Raise DataFeedError if everything fails."""

    @abstractmethod
    def due(self, last_overdue: int | None, *, has_failed: bool) -> Due | None:
        """Return why a run might get prices now, or None if it would get none.

        `last_overdue` is the second at which the newest window that lacks prices closed. `has_failed` says
        that a pick is pending because a request failed.
        """


def source_class(setting: str) -> type[PriceSource]:
    """Return the class of the source that a value of `prices.source` names."""
    pattern = next(pattern for pattern in SOURCES if re.fullmatch(pattern, setting, re.I | re.DOTALL))
    return resolve_name(SOURCES[pattern])


def source_of(home: Home) -> PriceSource:
    """Return the source that the home's settings name."""
    return source_class(home.settings.prices.source)(home)


def is_remote(setting: str) -> bool:
    """Return whether a value of `prices.source` names a service, and not the user's files."""
    return source_class(setting).is_remote


def checked_source(typed: str) -> str:
    """Turn a typed `--prices` value into a setting, as the source that it names checks it."""
    return source_class(typed).checked(typed)
