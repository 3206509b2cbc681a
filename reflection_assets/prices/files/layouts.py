"""Finds, in a price file, the dates and the columns of each ticker's bars."""

import re
from dataclasses import dataclass

import numpy as np

from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.tabular.columns.symbols import ticker_fault
from reflection_assets.tabular.formats.any_file import single_columns
from reflection_assets.tabular.headers import Vocabulary, header_key
from reflection_assets.tabular.sheet import Sheet
from reflection_assets.tabular.stray_rows import refuse_headerless
from reflection_assets.tabular.text import encoding_hint

# As `header_key` spells them, from the surest down.
USUAL_HEADERS = {
    "date": "date tradedate pricedate sessiondate datetime timestamp time day datum fecha 日期 交易日期",
    "ticker": "ticker symbol tickersymbol stockcode code tscode stock instrument 代码 股票代码 证券代码",
    "close": "close closeprice closingprice closelast pxlast lastprice last price "
    "schlusskurs schluss 收盘 收盘价",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjcloseprice adjustedcloseprice "
    "adjustedprice",
    "open": "open openprice 开盘 开盘价",
    "high": "high highprice 最高 最高价",
    "low": "low lowprice 最低 最低价",
    "volume": "volume vol 成交量",
    "dividends": "dividends dividend dividendamount divcash",
    "splits": "stocksplits splits split splitratio splitcoefficient splitfactor",
    "currency": "currency",
}
_LEVEL_NAMES = ("price", "attributes", "ticker", "symbols", "date", "datetime")
_Series = dict[str | None, dict[str, int]]  # by ticker, or None if no header names one; then by field
_FIELD_AND_TICKER = re.compile(r"\('([^']*)', '([^']*)'\)")  # how pandas names two-level columns in Parquet


@dataclass(frozen=True)
class Layout:
    """Which columns of a price file hold what.

    A *long* file has a column of tickers, and a file for one ticker has none. Either has one series. A *wide*
    file names tickers in its headers, and has a series of columns for each.
    """

    sheet: Sheet
    date: int  # the position of a column, as are the other numbers
    ticker: int | None
    series: _Series


def find_layout(sheet: Sheet, vocabulary: Vocabulary, *, alone: bool) -> Layout:
    """Return the layout of a price file, or raise InputError.

    It tries yfinance's two rows of headers, then a column for each field, then a column for each ticker. Only
    a file that is `alone`, and so the whole source, may have the last.
    """
    if two_levels := _two_level_layout(sheet, vocabulary):
        return two_levels
    columns = single_columns(sheet, vocabulary.locate(sheet.headers))
    # pandas leaves the header of its index empty.
    date = columns.pop("date", sheet.headers.index("") if "" in sheet.headers else None)
    if date is None:
        raise _no_column(sheet, "date", "Date")
    if _has_close(columns):
        return Layout(sheet, date, ticker=columns.pop("ticker", None), series={None: columns})
    tickers = {column: header for column, header in enumerate(sheet.headers) if header and column != date}
    if not _are_tickers(list(tickers.values()), known_fields=columns):
        raise _no_column(sheet, "close", "Close or Adj Close")
    if not alone:
        raise InputError(
            f"{sheet.label} has no close column. If its columns are tickers, "
            "give the file itself as prices.source or --prices, not its folder."
        )
    series = _by_ticker(sheet, dict.fromkeys(tickers, "close"), tickers)
    return Layout(sheet, date, ticker=None, series=series)


def _has_close(columns: dict[str, int]) -> bool:
    """Return whether the fields include a close of either kind."""
    return "close" in columns or "adj_close" in columns


def _are_tickers(headers: list[str], known_fields: dict[str, int]) -> bool:
    """Return whether the headers name tickers, given those of them that could name fields."""
    # A few names of fields may be tickers, such as LOW and OPEN.
    if not headers or "ticker" in known_fields or len(known_fields) > 1 + len(headers) // 10:
        return False
    return (len(headers) > 1 or headers[0].isupper()) and not any(map(ticker_fault, headers))


def _no_column(sheet: Sheet, name: str, expected: str) -> InputError:
    """Return the error for a missing column, which lists the headers that were found."""
    refuse_headerless(sheet)
    headers = ", ".join(header[:30] for header in sheet.headers[:15] if header and header.isprintable())
    return InputError(
        f"{sheet.label} has no {name} column. Its headers are: {headers}. "
        f"Head it {expected}.{encoding_hint([headers])}"
    )


def _two_level_layout(sheet: Sheet, vocabulary: Vocabulary) -> Layout | None:
    """Return the layout of a file whose headers give both a field and a ticker, or None for any other.

    yfinance writes a row of fields and a row of tickers, in either order, then a row that says Date. In
    Parquet, each header is a pair of the two.
    """
    pairs = [_FIELD_AND_TICKER.fullmatch(header) for header in sheet.headers]
    if sum(map(bool, pairs)) >= max(len(pairs) - 1, 1):
        # Of a pair, the field is the one in title case.
        names = [pair.groups() if pair else ("", "") for pair in pairs]
        levels = [sorted(both, key=str.istitle, reverse=True) for both in names]
        fields = [field for field, _ in levels]
        tickers = [ticker for _, ticker in levels]
        date = tickers.index("") if "" in tickers else 0
    else:
        below = sheet.cells(range(min(len(sheet), 2)))
        top = [row for row in [*sheet.above_header[-1:], sheet.headers, *below[:1]] if any(row)]
        labelled = {header_key(row[0]): list(row) for row in top if len(row) == len(sheet.headers)}
        fields = labelled.get("price") or labelled.get("attributes") or []
        tickers = labelled.get("ticker") or labelled.get("symbols") or []
        if not fields or not tickers:
            return None
        date = 0
        header_rows = sum(header_key(row[0]) in _LEVEL_NAMES for row in below)
        sheet = sheet.only(np.arange(len(sheet)) >= header_rows)
    field_of = {}
    for column, name in enumerate(map(vocabulary.name_of, fields)):
        if column != date and name and name not in ("date", "ticker"):
            field_of[column] = name
    series = _by_ticker(sheet, field_of, dict(enumerate(map(str.strip, tickers))))
    if not series or not all(map(_has_close, series.values())):
        raise _no_column(sheet, "close", "Close or Adj Close")
    for columns in series.values():
        if "adj_close" not in columns:  # yfinance leaves that column out when it has adjusted `Close`
            columns["adj_close"] = columns.pop("close")
    return Layout(sheet, date, ticker=None, series=series)


def _by_ticker(sheet: Sheet, field_of: dict[int, str], ticker_of: dict[int, str]) -> _Series:
    """Group columns into a series for each ticker, given each column's field and ticker."""
    series: _Series = {}
    for column, name in field_of.items():
        if fault := ticker_fault(ticker_of[column]):
            raise InputError(f"{sheet.label}, column {column + 1}: {fault}.")
        ticker = normalize_ticker(ticker_of[column])
        if name in series.setdefault(ticker, {}):
            raise InputError(f"{sheet.label} has two {name} columns for {ticker}. Remove one.")
        series[ticker][name] = column
    return series
