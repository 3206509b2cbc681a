"""Reads daily bars from users' files: one file for each ticker, or one long or wide file."""

import re
from collections.abc import Callable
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
from reflection_assets.prices.files.sessions import bar_keys, one_bar_a_session, session_days
from reflection_assets.prices.soundness import are_daily
from reflection_assets.prices.source import NoPriceFiles
from reflection_assets.storage.arrays import Values, flags, labels
from reflection_assets.tabular.columns.dates import DATE_ADVICE, Moments, read_dates
from reflection_assets.tabular.columns.numbers import Numbers, read_numbers
from reflection_assets.tabular.columns.symbols import Tickers, read_tickers, ticker_fault
from reflection_assets.tabular.formats.any_file import TABLE_SUFFIXES, read_sheet
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.pick_headers import chosen_headers
from reflection_assets.tabular.sheet import Sheet, distinct_texts
from reflection_assets.tabular.stray_rows import find_stray_rows

_NOT_PRICES = re.compile(r"[.~_#].*|(?:readme|license|licence|notes|sources)(?:\..*)?", re.IGNORECASE)
_AROUND_TICKER = re.compile(
    r"(?i)^(?:daily_adjusted|daily|historical_?data|historical_?prices|prices)_"
    r"|(?:_us_d|[ _](?:1d|daily|prices|history|historical[ _]data|stock[ _]price[ _]history))?(?: \(\d+\))?$"
)
_SPLIT_RATIO = re.compile(r"(\d+(?:\.\d+)?) ?(?::|/|-?for-?) ?([1-9]\d*(?:\.\d+)?)", re.IGNORECASE)


@dataclass(frozen=True)
class ReadPrices:
    """The bars of one file, and the warnings about it.

    There is one bar for each ticker and date, in no given order. A close may be null, NaN, zero or negative.
    """

    bars: pa.Table
    warnings: list[str]


def price_files(source: Path) -> list[Path]:
    """Return the price files in a folder, or the one file that `source` is. Raise InputError for none."""
    try:
        if not source.exists():
            raise InputError(
                f"{source} does not exist. "
                "prices.source is yahoo, a folder, a file or python:module:function."
            )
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
        raise NoPriceFiles(
            f"{source} holds no price files, such as NVDA.csv. Check prices.source or --prices."
        )
    return files


def stem_of(path: Path) -> str:
    """Return the part of a file's name that may be its ticker.

    It is `NVDA` for NVDA.csv and NVDA.csv.gz, `nvda` for Stooq's nvda_us_d.csv, and `BRK-B` for BRK_B.csv.
    """
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return re.sub(r"(?i)^([a-z]{1,5})_([abc])$", r"\1-\2", _AROUND_TICKER.sub("", stem))


def read_price_file(path: Path, settings: ImportSettings, *, alone: bool) -> ReadPrices:
    """Read the bars of one file.

    `alone` says that the file is the whole source, and so may have a column for each ticker.
    """
    # A journal's `Open` and `Close` may be its times, and here they are prices.
    usual = Vocabulary(USUAL_HEADERS, {})
    chosen = {
        name: header for name, header in chosen_headers(settings.columns).items() if not usual.name_of(header)
    }
    vocabulary = Vocabulary(USUAL_HEADERS, chosen)
    sheet = read_sheet(path, path.name, vocabulary, settings.sheet, settings.encoding)
    return _read_bars(find_layout(sheet, vocabulary, alone=alone), settings, path)


def read_price_table(sheet: Sheet) -> ReadPrices:
    """Read the bars of a table that came from no file, and so must name its tickers."""
    layout = find_layout(sheet, Vocabulary(USUAL_HEADERS, {}), alone=True)
    if layout.ticker is None and not any(layout.series):
        raise InputError(f"{sheet.label} has no ticker column. It has {', '.join(sheet.headers)}.")
    return _read_bars(layout, ImportSettings(), Path())


def _read_bars(layout: Layout, settings: ImportSettings, path: Path) -> ReadPrices:
    """Read the bars of a sheet whose layout is known. `path` gives the ticker if the sheet names none."""
    warnings: list[str] = []
    sheet, moments, listed = _usable_rows(layout, settings.day_first, warnings)
    if names := [name for name in layout.series if name]:  # the tickers' series are laid end to end
        tickers = Tickers(np.repeat(np.arange(len(names), dtype=np.int32), len(sheet)), names)
        moments = replace(moments, codes=np.tile(moments.codes, len(names)))
    else:
        tickers = _tickers_of_rows(path, listed, len(sheet))
    if not are_daily(np.unique(moments.days[moments.valid])).any():
        raise InputError(f"{sheet.label} holds weekly or monthly bars, not daily ones. Export it by day.")
    days = session_days(moments, tickers, sheet.label)
    columns = {
        "ticker": pa.DictionaryArray.from_arrays(tickers.codes, pa.array(tickers.names, pa.string())),
        "date": pa.array(days, pa.date32()),
        **_read_fields(sheet, list(layout.series.values()), settings.decimal, warnings),
    }
    bars = one_bar_a_session(pa.table(columns), bar_keys(tickers.codes, days), sheet, warnings)
    return ReadPrices(bars, warnings)


def _usable_rows(
    layout: Layout, day_first: bool | None, warnings: list[str]
) -> tuple[Sheet, Moments, Tickers | None]:
    """Return the usable rows, their dates and their tickers, and warn of the other rows.

    A usable row has a date, and a ticker if the file has a column for it.
    """
    sheet = layout.sheet
    moments = read_dates(sheet, [layout.date], day_first, warnings)[layout.date]
    kept = moments.valid[moments.codes]
    faults = []
    if sheet.broken:
        more = f" (and {len(sheet.broken) - 1:,} more)" if sheet.broken[1:] else ""
        faults.append(f"{sheet.label}, row {sheet.broken[0].row}{more}: {sheet.broken[0].cause}.")
    undated = np.flatnonzero(~kept & ~find_stray_rows(sheet, ~kept, layout.ticker, warnings))
    if len(undated):
        faults.append(f"{sheet.describe(layout.date, undated)} is {DATE_ADVICE}.")
    tickers = None
    if layout.ticker is not None:
        tickers = read_tickers(sheet.columns[layout.ticker])
        unnamed = np.flatnonzero(kept & (tickers.codes < 0))
        if len(unnamed):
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
    """Return the ticker of each row: the one that its column lists, or else the file's name."""
    named = None if ticker_fault(stem_of(path)) else normalize_ticker(stem_of(path))
    if listed:
        # An exchange's own export leaves out the suffix that the file's name gives.
        if named and listed.names == [named.rpartition(".")[0]] and exchange_of(named) != UNKNOWN:
            return Tickers(listed.codes, [named])
        return listed
    if not named:
        raise InputError(
            f"{path.name} has no ticker column, and its name is not a ticker. "
            "Name it after its ticker, as in NVDA.csv, or add a ticker column."
        )
    return Tickers(np.zeros(length, np.int32), [named])


def _read_fields(
    sheet: Sheet, series: list[dict[str, int]], decimal: str | None, warnings: list[str]
) -> dict[str, Values]:
    """Return each field as one column, which holds the first series, then the next, and so on."""
    field_of = {column: name for columns in series for name, column in columns.items()}
    values = _read_columns(sheet, field_of, decimal, warnings)
    only_adjusted = [("close" not in one) if "adj_close" in one else None for one in series]
    for one in series:  # either close stands in for the other
        one["close"] = one["close" if "close" in one else "adj_close"]
        one.setdefault("adj_close", one["close"])
    flagged = [pa.repeat(pa.scalar(flag, pa.bool_()), len(sheet)) for flag in only_adjusted]
    fields = {"only_adjusted": pa.chunked_array(flagged)}
    for name in dict.fromkeys(["close", "adj_close", *field_of.values()]):
        kind = pa.string() if name == "currency" else pa.float64()
        pieces = [values[one[name]] if name in one else pa.nulls(len(sheet), kind) for one in series]
        fields[name] = pa.concat_tables(pa.table({name: piece}) for piece in pieces)[name]
    return fields


def _read_columns(
    sheet: Sheet, field_of: dict[int, str], decimal: str | None, warnings: list[str]
) -> dict[int, Values]:
    """Return the values of each column in `field_of`, and warn of the cells that are no numbers."""
    cells = list(sheet.columns)
    values: dict[int, Values] = {}
    for column, name in field_of.items():
        if name == "splits" and not pa.types.is_primitive(cells[column].type):
            cells[column] = _converted(cells[column], _as_quotient)
        if name == "currency":
            values[column] = _converted(cells[column], lambda text: text or None)
    numeric = [column for column in field_of if column not in values]
    for column, read in read_numbers(replace(sheet, columns=cells), numeric, decimal).items():
        values[column] = read.values
        if field_of[column] in ("dividends", "splits"):
            values[column] = _zero_if_none(read, is_ratio=field_of[column] == "splits")
        if len(read.unreadable):
            warnings.append(f"{sheet.describe(column, read.unreadable)} is not a number. It is left empty.")
    return values


def _converted(cells: Values, convert: Callable[[str], str | None]) -> Values:
    """Return a column of text with `convert` applied to each cell, once for each distinct one."""
    codes, texts = distinct_texts(cells)
    return labels(codes, [convert(text) for text in texts])


def _as_quotient(text: str) -> str:
    """Spell a split such as `4:1` or `4-for-1` as a number. Return any other text as it is."""
    ratio = _SPLIT_RATIO.fullmatch(text)
    return f"{float(ratio[1]) / float(ratio[2]):.17f}" if ratio else text


def _zero_if_none(read: Numbers, *, is_ratio: bool) -> Values:
    """Read an empty cell as 0, which means no dividend or split that day. An unreadable one stays null."""
    none = flags(pc.is_null(read.values, nan_is_null=True)).copy()
    if is_ratio:  # some sources write 1 on every day without a split
        none |= flags(pc.equal(read.values, 1))
    none[read.unreadable] = False
    return pc.if_else(none, 0.0, read.values)
