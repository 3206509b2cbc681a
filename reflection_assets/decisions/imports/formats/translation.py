"""Lays out a file as its format declares."""

import re
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.formats.catalog import Recognised
from reflection_assets.decisions.imports.formats.declaration import COLUMN_NAMES, Format, matching
from reflection_assets.decisions.imports.formats.shapes import RESHAPERS, Context, figures
from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.errors import InputError
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.pick_headers import USUAL_HEADERS, chosen_headers
from reflection_assets.tabular.sheet import MISSING, Sheet, trimmed

_AS_READ = {"side": "rating", "price": "entry"}  # the names that the readers of columns know them by
# Columns that people add to an export by hand.
_ADDED = (
    *("text", "exit_note", "conviction", "stop", "target"),
    *("source", "account", "prompt_version", "regime"),
)
_FEE = "fees "  # with a number, the name of each column of fees
_OTHER = "other "
_TITLE_LINES = 12


def declared_layout(found: Recognised, settings: ImportSettings) -> Reading:
    """Return the rows that the format takes, with a column for each of our names that it declares."""
    declared = found.format
    whole = found.sheet
    sheet = _taken_rows(whole, declared)
    sources = _sources(sheet, declared, settings)
    rows = _named_columns(sheet, declared, sources)
    _require_columns(sheet, declared, rows, settings)
    if declared.reshape and len(rows):
        titles = [" ".join(line.cells) for line in islice(whole.lines(), _TITLE_LINES)]
        context = Context(whole.label, "\n".join(titles), settings.default_ticker)
        rows = RESHAPERS[declared.reshape](rows, context).fillna("")
    kept = [name for name in rows if _is_ours(name) or name.startswith(_OTHER)]
    headers = [sources[name][0] if name in sources else name.removeprefix(_OTHER) for name in kept]
    laid_out = replace(
        sheet,
        headers=headers,
        columns=[pa.array(rows[name].astype(str)).cast(pa.string()) for name in kept],
        rows=rows.index.to_numpy(np.int32),
    )
    return Reading(
        laid_out,
        settings,
        {_AS_READ.get(name, name): place for place, name in enumerate(kept) if not name.startswith(_OTHER)},
        is_ledger=declared.rows == "fills",
        format_key=found.key,
        format=declared,
        left_out=np.setdiff1d(whole.rows, laid_out.rows),
        stated_total=_stated_total(whole, declared),
    )


def _is_ours(name: str) -> bool:
    """Return whether a column of this name is read, and does not only serve a `reshape` function."""
    return name in (*COLUMN_NAMES, *_ADDED) or name.startswith(_FEE)


def _cells(sheet: Sheet, header: str) -> pd.Series:
    """Return the trimmed cells under a header, by row number."""
    return trimmed(sheet.columns[sheet.headers.index(header)]).to_pandas().set_axis(sheet.rows)


def _taken_rows(sheet: Sheet, declared: Format) -> Sheet:
    """Leave out the rows that `take` does not match, and the header where it is repeated."""
    is_taken = np.ones(len(sheet), bool)
    for header, pattern in declared.take.items():
        for found in matching(header, sheet.headers)[:1]:
            is_taken &= _cells(sheet, found).str.contains(re.compile(pattern, re.IGNORECASE)).to_numpy(bool)
    for found in matching(declared.recognised_by[0], sheet.headers)[:1]:
        is_taken &= (_cells(sheet, found) != found).to_numpy(bool)
    return sheet.only(is_taken)


def _sources(sheet: Sheet, declared: Format, settings: ImportSettings) -> dict[str, list[str]]:
    """Return the file's headers for each of our names. `imports.columns` wins over the format."""
    sources = {name: matching(header, sheet.headers) for name, header in declared.columns.items()}
    sources |= {f"{_FEE}{place}": matching(fee, sheet.headers)[:1] for place, fee in enumerate(declared.fees)}
    as_declared = {read: name for name, read in _AS_READ.items()} | {"fees": f"{_FEE}0"}
    for name, header in chosen_headers(settings.columns).items():
        if chosen := matching(header.replace("|", " ").replace("*", " "), sheet.headers):
            sources[as_declared.get(name, name)] = chosen
    sources = {name: headers for name, headers in sources.items() if headers}
    taken = {header for headers in sources.values() for header in headers}
    taken |= {found for header in declared.renamed for found in matching(header, sheet.headers)}
    others = [header for header in sheet.headers if header not in taken]
    added = Vocabulary({name: USUAL_HEADERS[name] for name in _ADDED if name not in sources}, {})
    return sources | {name: [others[places[0]]] for name, places in added.locate(others).items()}


def _named_columns(sheet: Sheet, declared: Format, sources: dict[str, list[str]]) -> pd.DataFrame:
    """Return the cells as text, by row number. Of several columns for one name, the first filled counts."""
    columns = {}
    for name, (first, *further) in sources.items():
        cells = _cells(sheet, first)
        for header in further:
            cells = cells.mask(cells.isin(MISSING), _cells(sheet, header).to_numpy())
        if pattern := declared.extract.get("fees" if name.startswith(_FEE) else name):
            cells = cells.str.extract(f"(?i){pattern}").iloc[:, 0].fillna(cells)
        if name in declared.fill_down:
            cells = cells.mask(cells == "").ffill().fillna("")
        columns[name] = cells.to_numpy()
    claimed = {headers[0] for name, headers in sources.items() if _is_ours(name)}
    new_names = {
        found: name for header, name in declared.renamed.items() for found in matching(header, sheet.headers)
    }
    for header in sheet.headers:
        if header not in claimed:
            columns[_OTHER + new_names.get(header, header)] = _cells(sheet, header).to_numpy()
    return pd.DataFrame(columns, index=sheet.rows, dtype=str)


def _require_columns(sheet: Sheet, declared: Format, rows: pd.DataFrame, settings: ImportSettings) -> None:
    """Raise InputError if a needed column is missing, and add those that only `reshape` reads as empty."""
    needed = ["date", "size", "price", *(() if settings.default_ticker else ("ticker",))]
    for name in [*needed, *(name for name in declared.columns if name not in COLUMN_NAMES)]:
        if name in rows:
            continue
        if name not in needed:
            rows[name] = ""  # the format's code may ask for it
        elif name in declared.columns or not declared.reshape:
            header = declared.columns.get(name, name).split("|")[0].strip()
            raise InputError(
                f"{sheet.label} looks like an export of {declared.name}, but has no {header!r} column. "
                f"Export it with that column, or name another in imports.columns: {{{name}: Your Header}}."
            )


def _stated_total(sheet: Sheet, declared: Format) -> float | None:
    """Return the figure to the right of the label that `total` matches."""
    if not declared.total:
        return None
    label = re.compile(declared.total, re.IGNORECASE)
    for line in sheet.lines():
        filled = [cell.strip() for cell in line.cells if cell.strip()]
        for cell, beside in pairwise(filled):
            if label.fullmatch(cell) and not np.isnan(total := figures(pd.Series([beside])).iloc[0]):
                return float(total)
    return None
