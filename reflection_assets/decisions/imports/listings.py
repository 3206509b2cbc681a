"""What each row of a file trades: its ticker, its contract if it has one, and its currency."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.bare_roots import may_be_futures
from reflection_assets.decisions.imports.currency_marks import as_currency, currency_of_column
from reflection_assets.decisions.imports.layout import Layout
from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.domain import exchanges, instruments
from reflection_assets.domain.instruments import OPTION_MULTIPLIER, Contract, Kind, read_contract
from reflection_assets.domain.tickers import (
    as_pair,
    is_known_pair,
    normalize_ticker,
    quote_of,
    with_quote_last,
)
from reflection_assets.storage.arrays import labels
from reflection_assets.tabular.columns.symbols import Tickers, ticker_fault
from reflection_assets.tabular.sheet import MISSING, DistinctTexts

_PENNY = 0.01
COUNTED_SIZES = ("contracts", "lots")  # headers of sizes that are not in units
_BRAZILIAN_UNIT = re.compile("[A-Z]{4}11")
_FEWEST_UNITS = 100  # of a currency pair. A smaller size is in lots.


class _Cells(NamedTuple):
    """The cells of a row that say what it trades, with "" for a column that the file lacks."""

    ticker: str
    contract: str
    expiry: str
    strike: str
    right: str
    exchange: str
    currency: str
    asset_type: str


class _Listing(NamedTuple):
    """What one set of `_Cells` trades, or the fault for which its rows are rejected."""

    ticker: str | None  # None if the cells name none
    contract: Contract | None = None
    currency: str | None = None
    multiplier: float | None = 1.0  # the usual one, if it is known
    fault: str = ""


@dataclass(frozen=True)
class Listings:
    """What the rows of a file trade. Each array has one item per row."""

    tickers: Tickers
    book: np.ndarray  # equal for rows that trade the same thing
    instrument: pa.Array
    currency: pa.Array
    kind: np.ndarray  # a Kind, or ""
    usual_multiplier: np.ndarray  # from the settings or the table of contracts. NaN for a contract with none
    is_configured: np.ndarray  # whether that came from the settings

    def usual_multipliers(self, size: np.ndarray) -> np.ndarray:
        """Return `usual_multiplier`, with NaN for a currency pair whose size must be in lots."""
        is_in_lots = self.is_currency_pair & (np.abs(size) < _FEWEST_UNITS) & ~self.is_configured
        return np.where(is_in_lots, np.nan, self.usual_multiplier)

    @property
    def is_currency_pair(self) -> np.ndarray:
        """A flag for each row that trades one currency for another."""
        return self.tickers.each(lambda name: name.endswith("=X"))


def names_pairs(layout: Layout) -> bool:
    """Return whether the header of the tickers says that they are coins or pairs."""
    return layout.key("ticker") in ("coin", "pair")


def read_listings(reading: Reading) -> Listings:
    """Read the columns that say what was traded, and reject the rows that name nothing."""
    book, distinct = _distinct_cells(reading)
    has_prices = reading.has("entry", "size")
    shown_currency = currency_of_column(reading, reading.columns["entry"]) if has_prices else None
    charges_pounds = _charges_pounds(reading)
    listings = [
        _listing(reading, cells, shown_currency, charges_pounds=charges_pounds)
        for cells in _with_one_exchange_each(distinct)
    ]
    for code, listing in enumerate(listings):
        if listing.ticker is None:
            reading.reject("ticker", book == code, listing.fault, quotes_cell=False)
    ticker_codes, tickers = pd.factorize(np.array([listing.ticker for listing in listings], object))
    contracts = [listing.contract for listing in listings]
    trades_in_new_york = [bool(one and one.multiplier != 1) for one in contracts]
    configured = [
        _configured_multiplier(listing, cells.ticker, reading.settings)
        for listing, cells in zip(listings, distinct, strict=True)
    ]
    is_configured = np.array([own is not None for own in configured], bool)[book]
    usual = [own or listing.multiplier for own, listing in zip(configured, listings, strict=True)]
    kind = np.array([one.kind.value if one else "" for one in contracts])[book]
    is_in_doubt = may_be_futures(reading, kind == Kind.FUTURE) & ~is_configured
    same_book = pd.factorize(pd.Series([listing[:3] for listing in listings], dtype=object))[0]
    return Listings(
        tickers=Tickers(ticker_codes[book], list(tickers), np.array(trades_in_new_york)[book]),
        book=same_book[book],
        instrument=labels(book, [one and one.name for one in contracts]),
        currency=labels(book, [listing.currency for listing in listings]),
        kind=kind,
        usual_multiplier=np.where(is_in_doubt, np.nan, np.array(usual, float)[book]),
        is_configured=is_configured,
    )


def _distinct_cells(reading: Reading) -> tuple[np.ndarray, list[_Cells]]:
    """Return a code for each row, and the cells that each code stands for."""
    codes = np.zeros(len(reading.sheet), np.int64)
    columns = {name: reading.texts(name) for name in _Cells._fields if reading.has(name)}
    if (asset_types := _asset_types_by_price(reading)) is not None:
        columns.setdefault("asset_type", asset_types)
    for own_codes, texts in columns.values():
        codes = pd.factorize(codes * len(texts) + own_codes)[0]
    blank = dict.fromkeys(_Cells._fields, "") | {"ticker": reading.settings.default_ticker or ""}
    _, first_rows = np.unique(codes, return_index=True)
    return codes, [
        _Cells(**blank | {name: texts[own_codes[row]] for name, (own_codes, texts) in columns.items()})
        for row in first_rows
    ]


def _with_one_exchange_each(distinct: list[_Cells]) -> list[_Cells]:
    """Keep a position in one book, although a row names no exchange, or India's other one."""
    suffixes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for cells in distinct:
        if suffix := exchanges.SUFFIX_OF_EXCHANGE.get(cells.exchange.upper()):
            suffixes[cells.ticker, cells.currency][suffix] = cells.exchange

    def exchange_for(cells: _Cells) -> str:
        named = suffixes[cells.ticker, cells.currency]
        if named.keys() == {".NS", ".BO"}:
            return named[".NS"]
        return next(iter(named.values())) if len(named) == 1 and not cells.exchange else cells.exchange

    return [cells._replace(exchange=exchange_for(cells)) for cells in distinct]


def _asset_types_by_price(reading: Reading) -> DistinctTexts | None:
    """Return asset types as if from a column, where prices show that a bare `ES` is a future."""
    if not reading.has("ticker", "size", "entry"):
        return None
    may_be_future = reading.texts("ticker").each(lambda text: text.upper() in instruments.DEAR_FUTURES)
    if not may_be_future.any():
        return None
    is_future = may_be_future & (reading.figures("entry") > instruments.DEAREST_NAMESAKE)
    return DistinctTexts(is_future.astype(int), ["", Kind.FUTURE.value])


def _listing(
    reading: Reading, cells: _Cells, shown_currency: str | None, *, charges_pounds: bool
) -> _Listing:
    """Work out the ticker, contract, currency and usual multiplier that a row's cells name.

    `shown_currency` is the one that the file's prices are marked with, and `charges_pounds` says that its
    fees are marked as pounds.
    """
    holds_trades = reading.has("size")
    is_as_traded = holds_trades and not reading.is_export  # an export of ours has Yahoo's spelling already
    if holds_trades:
        cells = cells._replace(ticker=with_quote_last(cells.ticker))
    stated = as_currency(cells.currency, is_export=reading.is_export) or shown_currency
    are_pairs = reading.format.tickers == "pairs" or (holds_trades and is_known_pair(cells.ticker))
    are_pairs |= names_pairs(reading)
    contract = _contract(cells, reading.settings, are_pairs=are_pairs) if is_as_traded else None
    if contract and _is_indian(contract, cells):
        underlying = instruments.INDIAN_INDEXES.get(contract.root, f"{contract.root.removesuffix('.NS')}.NS")
        contract = contract._replace(underlying=underlying, multiplier=1.0, currency="INR")
    if contract is None and cells.strike not in MISSING and _is_right(cells.right):
        return _Listing(None, fault=f"{' '.join(cells[:5])!r} is not an option that we can read")
    typed = cells.ticker
    if contract:
        typed = contract.underlying
    elif are_pairs and typed not in MISSING:
        typed = as_pair(typed)
    elif is_as_traded:
        typed = _with_suffix(typed, cells.exchange, stated or reading.format.currency, reading)
    if fault := ticker_fault(typed, allows_isin=holds_trades):
        return _Listing(None, fault=fault)
    ticker = normalize_ticker(typed)
    if not holds_trades:
        return _Listing(ticker, currency=stated)
    quote = quote_of(cells.ticker) if exchanges.is_coin(ticker) and is_as_traded else None
    currency = stated or quote or reading.format.currency
    is_a_cfd = ticker.startswith("^") and not typed.startswith("^")
    is_counted = reading.is_guessed and is_as_traded and (is_a_cfd or reading.key("size") in COUNTED_SIZES)
    if contract:
        multiplier = None if is_counted and contract.multiplier == 1 else contract.multiplier
        return _Listing(ticker, contract, currency or contract.currency, multiplier)
    if is_counted:
        return _Listing(ticker, currency=currency, multiplier=None)
    if (currency or exchanges.currency_of(ticker)) == "GBp" and charges_pounds:
        return _Listing(ticker, currency="GBP", multiplier=_PENNY)
    return _Listing(ticker, currency=currency)


def _is_indian(contract: Contract, cells: _Cells) -> bool:
    """Return whether other cells place a contract in India, where its quantity is in units."""
    has_indian_terms = cells.right.upper() in ("CE", "PE") or cells.exchange.upper() in ("NSE", "NFO", "BFO")
    is_there = has_indian_terms or cells.currency == "INR" or contract.root in instruments.INDIAN_INDEXES
    return is_there and contract.currency != "INR"


def _charges_pounds(reading: Reading) -> bool:
    """Return whether a file of no known format has fees that are marked as pounds."""
    fees = (currency_of_column(reading, reading.columns[name]) for name in reading.fee_names)
    return reading.is_guessed and "GBP" in fees


def _is_right(text: str) -> bool:
    """Return whether a cell names an option's right: a call or a put."""
    return text.upper() in ("C", "P", "CALL", "PUT", "CE", "PE")


def _contract(cells: _Cells, settings: ImportSettings, *, are_pairs: bool) -> Contract | None:
    """Return the option or future that the cells name, in one symbol or in several columns, or None."""
    named = read_contract(cells.contract) or read_contract(cells.ticker)
    if named and named.kind == Kind.OPTION:
        return named
    if _is_right(cells.right):
        right = "put" if cells.right[0] in "Pp" else "call"
        if cells.expiry not in MISSING and cells.strike not in MISSING:
            expiry = cells.expiry.removesuffix(" 00:00:00")
            return read_contract(f"{cells.ticker} {expiry} {cells.strike} {right}")
        if named is None:
            name = " ".join(filter(None, [cells.ticker.upper(), cells.strike, right]))
            return Contract(name, cells.ticker, cells.ticker, Kind.OPTION, OPTION_MULTIPLIER, "USD")
        return None
    if named is None and not are_pairs:
        return _of_asset_type(cells.ticker.upper(), cells.asset_type.casefold())
    # Some stocks and coins are spelled like futures, as CSAN3 and ETH2 are.
    if named and not named.multiplier:
        is_brazilian = cells.currency == "BRL" or _BRAZILIAN_UNIT.fullmatch(cells.ticker)
        if is_brazilian or settings.multipliers.get(named.name) == 1:
            return None
    return None if are_pairs else named


def _of_asset_type(root: str, asset_type: str) -> Contract | None:
    """Return the contract that a row names only by its underlying and its kind."""
    if not root.isalnum() or is_known_pair(f"{root}USD"):  # a coin's futures are counted in coins
        return None
    if re.fullmatch("fut|futures?", asset_type):
        return instruments.future_of(root)
    if re.fullmatch("optn?|(?:equity |stock )?options?", asset_type):
        return Contract(f"{root} option", root, root, Kind.OPTION, OPTION_MULTIPLIER, "USD")
    return None


def _with_suffix(typed: str, exchange: str, currency: str | None, reading: Reading) -> str:
    """Add Yahoo's suffix to a stock that the file shows to be listed abroad."""
    suffix = exchanges.SUFFIX_OF_EXCHANGE.get(exchange.upper())
    if suffix is None and reading.format.tickers == "by currency":
        suffix = exchanges.SUFFIX_OF_CURRENCY.get(currency or "")
    bare = typed.removesuffix(".")
    if (
        not suffix
        or ticker_fault(bare)
        or exchanges.exchange_of(normalize_ticker(bare)) is not exchanges.NEW_YORK
    ):
        return typed
    return bare + suffix


def _configured_multiplier(listing: _Listing, typed: str, settings: ImportSettings) -> float | None:
    """Return the multiplier that `imports.multipliers` gives a listing, or None.

    An option is named by its own symbol alone, as its root is also the stock's ticker.
    """
    contract = listing.contract
    if contract and contract.kind == Kind.OPTION:
        names = [contract.name]
    else:
        names = [typed.upper(), *(contract[:2] if contract else ()), listing.ticker or ""]
    return next((settings.multipliers[name] for name in names if name in settings.multipliers), None)
