"""Checks and reads the arguments that callers pass to the API."""

import math
import os
from contextlib import suppress

from reflection_assets.decisions.log.notes import make_notes
from reflection_assets.domain.clock import When, cutoff, seconds
from reflection_assets.errors import InputError
from reflection_assets.home import Home

HomeLike = Home | str | os.PathLike[str] | None


def as_home(home: HomeLike) -> Home:
    """Return the home itself, or open the one at this folder or URL."""
    return home if isinstance(home, Home) else Home.open(home)


def cutoff_seconds(home: Home, as_of: When | None) -> int:
    """Return the last instant that an answer may know of. It never lies after the home's own clock."""
    now = home.now()
    return seconds(now if as_of is None else min(now, cutoff(as_of, home.settings.timezone)))


def checked_count(name: str, value: int) -> int:
    """Return the count, or raise InputError if it is negative."""
    if value < 0:
        raise InputError(f"{name} must be 0 or more, not {value}.")
    return value


def checked_number(name: str, value: float, *, positive: bool = True) -> float:
    """Return the value as a float, or raise InputError unless it is finite and, by default, positive."""
    lowest = 0 if positive else -math.inf
    with suppress(TypeError, ValueError):
        if lowest < float(value) < math.inf:
            return float(value)
    raise InputError(f"{name} must be a {'positive number' if positive else 'number'}, not {value!r}.")


def checked_source(source: str | None) -> str | None:
    """Return the source's name as decisions store it. None, which means every source, stays None."""
    return None if source is None else make_notes(source=source).source
