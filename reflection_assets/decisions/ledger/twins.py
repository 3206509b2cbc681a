"""Finds *twins*: two rows that state one fill or trade, although a spreadsheet or an export changed one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from math import isclose

from reflection_assets.decisions.columns import Row

Key = Callable[[Row], object]
_SPREADSHEET_DIGITS = 15  # of a long id
_LONGEST_ID = 100
_FEWEST_DIGITS = 6  # that a spreadsheet leaves of a number
_MOST_QUOTED_DIGITS = 7


@dataclass
class Pairing:
    """The stored rows and the incoming ones that are not paired yet. Each is paired at most once."""

    old: list[Row]
    new: list[Row]

    def pair(self, key: Key, fits: Callable[[Row, Row], bool]) -> list[tuple[Row, Row]]:
        """Pair each new row with the first old one of its group that fits it, and take both out."""
        pairs = []
        for candidates, arrived in self.groups(key):
            for new in arrived:
                place = next((place for place, old in enumerate(candidates) if fits(old, new)), None)
                if place is not None:
                    pairs.append((candidates.pop(place), new))
        self.take_out([row for pair in pairs for row in pair])
        return pairs

    def groups(self, key: Key) -> Iterator[tuple[list[Row], list[Row]]]:
        """Yield the old and the new rows of each instrument and `key` that both sides have."""
        stored = _grouped(self.old, key)
        return ((stored[group], new) for group, new in _grouped(self.new, key).items() if group in stored)

    def take_out(self, rows: list[Row]) -> None:
        """Take these rows out, so that they are not paired again."""
        paired = set(map(id, rows))
        self.old = [row for row in self.old if id(row) not in paired]
        self.new = [row for row in self.new if id(row) not in paired]


def _grouped(rows: list[Row], key: Key) -> dict[object, list[Row]]:
    """Group the rows by their instrument and their `key`. Those whose key is None are left out."""
    groups: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        if (shared := key(row)) is not None:
            groups[row["ticker"], row["instrument"], shared].append(row)
    return groups


def same_time(one: datetime | None, other: datetime | None) -> bool:
    """Return whether one time is the other, or the other less its seconds, or is missing."""
    if one is None or other is None:
        return True
    return one == other or _is_cut_from(one, other) or _is_cut_from(other, one)


def _is_cut_from(coarse: datetime, fine: datetime) -> bool:
    """Return whether `coarse` is `fine` with its seconds cut off, or their fractions rounded either way."""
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
    """Return whether two values are equal, or one of them is missing."""
    return one is None or other is None or one == other


def _digits(number: float) -> int:
    """Count a number's significant digits, up to 15."""
    return len(f"{abs(number):.14e}".partition("e")[0].replace(".", "").rstrip("0"))
