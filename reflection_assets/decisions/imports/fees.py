"""What a row cost, from however many columns and with whatever sign a broker writes it."""

import re
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.currency_marks import (
    currency_in_header,
    currency_of_column,
    mark_of,
    may_mean,
)
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.domain.exchanges import currency_of, is_coin
from reflection_assets.storage.arrays import flags, labels
from reflection_assets.tabular.sheet import MISSING, trimmed

_ALL_FEES = ("fee", "fees")
_LARGEST_REBATE = 0.0005  # of what was traded
_LIKELY_COIN_FEE = 0.003
_LARGEST_COIN_FEE = 0.05
_ROUNDED_SUM = 0.005
_FOREIGN = "in another currency, so the P&L is before it"
_SWAP = re.compile(r"swaps?|rollover")


def read_fees(reading: Reading, columns: Columns, listings: Listings) -> Columns:
    """Return `fees` in the currency of the price, and `fee_units` for those paid in the coin itself."""
    names = reading.fee_names
    if not names:
        return {}
    # Only an exchange for coins pays rebates on all the fills of an export.
    may_be_rebates = len(names) == 1 and any(map(is_coin, listings.tickers.names))
    if may_be_rebates and reading.has("size", "entry"):
        turnover = np.abs(columns["size"] * columns["entry"])
        may_be_rebates = not (-reading.figures(names[0]) > _LARGEST_REBATE * turnover).any()
    costs = np.array([_costs(reading, name, may_be_rebates=may_be_rebates) for name in names]) + 0.0
    if reading.is_guessed:
        costs[np.array([_in_another_currency(reading, name, listings) for name in names])] = np.nan
        costs = _without_parts_of_a_total(costs, [reading.key(name) for name in names])
    # In a broker's own export, an empty cell means that nothing was charged.
    is_unknown = np.isnan(costs).all(axis=0) & reading.is_guessed
    fees = np.where(is_unknown, np.nan, np.nansum(costs, axis=0))
    if "fees" in reading.format.converted:
        fees = fees * reading.rates()
    if "entry" not in columns:
        return {"fees": fees}
    if reading.has("fee_currency"):
        return _in_price_currency(reading, fees, columns["entry"], listings)
    return _with_fees_in_the_coin(fees, columns, listings) if reading.is_guessed else {"fees": fees}


def _without_parts_of_a_total(costs: np.ndarray, keys: list[str]) -> np.ndarray:
    """Keep only a column such as `Charges`, if it is the sum of the others. `costs` has a row for each."""
    known = np.nan_to_num(costs)
    if known.any(axis=1).sum() > 2:
        for place, column in enumerate(known):
            is_sum = np.allclose(column, known.sum(axis=0) - column, rtol=_ROUNDED_SUM, atol=0)
            if is_sum and keys[place] in (*_ALL_FEES, "charges", "costs"):
                return costs[[place]]
    return costs


def _with_fees_in_the_coin(fees: np.ndarray, columns: Columns, listings: Listings) -> Columns:
    """Convert the fees that seem to be paid in the coin, in a file with no column of their currency.

    A fee is in the coin if only that makes it a likely share of its fill.
    """
    of_a_coin = listings.tickers.each(is_coin)
    size, price = np.abs(columns.get("size", np.nan)), columns["entry"]
    in_coin = of_a_coin & (fees > _LARGEST_COIN_FEE * size * price) & (fees <= _LIKELY_COIN_FEE * size)
    if not in_coin.any():
        return {"fees": fees}
    return {"fees": np.where(in_coin, fees * price, fees), "fee_units": pa.array(fees, mask=~in_coin)}


def _costs(reading: Reading, name: str, *, may_be_rebates: bool) -> np.ndarray:
    """Return one column with costs above 0, and rebates below."""
    figures, is_unreadable = reading.numbers(reading.columns[name])
    if reading.has("size", "entry"):
        reading.reject(name, is_unreadable, "not a number")
    else:
        reading.leave_empty(name, is_unreadable, "not a number")
    if not reading.is_guessed:
        return {"positive": figures, "negative": -figures, "any": np.abs(figures)}[reading.format.fee_sign]
    if _SWAP.fullmatch(reading.key(name)):
        return -figures
    if reading.is_export or not np.nansum(figures) < 0:
        return figures
    if may_be_rebates and reading.key(name) in _ALL_FEES:
        reading.warn_of_cells(reading.columns[name], figures < 0, "is negative, and counts as a rebate.")
        return figures
    return -figures  # the file lists the cash that left the account


def _in_another_currency(reading: Reading, name: str, listings: Listings) -> np.ndarray:
    """Flag the fees that a header such as `Fee (EUR)` or a cell such as `€4.90` puts in another currency.

    It warns of them. Where no currency is stated for the price, it is that of the listing, unless the file
    has other amounts in the fee's currency to check the fee by.
    """
    in_header = currency_in_header(reading.header(name))
    if in_header is None and reading[name].type != pa.string():
        return np.zeros(len(reading.sheet), bool)
    cells = reading.texts(name)
    marks = [in_header or mark_of(cell) for cell in cells.texts]
    if not any(marks):
        return np.zeros(len(reading.sheet), bool)
    others = set(range(len(reading.sheet.headers))) - {reading.columns[fee] for fee in reading.fee_names}
    of_column = cache(partial(currency_of_column, reading))  # scans cells, so it is asked last
    rows = pd.DataFrame(
        {
            "mark": labels(cells.codes, marks).fill_null(""),
            "stated": listings.currency.fill_null(""),
            "listed": listings.tickers.texts(currency_of).fill_null(""),
        }
    )
    codes, kinds = pd.factorize(pd.MultiIndex.from_frame(rows))

    def is_foreign(mark: str, stated: str, listed: str) -> bool:
        currency = stated or listed
        if not (mark and currency) or may_mean(mark, currency):
            return False
        return bool(stated) or mark not in map(of_column, others)

    is_other = np.array([is_foreign(*kind) for kind in kinds])[codes] & (np.abs(reading.figures(name)) > 0)
    reading.leave_empty(name, is_other, _FOREIGN)
    return is_other


def _in_price_currency(reading: Reading, fees: np.ndarray, price: np.ndarray, listings: Listings) -> Columns:
    """Convert each fee from the currency that its row names to that of the price.

    A fee in the pair's first currency has the row's own price as its rate. One in a third currency has no
    rate, and is left empty.
    """
    paid_in = pc.utf8_upper(trimmed(reading["fee_currency"]))
    bases = listings.tickers.texts(lambda name: name[:3] if name.endswith("=X") else name.rpartition("-")[0])
    of_listing = listings.tickers.texts(currency_of)
    currency = pc.utf8_upper(pc.coalesce(listings.currency, of_listing))
    is_named = ~flags(pc.is_in(paid_in, pa.array(MISSING))) & (np.abs(fees) > 0)
    in_base = is_named & flags(pc.equal(paid_in, bases))
    in_third = is_named & ~in_base & flags(pc.not_equal(paid_in, currency))
    reading.leave_empty(reading.fee_names[0], in_third, _FOREIGN)
    return {
        "fees": np.select([in_base, in_third], [fees * price, np.nan], fees),
        "fee_units": pa.array(fees, mask=~in_base | listings.is_currency_pair),
    }
