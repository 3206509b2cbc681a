"""Reads a table of picks into rows of `decision_entries`."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.extras import read_extras
from reflection_assets.decisions.imports.figures import read_figures
from reflection_assets.decisions.imports.layout import find_columns
from reflection_assets.decisions.imports.reading import Reading, ReadPicks
from reflection_assets.decisions.imports.times import place_in_time
from reflection_assets.domain import limits
from reflection_assets.domain.keys import decision_ids, normalize_source
from reflection_assets.domain.ratings import REVIEW, read_default_rating, read_rating
from reflection_assets.domain.terms import REGIMES
from reflection_assets.storage.arrays import Values, dates, flags, labels
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.columns.dates import DATE_ADVICE, Moments, read_dates
from reflection_assets.tabular.columns.symbols import read_tickers, ticker_fault
from reflection_assets.tabular.formats.opening import read_sheet
from reflection_assets.tabular.formulas import GUARDED
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.pick_headers import USUAL_HEADERS, chosen_headers
from reflection_assets.tabular.sheet import MISSING, Sheet, as_text, distinct_texts, trimmed
from reflection_assets.tabular.stray_rows import find_stray_rows

_DATED = ("date", "time", "exit_date", "logged_resolved_on")
_OPTIONAL_TEXTS = ("account", "prompt_version", "rating_as_typed", "logged_reflection")
_STILL_OPEN = ("open", "pending")


def read_picks(path: Path, settings: ImportSettings, label: str) -> ReadPicks:
    """Every row is a pick, a rejection, or a stray row such as a total. `label` names the file."""
    default_rating = read_default_rating(settings.default_rating)
    vocabulary = Vocabulary(USUAL_HEADERS, chosen_headers(settings.columns))
    sheet = read_sheet(path, label, vocabulary, settings.sheet)
    if not sheet.headers and not sheet.broken:
        return ReadPicks(DECISION_ENTRIES.schema.empty_table(), [], [f"{label} holds no picks."])
    if "decision_id" in sheet.headers:
        sheet = _without_formula_guards(sheet)
    reading = Reading(sheet, find_columns(sheet, vocabulary, has_default_rating=bool(default_rating)))
    moments = _read_dates_and_drop_strays(reading, settings.day_first)
    if not len(reading.sheet):
        warnings = [*reading.warnings, f"{label} holds no picks."]
        return ReadPicks(DECISION_ENTRIES.schema.empty_table(), reading.rejections(), warnings)

    columns = _read_key_and_dates(reading, moments, settings.timezone)
    columns |= _read_texts(reading)
    exits = moments.get("exit_date")
    has_exit_date = exits.valid[exits.codes] if exits else np.zeros(len(reading.sheet), bool)
    columns |= read_figures(reading, settings.decimal, has_exit_date)
    columns = _read_ratings(reading, default_rating) | columns
    if "regime" in reading.columns:
        columns["regime"] = _read_regimes(reading)
    if "lessons_shown" in reading.columns:
        columns["lessons_shown"] = _read_lesson_ids(reading["lessons_shown"])
    columns["extra"] = read_extras(reading)
    columns["decision_id"] = decision_ids(columns)
    columns["origin_file"] = pa.repeat(label.encode(errors="replace").decode(), len(reading.sheet))
    columns["origin_row"] = reading.sheet.rows
    rows, accepted = DECISION_ENTRIES.build(columns), reading.accepted()
    return ReadPicks(
        rows if accepted.all() else rows.filter(accepted), reading.rejections(), reading.warnings
    )


def _without_formula_guards(sheet: Sheet) -> Sheet:
    def unguarded(column: Values) -> Values:
        is_guarded = column.type == pa.string() and pc.any(pc.starts_with(column, "'")).as_py()
        return pc.replace_substring_regex(column, GUARDED, r"\1") if is_guarded else column

    return replace(sheet, columns=[unguarded(column) for column in sheet.columns])


def _read_dates_and_drop_strays(reading: Reading, day_first: bool | None) -> dict[str, Moments]:
    dated = {name: reading.columns[name] for name in _DATED if name in reading.columns}
    read = read_dates(reading.sheet, dated.values(), day_first, reading.warnings)
    decided = read[dated["date"]]
    undated = ~decided.valid[decided.codes]
    kept = ~find_stray_rows(reading.sheet, undated, reading.columns["ticker"], reading.warnings)
    reading.sheet = reading.sheet.only(kept)
    return {name: replace(read[column], codes=read[column].codes[kept]) for name, column in dated.items()}


def _read_key_and_dates(
    reading: Reading, moments: dict[str, Moments], timezone: str | None
) -> dict[str, Any]:
    decided, tickers = moments["date"], read_tickers(reading["ticker"])
    reading.reject("date", np.flatnonzero(~decided.valid[decided.codes]), DATE_ADVICE)
    reading.reject("ticker", np.flatnonzero(tickers.codes < 0), lambda cell: ticker_fault(cell) or "")
    days, instants = place_in_time(reading, decided, moments.get("time"), tickers, timezone)
    columns = {
        "date": dates(days),
        "time": instants,
        "ticker": labels(tickers.codes + 1, ["", *tickers.names]),
    }
    for name in [name for name in ("exit_date", "logged_resolved_on") if name in moments]:
        later = moments[name]
        valid, later_days = later.valid[later.codes], later.days[later.codes]
        unreadable = ~valid & ~later.missing[later.codes]
        if unreadable.any():
            unreadable &= ~flags(pc.is_in(pc.utf8_lower(trimmed(reading[name])), pa.array(_STILL_OPEN)))
        reading.reject(name, np.flatnonzero(unreadable), DATE_ADVICE)
        if name == "exit_date":
            reading.reject(name, np.flatnonzero(valid & (later_days < days)), "before the pick's date")
        columns[name] = dates(later_days, valid)
    return columns


def _read_texts(reading: Reading) -> dict[str, Values]:
    columns = dict.fromkeys(["source", "text"], pa.repeat("", len(reading.sheet)))
    if "source" in reading.columns:
        codes, typed = distinct_texts(reading["source"])
        composed = typed if reading.is_export else [unicodedata.normalize("NFC", text) for text in typed]
        columns["source"] = labels(codes, [normalize_source(text) for text in composed])
    for name in [name for name in ("text", *_OPTIONAL_TEXTS) if name in reading.columns]:
        text = as_text(reading[name]) if reading.is_export else _tidied(reading[name])
        if pc.max(pc.binary_length(text)).as_py() > limits.MAX_ENTRY_CHARS:
            too_long = np.flatnonzero(flags(pc.greater(pc.utf8_length(text), limits.MAX_ENTRY_CHARS)))
            reading.reject(name, too_long, f"longer than the limit of {limits.MAX_ENTRY_CHARS:,} characters")
        columns[name] = text if name == "text" else pc.if_else(pc.equal(text, ""), None, text)
    return columns


def _tidied(column: Values) -> Values:
    """The same text whichever system saved it: no padding, line feeds only, and composed accents."""
    text = trimmed(column)
    if pc.any(pc.match_substring_regex(text, r"[\r\x{300}-\x{36f}]")).as_py():
        composed = [unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", cell)) for cell in text.to_pylist()]
        return pa.array(composed, pa.string())
    return text


def _read_ratings(reading: Reading, default: str | None) -> dict[str, Values]:
    if "rating" not in reading.columns:
        return {"rating": pa.repeat(default, len(reading.sheet))}
    codes, typed = distinct_texts(reading["rating"])
    ratings = [read_rating(text) for text in typed]
    unreadable = [rating == REVIEW != text.upper() for rating, text in zip(ratings, typed, strict=True)]
    positions = np.flatnonzero(np.array(unreadable)[codes] & reading.accepted())
    if len(positions):
        reading.warnings.append(
            f"{reading.sheet.describe(reading.columns['rating'], positions)} is not a known rating. "
            f"It is stored as {REVIEW}, which gets a return but no win or loss."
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
