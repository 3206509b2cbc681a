"""Reads daily bars from users' files: one file for each ticker, or one long or wide file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.domain.exchanges import UNKNOWN, exchange_of
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.prices.files.layouts import USUAL_HEADERS, Layout, find_layout
from reflection_assets.prices.files.sessions import one_bar_a_session, session_days
from reflection_assets.storage.arrays import Values, flags, labels
from reflection_assets.tabular.columns.dates import DATE_ADVICE, Moments, read_dates
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.columns.symbols import Tickers, read_tickers, ticker_fault
from reflection_assets.tabular.formats.opening import TABLE_SUFFIXES, read_sheet
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.pick_headers import chosen_headers
from reflection_assets.tabular.sheet import Sheet, distinct_texts
from reflection_assets.tabular.stray_rows import find_stray_rows

_NOT_PRICES = re.compile(r"[.~_#].*|(?:readme|license|licence|notes|sources)(?:\..*)?", re.IGNORECASE)
_SPLIT_RATIO = re.compile(r"(\d+(?:\.\d+)?) ?(?::|/|-?for-?) ?([1-9]\d*(?:\.\d+)?)", re.IGNORECASE)
_FIELDS = ("close", "adj_close", "open", "high", "low", "volume", "dividends", "splits", "currency")


@dataclass(frozen=True)
class ReadPrices:
    """One bar for each ticker and date, in no given order. A close may be null, NaN, zero or negative."""

    bars: pa.Table
    warnings: list[str]


def price_files(source: Path) -> list[Path]:
    """The tables in a folder, or the one file."""
    try:
        if not source.exists():
            raise InputError(f"{source} does not exist. prices.source is yahoo, a folder or a file.")
        if not source.is_dir():
            return [source]
        files = sorted(
            path
            for path in source.iterdir()
            if path.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)
            and not _NOT_PRICES.fullmatch(path.name)
            and not path.is_dir()
        )
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from None
    if not files:
        raise InputError(f"{source} holds no price files, such as NVDA.csv. Check prices.source or --prices.")
    return files


def read_price_file(path: Path, settings: ImportSettings, *, alone: bool) -> ReadPrices:
    """`alone` says that the file is the whole source, and so may have a column for each ticker."""
    vocabulary = Vocabulary(USUAL_HEADERS, chosen_headers(settings.columns))
    layout = find_layout(read_sheet(path, path.name, vocabulary, settings.sheet), vocabulary, alone=alone)
    warnings: list[str] = []
    sheet, moments, listed = _usable_rows(layout, settings.day_first, warnings)
    if None in layout.series:
        tickers = _tickers_of_rows(path, listed, len(sheet))
    else:  # the series are laid end to end
        names = [name for name in layout.series if name]
        tickers = Tickers(np.repeat(np.arange(len(names), dtype=np.int32), len(sheet)), names)
        moments = replace(moments, codes=np.tile(moments.codes, len(names)))
    days = session_days(moments, tickers, sheet.label)
    bars = pa.table(
        {
            "ticker": pa.DictionaryArray.from_arrays(tickers.codes, pa.array(tickers.names, pa.string())),
            "date": pa.array(days, pa.date32()),
            **_read_fields(sheet, list(layout.series.values()), settings.decimal, warnings),
        }
    )
    return ReadPrices(
        one_bar_a_session(bars, tickers.codes, days, sheet.rows, sheet.label, warnings), warnings
    )


def _usable_rows(
    layout: Layout, day_first: bool | None, warnings: list[str]
) -> tuple[Sheet, Moments, Tickers | None]:
    """The rows that have a date, and a ticker if the file has a column for it."""
    sheet = layout.sheet
    moments = read_dates(sheet, [layout.date], day_first, warnings)[layout.date]
    kept = moments.valid[moments.codes]
    faults = []
    if sheet.broken:
        more = f" (and {len(sheet.broken) - 1:,} more)" if sheet.broken[1:] else ""
        faults.append(f"{sheet.label}, row {sheet.broken[0].row}{more}: {sheet.broken[0].cause}.")
    if len(undated := np.flatnonzero(~kept & ~find_stray_rows(sheet, ~kept, layout.ticker, warnings))):
        faults.append(f"{sheet.describe(layout.date, undated)} is {DATE_ADVICE}.")
    tickers = None if layout.ticker is None else read_tickers(sheet.columns[layout.ticker])
    if tickers and layout.ticker is not None and len(unnamed := np.flatnonzero(kept & (tickers.codes < 0))):
        faults.append(f"{sheet.describe(layout.ticker, unnamed)} is not a ticker.")
        kept[unnamed] = False
    if not kept.any():
        raise InputError(faults[0] if faults else f"{sheet.label} has headers but no prices.")
    warnings.extend(f"{fault} Such rows are left out." for fault in faults)
    if kept.all():
        return sheet, moments, tickers
    sheet = sheet.only(kept)
    tickers = None if layout.ticker is None else read_tickers(sheet.columns[layout.ticker])
    return sheet, replace(moments, codes=moments.codes[kept]), tickers


def _tickers_of_rows(path: Path, listed: Tickers | None, length: int) -> Tickers:
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    named = None if ticker_fault(stem) else normalize_ticker(stem)
    if listed:
        # An exchange's own export leaves out the suffix that the file's name gives.
        adds_suffix = named and [named.rpartition(".")[0]] == listed.names and exchange_of(named) != UNKNOWN
        return Tickers(listed.codes, [named]) if named and adds_suffix else listed
    if not named:
        raise InputError(
            f"{path.name} has no ticker column, and its name is not a ticker. "
            "Name it after its ticker, as in NVDA.csv, or add a ticker column."
        )
    return Tickers(np.zeros(length, np.int32), [named])


def _read_fields(
    sheet: Sheet, series: list[dict[str, int]], decimal: str | None, warnings: list[str]
) -> dict[str, Values]:
    names = {column: name for columns in series for name, column in columns.items()}
    cells = [
        _ratios_as_numbers(cells) if names.get(at) == "splits" else cells
        for at, cells in enumerate(sheet.columns)
    ]
    numeric = [column for column, name in names.items() if name != "currency"]
    values: dict[int, Values] = {}
    for column, read in read_numbers(replace(sheet, columns=cells), numeric, decimal).items():
        values[column] = read.values
        if names[column] in ("dividends", "splits"):
            values[column] = _zero_if_none(read.values, read.unreadable, is_ratio=names[column] == "splits")
        if len(read.unreadable):
            warnings.append(f"{sheet.describe(column, read.unreadable)} is not a number. It is left empty.")
    for column in names.keys() - values.keys():
        codes, texts = distinct_texts(sheet.columns[column])
        values[column] = labels(codes, [text or None for text in texts])

    completed = [{"close": one.get("adj_close"), "adj_close": one.get("close"), **one} for one in series]
    fields = {}
    for name in [name for name in _FIELDS if any(name in columns for columns in completed)]:
        kind = pa.string() if name == "currency" else pa.float64()
        parts = [
            pa.nulls(len(sheet), kind) if (at := columns.get(name)) is None else values[at]
            for columns in completed
        ]
        fields[name] = pa.chunked_array(
            [chunk for part in parts for chunk in getattr(part, "chunks", [part])], kind
        )
    return fields


def _ratios_as_numbers(cells: Values) -> Values:
    if pa.types.is_primitive(cells.type):
        return cells
    codes, texts = distinct_texts(cells)
    ratios = [_SPLIT_RATIO.fullmatch(text) for text in texts]
    spelled = [
        f"{float(ratio[1]) / float(ratio[2]):.17f}" if ratio else text
        for ratio, text in zip(ratios, texts, strict=True)
    ]
    return labels(codes, spelled)


def _zero_if_none(values: Values, unreadable: np.ndarray, *, is_ratio: bool) -> Values:
    none = flags(pc.is_null(values, nan_is_null=True))
    if is_ratio:  # some sources write 1 on every day without a split
        none = none | flags(pc.equal(values, 1))
    if not none.any():
        return values
    none = none.copy()
    none[unreadable] = False
    return pc.if_else(pa.array(none), 0.0, values)
