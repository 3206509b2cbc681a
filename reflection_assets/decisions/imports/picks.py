"""Reads a table of picks or trades into rows of `decision_entries`, or a ledger into rows of `fills`."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.fees import read_fees
from reflection_assets.decisions.imports.figures import read_figures
from reflection_assets.decisions.imports.fills import as_fills
from reflection_assets.decisions.imports.formats.catalog import catalog_with, recognise
from reflection_assets.decisions.imports.formats.translation import declared_layout
from reflection_assets.decisions.imports.freqtrade import read_freqtrade
from reflection_assets.decisions.imports.guesser import every_header, guess_layout, pick_columns
from reflection_assets.decisions.imports.ledger_rows import skip_rows_without_fills
from reflection_assets.decisions.imports.listings import Listings, read_listings
from reflection_assets.decisions.imports.ratings import read_rating_column
from reflection_assets.decisions.imports.sheet_reader import OTHER_ROWS, Columns, Reading, ReadPicks
from reflection_assets.decisions.imports.theses import warn_of_unread_theses
from reflection_assets.decisions.imports.times import read_moments, read_times
from reflection_assets.decisions.imports.trades import as_decisions, read_ids
from reflection_assets.domain import limits
from reflection_assets.domain.keys import normalize_source, plain_ids
from reflection_assets.domain.ratings import read_default_rating
from reflection_assets.domain.terms import REGIMES
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values, flags
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import BACKUP_COLUMNS, FILLS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.columns.dates import DATE_ADVICE, Moments
from reflection_assets.tabular.formats.any_file import read_sheet
from reflection_assets.tabular.formulas import GUARDED
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.sheet import MISSING, Sheet, as_text, distinct_texts, trimmed

_HAVE_OWN_READERS = ("ticker", "source", "text", "rating", "regime", "extra", "trade_id", "currency")


def read_picks(
    path: Path, settings: ImportSettings, label: str, own_formats: Sequence[Path] = ()
) -> ReadPicks:
    """Read a file, so that every row is a decision, a fill, a rejection, or is skipped.

    `label` names the file in messages, and `own_formats` are the files of the home's own formats.
    """
    read_default_rating(settings.default_rating)
    if database := read_freqtrade(path, label):
        return _picks_of(database)
    return picks_in(open_sheet(path, settings, label, own_formats), settings, own_formats)


def open_sheet(path: Path, settings: ImportSettings, label: str, own_formats: Sequence[Path]) -> Sheet:
    """Read a file's table, without interpreting its cells."""
    return _open(path, settings, label, every_header(settings, catalog_with(own_formats)))


def picks_in(sheet: Sheet, settings: ImportSettings, own_formats: Sequence[Path]) -> ReadPicks:
    """Do the same as `read_picks` for a table that is in memory."""
    nothing = DECISION_ENTRIES.no_rows
    catalog = catalog_with(own_formats)
    vocabulary = every_header(settings, catalog)
    if set(sheet.headers) >= set(BACKUP_COLUMNS):
        return ReadPicks(nothing, [], [], _backed_up_fills(sheet), format_name="a backup of fills")
    if not len(sheet) and not sheet.broken and _is_a_header(sheet, vocabulary):
        return ReadPicks(nothing, [], [f"{sheet.label} has no rows."])
    found = None if settings.kind == "picks" else recognise(sheet, catalog, settings.format)
    return _picks_of(declared_layout(found, settings) if found else guess_layout(sheet, settings, vocabulary))


def _picks_of(reading: Reading) -> ReadPicks:
    """Read the rows of a table whose layout is known."""
    nothing = DECISION_ENTRIES.no_rows
    label = reading.sheet.label
    moments = read_moments(reading)
    if not len(reading.sheet):
        return ReadPicks(nothing, reading.rejections(), [*reading.warnings, f"{label} has no rows."])
    if reading.is_ledger:
        skip_rows_without_fills(reading)
    columns, listings = _read_columns(reading, moments)
    warn_of_unread_theses(reading)
    fills = as_fills(reading, columns, listings) if reading.is_ledger else None
    rows = nothing if reading.is_ledger else as_decisions(reading, columns, listings)
    skipped = {kind: reading.sheet.rows[is_skipped] for kind, is_skipped in reading.skipped.items()}
    return ReadPicks(
        rows,
        reading.rejections(),
        list(dict.fromkeys(reading.warnings)),
        fills,
        format_name=reading.format.name if "origin_format" in columns else None,
        skipped=skipped | {OTHER_ROWS: reading.left_out},
    )


def read_as_first_format(path: Path, settings: ImportSettings, label: str) -> pa.Table:
    """Return the rows that format 1 of the home, which knew no trades, made of the file.

    There are no rows if it refused the file.
    """
    with suppress(InputError):
        sheet = _open(path, settings, label, every_header(settings, catalog={}))
        reading = Reading(sheet, settings, pick_columns(sheet, settings), reads_exit_times=False)
        columns, _ = _read_columns(reading, read_moments(reading))
        columns = read_rating_column(reading) | columns
        rows = DECISION_ENTRIES.build(columns | {"decision_id": plain_ids(columns)})
        return rows.filter(reading.accepted())
    return DECISION_ENTRIES.no_rows


def _open(path: Path, settings: ImportSettings, label: str, vocabulary: Vocabulary) -> Sheet:
    """Read the file's table. If it is an export of ours, its text is restored to what was stored."""
    sheet = read_sheet(path, label, vocabulary, settings.sheet, settings.encoding)
    if "decision_id" not in sheet.headers:
        return sheet
    return replace(sheet, columns=[_without_formula_guards(column) for column in sheet.columns])


def _without_formula_guards(column: Values) -> Values:
    """Take off the apostrophes that an export puts before text that looks like a formula."""
    is_guarded = column.type == pa.string() and pc.any(pc.starts_with(column, "'")).as_py()
    return pc.replace_substring_regex(column, GUARDED, r"\1") if is_guarded else column


def _is_a_header(sheet: Sheet, vocabulary: Vocabulary) -> bool:
    """Return whether a sheet without rows is an empty table, and not some other text."""
    return not sheet.headers or vocabulary.rank(sheet.headers).known_names >= 2


def _backed_up_fills(sheet: Sheet) -> pa.Table:
    """Return the fills that `remove --file` saved, as they were stored."""
    columns = {name: sheet.columns[sheet.headers.index(name)] for name in BACKUP_COLUMNS}
    origin = {"origin_file": pa.repeat(sheet.label, len(sheet)), "origin_row": sheet.rows}
    try:
        return FILLS.build(columns | origin | {"removed": np.zeros(len(sheet), bool)})
    except pa.ArrowException:
        fault = f"{sheet.label} is a backup of fills that was changed. Import it as it was saved."
        raise InputError(fault) from None


def _read_columns(reading: Reading, moments: dict[str, Moments]) -> tuple[Columns, Listings]:
    """Read the columns that decisions and fills share.

    A faulty row is rejected for the first of its faults, in the order in which they are read here.
    """
    length = len(reading.sheet)
    reading.reject("date", ~moments["date"].valid[moments["date"].codes], DATE_ADVICE)
    listings = read_listings(reading)
    columns = read_times(reading, moments, listings.tickers)
    columns["ticker"] = listings.tickers.texts()
    columns["currency"] = listings.currency
    columns["source"] = _read_sources(reading) if reading.has("source") else pa.repeat("", length)
    columns["text"] = _read_text(reading, "text") if reading.has("text") else pa.repeat("", length)
    for name in reading.names_of_type(TEXT, besides=_HAVE_OWN_READERS):
        text = _read_text(reading, name)
        columns[name] = pc.if_else(pc.equal(text, ""), None, text)
    has_exit_date = flags(columns.get("exit_date", pa.nulls(length)).is_valid())
    is_contract = flags(columns.get("instrument", listings.instrument).is_valid())
    columns |= read_figures(reading, has_exit_date, is_contract)
    if reading.has("size", "entry") and (reading.is_ledger or not reading.is_export):
        columns["origin_format"] = pa.repeat(reading.format_key, length)
    columns |= read_fees(reading, columns, listings)
    columns["trade_id"] = read_ids(reading, "trade_id")
    if reading.has("regime"):
        columns["regime"] = _read_regimes(reading)
    if reading.has("lessons_shown"):
        columns["lessons_shown"] = _read_lesson_ids(reading["lessons_shown"])
    columns["origin_file"] = pa.repeat(reading.sheet.label.encode(errors="replace").decode(), length)
    columns["origin_row"] = reading.sheet.rows
    return columns, listings


def _read_sources(reading: Reading) -> pa.Array:
    """Return each row's source, in the spelling that keys hold."""
    if reading.is_export:  # whose sources are part of stored keys
        return reading.texts("source").labels(normalize_source)
    return reading.texts("source").labels(lambda text: normalize_source(unicodedata.normalize("NFC", text)))


def _read_text(reading: Reading, name: str) -> Values:
    """Read a column of free text, and reject the rows in which it is too long."""
    text = as_text(reading[name]) if reading.is_export else _tidied(reading[name])
    if pc.max(pc.binary_length(text)).as_py() > limits.MAX_ENTRY_CHARS:  # quicker than counting characters
        too_long = flags(pc.greater(pc.utf8_length(text), limits.MAX_ENTRY_CHARS))
        reading.reject(name, too_long, f"longer than the limit of {limits.MAX_ENTRY_CHARS:,} characters")
    return text


def _tidied(column: Values) -> Values:
    """Return the same text whichever system saved it: no padding, line feeds only, and composed accents."""
    text = trimmed(column)
    if pc.any(pc.match_substring_regex(text, r"[\r\x{300}-\x{36f}]")).as_py():
        composed = [unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", cell)) for cell in text.to_pylist()]
        return pa.array(composed, pa.string())
    return text


def _read_regimes(reading: Reading) -> pa.Array:
    """Return each row's market regime, and leave the unknown ones empty."""
    cells = reading.texts("regime")
    is_unknown = cells.each(lambda text: text.lower() not in REGIMES and text not in MISSING)
    reading.leave_empty("regime", is_unknown, f"not one of {', '.join(REGIMES)}")
    return cells.labels(lambda text: text.lower() if text.lower() in REGIMES else None)


def _read_lesson_ids(column: Values) -> pa.Array:
    """Return the ids of the lessons that each pick was shown.

    An empty cell is "not recorded". `[]` records that no lesson was shown.
    """
    codes, typed = distinct_texts(column)
    ids = [None if text in MISSING else re.findall(r"[^\s,;\[\]\"']+", text) for text in typed]
    return pa.array(ids, pa.list_(pa.string())).take(codes)
