"""Reads one date or time as people and spreadsheets write it."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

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
_TIME = re.compile(
    r"(?:^|[ ,t]+|(?<=日))(?:at )?(?P<hour>\d{1,2})(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?)?)? ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>[a-z]{1,4})?"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[., ]*")
_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de)\b|[-/.,'年月日]")
_NUMBER = re.compile(r"\d{5,13}(?:[.,]\d+)?")
_LONGEST_SPELLING = 64
_EXCEL_EPOCH = datetime(1899, 12, 30)


def read_moment(text: str) -> tuple[Moment | None, Moment | None]:
    """The text read day first, and read month first. They differ only for such dates as 03/04/2024."""
    return _read_moment(text) if len(text) <= _LONGEST_SPELLING else (None, None)


@lru_cache(maxsize=16_384)  # the files of a folder share their dates
def _read_moment(typed: str) -> tuple[Moment | None, Moment | None]:
    try:
        if typed[4:5] == "-" and typed[7:8] == "-" and typed[10:11] in (" ", "T") and typed[13:14] == ":":
            return (datetime.fromisoformat(typed),) * 2
    except ValueError:
        pass
    text = _folded(typed)
    try:
        if _NUMBER.fullmatch(text):
            return (_from_number(float(text.replace(",", "."))),) * 2
        clock = _TIME.search(text)
        day_first, month_first = _read_day(text[: clock.start()] if clock else text)
        if not clock:
            return day_first, month_first
        at = _time_of(clock)
    except (ValueError, OverflowError):
        return None, None
    return day_first and datetime.combine(day_first, at), month_first and datetime.combine(month_first, at)


def read_time_of_day(text: str) -> time | None:
    """`17:00`, `5:00 PM ET`, or a spreadsheet's fraction of a day."""
    text = _folded(text[:_LONGEST_SPELLING])
    if re.fullmatch(r"0[.,]\d+", text):
        return (_EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))).time()
    clock = _TIME.fullmatch(text)
    try:
        return _time_of(clock) if clock else None
    except ValueError:
        return None


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split()).removeprefix("'")


def _from_number(number: float) -> Moment:
    if number < 100_000:
        moment = _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
        return moment.date() if number.is_integer() else moment
    if 19_000_000 < number < 22_000_000:
        return date.fromisoformat(str(int(number)))
    if number < 1e8:
        raise ValueError("neither a spreadsheet's day nor a Unix time")
    if 1.9e11 < number < 2.2e11:  # as milliseconds, this would be the 1970s
        return datetime.strptime(str(int(number)), "%Y%m%d%H%M")
    return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)


def _time_of(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, _zone_of(clock))


def _zone_of(clock: re.Match[str]) -> tzinfo | None:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(offset if clock["sign"] == "+" else -offset)
    if clock["zone"] == "et":
        return ZoneInfo("America/New_York")
    if clock["zone"] and clock["zone"] not in _HOURS_EAST:
        raise ValueError("unknown timezone")
    return timezone(timedelta(hours=_HOURS_EAST[clock["zone"]])) if clock["zone"] else None


def _read_day(text: str) -> tuple[date | None, date | None]:
    if re.fullmatch(r"\d{8}", text):
        return (date.fromisoformat(text),) * 2
    first, second, third = re.findall(r"\d+|[^\d\s]+", _FILLER.sub(" ", _WEEKDAY.sub("", text)))
    if len(first) == 4 and first.isdigit():
        return (_date(first, second, third),) * 2
    if not first.isdigit():
        return (_date(third, first, second),) * 2
    if not second.isdigit():
        return (_date(third, second, first),) * 2
    return _date(third, second, first), _date(third, first, second)


def _date(year: str, month: str, day: str) -> date | None:
    try:
        century = {2: 2000 if int(year) < 70 else 1900, 4: 0}[len(year)]
        return date(century + int(year), int(month) if month.isdigit() else _month_number(month), int(day))
    except (KeyError, ValueError):
        return None


def _month_number(word: str) -> int:
    (number,) = (
        number
        for number, names in enumerate(_MONTH_NAMES, 1)
        if len(word) >= 3 and any(name.startswith(word) for name in names.split())
    )
    return number
