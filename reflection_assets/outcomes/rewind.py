"""Says when a home is *rewound*: its last run had `--as-of`, so its tables stand at an earlier day."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from reflection_assets.domain.clock import as_moment, cutoff, seconds
from reflection_assets.home import Home


@dataclass(frozen=True)
class _Clock:
    """The note that a run leaves of the second as of which it measured, if that was not the present."""

    rewound_to: int | None = None  # by the as-of date of the last run


def note_clock(home: Home) -> None:
    """Note whether this run rewinds the home. Call it when the results are measured.

    An `as_of` in the home's own settings is its normal clock, and no rewind.
    """
    own = home.settings.as_of and cutoff(home.settings.as_of, home.settings.timezone)
    is_rewound = home.as_of == home.now() and home.as_of != own
    with home.warehouse.lock("clock"):
        home.warehouse.state("clock", _Clock).save(_Clock(seconds(home.now()) if is_rewound else None))


def as_it_stands(home: Home) -> Home:
    """Return the home with a clock that is no later than that of its results."""
    moment = home.warehouse.state("clock", _Clock).load().rewound_to
    if moment is None:
        return home
    return replace(home, as_of=min(datetime.fromtimestamp(moment, UTC), home.now()))


def rewind_notice(home: Home) -> str | None:
    """Return the sentences that tell the user that the home is rewound, or None if it is not."""
    moment = home.warehouse.state("clock", _Clock).load().rewound_to
    if moment is None:
        return None
    return (
        f"This home stands at {as_moment(moment)}, as its last run was as of then. "
        "Run it without --as-of to return."
    )
