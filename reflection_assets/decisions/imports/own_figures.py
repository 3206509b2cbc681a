"""Finds the column in which a file states its own cash or profit, whatever it is called."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reflection_assets.decisions.imports.formats.declaration import GUESSED
from reflection_assets.decisions.imports.listings import currency_in_header
from reflection_assets.decisions.imports.reconciliation import (
    LARGEST_FLAT_FEE,
    Figures,
    money_rounding,
    multipliers,
    reconcile,
)
from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.errors import InputError
from reflection_assets.tabular.headers import header_key

# A column under such a header is the file's own figure, even where it disagrees.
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
# Under these it is, if it agrees.
_LIKELY = {
    "cash": re.compile(
        r"(?:total|trade|local)?(?:total|value|cost|cash|amount)|(?:cash|wallet)?balance|余额"
    ),
    "profit": re.compile(r"result|gain|net|cum.*|balance|equity"),
}
_NOT_MONEY = re.compile(
    r"%|\b(?:pct|r|pips?|points|pts|ticks|unreali[sz]ed|mtm|mfe|mae|order)\b", re.IGNORECASE
)
_RUNNING_TOTAL = re.compile(r"balance|^cum|^running|equity|余额")
_RATE = re.compile(r"(?:exchange|fx|conversion)rate.*")
_SAMPLE_ROWS = 2000
_MOST_ROWS = 0.6
_LIKE_A_PRICE = 0.2
_SAME_TARIFF = 0.1
_ROWS_OF_A_DEAR_TARIFF = 4

AsReceived = Callable[[np.ndarray], np.ndarray]  # gives a column the signs of money that was received


class Stated(NamedTuple):
    column: int
    money: np.ndarray  # in the currency of the price, with NaN for none
    rounding: np.ndarray


def find_figure(reading: Reading, name: str, rows: Figures, as_received: AsReceived) -> Stated | None:
    """Return the file's `cash` or `profit`. In a file of no known format, any column that fits will do.

    Of several that fit, the one that is after the most costs is taken.
    """
    if name in reading.columns or reading.format is not GUESSED:
        return declared_figure(reading, name)
    usable = np.flatnonzero(reading.accepted() & (np.abs(rows.points) > 0))[:_SAMPLE_ROWS]
    candidates = list(_candidates(reading, name)) if len(usable) else []
    costs = {}
    in_other_currency = set()
    for place, found in enumerate(candidates):
        sample = replace(rows, stated=as_received(found.money), rounding=found.rounding).of_rows(usable)
        sample = sample.of_rows(np.flatnonzero(~np.isnan(sample.stated)))
        if not len(sample.stated):
            continue
        multiplier = multipliers(sample, None)
        header = reading.sheet.headers[found.column]
        if _fits(name, header, sample, multiplier):
            costs[place] = np.mean(sample.cost(multiplier))
        elif currency_in_header(header) and _may_be_converted(sample):
            in_other_currency.add(found.column)
    if costs:
        return candidates[max(costs, key=costs.__getitem__)]
    return next(
        (found for found in sure_figures(reading, name) if found.column not in in_other_currency), None
    )


def declared_figure(reading: Reading, name: str) -> Stated | None:
    """Return the column that the format or the settings name as the `cash` or the `profit`."""
    if name not in reading.columns:
        return None
    money, unreadable = reading.numbers(reading.columns[name])
    reading.reject(name, unreadable, "not a number")
    rates = reading.rates() if name in reading.format.converted else 1.0
    return Stated(reading.columns[name], money * rates, money_rounding(money) * rates)


def sure_figures(reading: Reading, name: str) -> Iterator[Stated]:
    """Yield the other columns whose headers can only mean the file's `cash` or `profit`."""
    for found in numeric_columns(reading):
        if _SURE[name].fullmatch(header_key(reading.sheet.headers[found.column])):
            yield found


def names_profit(key: str) -> bool:
    """Return whether a header's key can only mean the file's profit."""
    return bool(_SURE["profit"].fullmatch(key))


def numeric_columns(reading: Reading) -> Iterator[Stated]:
    """Yield the columns that may hold money, and that are not ours."""
    for column, header in enumerate(reading.sheet.headers):
        is_money = column not in reading.columns.values() and not _NOT_MONEY.search(header.replace("_", " "))
        if is_money and reading.may_hold_numbers(column):
            with suppress(InputError):  # a column of the user's own whose decimal mark is unclear
                money, _ = reading.numbers(column)
                if np.nansum(np.abs(money)):
                    yield Stated(column, money, money_rounding(money))


def _fits(name: str, header: str, sample: Figures, multiplier: np.ndarray) -> bool:
    """Return whether a column is the file's own figure. The less its header says, the better it must fit."""
    key = header_key(header)
    may_be_after_fees = sample.leaves_a_fee(multiplier, None).mean() >= _MOST_ROWS
    if currency_in_header(header):  # an exchange rate near 1 would pass for a fee
        return bool((~reconcile(sample, None).disagrees).mean() > _MOST_ROWS)
    if _SURE[name].fullmatch(key) or (name == "cash" and _LIKELY[name].fullmatch(key)):
        return bool(may_be_after_fees)
    # Another price fits where the size is 1. So do a result for one share, and a fee that is a share.
    is_a_price = np.abs(np.abs(sample.stated) * sample.size / sample.turnover - 1) < _LIKE_A_PRICE
    if is_a_price.mean() >= _MOST_ROWS or (multiplier < np.fmin(sample.usual, 1)).any():
        return False
    if sample.fits(multiplier).mean() >= _MOST_ROWS:
        return True
    if _LIKELY[name].fullmatch(key):
        return bool(may_be_after_fees and not reconcile(sample, None).disagrees.any())
    return bool(may_be_after_fees and _follows_a_tariff(sample, sample.cost(multiplier)))


def _may_be_converted(sample: Figures) -> bool:
    """Return whether an exchange rate alone, and no other multiplier, may explain the stated money."""
    return bool(0.5 < np.median(sample.stated / (sample.points * sample.expected)) < 2)


def _follows_a_tariff(sample: Figures, cost: np.ndarray) -> bool:
    """Return whether these costs are about the same for each order, each unit or each amount traded."""
    fewest_rows = 2 if cost.max() <= LARGEST_FLAT_FEE else _ROWS_OF_A_DEAR_TARIFF
    rates = (cost / basis for basis in (1, sample.size, sample.turnover))
    return len(cost) >= fewest_rows and any(
        rate.min() > 0 and np.ptp(rate) <= _SAME_TARIFF * rate.max() for rate in rates
    )


def _candidates(reading: Reading, name: str) -> Iterator[Stated]:
    """Yield each numeric column, and the other ways in which it may hold the figure."""
    columns = list(numeric_columns(reading))
    by_key = {header_key(reading.sheet.headers[found.column]): found for found in columns}
    rates = [
        np.where(found.money > 0, found.money, 1.0) for key, found in by_key.items() if _RATE.fullmatch(key)
    ]
    for found in columns:
        key = header_key(reading.sheet.headers[found.column])
        yield found
        if _RUNNING_TOTAL.search(key) or (name == "profit" and key.startswith("total")):
            before_first = np.nan if re.search("balance|equity|余额", key) else 0.0
            yield found._replace(money=np.diff(found.money, prepend=before_first))
            yield found._replace(money=-np.diff(found.money, append=before_first))
        for rate in rates[:1]:
            yield Stated(found.column, found.money * rate, found.rounding * rate)
            yield Stated(found.column, found.money / rate, found.rounding / rate)
        if name == "profit" and key == "profit" and "loss" in by_key:
            yield found._replace(
                money=np.nan_to_num(found.money) - np.nan_to_num(np.abs(by_key["loss"].money))
            )
