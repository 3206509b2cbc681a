"""Guesses which column holds what in a file of no known format, and whether its rows are fills."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.actions import read_side, words_of
from reflection_assets.decisions.imports.detail_columns import add_details, add_traded_size, holding_amounts
from reflection_assets.decisions.imports.figures import read_period
from reflection_assets.decisions.imports.formats.catalog import Catalog
from reflection_assets.decisions.imports.layout import Layout
from reflection_assets.decisions.imports.listings import COUNTED_SIZES, names_pairs
from reflection_assets.decisions.imports.ratings import MAYBE_RATING, implies_long
from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.domain.ratings import REVIEW, read_rating
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import flags
from reflection_assets.storage.schemas.decisions import LOGGED, STATED
from reflection_assets.tabular.formats.any_file import single_columns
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
_FEES_IN_COINS = ("feecurrency", "feecoin", "feeasset", "commissionasset")
_FILL_WORDS = {"buy", "sell", "b", "s", "bot", "sld", "bought", "sold", "sell short", "买入", "卖出"}
_NO_TICKER = " A company's name is not a ticker. For a file of one ticker, set imports.default_ticker."
_NAMES_OF_A_LEDGER = 4  # its time, ticker, quantity and price


def every_header(settings: ImportSettings, catalog: Catalog) -> Vocabulary:
    """Return all the headers that we know, by which a file's header is told from what stands above it."""
    names = USUAL_HEADERS | LEDGER_HEADERS
    headers = {name: f"{usual} {TRADE_HEADERS.get(name, '')}" for name, usual in names.items()}
    declared = (header for one in catalog.values() for header in one.recognised_by)
    keys = {header_key(spelling) for header in declared for spelling in header.split("|")}
    keys -= {key for usual in headers.values() for key in usual.split()}
    return Vocabulary(headers | {f"declared {key}": key for key in keys}, chosen_headers(settings.columns))


def guess_layout(sheet: Sheet, settings: ImportSettings, vocabulary: Vocabulary) -> Reading:
    """Find our columns by their headers and cells, and decide whether the rows are decisions or fills.

    A file that can be read as picks is, unless the settings say otherwise.
    """
    picks = _by_pick_headers(sheet, settings)
    picks.locate({name: USUAL_HEADERS[name] for name in _OF_TRADES})
    # `Brokerage` names a firm, or holds what it charged.
    names_brokerage = picks.has("size") and picks.key("source") == "brokerage"
    if names_brokerage and holding_amounts(picks, [picks.columns["source"]]):
        picks.columns.setdefault("fees", picks.columns.pop("source"))
    trades = _with_trade_headers(picks)
    if trades.has_exits:
        return _as_decisions(trades)
    if settings.kind == "picks" or not _find_fill_columns(trades):
        if trades.has("ticker"):
            picks.columns["ticker"] = trades.columns["ticker"]
        return _as_decisions(picks)
    is_whole = trades.has("size", "entry")
    names_price = "price" in map(exact_key, settings.columns)
    is_charged = trades.has("fees") and not picks.has("entry")  # a pick has neither fees nor a bare `Price`
    if not (is_whole and (settings.kind == "fills" or names_price or is_charged)):
        with suppress(InputError):
            pick_columns(sheet, settings)
            reading = _as_decisions(picks)
            doubt = f"{sheet.label} was read as picks. If its sells close its buys, set imports.kind: fills."
            if is_whole and not picks.has("exit_price"):
                reading.warnings.append(doubt)
            return reading
    return _as_ledger(trades, vocabulary)


def pick_columns(sheet: Sheet, settings: ImportSettings) -> dict[str, int]:
    """Return the columns without those of trades, which is how format 1 of the home read every file.

    It raises InputError if the file cannot be read as picks.
    """
    layout = _by_pick_headers(sheet, settings)
    if not layout.has("rating") and _closes_positions(layout):
        raise InputError(f"{sheet.label} is a ledger of fills.")
    _complete_picks(layout)
    return layout.columns


def _by_pick_headers(sheet: Sheet, settings: ImportSettings) -> Layout:
    """Return a layout of the columns that have the usual headers of picks."""
    candidates = Layout(sheet, settings, {}).candidates(_PICK_HEADERS)
    return Layout(sheet, settings, single_columns(sheet, candidates))


def _with_trade_headers(picks: Layout) -> Layout:
    """Return a copy of the layout, with the columns whose headers count only among trades and fills."""
    lacking = {name: headers for name, headers in TRADE_HEADERS.items() if not picks.has(name)}
    if "date" in lacking:
        lacking.pop("time", None)
    trades = Layout(picks.sheet, picks.settings, dict(picks.columns))
    trades.locate(lacking)
    if trades.headed(_FEES_IN_COINS) or names_pairs(trades):  # a stock broker's amount is cash
        trades.offer("size", trades.headed(["amount"]))
    if "size" not in chosen_headers(picks.settings.columns):
        add_traded_size(trades)
    return trades


def _as_decisions(layout: Layout) -> Reading:
    """Complete the layout as one of picks or trades, where each row is a decision."""
    _complete_picks(layout)
    # A horizon is the holding period if it holds periods. As often it says "long term".
    layout.offer("holding_days", layout.holding(layout.headed(_HORIZONS), lambda text: read_period(text) > 0))
    add_details(layout)
    return Reading(layout.sheet, layout.settings, layout.columns)


def _as_ledger(layout: Layout, vocabulary: Vocabulary) -> Reading:
    """Complete the layout as one of fills, and raise InputError if it lacks a quantity or a price."""
    sheet = layout.sheet
    _complete(layout)
    for name, word in {"size": "quantity", "entry": "price"}.items():
        if not layout.has(name):
            raise InputError(
                f"{sheet.label} is a ledger of fills, and has no {word} column. {_headers(sheet)} "
                f"Name it in imports.columns, as in {{{word}: Your Header}}, or set imports.kind: picks."
            )
    add_details(layout)
    if layout["date"].type == pa.string():
        _refuse_second_table(layout, vocabulary)
    return Reading(sheet, layout.settings, layout.columns, is_ledger=True)


def _refuse_second_table(layout: Layout, vocabulary: Vocabulary) -> None:
    """Raise InputError if another table of fills stands under the first, as executions do under orders."""
    sheet = layout.sheet
    undated = np.flatnonzero(~flags(pc.match_substring_regex(layout["date"], r"\d")))[:HEADER_SEARCH_ROWS]
    for place, cells in zip(undated, sheet.cells(undated), strict=True):
        is_another = list(map(exact_key, cells)) != list(map(exact_key, sheet.headers))
        if is_another and vocabulary.rank(cells).known_names >= _NAMES_OF_A_LEDGER:
            raise InputError(
                f"{sheet.label}, row {sheet.rows[place]}: a second table begins here, under other headers. "
                "Save the table of fills as a file of its own."
            )


def _complete(layout: Layout) -> None:
    """Add the columns that only our own exports have, and raise InputError without a date or a ticker."""
    sheet = layout.sheet
    if not layout.has("date") and layout.has("time"):
        layout.columns["date"] = layout.columns.pop("time")
    needed = ("date",) if layout.settings.default_ticker else ("ticker", "date")
    if missing := [name for name in needed if not layout.has(name)]:
        refuse_headerless(sheet)
        raise InputError(
            f"{sheet.label} has no {' column and no '.join(missing)} column. {_headers(sheet)} "
            f"Name it in imports.columns, as in {{{missing[0]}: Your Header}}."
            + (_NO_TICKER if "ticker" in missing else "")
        )
    if "rating_as_typed" in sheet.headers:
        layout.columns |= {name: sheet.headers.index(name) for name in EXPORTED_ONLY if name in sheet.headers}


def _complete_picks(layout: Layout) -> None:
    """Add the columns of picks that their header alone does not tell, and refuse a file with no ratings."""
    sheet = layout.sheet
    _complete(layout)
    # `Exit` is the log's word for the target, and a journal's for the fill.
    layout.offer("exit_price" if layout.has_exits else "target", layout.headed(["exit"]))
    if not layout.has("rating"):
        layout.offer("rating", layout.holding(layout.headed(MAYBE_RATING), _is_rating))
    has_sides = layout.has("rating") or layout.headed(["isshort", "islong"])
    if not (has_sides or layout.settings.default_rating or implies_long(layout)):
        raise InputError(
            f"{sheet.label} has no rating column. {_headers(sheet)} Name it in imports.columns, as in "
            "{rating: Your Header}, or set imports.default_rating if every row is the same call."
        )


def _find_fill_columns(layout: Layout) -> bool:
    """Add the columns of a ledger, and return whether the file may be one.

    In a ledger, `rating` is the side, and `entry` the price.
    """
    layout.locate(LEDGER_HEADERS)
    if bought_and_sold := _bought_and_sold(layout):
        layout.columns["size"], layout.columns["sold"] = bought_and_sold
        return True
    candidates = [layout.columns["rating"]] if layout.has("rating") else layout.headed(MAYBE_RATING)
    sides = layout.holding(candidates, read_side, more_than=0)
    # Beside "Buy" and "Sell", "Long" is the position's side and not the fill's.
    sides.sort(key=lambda column: layout.share(column, lambda text: text.lower() in ("long", "short")) == 1)
    if _sells_on_own_rows(layout) or (not sides and layout.has_negatives(layout.columns.get("size"))):
        return True
    is_declared = layout.settings.kind == "fills"
    if layout.has("size"):
        may_be_ledger = is_declared or bool(sides)
    else:  # so that the error asks for the quantity, and not for a rating
        may_be_ledger = is_declared and bool(sides) and layout.has("entry") and not layout.has("rating")
    layout.offer("rating", sides)
    layout.offer("effect", sides[1:])  # a second column of sides is one such as "Close Long"
    return may_be_ledger


def _headers(sheet: Sheet) -> str:
    """Return a sentence that lists the file's headers, for a message about a missing column."""
    named = [header[:30] for header in sheet.headers if header and header.isprintable()]
    if not named:
        return "It has no headers."
    listed = f"Its headers are: {', '.join(named[:15])}{', …' if named[15:] else ''}.{encoding_hint(named)}"
    if {"close", "adjclose", "adjustedclose", "closelast"} & set(map(header_key, named)):
        advice = "If it holds prices, move it out of the inbox, and name it or its folder in prices.source."
        return f"{listed} {advice}"
    return listed


def _is_rating(text: str) -> bool:
    """Return whether a cell holds a rating that we know."""
    return read_rating(text) != REVIEW


def _bought_and_sold(layout: Layout) -> list[int]:
    """Return the two columns of a file that lists the quantities bought and sold apart, or no columns."""
    return next((columns for columns in map(layout.headed, _BOUGHT_AND_SOLD) if len(columns) == 2), [])


def _sells_on_own_rows(layout: Layout) -> bool:
    """Return whether some row has an exit price and no entry price."""
    if not layout.has("entry", "exit_price"):
        return False
    return bool((is_empty(layout["entry"]) & ~is_empty(layout["exit_price"])).any())


def _closes_positions(layout: Layout) -> bool:
    """Return whether some rows plainly close what others opened."""
    if layout.has("exit_date"):
        return False
    if _sells_on_own_rows(layout) or _bought_and_sold(layout):
        return True
    quantities = layout.headed(_QUANTITIES)
    if quantities and (sides := layout.headed(MAYBE_RATING)):
        return bool(layout.holding(sides, lambda text: words_of(text) in _FILL_WORDS))
    return any(map(layout.has_negatives, quantities))
