"""How figures and long texts are shown, the same in the log, in prompts and in reports."""

import math
import re
from collections.abc import Mapping
from datetime import date

_WITHOUT_CENTS = ("JPY", "KRW")
_MOST_CURRENCIES = 6
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def percent(fraction: float) -> str:
    """Show 0.0289 as +2.9%. Arrays get the same text from `numpy.rint(fractions * 1000)`."""
    return f"{round(fraction * 1000) / 10:+.1f}%"


def figures(raw_return: float | None, alpha: float | None) -> str:
    """Show a return and an alpha as a tag does: +2.9% | +1.2%, with n/a for None or NaN."""
    return " | ".join(
        "n/a" if figure is None or math.isnan(figure) else percent(figure) for figure in (raw_return, alpha)
    )


def shorten(text: str, limit: int) -> str:
    """Cut a text to at most `limit` characters.

    The middle goes, as a thesis states its call first and last.
    """
    if len(text) <= limit:
        return text
    gap = "\n[… shortened …]\n"
    room = limit - len(gap)
    if room < 20:
        return text[: max(limit, 0)]
    tail = room // 3
    return text[: room - tail] + gap + text[-tail:]


def printable(text: str) -> str:
    """Return the text without the bytes that steer a terminal, or the marks that reorder a line."""
    return _CONTROL.sub("", text)


def count(number: int, noun: str) -> str:
    """Show a number with its noun: 1 ticker, or 1,200 tickers."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(amount: float, currency: str, *, signed: bool = True) -> str:
    """Show an amount as -1,234.50 USD. One under a cent, as in a pair quoted in BTC, keeps three digits."""
    decimals = 2 if abs(amount) >= 0.01 or not amount else min(2 - math.floor(math.log10(abs(amount))), 12)
    if currency in _WITHOUT_CENTS and abs(amount) >= 1:
        decimals = 0
    # Half a cent rounds away from zero, in whichever order a total was added. So it does on the site.
    shown = f"{amount * (1 + 1e-12):{'+' if signed else ''},.{decimals}f}"
    return f"{shown.rstrip('0') if decimals > 2 else shown} {currency}"


def figure(amount: float) -> str:
    """Show an amount with no currency: -1,234.50, or four digits of one that is under 1."""
    return f"{amount + 0.0:,.2f}" if abs(amount) >= 1 or not amount else f"{amount:.4g}"


def round_money(amount: float, currency: str) -> str:
    """Show an amount's size for a sentence, without its sign or needless digits: 14,381 USD, or 2.60 USD."""
    size = abs(amount)
    if size >= 10 or not size:
        return f"{size:,.0f} {currency}"
    return f"{size:.{max(2, 1 - math.floor(math.log10(size)))}f} {currency}"


def size_in_percent(fraction: float) -> str:
    """Show a fraction's size for a sentence, without its sign: 1.2%, or 0.04% for a small one."""
    size = abs(fraction) * 100
    return f"{size:,.{1 if size >= 0.95 else 2 if size >= 0.0095 or not size else 3}f}%"


def in_points(fraction: float, measure: str) -> str:
    """Show the size of a sum of alphas or returns, where a point is 1% on one call: 35 points of alpha."""
    size = abs(fraction) * 100
    return f"{size:,.{0 if size >= 10 else 1}f} points of {measure}"


def duration(seconds: float) -> str:
    """Word a length of time in its largest fitting unit: 40 seconds, 5 hours or 12 days."""
    for name, length in {"day": 86_400, "hour": 3600, "minute": 60}.items():
        number = round(seconds / length, 1)
        if number >= 2 or seconds == length:
            return f"{number:g} {name}s" if 1 < number < 10 else count(round(number), name)
    return count(round(seconds), "second") if seconds else "under a day"


def amounts(by_currency: Mapping[str, float]) -> str:
    """Show the amounts side by side, since currencies are never added. Of many, show the largest figures."""
    shown = sorted(by_currency, key=lambda currency: -abs(by_currency[currency]))
    if len(shown) > _MOST_CURRENCIES:
        shown = shown[: _MOST_CURRENCIES // 2]
    else:
        shown.sort()
    listed = [money(by_currency[currency], currency) for currency in shown]
    if others := len(by_currency) - len(shown):
        listed.append(f"smaller amounts in {others} other currencies")
    return " and ".join(listed)


def held_for(sessions: int) -> str:
    """Word how long a position was held: over 5 sessions, or within one session."""
    return f"over {count(sessions, 'session')}" if sessions else "within one session"


def long_date(day: date) -> str:
    """Write a date in words. For example: 4 March 2024."""
    return f"{day.day} {day:%B %Y}"
