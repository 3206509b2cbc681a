"""Notices the dates whose day and month a spreadsheet has swapped.

A spreadsheet that expects the month first turns 04/03/2024 into 3 April, and leaves 25/03/2024 as text. The
column then holds real dates, whose days are all 12 or less, beside texts whose days are all above 12.
"""

import numpy as np

from reflection_assets.errors import InputError
from reflection_assets.tabular.columns.date_spellings import Moment, Readings
from reflection_assets.tabular.sheet import Sheet

MONTHS = 12
_EARLY_DAYS = 0.4  # the share of all days that could be a month
_BY_CHANCE = 0.01  # the spellings are a sign of a swap if they are less likely than this to part at the 12th


def swapped(moment: Moment) -> Moment:
    """Return the date that has this one's day for its month, and its month for its day."""
    return moment.replace(month=moment.day, day=moment.month)


def with_swaps_undone(
    sheet: Sheet, column: int, codes: np.ndarray, readings: list[Readings]
) -> list[Readings]:
    """Return the readings of a column's distinct cells, with any swap undone that the rows' order proves.

    `codes` gives each row's place in `readings`. It raises InputError if only one of the two signs points to
    a swap: how the spellings part, or the order.
    """
    real = {code: one for code, (one, other) in enumerate(readings) if one and one == other}
    texts = [read for read in readings if read.day_first != read.month_first]
    parts_at_the_12th = all(moment.day <= MONTHS for moment in real.values()) and not any(map(all, texts))
    changed = {moment.toordinal() for moment in real.values() if moment.day != moment.month}
    if not (texts and changed and parts_at_the_12th) or _are_in_order(codes, readings):
        return readings
    undone = list(readings)
    for code, moment in real.items():
        undone[code] = Readings(swapped(moment), swapped(moment))
    chance = _EARLY_DAYS ** len(changed) * (1 - _EARLY_DAYS) ** len(set(map(_day_number, texts)))
    is_no_chance, restores_order = chance <= _BY_CHANCE, _are_in_order(codes, undone)
    if is_no_chance == restores_order:  # both signs agree
        return undone if restores_order else readings
    doubted = [code for code, moment in real.items() if moment.day != moment.month]
    raise InputError(
        f"{sheet.describe(column, np.flatnonzero(np.isin(codes, doubted))[:1])} seems to have its day and "
        "month swapped. That happens when a spreadsheet turns the dates up to the 12th into real dates, and "
        "leaves the others as text. Import the file as it was before that, or write all its dates in one way."
    )


def _day_number(read: Readings) -> int:
    """Return the day of a cell that can be read in only one way, or 0 if it is no date."""
    moment = read.day_first or read.month_first
    return moment.toordinal() if moment else 0


def _are_in_order(codes: np.ndarray, readings: list[Readings]) -> bool:
    """Return whether the rows that have a date run from the oldest to the newest, or the reverse."""
    days = np.array(list(map(_day_number, readings)))[codes]
    steps = np.diff(days[days > 0])
    return bool((steps >= 0).all() or (steps <= 0).all())
