"""Finds columns by their headers, and tells what their cells hold."""

import re
from collections.abc import Callable

import numpy as np

from reflection_assets.config.settings import ImportSettings
from reflection_assets.tabular.formats.any_file import single_columns
from reflection_assets.tabular.headers import Vocabulary, exact_key, header_key
from reflection_assets.tabular.pick_headers import (
    chosen_headers,
)
from reflection_assets.tabular.sheet import Sheet, distinct_texts

Found = dict[str, int]  # where in the sheet each of our columns is


def locate(
    sheet: Sheet, settings: ImportSettings, usual: dict[str, str], besides: Found | None = None
) -> Found:
    """With `besides`, only among the other columns, where the first of a repeated header will do."""
    chosen = chosen_headers(settings.columns)
    taken = set((besides or {}).values())
    taken |= {
        column
        for column, header in enumerate(sheet.headers)
        if any(exact_key(header) == exact_key(chosen[name]) for name in chosen.keys() - usual.keys())
    }
    headers = ["" if column in taken else header for column, header in enumerate(sheet.headers)]
    located = Vocabulary(usual, chosen).locate(headers)
    if besides is None:
        return single_columns(sheet, located)

    def rank(column: int) -> tuple[bool, int]:
        # Of "Currency (Total)" and "Currency (Price)", the second is the quote's.
        return "price" not in headers[column].lower(), len(headers[column])

    return {name: min(columns, key=rank) for name, columns in located.items()}


def other_columns(sheet: Sheet, found: Found) -> dict[str, int]:
    """The columns that are not ours, by their header's key."""
    keys = {header_key(header): column for column, header in enumerate(sheet.headers)}
    return {key: column for key, column in keys.items() if column not in found.values()}


def share_of_cells(sheet: Sheet, column: int, holds: Callable[[str], bool]) -> float:
    """The share of a column's filled cells that pass a test."""
    codes, texts = distinct_texts(sheet.columns[column])
    counts = np.bincount(codes, minlength=len(texts))
    passing = sum(number for number, text in zip(counts, texts, strict=True) if text and holds(text))
    filled = sum(number for number, text in zip(counts, texts, strict=True) if text)
    return passing / filled if filled else 0.0


def has_negative_sizes(sheet: Sheet, column: int | None) -> bool:
    return (
        column is not None and share_of_cells(sheet, column, lambda text: bool(re.match(r"[-(]\d", text))) > 0
    )
