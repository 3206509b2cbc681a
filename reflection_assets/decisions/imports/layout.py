"""Decides which column of a file holds what, and refuses a file that is no table of picks."""

import re
from collections.abc import Callable

import numpy as np

from reflection_assets.domain.ratings import REVIEW, read_rating
from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import LOGGED, STATED
from reflection_assets.tabular.formats.opening import single_columns
from reflection_assets.tabular.headers import Vocabulary, header_key
from reflection_assets.tabular.sheet import Sheet, distinct_texts, is_empty

# Read only under exactly these headers, as `export` writes them.
EXPORTED_ONLY = [*(column.name for column in STATED if not column.headers), *LOGGED]
# These are the rating only if they hold ratings: `action` is as often "up" or "reit".
_MAYBE_RATING = (
    *("call", "callbuysell", "decision", "signal", "action", "side", "direction", "buysell"),
    *("stance", "view", "position", "type", "transactiontype", "transcode", "操作", "方向"),
)
_QUANTITIES = {"quantity", "qty", "shares", "units", "filledqty", "noofshares", "数量", "成交数量"}
_BOUGHT_AND_SOLD = (("sharesbought", "sharessold"), ("buyqty", "sellqty"), ("bought", "sold"))
_FILL_WORDS = {"buy", "sell", "b", "s", "bot", "sld", "bought", "sold", "买入", "卖出"}


def find_columns(sheet: Sheet, vocabulary: Vocabulary, *, has_default_rating: bool) -> dict[str, int]:
    """Where in the sheet each of our columns is."""
    found = single_columns(sheet, vocabulary.locate(sheet.headers))
    if "rating_as_typed" in sheet.headers:
        found |= {name: sheet.headers.index(name) for name in EXPORTED_ONLY if name in sheet.headers}
    others = {header_key(header): column for column, header in enumerate(sheet.headers)}
    others = {key: column for key, column in others.items() if column not in found.values()}
    if "date" not in found and "time" in found:
        found["date"] = found.pop("time")
    if "exit" in others:  # the log's word for the target, and a journal's for the fill
        found.setdefault("exit_price" if "exit_date" in found else "target", others["exit"])
    if missing := [name for name in ("ticker", "date") if name not in found]:
        raise InputError(
            f"{sheet.label} has no {' column and no '.join(missing)} column. {_headers(sheet)} "
            f"Name it in imports.columns, as in {{{missing[0]}: Your Header}}."
            + (" A company's name is not a ticker." if "ticker" in missing else "")
        )
    if "rating" not in found:
        candidates = [others[key] for key in _MAYBE_RATING if key in others]
        if _is_ledger(sheet, found, others, candidates):
            raise InputError(
                f"{sheet.label} is a ledger of fills, not a table of picks: its sells close positions, and a "
                "default rating would turn them into buys. Give one row for each pick, with a rating "
                "and, if it is closed, exit_date and exit_price."
            )
        if rated := [column for column in candidates if _share(sheet, column, _is_rating) > 0.5]:
            found["rating"] = rated[0]
        elif not has_default_rating:
            raise InputError(
                f"{sheet.label} has no rating column. {_headers(sheet)} Name it in imports.columns, as in "
                "{rating: Your Header}, or set imports.default_rating if every row is the same call."
            )
    return found


def _headers(sheet: Sheet) -> str:
    named = [header[:30] for header in sheet.headers if header and header.isprintable()]
    return (
        f"Its headers are: {', '.join(named[:15])}{', …' if named[15:] else ''}."
        if named
        else "It has no headers."
    )


def _is_rating(text: str) -> bool:
    return read_rating(text) != REVIEW


def _share(sheet: Sheet, column: int, holds: Callable[[str], bool]) -> float:
    """The share of a column's filled cells that pass a test."""
    codes, texts = distinct_texts(sheet.columns[column])
    counts = np.bincount(codes, minlength=len(texts))
    passing = sum(number for number, text in zip(counts, texts, strict=True) if holds(text))
    filled = sum(number for number, text in zip(counts, texts, strict=True) if text)
    return passing / filled if filled else 0.0


def _is_ledger(sheet: Sheet, found: dict[str, int], others: dict[str, int], sides: list[int]) -> bool:
    """Whether some rows close what others opened. `others` are the columns that are not ours."""
    if "exit_date" in found:
        return False
    if any(bought in others and sold in others for bought, sold in _BOUGHT_AND_SOLD):
        return True
    if "entry" in found and "exit_price" in found:
        no_entry, no_exit = (is_empty(sheet.columns[found[name]]) for name in ("entry", "exit_price"))
        if (no_entry & ~no_exit).any():
            return True
    for quantity in _QUANTITIES & others.keys():
        if any(_share(sheet, side, lambda text: text.lower() in _FILL_WORDS) > 0.5 for side in sides):
            return True
        if not sides and _share(sheet, others[quantity], lambda text: bool(re.match(r"[-(]\d", text))):
            return True
    return False
