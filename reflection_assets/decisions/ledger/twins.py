"""When two rows state one fill or trade, although a spreadsheet or another export wrote one of them."""

from datetime import datetime
from math import isclose

_SPREADSHEET_DIGITS = 15  # of a long id
_LONGEST_ID = 100
_FEWEST_DIGITS = 6  # that a spreadsheet leaves of a number
_MOST_QUOTED_DIGITS = 7


def same_time(one: datetime | None, other: datetime | None) -> bool:
    """Return whether one time is the other, or the other less its seconds, or is missing."""
    if one is None or other is None:
        return True
    return one == other or _is_cut_from(one, other) or _is_cut_from(other, one)


def _is_cut_from(coarse: datetime, fine: datetime) -> bool:
    """Seconds are cut off, and their fractions may be rounded either way."""
    lost = (fine - coarse).total_seconds()
    return not coarse.microsecond and -0.5 <= lost < (1 if coarse.second else 60)


def same_id(one: str | None, other: str | None) -> bool:
    """Return whether two ids may be one. A spreadsheet drops leading zeros, and digits after the 15th."""
    if one is None or other is None or one == other:
        return True
    if not (one.isdecimal() and other.isdecimal()):
        return False
    one, other = one.lstrip("0"), other.lstrip("0")
    lost_digits = max(len(one) - _SPREADSHEET_DIGITS, 0)
    if len(one) != len(other) or not lost_digits or len(one) > _LONGEST_ID:
        return one == other
    unit = 10**lost_digits
    return abs(int(one) - int(other)) < unit and not (int(one) % unit and int(other) % unit)


def same_number(one: float | None, other: float | None) -> bool:
    """Return whether two prices or sizes are equal, but for digits that a spreadsheet did not show."""
    if one is None or other is None:
        return one is other
    if isclose(one, other, rel_tol=1e-12):
        return True
    coarse, fine = sorted((one, other), key=_digits)
    shown = max(_digits(coarse), _FEWEST_DIGITS)
    return _digits(fine) > _MOST_QUOTED_DIGITS and float(f"{fine:.{shown}g}") == coarse


def same_or_missing(one: object, other: object) -> bool:
    return one is None or other is None or one == other


def _digits(number: float) -> int:
    return len(f"{abs(number):.14e}".partition("e")[0].replace(".", "").rstrip("0"))
