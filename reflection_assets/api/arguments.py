"""Checks and reads what callers pass."""

import math
import os
from contextlib import suppress

from reflection_assets.decisions.log.notes import make_notes
from reflection_assets.domain.clock import When, cutoff, seconds
from reflection_assets.errors import InputError
from reflection_assets.home import Home

HomeLike = Home | str | os.PathLike[str] | None


def as_home(home: HomeLike) -> Home:
    return home if isinstance(home, Home) else Home.open(home)


def cutoff_seconds(home: Home, as_of: When | None) -> int:
    """The last instant that an answer may know of. It never lies after the home's own clock."""
    now = home.now()
    return seconds(now if as_of is None else min(now, cutoff(as_of, home.settings.timezone)))


def checked_count(name: str, value: int) -> int:
    if value < 0:
        raise InputError(f"{name} must be 0 or more, not {value}.")
    return value


def checked_number(name: str, value: float, *, positive: bool = True) -> float:
    lowest = 0 if positive else -math.inf
    with suppress(TypeError, ValueError):
        if lowest < float(value) < math.inf:
            return float(value)
    raise InputError(f"{name} must be a {'positive number' if positive else 'number'}, not {value!r}.")


def checked_source(source: str | None) -> str | None:
    """As decisions store it. None means every source."""
    return None if source is None else make_notes(source=source).source
