"""Checks each fill and trade of a file against the file's own figures, and holds back what disagrees."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.currency_marks import currency_in_header
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.own_figures import (
    Stated,
    find_figure,
    realised_profits,
    shown_by_flat_books,
)
from reflection_assets.decisions.imports.reconciliation import Figures, Verdict, half_unit, reconcile
from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.domain.instruments import DOUBTFUL_ROOTS, FUTURES_MULTIPLIERS, OPTION_MULTIPLIER, Kind
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import figure
from reflection_assets.storage.arrays import flags, integers, numbers
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.columns.numbers import read_numbers

_PRECISE = 40  # times its rounding: a profit of this size gives its multiplier to about 1%
_ROUNDED_RATE = 5e-6  # of an exchange rate, which is quoted to six digits


def check_fills(reading: Reading, columns: Columns, listings: Listings, direction: np.ndarray) -> Columns:
    """Return each fill's multiplier, value, fees and stated profit, and why it is held back, if it is.

    `direction` is 1 for a purchase, -1 for a sale, and 0 for a row that has no price to check.
    """
    size, price = columns["size"], columns["entry"]
    rows = _figures(columns, listings, -direction * size * price, _slack(listings, size, price))

    def as_received(money: np.ndarray) -> np.ndarray:
        """Return a column of cash with what was received above 0, and NaN where it cannot be checked."""
        # The cash of a future is its profit, and not what the contract is worth.
        worth = rows.turnover * np.fmax(rows.usual, 1)
        is_margin = (listings.kind == Kind.FUTURE) & (np.abs(money) < worth / 2)
        money = np.where((direction == 0) | is_margin | (money == 0), np.nan, money)
        if not (money < 0).any():
            return -direction * np.abs(money)
        # A file with signs may have them either way round, and a sale may cost more than it brings.
        return money * (-1 if np.nansum(np.sign(money) * direction) > 0 else 1)

    cash = find_figure(reading, "cash", rows, as_received)
    profit = realised_profits(reading, columns, rows, direction)
    if cash:
        rows = replace(rows, stated=as_received(cash.money), rounding=cash.rounding)
    if profit:
        rows = replace(rows, usual=shown_by_flat_books(rows, profit, listings, direction))
    verdict = reconcile(rows, reading.format.unlisted_fees)
    held_back = _faults(reading, rows, verdict, cash, listings)
    if off_total := _off_total_rows(reading, profit):
        held_back = held_back.fill_null(off_total)
    instrument = _instruments(reading, listings, verdict.multiplier)
    is_unnamed_option = flags(pc.ends_with(instrument, " option"))
    value = -direction * verdict.before_fees
    by_price = rows.turnover * verdict.multiplier  # free of the noise that taking out the fees leaves
    advice = "the amounts are those of options, but no column says which contract each row trades"
    return {
        "multiplier": verdict.multiplier,
        "instrument": instrument,
        "fees": verdict.fees,
        "currency": _currencies(reading, listings, cash, verdict),
        "value": np.where(np.isclose(value, by_price, rtol=1e-12, atol=0), by_price, value),
        "stated_pnl": _stated_profits(reading, profit),
        "held_back": pc.if_else(is_unnamed_option, Reason.INCOMPLETE.because(advice), held_back),
    }


def check_trades(reading: Reading, columns: Columns, listings: Listings, direction: np.ndarray) -> Columns:
    """Return each trade's multiplier, fees and stated result, and why it is held back, if it is.

    `direction` is 1 for a long position, and -1 for a short one.
    """
    size, entry = columns["size"], columns["entry"]
    is_closed = flags(columns.get("exit_date", pa.nulls(len(size))).is_valid())
    exit_price = np.where(is_closed & (direction != 0), columns.get("exit_price", np.nan), np.nan)
    slack = 2 * np.fmin(_slack(listings, size, entry), _slack(listings, size, exit_price))
    rows = _figures(columns, listings, direction * size * (exit_price - entry), slack)

    def as_received(money: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows.points), np.nan, money)

    profit = find_figure(reading, "profit", rows, as_received)
    if profit:
        rows = replace(rows, stated=as_received(profit.money), rounding=profit.rounding)
    if reading.format.profit_is_the_result:
        verdict = _as_stated(rows, integers(pc.coalesce(columns["time"].cast(pa.int64()), 0)))
    else:
        verdict = reconcile(rows, reading.format.unlisted_fees)
    held_back = _faults(reading, rows, verdict, profit, listings)
    fees = np.nan_to_num(verdict.fees)
    result = verdict.before_fees - fees
    if off_total := _off_total(reading, rows, result, profit):
        held_back = pc.coalesce(held_back, pc.if_else(is_closed, off_total, None))
    is_more_exact = np.abs(verdict.before_fees - rows.points * verdict.multiplier) > rows.rounding
    return {
        "multiplier": np.where(np.isnan(size), np.nan, verdict.multiplier),
        "instrument": _instruments(reading, listings, verdict.multiplier),
        "fees": verdict.fees,
        "currency": _currencies(reading, listings, profit, verdict),
        "stated_pnl": np.where(is_more_exact | reading.format.profit_is_the_result, result.round(10), np.nan),
        "checked_by": pc.if_else(np.isnan(result), pa.scalar(None, TEXT), "profit"),
        "held_back": held_back,
    }


def _figures(columns: Columns, listings: Listings, points: np.ndarray, slack: np.ndarray) -> Figures:
    """Gather what `reconcile` needs of the rows, still without the money that the file states."""
    size = columns["size"]
    nothing = np.full(len(size), np.nan)
    listed = columns.get("multiplier", nothing)
    return Figures(
        book=listings.book,
        size=size,
        points=points,
        turnover=size * columns["entry"],
        slack=slack,
        stated=nothing,
        rounding=np.zeros(len(size)),
        fees=columns.get("fees", nothing),
        listed=np.where(listed > 0, listed, np.nan),
        usual=listings.usual_multipliers(size),
        is_currency_pair=listings.is_currency_pair,
    )


def _slack(listings: Listings, size: np.ndarray, price: np.ndarray) -> np.ndarray:
    """Return how far the rounding of a row's price and size can move its money.

    A fraction of a share is rounded too. A coin's size is exact, and so is a lot's.
    """
    is_share = listings.tickers.each(lambda name: "-" not in name and "=" not in name)
    is_fraction = is_share & (size % 1 != 0)
    rounding = np.where(listings.is_currency_pair, _ROUNDED_RATE * price, half_unit(price))
    return size * rounding + is_fraction * price * half_unit(size, fewest_decimals=3)


def _currencies(reading: Reading, listings: Listings, stated: Stated | None, verdict: Verdict) -> pa.Array:
    """Return each row's currency, or else the one in the header of the stated money.

    A header such as `Amount (EUR)` gives the currency only if its figures are those of the prices.
    """
    if stated is None or np.isnan(verdict.before_fees).all():
        return listings.currency
    is_converted = not np.array_equal(stated.money, reading.numbers(stated.column)[0], equal_nan=True)
    named = None if is_converted else currency_in_header(stated.header)
    return listings.currency.fill_null(named) if named else listings.currency


def _stated_profits(reading: Reading, profit: Stated | None) -> np.ndarray:
    """Return what each fill realised, with NaN where the figure cannot be compared with ours."""
    if profit is None or not np.nansum(np.abs(profit.money)):
        return np.full(len(reading.sheet), np.nan)
    if "profit" not in reading.format.converted:
        return profit.money
    # In the account's currency, a profit also holds the move of the exchange rate.
    return np.where(np.isin(reading.rates(), (1, 100)), profit.money, np.nan)


def _as_stated(rows: Figures, opened_at: np.ndarray) -> Verdict:
    """Take each profit as it stands, in the account's currency, unless it contradicts the move.

    The multiplier only sizes the stake. It is that of the book's first precise trade, since a trade's own
    would hold the exchange rate at its exit, which was not known at its entry.
    """
    trades = pd.DataFrame({"book": rows.book, "opened_at": opened_at})
    trades["ratio"] = rows.stated / np.where(rows.points == 0, np.nan, rows.points)
    trades["is_rough"] = np.abs(rows.stated) < _PRECISE * rows.rounding
    telling = trades[trades["ratio"] > 0].sort_values(["is_rough", "opened_at"])
    first = telling.groupby("book")["ratio"].first()
    multiplier = trades["book"].map(first.map(lambda ratio: float(f"{ratio:.3g}"))).to_numpy(float)
    disagrees = (rows.stated * rows.points < 0) & (np.abs(rows.points) > rows.slack)
    ours = rows.points * np.nan_to_num(multiplier, nan=1.0)
    return Verdict(multiplier, rows.fees, ours, np.where(disagrees, np.nan, rows.stated), disagrees)


def _instruments(reading: Reading, listings: Listings, multiplier: np.ndarray) -> pa.Array:
    """Name a contract that the file lists under its underlying's ticker, and that only its money shows."""
    tickers = listings.tickers
    is_stock = tickers.each(str.isalpha)
    is_contract = is_stock & (multiplier > 1) & (not reading.format.profit_is_the_result)
    ticker = tickers.texts()
    usual_future = tickers.each(lambda name: FUTURES_MULTIPLIERS.get(name, 0))
    is_option = (multiplier == OPTION_MULTIPLIER) & (usual_future != multiplier) & ~listings.is_configured
    unnamed = pc.if_else(is_option, pc.binary_join_element_wise(ticker, "option", " "), ticker)
    return pc.coalesce(listings.instrument, pc.if_else(is_contract, unnamed, None))


def _faults(
    reading: Reading, rows: Figures, verdict: Verdict, stated: Stated | None, listings: Listings
) -> pa.Array:
    """Return the column `held_back`: null, or the reason with both figures."""
    sheet = reading.sheet
    faults = np.full(len(sheet), None, object)
    lacks_multiplier = np.isnan(verdict.multiplier) & np.isnan(verdict.before_fees) & ~np.isnan(rows.size)
    if reading.format.profit_is_the_result:
        lacks_multiplier &= ~np.isnan(rows.points)
    for row in np.flatnonzero(lacks_multiplier & reading.accepted()).tolist():
        name = listings.tickers.names[listings.tickers.codes[row]].partition("=")[0]
        faults[row] = Reason.NO_MULTIPLIER.because(_without_multiplier(sheet.label, name, listings.kind[row]))
    if stated:
        for row in np.flatnonzero(verdict.disagrees).tolist():
            faults[row] = Reason.UNRECONCILED.because(
                f"{sheet.label}, row {sheet.rows[row]}: {stated.header} states "
                f"{figure(rows.stated[row])}, and its prices give {figure(verdict.ours[row])}"
            )
    return pa.array(faults, TEXT)


def _without_multiplier(label: str, name: str, kind: str) -> str:
    """Say that a file does not show what a point of `name` is worth, and what to do."""
    if name in DOUBTFUL_ROOTS and not kind:
        advice = f"write /{name} for the future or NYSE:{name} for the stock, and import it again"
        return f"{label} does not show whether {name} is the future or the stock; {advice}"
    advice = f"add it to config.yaml, as in imports: {{multipliers: {{{name}: 50}}}}, and import it again"
    return f"{label} does not show that of {name}; {advice}"


def _off_total(reading: Reading, rows: Figures, result: np.ndarray, profit: Stated | None) -> str | None:
    """Return the fault of a statement whose trades do not add up to its own total."""
    total = reading.stated_total
    is_whole = reading.accepted().all() and not reading.sheet.broken
    if reading.format.total_holds_open_trades and np.isnan(rows.points).any():
        return None
    if total is None or not is_whole:
        return _off_total_rows(reading, profit)
    ours = np.nansum(np.where(np.isnan(result), rows.stated - np.nan_to_num(rows.fees), result))
    if abs(ours - total) <= 0.01 + np.sqrt(np.nansum(rows.rounding**2)):
        return None
    return _total_fault(reading, total, ours)


def _off_total_rows(reading: Reading, profit: Stated | None) -> str | None:
    """Return the fault of a file whose rows hold more profit than its total row, as if listed twice."""
    if profit is None:
        return None
    read = read_numbers(reading.total_rows, [profit.column], reading.decimal or ".")[profit.column]
    totals = numbers(read.values)
    if not len(totals := totals[~np.isnan(totals)]):
        return None
    ours = np.nansum(profit.money)
    # The last may be the grand total, alone or under subtotals. Several currencies may each have theirs.
    may_be = [totals[-1], totals.sum(), totals.sum() / 2]
    if np.isclose(may_be, ours, rtol=1e-9, atol=0.01 + 2 * np.nansum(profit.rounding)).any():
        return None
    return _total_fault(reading, totals.sum(), ours)


def _total_fault(reading: Reading, total: float, ours: float) -> str:
    """Return the reason for holding back a file whose rows do not add up to its total."""
    both = f"states a total of {figure(total)}, and its rows add up to {figure(ours)}"
    return Reason.UNRECONCILED.because(f"{reading.sheet.label} {both}")
