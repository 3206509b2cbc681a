"""Notices the dates whose day and month a spreadsheet has swapped.

A spreadsheet that expects the month first turns 04/03/2024 into 3 April, and leaves 25/03/2024 as text. The
column then holds real dates, whose days are all 12 or less, beside texts whose days are all above 12.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from reflection_assets.errors import InputError
from reflection_assets.tabular.columns.date_spellings import Moment, Readings
from reflection_assets.tabular.sheet import Sheet

MONTHS = 12
_EARLY_DAYS = 0.4  # the share of all days that could be a month
# Two spellings may part at the 12th by chance. Below these odds, that is a strong sign or a weak one.
_STRONG, _WEAK = 0.01, 0.1


class SpelledDates(NamedTuple):
    """A column of dates, as its distinct cells. `codes` gives each row's place among them."""

    codes: np.ndarray
    texts: list[str]
    readings: list[Readings]

    @property
    def real(self) -> dict[int, Moment]:
        """The cells that mean the same whichever of day and month comes first, by their codes."""
        return {code: one for code, (one, other) in enumerate(self.readings) if one and one == other}

    @property
    def left_as_text(self) -> list[Readings]:
        """The readings of the other dates."""
        return [read for read in self.readings if read.day_first != read.month_first]

    def parts_at_the_12th(self) -> bool:
        """Return whether no real date is after the 12th, and every other date is."""
        is_either = any(map(all, self.left_as_text))
        return not is_either and all(moment.day <= MONTHS for moment in self.real.values())

    def swapped_back(self) -> "SpelledDates":
        """Return the column with the day and the month of each real date exchanged."""
        readings = list(self.readings)
        for code, moment in self.real.items():
            swapped = moment.replace(month=moment.day, day=moment.month)
            readings[code] = Readings(swapped, swapped)
        return self._replace(readings=readings)

    def is_in_order(self) -> bool:
        """Return whether the rows that have a date run from the oldest to the newest, or the reverse."""
        days = np.array(list(map(_day_number, self.readings)))[self.codes]
        steps = np.diff(days[days > 0])
        return bool((steps >= 0).all() or (steps <= 0).all())


def looks_swapped(dates: SpelledDates) -> bool:
    """Return whether a column has dates as text, and they part from any real ones as a swap leaves them."""
    return bool(dates.left_as_text) and dates.parts_at_the_12th()


def unswapped_columns(sheet: Sheet, columns: Mapping[int, SpelledDates]) -> dict[int, SpelledDates]:
    """Return those of a sheet's columns of dates whose spellings and order show a swap, with it undone.

    It raises InputError if there is a sign of a swap, which the order of the rows does not settle.
    """
    parted = {column: dates for column, dates in columns.items() if dates.parts_at_the_12th()}
    changed = {
        (column, code): moment.toordinal()
        for column, dates in parted.items()
        for code, moment in dates.real.items()
        if moment.day != moment.month
    }
    unchanged = {_day_number(read) for dates in parted.values() for read in dates.left_as_text}
    chance = _EARLY_DAYS ** len(set(changed.values())) * (1 - _EARLY_DAYS) ** len(unchanged)
    undone = {column: dates.swapped_back() for column, dates in parted.items()}
    order = [undone[column].is_in_order() - dates.is_in_order() for column, dates in parted.items()]
    restores_order = 1 in order
    # Real dates in one column and texts in another are only two ways of writing.
    is_mixed = any(parted[column].left_as_text for column, _ in changed)
    if (
        not is_mixed
        or chance > (_WEAK if restores_order else _STRONG)
        or (-1 in order and not restores_order)
    ):
        return {}
    if restores_order and chance <= _STRONG:
        return undone
    column, code = next(iter(changed))
    raise InputError(
        f"{sheet.describe(column, np.flatnonzero(parted[column].codes == code)[:1])} seems to have its day "
        "and month swapped. That happens when a spreadsheet turns the dates up to the 12th into real dates, "
        "and leaves the others as text. Import the file as it was before, or write all its dates in one way."
    )


def _day_number(read: Readings) -> int:
    """Return the day of a cell that can be read in only one way, or 0 if it is no date."""
    moment = read.day_first or read.month_first
    return moment.toordinal() if moment else 0
