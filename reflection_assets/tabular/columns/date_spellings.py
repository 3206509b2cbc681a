"""Reads one date or time as people and spreadsheets write it."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from reflection_assets.domain.clock import DAY
from reflection_assets.domain.decimals import read_decimal

Moment = date | datetime

_MONTH_NAMES = (
    "january januar janvier enero gennaio",
    "february februar février febrero febbraio",
    "march märz mrz mars marzo",
    "april avril abril aprile",
    "may mai mayo maggio",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august août agosto",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre diciembre dicembre",
)
# CST, IST and BST each name several zones, so they are not here.
_HOURS_EAST = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "pst": -8, "pdt": -7, "cet": 1, "cest": 2}
_HOURS_EAST |= {"jst": 9, "hkt": 8}
# Ends a text: `t17:30:00.5z`, ` at 5:30 p.m. et`, ` 23:30 +0100`.
_TIME = re.compile(
    r"(?:^|[ ,t]+|(?<=日))(?:at )?(?P<hour>\d{1,2})(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?)?)? ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>[a-z]{1,4})?"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[., ]*")
_ISO_TIME = re.compile(r".{4}-..-..[ T]..:")
_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de)\b|[-/.,'年月日]")  # as in 4th of May
_NUMBER = re.compile(r"\d{5,13}(?:[.,]\d+)?")
# As brokers write it: 20240304;103000
_COMPACT = re.compile(r"^(\d{8}|\d{4}-\d\d-\d\d)[;, t_-]{0,2}(\d\d):?(\d\d):?(\d\d)\b")
_LONGEST_SPELLING = 64
_EXCEL_EPOCH = datetime(1899, 12, 30)


class Readings(NamedTuple):
    """A text's date when the day comes first, and when the month does.

    They differ only for such dates as 03/04/2024. One is None where the text is no date in that order.
    """

    day_first: Moment | None
    month_first: Moment | None


def _certain(moment: Moment | None) -> Readings:
    """Return the readings of a text that means the same in both orders."""
    return Readings(moment, moment)


def read_moment(text: str) -> Readings:
    """Return the date, or the date and time, that a text means in either order of day and month."""
    try:
        return _read_moment(text) if len(text) <= _LONGEST_SPELLING else _certain(None)
    except (ValueError, OverflowError):
        return _certain(None)


@lru_cache(maxsize=16_384)  # the files of a folder share their dates
def _read_moment(typed: str) -> Readings:
    """Do the work of `read_moment`. Text that is no date may raise ValueError or OverflowError."""
    if _ISO_TIME.match(typed):
        with suppress(ValueError):
            return _certain(datetime.fromisoformat(typed))
    text = _COMPACT.sub(r"\1 \2:\3:\4", _folded(typed)).replace(";", " ").replace(" - ", " ")
    if _NUMBER.fullmatch(text):
        return _certain(_from_number(float(read_decimal(text))))
    clock = _TIME.search(text)
    if not clock:
        return _read_day(text)
    at = _time_of(clock)
    return Readings._make(
        datetime.combine(day, at) if day else None for day in _read_day(text[: clock.start()])
    )


def read_time_of_day(text: str) -> time | None:
    """Read `17:00`, `5:00 PM ET` or a spreadsheet's fraction of a day, or return None."""
    text = _folded(text[:_LONGEST_SPELLING])
    if re.fullmatch(r"0[.,]\d+", text):
        return (_EXCEL_EPOCH + timedelta(seconds=round(float(read_decimal(text)) * DAY))).time()
    clock = _TIME.fullmatch(text)
    try:
        return _time_of(clock) if clock else None
    except ValueError:
        return None


def _folded(text: str) -> str:
    """Return the text in lower case, with plain characters, single spaces and no leading apostrophe."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split()).removeprefix("'")


def _from_number(number: float) -> Moment:
    """Read a number as a date, by its size.

    It may be a spreadsheet's day, 20240304, 202403041730, or a Unix time in seconds or milliseconds.
    """
    if number < 100_000:
        moment = _EXCEL_EPOCH + timedelta(seconds=round(number * DAY))
        return moment.date() if number.is_integer() else moment
    if 19_000_000 < number < 22_000_000:
        return date.fromisoformat(str(int(number)))
    if number < 1e8:
        raise ValueError("neither a spreadsheet's day nor a Unix time")
    if 1.9e11 < number < 2.2e11:  # as milliseconds, this would be the 1970s
        return datetime.strptime(str(int(number)), "%Y%m%d%H%M")
    return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)


def _time_of(clock: re.Match[str]) -> time:
    """Return the time of day in a match of `_TIME`, with its zone if it names one."""
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, _zone_of(clock))


def _zone_of(clock: re.Match[str]) -> tzinfo | None:
    """Return the zone or offset in a match of `_TIME`, and raise ValueError for an unknown zone."""
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(offset if clock["sign"] == "+" else -offset)
    if clock["zone"] == "et":
        return ZoneInfo("America/New_York")
    if clock["zone"] and clock["zone"] not in _HOURS_EAST:
        raise ValueError("unknown timezone")
    return timezone(timedelta(hours=_HOURS_EAST[clock["zone"]])) if clock["zone"] else None


def _read_day(text: str) -> Readings:
    """Read a date that has no time of day, and raise ValueError unless it has three parts."""
    if re.fullmatch(r"\d{8}", text):
        return _certain(date.fromisoformat(text))
    first, second, third = re.findall(r"\d+|[^\d\s]+", _FILLER.sub(" ", _WEEKDAY.sub("", text)))
    if len(first) == 4 and first.isdigit():
        return _certain(_date(year=first, month=second, day=third))
    if not first.isdigit():
        return _certain(_date(month=first, day=second, year=third))
    if not second.isdigit():
        return _certain(_date(day=first, month=second, year=third))
    return Readings(_date(day=first, month=second, year=third), _date(month=first, day=second, year=third))


def _date(year: str, month: str, day: str) -> date | None:
    """Return the date with these parts, or None. A year of two digits is one from 1970 to 2069."""
    try:
        century = {2: 2000 if int(year) < 70 else 1900, 4: 0}[len(year)]
        return date(century + int(year), int(month) if month.isdigit() else _month_number(month), int(day))
    except (KeyError, ValueError):
        return None


def _month_number(word: str) -> int:
    """Return the number of the month whose name begins with this word, in any of five languages."""
    (number,) = (  # a ValueError, unless the word begins the name of exactly one month
        number
        for number, names in enumerate(_MONTH_NAMES, 1)
        if len(word) >= 3 and any(name.startswith(word) for name in names.split())
    )
    return number
