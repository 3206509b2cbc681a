"""How the review writes its figures. What was not measured is a dash, never a zero."""

import math

MISSING = "–"


def share(fraction: float | None) -> str:
    """Write a fraction in whole percent."""
    return MISSING if fraction is None else f"{fraction:.0%}"


def fine_share(fraction: float | None) -> str:
    """Write a fraction to a tenth of a percent, rounded down so that a miss never shows as a match."""
    return MISSING if fraction is None else f"{math.floor(fraction * 1000 + 1e-9) / 10:g}%"


def share_of(fraction: float | None, total: int) -> str:
    """Write a fraction with the number that it is of. For example: 62.5% of 8."""
    return f"{fine_share(fraction)} of {total:,}" if total else MISSING


def points(difference: float | None) -> str:
    """Write the difference between two shares in percentage points."""
    return MISSING if difference is None else f"{round(difference * 1000) / 10:+.1f}"


def mean_percent(fraction: float | None) -> str:
    """Write a mean as a percentage. Means are small, so they get one more digit than a single return."""
    return MISSING if fraction is None else f"{round(fraction * 10_000) / 100:+.2f}%"
