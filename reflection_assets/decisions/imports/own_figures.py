"""Finds the column in which a file states its own cash or profit, whatever it is called."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reflection_assets.decisions.imports.formats.declaration import GUESSED
from reflection_assets.decisions.imports.reading import Reading
from reflection_assets.decisions.imports.reconciliation import Figures, money_rounding, multipliers
from reflection_assets.errors import InputError
from reflection_assets.tabular.headers import header_key

_SURE = {
    "cash": re.compile(
        r"(?:net|gross)?(?:amount|proceeds|consideration)|net(?:cash|value|total)|cash(?:flow|amount)"
        r"|发生金额|成交金额|清算金额"
    ),
    "profit": re.compile(
        r"(?:net|gross|total|trade|closed|fifo|reali[sz]ed)*(?:pnl|pl|pandl|profit(?:and)?(?:loss)?|gainloss)"
        r"(?:net|abs|reali[sz]ed|amount)?|reali[sz]ed(?:gain|result)?|netresult|盈亏"
    ),
}
_MAY_BE_CASH = re.compile(r"^(?!.*(?:fee|comm|tax|price)).*(?:total|value|cost|amount|cash)")
_NOT_MONEY = re.compile(r"%|\b(?:pct|r|pips?|points|pts|ticks|unreali[sz]ed|mtm|mfe|mae)\b", re.IGNORECASE)
_RUNNING_TOTAL = re.compile(r"balance|^cum|equity|余额")
_RATE = re.compile(r"(?:exchange|fx|conversion)rate.*")
_SAMPLE_ROWS = 2000
_MOST_ROWS = 0.6
_NEARLY_ALL_ROWS = 0.95
_LIKE_A_PRICE = 0.2
_LARGEST_COST_SHARE = 0.25


class Stated(NamedTuple):
    column: int
    money: np.ndarray  # in the currency of the price, with NaN for none
    rounding: np.ndarray


def declared_figure(reading: Reading, name: str) -> Stated | None:
    """Return the file's `cash` or `profit`, where its format or its header says which column holds it."""
    if name in reading.columns:
        money, unreadable = reading.numbers(reading.columns[name])
        reading.reject(name, unreadable, "not a number")
        rates = reading.rates() if name in reading.format.converted else 1.0
        return Stated(reading.columns[name], money * rates, money_rounding(money) * rates)
    if reading.format is not GUESSED:
        return None
    return next((found for found in _numeric_columns(reading) if _is_sure(reading, name, found)), None)


def find_figure(
    reading: Reading, name: str, rows: Figures, as_received: Callable[[np.ndarray], np.ndarray]
) -> Stated | None:
    """Like `declared_figure`, but in a file of no known format any column that fits the prices will do.

    Of several that fit, the one that is after the most costs is taken. `as_received` sets a column's signs.
    """
    if name in reading.columns or reading.format is not GUESSED:
        return declared_figure(reading, name)
    usable = np.flatnonzero(reading.accepted() & (np.abs(rows.points) > 0))[:_SAMPLE_ROWS]
    candidates = list(_candidates(reading)) if len(usable) else []
    costs = {}
    for place, found in enumerate(candidates):
        sample = replace(rows, stated=as_received(found.money), rounding=found.rounding).of_rows(usable)
        multiplier = multipliers(sample, None)
        if sample.leaves_a_fee(multiplier, None).mean() < _MOST_ROWS:
            continue
        key = header_key(reading.sheet.headers[found.column])
        is_named = _is_sure(reading, name, found) or (name == "cash" and _MAY_BE_CASH.search(key))
        if is_named or (_looks_like_cash if name == "cash" else _looks_like_profit)(sample, multiplier):
            costs[place] = np.nanmean(sample.cost(multiplier))
    return candidates[max(costs, key=costs.__getitem__)] if costs else declared_figure(reading, name)


def _looks_like_cash(sample: Figures, multiplier: np.ndarray) -> bool:
    """Another price fits as well where the size is 1, and so does a fee that is a share of the turnover."""
    is_a_price = np.abs(np.abs(sample.stated) * sample.size / sample.turnover - 1) < _LIKE_A_PRICE
    return bool(is_a_price.mean() < _MOST_ROWS and not (multiplier < np.fmin(sample.usual, 1)).any())


def _looks_like_profit(sample: Figures, multiplier: np.ndarray) -> bool:
    """A profit is small beside its turnover, so many a figure would pass for one that is less a fee."""
    is_usual = np.array_equal(multiplier, np.where(np.isnan(sample.listed), sample.usual, sample.listed))
    if len(multiplier) < 2 or not is_usual or sample.leaves_a_fee(multiplier, None).mean() < _NEARLY_ALL_ROWS:
        return False
    typical_result = np.median(np.abs(sample.points * multiplier))
    return bool(np.nanmedian(sample.cost(multiplier)) <= _LARGEST_COST_SHARE * typical_result)


def _is_sure(reading: Reading, name: str, found: Stated) -> bool:
    return bool(_SURE[name].fullmatch(header_key(reading.sheet.headers[found.column])))


def _numeric_columns(reading: Reading) -> Iterator[Stated]:
    for column, header in enumerate(reading.sheet.headers):
        is_money = column not in reading.columns.values() and not _NOT_MONEY.search(header.replace("_", " "))
        if is_money and reading.may_hold_numbers(column):
            with suppress(InputError):  # a column of the user's own whose decimal mark is unclear
                money, _ = reading.numbers(column)
                if np.nansum(np.abs(money)):
                    yield Stated(column, money, money_rounding(money))


def _candidates(reading: Reading) -> Iterator[Stated]:
    """Yield each numeric column, its steps if it is a running total, and it at the file's exchange rate."""
    columns = list(_numeric_columns(reading))
    keys = [header_key(reading.sheet.headers[found.column]) for found in columns]
    rates = [found.money for found, key in zip(columns, keys, strict=True) if _RATE.fullmatch(key)]
    for found, key in zip(columns, keys, strict=True):
        if _RUNNING_TOTAL.search(key):
            before_first = 0.0 if key.startswith("cum") else np.nan
            yield found._replace(money=np.diff(found.money, prepend=before_first))
            yield found._replace(money=-np.diff(found.money, append=before_first))
            continue
        yield found
        for rate in rates[:1]:
            usable = np.where(rate > 0, rate, 1.0)
            yield Stated(found.column, found.money * usable, found.rounding * usable)
            yield Stated(found.column, found.money / usable, found.rounding / usable)
