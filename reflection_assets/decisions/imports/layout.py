"""Guesses which column holds what in a file of no known format, and whether its rows are fills."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.actions import read_side
from reflection_assets.decisions.imports.detail_columns import (
    is_a_commission,
    with_details,
    with_traded_size,
)
from reflection_assets.decisions.imports.figures import read_period
from reflection_assets.decisions.imports.formats.catalog import Catalog
from reflection_assets.decisions.imports.listings import COUNTED_SIZES, names_pairs
from reflection_assets.decisions.imports.located import (
    Found,
    has_negative_sizes,
    locate,
    other_columns,
    share_of_cells,
)
from reflection_assets.decisions.imports.sheet_reader import Layout
from reflection_assets.decisions.imports.stated_sides import MAYBE_RATING, implies_long
from reflection_assets.domain.ratings import REVIEW, read_rating
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import flags
from reflection_assets.storage.schemas.decisions import LOGGED, STATED
from reflection_assets.tabular.headers import HEADER_SEARCH_ROWS, Vocabulary, exact_key, header_key
from reflection_assets.tabular.pick_headers import (
    LEDGER_HEADERS,
    TRADE_HEADERS,
    USUAL_HEADERS,
    chosen_headers,
)
from reflection_assets.tabular.sheet import Sheet, is_empty
from reflection_assets.tabular.stray_rows import refuse_headerless
from reflection_assets.tabular.text import encoding_hint

# Read only under exactly these headers, as `export` writes them.
EXPORTED_ONLY = [*(column.name for column in STATED if not column.headers), *LOGGED]
_OF_TRADES = ("trade_id", "size", "fees", "exit_time", "currency", "multiplier", "exit_note")
_PICK_HEADERS = {name: headers for name, headers in USUAL_HEADERS.items() if name not in _OF_TRADES}
_HORIZONS = ("horizon", "timehorizon", "investmenthorizon", "holdingtime", "holdperiod", "holdfor", "期限")
_QUANTITIES = {*USUAL_HEADERS["size"].split(), *COUNTED_SIZES} - {"size", "positionsize"}
_BOUGHT_AND_SOLD = (("sharesbought", "sharessold"), ("buyqty", "sellqty"), ("bought", "sold"))
_FEES_IN_COINS = {"feecurrency", "feecoin", "feeasset", "commissionasset"}
_FILL_WORDS = {"buy", "sell", "b", "s", "bot", "sld", "bought", "sold", "sell short", "买入", "卖出"}
_NO_TICKER = " A company's name is not a ticker. For a file of one ticker, set imports.default_ticker."
_NAMES_OF_A_LEDGER = 4  # its time, ticker, quantity and price


def every_header(settings: ImportSettings, catalog: Catalog) -> Vocabulary:
    """For telling a file's header from what stands above it."""
    names = USUAL_HEADERS | LEDGER_HEADERS
    headers = {name: f"{usual} {TRADE_HEADERS.get(name, '')}" for name, usual in names.items()}
    declared = (header for one in catalog.values() for header in one.recognised_by)
    keys = {header_key(spelling) for header in declared for spelling in header.split("|")}
    keys -= {key for usual in headers.values() for key in usual.split()}
    return Vocabulary(headers | {f"declared {key}": key for key in keys}, chosen_headers(settings.columns))


def guess_layout(sheet: Sheet, settings: ImportSettings) -> Layout:
    """A file that can be read as picks is, unless the settings say otherwise."""
    found = locate(sheet, settings, _PICK_HEADERS)
    found |= locate(sheet, settings, {name: USUAL_HEADERS[name] for name in _OF_TRADES}, besides=found)
    if "size" in found and is_a_commission(sheet, found.get("source")):
        found.setdefault("fees", found.pop("source"))
    wider = _with_trade_headers(sheet, settings, found)
    has_exits = bool(wider.keys() & {"exit_date", "exit_time"})
    fills = None if has_exits or settings.kind == "picks" else _fill_columns(sheet, settings, wider)
    if fills is None:
        columns = _completed(sheet, settings, wider if has_exits else _named(wider) | found)
        return Layout(sheet, with_details(sheet, settings, _with_horizon(sheet, columns)))
    is_whole = fills.keys() >= {"size", "entry"}
    names_price = "price" in map(exact_key, settings.columns)
    is_charged = "fees" in fills and "entry" not in found  # a pick has neither fees nor a bare `Price`
    if not (is_whole and (settings.kind == "fills" or names_price or is_charged)):
        with suppress(InputError):
            pick_columns(sheet, settings)
            doubt = f"{sheet.label} was read as picks. If its sells close its buys, set imports.kind: fills."
            may_be_fills = is_whole and "exit_price" not in found
            columns = with_details(sheet, settings, _with_horizon(sheet, _completed(sheet, settings, found)))
            return Layout(sheet, columns, doubt=doubt if may_be_fills else None)
    fills = _with_date(sheet, settings, fills) | _exported(sheet)
    for name, word in {"size": "quantity", "entry": "price"}.items():
        if name not in fills:
            raise InputError(
                f"{sheet.label} is a ledger of fills, and has no {word} column. {_headers(sheet)} "
                f"Name it in imports.columns, as in {{{word}: Your Header}}, or set imports.kind: picks."
            )
    return Layout(sheet, with_details(sheet, settings, fills), is_ledger=True)


def refuse_second_ledger(layout: Layout, vocabulary: Vocabulary) -> None:
    """Raise InputError if another table of fills stands under the first, as executions do under orders."""
    sheet = layout.sheet
    dates = sheet.columns[layout.columns["date"]]
    if not layout.is_ledger or dates.type != pa.string():
        return
    undated = np.flatnonzero(~flags(pc.match_substring_regex(dates, r"\d")))[:HEADER_SEARCH_ROWS]
    for place, cells in zip(undated, sheet.cells(undated) if len(undated) else [], strict=True):
        is_another = list(map(exact_key, cells)) != list(map(exact_key, sheet.headers))
        if is_another and vocabulary.rank(cells).known_names >= _NAMES_OF_A_LEDGER:
            raise InputError(
                f"{sheet.label}, row {sheet.rows[place]}: a second table begins here, under other headers. "
                "Save the table of fills as a file of its own."
            )


def pick_columns(sheet: Sheet, settings: ImportSettings) -> Found:
    """The columns without those of trades, which is how format 1 read every file."""
    found = locate(sheet, settings, _PICK_HEADERS)
    if "rating" not in found and _closes_positions(sheet, found):
        raise InputError(f"{sheet.label} is a ledger of fills.")
    return _completed(sheet, settings, found)


def _with_trade_headers(sheet: Sheet, settings: ImportSettings, found: Found) -> Found:
    lacking = {name: headers for name, headers in TRADE_HEADERS.items() if name not in found}
    if "date" in lacking:
        lacking.pop("time", None)
    wider = found | locate(sheet, settings, lacking, besides=found)
    others = other_columns(sheet, wider)
    is_crypto = bool(others.keys() & _FEES_IN_COINS) or (
        "ticker" in wider and names_pairs(sheet.headers[wider["ticker"]])
    )
    if is_crypto and "amount" in others:  # a stock broker's amount is cash
        wider.setdefault("size", others["amount"])
    return wider if "size" in chosen_headers(settings.columns) else with_traded_size(sheet, wider)


def _named(found: Found) -> Found:
    return {name: column for name, column in found.items() if name == "ticker"}


def _with_date(sheet: Sheet, settings: ImportSettings, found: Found) -> Found:
    found = dict(found)
    if "date" not in found and "time" in found:
        found["date"] = found.pop("time")
    needed = ("date",) if settings.default_ticker else ("ticker", "date")
    if missing := [name for name in needed if name not in found]:
        refuse_headerless(sheet)
        raise InputError(
            f"{sheet.label} has no {' column and no '.join(missing)} column. {_headers(sheet)} "
            f"Name it in imports.columns, as in {{{missing[0]}: Your Header}}."
            + (_NO_TICKER if "ticker" in missing else "")
        )
    return found


def _exported(sheet: Sheet) -> Found:
    names = EXPORTED_ONLY if "rating_as_typed" in sheet.headers else []
    return {name: sheet.headers.index(name) for name in names if name in sheet.headers}


def _completed(sheet: Sheet, settings: ImportSettings, found: Found) -> Found:
    """Adds the columns of picks that their header alone does not tell, and refuses what lacks one."""
    found = _with_date(sheet, settings, found) | _exported(sheet)
    others = other_columns(sheet, found)
    if "exit" in others:  # the log's word for the target, and a journal's for the fill
        found.setdefault(
            "exit_price" if found.keys() & {"exit_date", "exit_time"} else "target", others["exit"]
        )
    if "rating" not in found:
        if rated := [
            column for column in _maybe_ratings(others) if share_of_cells(sheet, column, _is_rating) > 0.5
        ]:
            found["rating"] = rated[0]
        elif not (
            settings.default_rating or others.keys() & {"isshort", "islong"} or implies_long(sheet, found)
        ):
            raise InputError(
                f"{sheet.label} has no rating column. {_headers(sheet)} Name it in imports.columns, as in "
                "{rating: Your Header}, or set imports.default_rating if every row is the same call."
            )
    return found


def _with_horizon(sheet: Sheet, found: Found) -> Found:
    """A horizon is the holding period if it holds periods. As often it says "long term"."""
    others = other_columns(sheet, found)
    columns = [others[key] for key in _HORIZONS if key in others]
    periods = [
        column
        for column in columns
        if share_of_cells(sheet, column, lambda text: read_period(text) > 0) > 0.5
    ]
    return ({"holding_days": periods[0]} if periods else {}) | found


def _fill_columns(sheet: Sheet, settings: ImportSettings, found: Found) -> Found | None:
    """The columns of a file that may be a ledger. Its `rating` is the side, and its `entry` the price."""
    found = found | locate(sheet, settings, LEDGER_HEADERS, besides=found)
    others = other_columns(sheet, found)
    for bought, sold in _BOUGHT_AND_SOLD:
        if bought in others and sold in others:
            return found | {"size": others[bought], "sold": others[sold]}
    candidates = [found["rating"]] if "rating" in found else _maybe_ratings(others)
    sides = [column for column in candidates if share_of_cells(sheet, column, _is_side) > 0]
    # Beside "Buy" and "Sell", "Long" is the position's side and not the fill's.
    sides.sort(
        key=lambda column: share_of_cells(sheet, column, lambda text: text.lower() in ("long", "short")) == 1
    )
    if _sells_on_own_rows(sheet, found) or (not sides and has_negative_sizes(sheet, found.get("size"))):
        return found
    is_declared = settings.kind == "fills"
    if "size" in found:
        may_be_ledger = is_declared or bool(sides)
    else:  # so that the error asks for the quantity, and not for a rating
        may_be_ledger = is_declared and bool(sides) and "entry" in found and "rating" not in found
    if not may_be_ledger:
        return None
    # A second column of sides is one such as "Close Long".
    return dict(zip(("rating", "effect"), sides, strict=False)) | found


def _maybe_ratings(others: dict[str, int]) -> list[int]:
    return [others[key] for key in MAYBE_RATING if key in others]


def _headers(sheet: Sheet) -> str:
    named = [header[:30] for header in sheet.headers if header and header.isprintable()]
    if not named:
        return "It has no headers."
    return f"Its headers are: {', '.join(named[:15])}{', …' if named[15:] else ''}.{encoding_hint(named)}"


def _is_rating(text: str) -> bool:
    return read_rating(text) != REVIEW


def _is_side(text: str) -> bool:
    return read_side(text) is not None


def _sells_on_own_rows(sheet: Sheet, found: Found) -> bool:
    if "entry" not in found or "exit_price" not in found:
        return False
    return bool(
        (is_empty(sheet.columns[found["entry"]]) & ~is_empty(sheet.columns[found["exit_price"]])).any()
    )


def _closes_positions(sheet: Sheet, found: Found) -> bool:
    """Whether some rows plainly close what others opened."""
    if "exit_date" in found:
        return False
    others = other_columns(sheet, found)
    if _sells_on_own_rows(sheet, found) or any(set(pair) <= others.keys() for pair in _BOUGHT_AND_SOLD):
        return True
    quantities = [others[key] for key in _QUANTITIES & others.keys()]
    if quantities and (sides := _maybe_ratings(others)):
        return any(
            share_of_cells(sheet, side, lambda text: text.lower() in _FILL_WORDS) > 0.5 for side in sides
        )
    return any(has_negative_sizes(sheet, column) for column in quantities)
