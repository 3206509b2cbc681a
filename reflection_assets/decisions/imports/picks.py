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
from reflection_assets.decisions.imports.extras import read_extras
from reflection_assets.decisions.imports.fees import read_fees
from reflection_assets.decisions.imports.figures import read_figures
from reflection_assets.decisions.imports.fills import as_fills
from reflection_assets.decisions.imports.formats.catalog import catalog_with, recognise
from reflection_assets.decisions.imports.formats.declaration import GUESSED
from reflection_assets.decisions.imports.formats.translation import declared_layout
from reflection_assets.decisions.imports.freqtrade import read_freqtrade
from reflection_assets.decisions.imports.layout import (
    every_header,
    guess_layout,
    pick_columns,
    refuse_second_ledger,
)
from reflection_assets.decisions.imports.ledger_rows import skip_rows_without_fills
from reflection_assets.decisions.imports.listings import Listings, read_listings
from reflection_assets.decisions.imports.repeats import drop_pasted
from reflection_assets.decisions.imports.sheet_reader import OTHER_ROWS, Columns, Layout, Reading, ReadPicks
from reflection_assets.decisions.imports.stated_sides import (
    implies_long,
    opens_shorts_at_sell_price,
    stated_ratings,
)
from reflection_assets.decisions.imports.times import read_moments, read_times
from reflection_assets.decisions.imports.trades import (
    as_checked_trades,
    read_ids,
    sizes_in_units,
    trade_keys,
    with_shorts_sold_first,
)
from reflection_assets.domain import limits
from reflection_assets.domain.keys import decision_ids, normalize_source, plain_ids
from reflection_assets.domain.ratings import REVIEW, read_default_rating, read_rating
from reflection_assets.domain.terms import REGIMES
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values, flags, labels, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import BACKUP_COLUMNS, FILLS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.columns.dates import DATE_ADVICE, Moments
from reflection_assets.tabular.formats.any_file import read_sheet
from reflection_assets.tabular.formulas import GUARDED
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.sheet import MISSING, Sheet, as_text, distinct_texts, trimmed
from reflection_assets.tabular.text import encoding_hint

_HAVE_OWN_READERS = ("ticker", "source", "text", "rating", "regime", "extra", "trade_id", "currency")


def read_picks(
    path: Path, settings: ImportSettings, label: str, own_formats: Sequence[Path] = ()
) -> ReadPicks:
    """Every row is a decision, a fill, a rejection, or is skipped. `label` names the file."""
    read_default_rating(settings.default_rating)
    nothing = DECISION_ENTRIES.schema.empty_table()
    catalog = catalog_with(own_formats)
    if layout := read_freqtrade(path, label):
        settings = ImportSettings()
    else:
        vocabulary = every_header(settings, catalog)
        sheet = _open(path, settings, label, vocabulary)
        if set(sheet.headers) >= set(BACKUP_COLUMNS):
            return ReadPicks(nothing, [], [], _backed_up_fills(sheet), format_name="a backup of fills")
        if not len(sheet) and not sheet.broken and _is_a_header(sheet, vocabulary):
            return ReadPicks(nothing, [], [f"{label} has no rows."])
        found = None if settings.kind == "picks" else recognise(sheet, catalog, settings.format)
        layout = declared_layout(found, settings) if found else guess_layout(sheet, settings)
        if not found:
            refuse_second_ledger(layout, vocabulary)
    reading = Reading(
        layout, _decimal_mark(layout, settings), warnings=[layout.doubt] if layout.doubt else []
    )
    moments = read_moments(reading, settings.day_first)
    if not len(reading.sheet):
        return ReadPicks(nothing, reading.rejections(), [*reading.warnings, f"{label} has no rows."])
    if layout.is_ledger:
        skip_rows_without_fills(reading)
    columns, listings = _read_columns(reading, moments, settings)
    fills = as_fills(reading, columns, listings) if layout.is_ledger else None
    rows = nothing if layout.is_ledger else _as_decisions(reading, columns, listings, settings)
    skipped = {kind: reading.sheet.rows[is_skipped] for kind, is_skipped in reading.skipped.items()}
    return ReadPicks(
        rows,
        reading.rejections(),
        list(dict.fromkeys(reading.warnings)),
        fills,
        format_name=layout.format.name if "origin_format" in columns else None,
        skipped=skipped | {OTHER_ROWS: layout.left_out},
    )


def read_as_first_format(path: Path, settings: ImportSettings, label: str) -> pa.Table:
    """The rows that format 1 made of the file, which knew no trades. No rows if it refused the file."""
    with suppress(InputError):
        sheet = _open(path, settings, label, every_header(settings, catalog={}))
        layout = Layout(sheet, pick_columns(sheet, settings))
        reading = Reading(layout, _decimal_mark(layout, settings), reads_exit_times=False)
        columns, _ = _read_columns(reading, read_moments(reading, settings.day_first), settings)
        columns = _read_ratings(reading, settings) | columns
        return DECISION_ENTRIES.build(columns | {"decision_id": plain_ids(columns)}).filter(
            reading.accepted()
        )
    return DECISION_ENTRIES.schema.empty_table()


def _open(path: Path, settings: ImportSettings, label: str, vocabulary: Vocabulary) -> Sheet:
    sheet = read_sheet(path, label, vocabulary, settings.sheet, settings.encoding)
    return _without_formula_guards(sheet) if "decision_id" in sheet.headers else sheet


def _is_a_header(sheet: Sheet, vocabulary: Vocabulary) -> bool:
    return not sheet.headers or vocabulary.rank(sheet.headers).known_names >= 2


def _decimal_mark(layout: Layout, settings: ImportSettings) -> str | None:
    """Brokers, and our own exports, write a point wherever commas separate the cells."""
    if layout.sheet.may_group_with_points:
        return settings.decimal
    return "." if "rating_as_typed" in layout.columns or layout.format is not GUESSED else settings.decimal


def _backed_up_fills(sheet: Sheet) -> pa.Table:
    """Return the fills that `remove --file` saved, as they were stored."""
    columns = {name: sheet.columns[sheet.headers.index(name)] for name in BACKUP_COLUMNS}
    origin = {"origin_file": pa.repeat(sheet.label, len(sheet)), "origin_row": sheet.rows}
    try:
        return FILLS.build(columns | origin | {"removed": np.zeros(len(sheet), bool)})
    except pa.ArrowException:
        raise InputError(
            f"{sheet.label} is a backup of fills that was changed. Import it as it was saved."
        ) from None


def _as_decisions(
    reading: Reading, columns: Columns, listings: Listings, settings: ImportSettings
) -> pa.Table:
    columns = _read_ratings(reading, settings) | columns
    columns.pop("fee_units", None)  # a journal's size is that of both legs
    if "rating" not in reading.columns:
        unstated = "Buy" if implies_long(reading.sheet, reading.columns) else REVIEW
        columns["rating"] = pc.coalesce(stated_ratings(reading, settings), columns["rating"], unstated)
    if "size" in columns:
        if "rating" not in reading.columns:
            columns["rating"] = pc.if_else(columns["size"] < 0, "Sell", columns["rating"])
        columns["size"] = np.abs(columns["size"])
    if columns.keys() >= {"size", "entry"} and not reading.is_export:
        if reading.format is GUESSED and opens_shorts_at_sell_price(reading.sheet, settings, reading.columns):
            columns |= with_shorts_sold_first(reading, columns)
        columns = as_checked_trades(reading, columns, listings)
    rows = DECISION_ENTRIES.build(columns | {"extra": read_extras(reading)})
    if reading.format is not GUESSED:
        drop_pasted(reading, rows)
    if "trade_key" in reading.columns:
        keys = rows["trade_key"].fill_null("")
    else:
        keys = trade_keys(rows, reading.accepted(), is_brokers=reading.format is not GUESSED)
    rows = with_column(rows, "trade_key", keys)
    rows = with_column(rows, "decision_id", decision_ids(rows))
    accepted = reading.accepted()
    return rows if accepted.all() else rows.filter(accepted)


def _read_columns(
    reading: Reading, moments: dict[str, Moments], settings: ImportSettings
) -> tuple[Columns, Listings]:
    """A faulty row is rejected for the first of its faults, in this order."""
    length = len(reading.sheet)
    reading.reject("date", np.flatnonzero(~moments["date"].valid[moments["date"].codes]), DATE_ADVICE)
    listings = read_listings(reading, settings)
    tickers = listings.tickers
    columns = read_times(reading, moments, tickers, settings.timezone)
    columns["ticker"] = tickers.texts()
    columns["currency"] = listings.currency
    columns["source"] = _read_sources(reading) if "source" in reading.columns else pa.repeat("", length)
    columns["text"] = _read_text(reading, "text") if "text" in reading.columns else pa.repeat("", length)
    for name in reading.names_of_type(TEXT, besides=_HAVE_OWN_READERS):
        text = _read_text(reading, name)
        columns[name] = pc.if_else(pc.equal(text, ""), None, text)
    has_exit_date = flags(columns.get("exit_date", pa.nulls(length)).is_valid())
    is_contract = flags(columns.get("instrument", listings.instrument).is_valid())
    columns |= read_figures(reading, has_exit_date, is_contract)
    if "size" in columns:
        columns["size"] = sizes_in_units(reading, columns)
    if columns.keys() >= {"size", "entry"} and (reading.layout.is_ledger or not reading.is_export):
        columns["origin_format"] = pa.repeat(reading.layout.format_key, length)
    columns |= read_fees(reading, columns, listings)
    if "trade_id" in reading.columns:
        columns["trade_id"] = read_ids(reading, "trade_id")
    if "regime" in reading.columns:
        columns["regime"] = _read_regimes(reading)
    if "lessons_shown" in reading.columns:
        columns["lessons_shown"] = _read_lesson_ids(reading["lessons_shown"])
    columns["origin_file"] = pa.repeat(reading.sheet.label.encode(errors="replace").decode(), length)
    columns["origin_row"] = reading.sheet.rows
    return columns, listings


def _without_formula_guards(sheet: Sheet) -> Sheet:
    """Takes off the apostrophes that an export puts before text that looks like a formula."""

    def unguarded(column: Values) -> Values:
        is_guarded = column.type == pa.string() and pc.any(pc.starts_with(column, "'")).as_py()
        return pc.replace_substring_regex(column, GUARDED, r"\1") if is_guarded else column

    return replace(sheet, columns=[unguarded(column) for column in sheet.columns])


def _read_sources(reading: Reading) -> pa.Array:
    codes, typed = distinct_texts(reading["source"])
    if not reading.is_export:  # whose sources are part of stored keys
        typed = [unicodedata.normalize("NFC", text) for text in typed]
    return labels(codes, [normalize_source(text) for text in typed])


def _read_text(reading: Reading, name: str) -> Values:
    text = as_text(reading[name]) if reading.is_export else _tidied(reading[name])
    if pc.max(pc.binary_length(text)).as_py() > limits.MAX_ENTRY_CHARS:  # quicker than counting characters
        too_long = np.flatnonzero(flags(pc.greater(pc.utf8_length(text), limits.MAX_ENTRY_CHARS)))
        reading.reject(name, too_long, f"longer than the limit of {limits.MAX_ENTRY_CHARS:,} characters")
    return text


def _tidied(column: Values) -> Values:
    """The same text whichever system saved it: no padding, line feeds only, and composed accents."""
    text = trimmed(column)
    if pc.any(pc.match_substring_regex(text, r"[\r\x{300}-\x{36f}]")).as_py():
        composed = [unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", cell)) for cell in text.to_pylist()]
        return pa.array(composed, pa.string())
    return text


def _read_ratings(reading: Reading, settings: ImportSettings) -> dict[str, Values]:
    default = read_default_rating(settings.default_rating)
    if "rating" not in reading.columns:
        return {"rating": pa.repeat(pa.scalar(default, TEXT), len(reading.sheet))}
    codes, typed = distinct_texts(reading["rating"])
    ratings = [settings.ratings.get(text.casefold()) or read_rating(text) for text in typed]
    unreadable = [rating == REVIEW != text.upper() for rating, text in zip(ratings, typed, strict=True)]
    positions = np.flatnonzero(np.array(unreadable)[codes] & reading.accepted())
    if len(positions):
        reading.warnings.append(
            f"{reading.sheet.describe(reading.columns['rating'], positions)} is not a known rating. "
            f"It is stored as {REVIEW}, which gets a return but no win or loss. "
            "imports.ratings can say what it means." + encoding_hint(typed)
        )
    return {
        "rating": labels(codes, ratings),
        "rating_as_typed": labels(codes, [text or None for text in typed]),
    }


def _read_regimes(reading: Reading) -> pa.Array:
    codes, typed = distinct_texts(reading["regime"])
    regimes = [text.lower() if text.lower() in REGIMES else None for text in typed]
    unknown = [not regime and text not in MISSING for regime, text in zip(regimes, typed, strict=True)]
    reading.leave_empty(
        "regime", np.flatnonzero(np.array(unknown)[codes]), f"not one of {', '.join(REGIMES)}"
    )
    return labels(codes, regimes)


def _read_lesson_ids(column: Values) -> pa.Array:
    """An empty cell is "not recorded". `[]` records that no lesson was shown."""
    codes, typed = distinct_texts(column)
    ids = [None if text in MISSING else re.findall(r"[^\s,;\[\]\"']+", text) for text in typed]
    return pa.array(ids, pa.list_(pa.string())).take(codes)
