"""Finds, in a price file, the dates and the columns of each ticker's bars."""

import re
from dataclasses import dataclass

import numpy as np

from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.tabular.columns.symbols import ticker_fault
from reflection_assets.tabular.formats.opening import single_columns
from reflection_assets.tabular.headers import Vocabulary, header_key
from reflection_assets.tabular.sheet import Sheet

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
_FIELD_AND_TICKER = re.compile(r"\('([^']*)', '([^']*)'\)")  # how pandas names two-level columns in Parquet


@dataclass(frozen=True)
class Layout:
    """`series` gives the columns of each ticker. Its key is None where the headers name no ticker."""

    sheet: Sheet
    date: int
    ticker: int | None
    series: dict[str | None, dict[str, int]]


def find_layout(sheet: Sheet, vocabulary: Vocabulary, *, alone: bool) -> Layout:
    if two_levels := _two_level_layout(sheet, vocabulary):
        return two_levels
    columns = single_columns(sheet, vocabulary.locate(sheet.headers))
    # pandas leaves the header of its index empty.
    date = columns.pop("date", sheet.headers.index("") if "" in sheet.headers else None)
    if date is None:
        raise _no_column(sheet, "date", "Date")
    if "close" in columns or "adj_close" in columns:
        return Layout(sheet, date, columns.pop("ticker", None), {None: columns})
    named = {column: header for column, header in enumerate(sheet.headers) if header and column != date}
    # A few known names may be tickers, such as LOW and OPEN.
    is_wide = named and len(columns) <= 1 + len(named) // 10 and "ticker" not in columns
    is_wide = is_wide and (len(named) > 1 or all(header.isupper() for header in named.values()))
    if not is_wide or any(ticker_fault(header) for header in named.values()):
        raise _no_column(sheet, "close", "Close or Adj Close")
    if not alone:
        raise InputError(
            f"{sheet.label} has no close column. If its columns are tickers, "
            "give the file itself as prices.source or --prices, not its folder."
        )
    return Layout(
        sheet, date, None, _by_ticker(sheet, [(column, "close", name) for column, name in named.items()])
    )


def _no_column(sheet: Sheet, name: str, expected: str) -> InputError:
    headers = ", ".join(header[:30] for header in sheet.headers[:15] if header and header.isprintable())
    return InputError(f"{sheet.label} has no {name} column. Its headers are: {headers}. Head it {expected}.")


def _two_level_layout(sheet: Sheet, vocabulary: Vocabulary) -> Layout | None:
    """yfinance writes a row of fields and a row of tickers, in either order, then a row that says Date."""
    pairs = [_FIELD_AND_TICKER.fullmatch(header) for header in sheet.headers]
    if sum(map(bool, pairs)) >= max(len(pairs) - 1, 1):
        levels = [
            sorted(pair.groups(), key=lambda part: not part.istitle()) if pair else ["", ""] for pair in pairs
        ]
        fields, tickers = [field for field, _ in levels], [ticker for _, ticker in levels]
        date, header_rows = tickers.index("") if "" in tickers else 0, 0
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
    cells = [
        (column, name, ticker.strip())
        for column, (field, ticker) in enumerate(zip(fields, tickers, strict=True))
        if column != date and (name := vocabulary.name_of(field)) and name not in ("date", "ticker")
    ]
    series = _by_ticker(sheet, cells)
    if not series or not all("close" in columns or "adj_close" in columns for columns in series.values()):
        raise _no_column(sheet, "close", "Close or Adj Close")
    return Layout(sheet.only(np.arange(len(sheet)) >= header_rows), date, None, series)


def _by_ticker(sheet: Sheet, cells: list[tuple[int, str, str]]) -> dict[str | None, dict[str, int]]:
    series: dict[str | None, dict[str, int]] = {}
    for column, name, typed in cells:
        if fault := ticker_fault(typed):
            raise InputError(f"{sheet.label}, column {column + 1}: {fault}.")
        if series.setdefault(normalize_ticker(typed), {}).setdefault(name, column) != column:
            raise InputError(
                f"{sheet.label} has two {name} columns for {normalize_ticker(typed)}. Remove one."
            )
    return series
