"""The profits that a ledger says its fills realised, and what they show of the books that end flat."""

import re
from dataclasses import fields

import numpy as np
import pandas as pd

from reflection_assets.decisions.imports.formats.declaration import GUESSED
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.own_figures import (
    Stated,
    declared_figure,
    names_profit,
    numeric_columns,
)
from reflection_assets.decisions.imports.reconciliation import Figures, multipliers
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.domain.instruments import FUTURES_MULTIPLIERS
from reflection_assets.storage.arrays import integers
from reflection_assets.tabular.headers import header_key

_FLAT = 1e-9
_SAYS_REALISED = re.compile("(?:net|gross)?(?:reali[sz]ed|closed)")
_SUMMED = ["size", "points", "turnover", "slack", "stated", "rounding", "fees", "units"]


def realised_profits(
    reading: Reading, columns: Columns, rows: Figures, direction: np.ndarray
) -> Stated | None:
    """Return that column. Under an unknown header, it is one that the books which end flat add up to."""
    if "profit" in reading.columns or reading.format is not GUESSED:
        return declared_figure(reading, "profit")
    candidates = list(numeric_columns(reading))
    if not candidates:
        return None
    traded = np.flatnonzero(direction != 0)
    in_order = traded[np.lexsort((integers(columns["time"])[traded], integers(columns["date"])[traded]))]
    first_fills = in_order[np.unique(rows.book[in_order], return_index=True)[1]]
    first_purchases = first_fills[direction[first_fills] > 0]

    def is_realised(found: Stated) -> bool:
        """Return False for a gain on paper, which the first purchases have too."""
        if _SAYS_REALISED.match(header_key(reading.sheet.headers[found.column])):
            return True
        money = found.money[first_purchases]
        has_gain = (np.abs(money) > 0) & ~np.isclose(money, -rows.fees[first_purchases])
        return not len(money) or has_gain.mean() <= 0.5

    def adds_up(found: Stated) -> bool:
        books = _flat_books(rows, found, direction)
        multiplier = multipliers(books, None, fewest_rows=1)
        opens_at_nothing = not np.nansum(np.abs(found.money[first_fills]))
        return (
            opens_at_nothing
            and len(multiplier) > 0
            and bool((books.fits(multiplier) & (multiplier >= 1)).all())
        )

    named = (found for found in candidates if names_profit(header_key(reading.sheet.headers[found.column])))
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
    fills = pd.DataFrame(vars(rows)).assign(
        stated=profit.money, rounding=profit.rounding, units=direction * rows.size
    )
    by_book = fills[direction != 0].groupby("book")
    books = (
        by_book[_SUMMED].sum().join(by_book[["listed", "usual", "is_currency_pair"]].first()).reset_index()
    )
    books = books[(books["units"].abs() <= _FLAT * books["size"]) & (books["stated"] != 0)]
    return Figures(**{field.name: books[field.name].to_numpy() for field in fields(Figures)})
