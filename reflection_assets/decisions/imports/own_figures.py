"""Finds the column in which a file states its own cash or profit, whatever it is called."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from reflection_assets.decisions.imports.currency_marks import currency_in_header
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.reconciliation import (
    LARGEST_FLAT_FEE,
    Figures,
    money_rounding,
    multipliers,
    reconcile,
)
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.domain.instruments import FUTURES_MULTIPLIERS
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values, integers
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.sheet import MISSING, trimmed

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
_SAYS_REALISED = re.compile("(?:net|gross)?(?:reali[sz]ed|closed)")
_LIKE_AN_AMOUNT = re.compile(r"\D{0,5}\d[\d.,' ]*(?:[eE][-+]?\d+)?\D{0,5}")
_SAMPLE_ROWS = 2000
_MOST_ROWS = 0.6
_LIKE_A_PRICE = 0.2
_SAME_TARIFF = 0.1
_ROWS_OF_A_DEAR_TARIFF = 4
_SAMPLE_CELLS = 50
_FLAT = 1e-9
_SUMMED = ["size", "points", "turnover", "slack", "stated", "rounding", "fees", "units"]

AsReceived = Callable[[np.ndarray], np.ndarray]  # gives a column the signs of money that was received


class Stated(NamedTuple):
    """A column of money that the file itself states, with how far each figure may have been rounded."""

    column: int
    header: str
    money: np.ndarray  # in the currency of the price, with NaN for none
    rounding: np.ndarray

    @property
    def key(self) -> str:
        """The key of the column's header."""
        return header_key(self.header)


def find_figure(reading: Reading, name: str, rows: Figures, as_received: AsReceived) -> Stated | None:
    """Return the file's `cash` or `profit`. In a file of no known format, any column that fits will do.

    Of several that fit, the one that is after the most costs is taken.
    """
    if reading.has(name) or not reading.is_guessed:
        return _declared_figure(reading, name)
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
        if _fits(name, found, sample, multiplier):
            costs[place] = np.mean(sample.cost(multiplier))
        elif currency_in_header(found.header) and _may_be_converted(sample):
            in_other_currency.add(found.column)
    if costs:
        return candidates[max(costs, key=costs.__getitem__)]
    sure = (found for found in sure_figures(reading, name) if found.column not in in_other_currency)
    return next(sure, None)


def _declared_figure(reading: Reading, name: str) -> Stated | None:
    """Return the column that the format or the settings name as the `cash` or the `profit`."""
    money = reading.checked_figures(name, "not a number")
    if money is None:
        return None
    rates = reading.rates() if name in reading.format.converted else 1.0
    return Stated(reading.columns[name], reading.header(name), money * rates, money_rounding(money) * rates)


def sure_figures(reading: Reading, name: str) -> Iterator[Stated]:
    """Yield the other columns whose headers can only mean the file's `cash` or `profit`."""
    return (found for found in _numeric_columns(reading) if _SURE[name].fullmatch(found.key))


def names_profit(key: str) -> bool:
    """Return whether a header's key can only mean the file's profit."""
    return bool(_SURE["profit"].fullmatch(key))


def _numeric_columns(reading: Reading) -> Iterator[Stated]:
    """Yield the columns that may hold money, and that are not ours."""
    for column, header in enumerate(reading.sheet.headers):
        is_money = column not in reading.columns.values() and not _NOT_MONEY.search(header.replace("_", " "))
        if is_money and _may_hold_numbers(reading.sheet.columns[column]):
            with suppress(InputError):  # a column of the user's own whose decimal mark is unclear
                money, _ = reading.numbers(column)
                if np.nansum(np.abs(money)):
                    yield Stated(column, header, money, money_rounding(money))


def _may_hold_numbers(values: Values) -> bool:
    """Return whether most of a column's first filled cells look like amounts."""
    cells = trimmed(values.slice(0, _SAMPLE_CELLS**2)).to_pylist()
    filled = [cell for cell in cells if cell not in MISSING][:_SAMPLE_CELLS]
    return 2 * sum(bool(_LIKE_AN_AMOUNT.fullmatch(cell)) for cell in filled) >= len(filled)


def _fits(name: str, found: Stated, sample: Figures, multiplier: np.ndarray) -> bool:
    """Return whether a column is the file's own figure. The less its header says, the better it must fit."""
    may_be_after_fees = sample.leaves_a_fee(multiplier, None).mean() >= _MOST_ROWS
    if currency_in_header(found.header):  # an exchange rate near 1 would pass for a fee
        return bool((~reconcile(sample, None).disagrees).mean() > _MOST_ROWS)
    if _SURE[name].fullmatch(found.key) or (name == "cash" and _LIKELY[name].fullmatch(found.key)):
        return bool(may_be_after_fees)
    # Another price fits where the size is 1. So do a result for one share, and a fee that is a share.
    is_a_price = np.abs(np.abs(sample.stated) * sample.size / sample.turnover - 1) < _LIKE_A_PRICE
    if is_a_price.mean() >= _MOST_ROWS or (multiplier < np.fmin(sample.usual, 1)).any():
        return False
    if sample.fits(multiplier).mean() >= _MOST_ROWS:
        return True
    if _LIKELY[name].fullmatch(found.key):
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
    """Yield each numeric column, and the other ways in which it may hold the figure.

    It may be a running total, be in another currency, or leave the losses to a column of their own.
    """
    columns = list(_numeric_columns(reading))
    by_key = {found.key: found.money for found in columns}
    rates = [np.where(money > 0, money, 1.0) for key, money in by_key.items() if _RATE.fullmatch(key)]
    for found in columns:
        yield found
        if _RUNNING_TOTAL.search(found.key) or (name == "profit" and found.key.startswith("total")):
            before_first = np.nan if re.search("balance|equity|余额", found.key) else 0.0
            yield found._replace(money=np.diff(found.money, prepend=before_first))
            yield found._replace(money=-np.diff(found.money, append=before_first))
        for rate in rates[:1]:
            yield found._replace(money=found.money * rate, rounding=found.rounding * rate)
            yield found._replace(money=found.money / rate, rounding=found.rounding / rate)
        if name == "profit" and found.key == "profit" and "loss" in by_key:
            yield found._replace(money=np.nan_to_num(found.money) - np.nan_to_num(np.abs(by_key["loss"])))


def realised_profits(
    reading: Reading, columns: Columns, rows: Figures, direction: np.ndarray
) -> Stated | None:
    """Return the column of the profits that a ledger says its fills realised, or None.

    Under an unknown header, it is one that the books which end flat add up to. A book ends flat if its sales
    equal its purchases.
    """
    if reading.has("profit") or not reading.is_guessed:
        return _declared_figure(reading, "profit")
    candidates = list(_numeric_columns(reading))
    if not candidates:
        return None
    traded = np.flatnonzero(direction != 0)
    in_order = traded[np.lexsort((integers(columns["time"])[traded], integers(columns["date"])[traded]))]
    first_fills = in_order[np.unique(rows.book[in_order], return_index=True)[1]]
    first_purchases = first_fills[direction[first_fills] > 0]

    def is_realised(found: Stated) -> bool:
        """Return False for a gain on paper, which the first purchases have too."""
        if _SAYS_REALISED.match(found.key):
            return True
        money = found.money[first_purchases]
        has_gain = (np.abs(money) > 0) & ~np.isclose(money, -rows.fees[first_purchases])
        return not len(money) or has_gain.mean() <= 0.5

    def adds_up(found: Stated) -> bool:
        """Return whether the first fills realise nothing, and each flat book what its prices give."""
        books = _flat_books(rows, found, direction)
        multiplier = multipliers(books, None, fewest_rows=1)
        opens_at_nothing = not np.nansum(np.abs(found.money[first_fills]))
        fits = books.fits(multiplier) & (multiplier >= 1)
        return opens_at_nothing and len(fits) > 0 and bool(fits.all())

    named = (found for found in candidates if names_profit(found.key))
    return next(filter(is_realised, named), None) or next(filter(adds_up, candidates), None)


def shown_by_flat_books(
    rows: Figures, profit: Stated, listings: Listings, direction: np.ndarray
) -> np.ndarray:
    """Return the usual multipliers, overruled where a contract ends flat and its profits show another."""
    may_be_contract = (rows.usual != 1) | listings.tickers.each(lambda name: name in FUTURES_MULTIPLIERS)
    books = _flat_books(rows, profit, direction * may_be_contract)
    shown = pd.Series(multipliers(books, None, fewest_rows=1), books.book).reindex(rows.book).to_numpy()
    return np.where(np.isnan(shown), rows.usual, shown)


def _flat_books(rows: Figures, profit: Stated, direction: np.ndarray) -> Figures:
    """Return a row for each book that ends flat with a profit or a loss: the sum of its fills."""
    fills = pd.DataFrame(vars(rows))
    fills = fills.assign(stated=profit.money, rounding=profit.rounding, units=direction * rows.size)
    by_book = fills[direction != 0].groupby("book")
    terms = by_book[["listed", "usual", "is_currency_pair"]].first()
    books = by_book[_SUMMED].sum().join(terms).reset_index()
    books = books[(books["units"].abs() <= _FLAT * books["size"]) & (books["stated"] != 0)]
    return Figures(**{field.name: books[field.name].to_numpy() for field in fields(Figures)})
