"""Makes trades of a table of fills. It reads and writes nothing.

The fills of one account in one instrument are a *book*. Each book is matched on its own, first in first out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.columns import are_same, holds
from reflection_assets.decisions.ledger.fifo import Book, Fill, Lot
from reflection_assets.decisions.ledger.sequence import match
from reflection_assets.decisions.ledger.splits import SplitHistory
from reflection_assets.decisions.ledger.terms import Effect, Shorts, Status
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.exchanges import currency_of, is_coin
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.keys import decision_ids, in_account, key_of_fill, key_of_trade_id
from reflection_assets.storage.arrays import Values, factorize, flags, integers, labels, numbers, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import INHERITED
from reflection_assets.storage.schemas.spec import TEXT

BOOK = ["ticker", "instrument", "source", "account", "currency"]
# What tells one fill from another, in the order that sorts them.
IDENTITY = [*BOOK, "date", "time", "order_id", "trade_id", "side", "price", "size", "position_before"]


@dataclass(frozen=True)
class RoundTrips:
    """The trades that some fills make, and those fills."""

    trades: pa.Table  # of `decision_entries`
    is_removed: np.ndarray  # for each trade
    fills: pa.Table  # sorted, each with its `status` and `decision_id`


def differs_from_last(rows: pa.Table) -> np.ndarray:
    """Flag the first row, and each that differs in any column from the one before it."""
    differs = np.ones(len(rows), bool)
    differs[1:] = ~are_same(rows[1:], rows[:-1], *rows.column_names)
    return differs


def _with_currencies(fills: pa.Table) -> pa.Table:
    """Return the fills with their listing's currency where they state none, so that both make one book."""
    codes, tickers = factorize(fills["ticker"])
    of_listing = labels(codes, list(map(currency_of, tickers)))
    return with_column(fills, "currency", pc.coalesce(fills["currency"], of_listing))


def round_trips(fills: pa.Table, shorts: bool | None, histories: Mapping[str, SplitHistory]) -> RoundTrips:
    """Match the fills into trades. Each opening order is a trade, open until all of it is closed.

    `shorts` is the setting `imports.shorts`, and `histories` holds the splits by ticker.
    """
    in_books = _with_currencies(fills)
    order = pc.sort_indices(in_books, [(name, "ascending") for name in (*IDENTITY, "fees", "text", "extra")])
    fills = fills.take(order)
    starts = np.flatnonzero(differs_from_last(in_books.select(BOOK).take(order))).tolist()
    plain = _plain_fills(fills)
    books = []
    for start, stop in pairwise([*starts, len(plain)]):
        own = plain[start:stop]
        ticker = fills["ticker"][start].as_py()
        has_splits = ticker in histories and not fills["instrument"][start].is_valid
        splits = histories[ticker].missing_from(own) if has_splits else []
        books.append(match(own, shorts, splits, is_coin=is_coin(ticker)))
    lots = [lot for book in books for lot in book.lots]
    first_fills = pa.array([lot.opened_by[0] for lot in lots], pa.int64())
    openers = fills.take(first_fills)
    trades = _trades(lots, openers, fills)
    fills = _with_parts(_with_fates(fills, books, lots, trades), books)
    opened = pc.index_in(pa.array(np.arange(len(fills))), first_fills)
    fills = with_column(fills, "trade_key", pc.coalesce(trades["trade_key"].take(opened), fills["trade_key"]))
    return RoundTrips(trades, flags(openers["removed"]), fills)


def _with_fates(fills: pa.Table, books: list[Book], lots: list[Lot], trades: pa.Table) -> pa.Table:
    """Set each fill's `status`, and the `decision_id` of the trade that it opened or last closed."""
    code_of = {status: code for code, status in enumerate(Status)}
    lot_of = np.full(len(fills), -1)
    status = np.full(len(fills), code_of[Status.TRADE])
    is_open = flags(trades["exit_date"].is_null())
    for role in ("closed_by", "opened_by"):
        rows, owners = _rows_and_lots([getattr(lot, role) for lot in lots])
        lot_of[rows] = owners
        status[rows[is_open[owners]]] = code_of[Status.OPEN]
    status[[row for book in books for row in book.adjustments]] = code_of[Status.ADJUSTMENT]
    status[[row for book in books for row in book.set_aside]] = code_of[Status.SET_ASIDE]
    fills = with_column(fills, "status", labels(status, list(map(str, Status))))
    return with_column(fills, "decision_id", trades["decision_id"].take(pa.array(lot_of, mask=lot_of < 0)))


def _with_parts(fills: pa.Table, books: list[Book]) -> pa.Table:
    """Set the `part_share` and `part_return` of each fill that closed only a part of a trade."""
    shares, returns = np.full((2, len(fills)), np.nan)
    for row, lot, size, proceeds in (part for book in books for part in book.parts if part.lot.cost):
        shares[row] = size / lot.size
        returns[row] = proceeds / (shares[row] * lot.cost) - 1
    fills = with_column(fills, "part_share", pa.array(shares, from_pandas=True))
    return with_column(fills, "part_return", pa.array(returns, from_pandas=True))


def _rows_and_lots(rows_by_lot: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Flatten the rows of all lots, and return them with the number of the lot of each."""
    rows = np.array([row for own in rows_by_lot for row in own], int)
    return rows, np.repeat(np.arange(len(rows_by_lot)), list(map(len, rows_by_lot)))


def _plain_fills(fills: pa.Table) -> list[Fill]:
    """Convert the table to plain values, with signed units, and prices that include the multiplier."""
    days = integers(fills["date"])
    moments = pc.coalesce(fills["time"].cast(pa.int64()), pa.array(days * DAY * 1_000_000))
    size = np.nan_to_num(numbers(fills["size"]))
    quoted = numbers(fills["price"]) * np.nan_to_num(numbers(fills["multiplier"]), nan=1.0)
    value = numbers(fills["value"])
    is_as_quoted = np.isnan(value) | np.isclose(value, quoted * size, rtol=1e-12, atol=0)
    is_cancel = holds(fills, "effect", Effect.CANCEL)
    price = np.where(is_as_quoted | is_cancel, quoted, value / np.where(size, size, 1))
    # Fills that were stored before there were rules for shorts keep their trades.
    shorts = fills["shorts"].fill_null(Shorts.SHOWN.value)
    has_links = fills["closes"].null_count < len(fills)
    columns = {
        "row": range(len(fills)),
        "day": days.tolist(),
        "moment": moments.to_numpy().tolist(),
        "units": (size * np.where(holds(fills, "side", "Sell"), -1, 1)).tolist(),
        "price": np.nan_to_num(price).tolist(),
        "fees": np.nan_to_num(numbers(fills["fees"])).tolist(),
        "fee_units": np.nan_to_num(numbers(fills["fee_units"])).tolist(),
        "order": _listed(pc.coalesce(fills["order_id"], fills["trade_id"])),
        "position_before": _listed(fills["position_before"]),
        "effect": _listed(fills["effect"]),
        "profit": _listed(fills["stated_pnl"]),
        "fault": _listed(fills["held_back"]),
        "shorts": _listed(shorts),
        "opens": _listed(fills["decision_id"] if has_links else fills["closes"]),
        "closes": _listed(fills["closes"]),
    }
    return list(map(Fill, *(columns[name] for name in Fill._fields)))


def _listed(values: Values) -> list:
    """Return what `to_pylist` does, but much sooner for a column that is empty or is text."""
    if values.null_count == len(values):
        return [None] * len(values)
    return values.to_numpy(zero_copy_only=False).tolist() if values.type == TEXT else values.to_pylist()


def _trades(lots: list[Lot], openers: pa.Table, fills: pa.Table) -> pa.Table:
    """Return a row of `decision_entries` for each lot. `openers` holds the first fill of each."""
    last_fills = pa.array([lot.closed_by[-1] if lot.is_closed else None for lot in lots], pa.int64())
    multipliers = np.nan_to_num(numbers(openers["multiplier"]), nan=1.0).tolist()
    call = np.array([lot.direction for lot in lots]) * put_signs(openers["instrument"])
    rows, owners = _rows_and_lots([lot.opened_by + lot.closed_by for lot in lots])

    def lacking(name: str, besides: np.ndarray | bool = False) -> np.ndarray:
        return np.bincount(owners, (flags(fills[name].is_null()) & ~np.array(besides))[rows], len(lots))

    fill_counts = np.bincount(owners, minlength=len(lots))
    has_no_cash = flags(pc.is_in(fills["effect"], pa.array([Effect.EXPIRY.value, Effect.LISTED_LOT.value])))
    agrees_with_profit = np.array([lot.agrees_with_profit for lot in lots], bool)
    agrees_with_cash = (lacking("value", besides=has_no_cash) == 0) & (lacking("value") < fill_counts)
    checked_by = np.select([agrees_with_profit, agrees_with_cash], [1, 2])
    columns = {
        **{name: openers[name] for name in ("date", "time", *INHERITED)},
        "rating": labels((call > 0).astype(int), ["Sell", "Buy"]),
        "trade_id": pa.array([lot.order for lot in lots], TEXT),
        "size": [lot.size for lot in lots],
        "entry": [_tidy(lot.cost / lot.size / one) for lot, one in zip(lots, multipliers, strict=True)],
        "exit_price": [
            _tidy(lot.proceeds / (lot.size * lot.split_ratio) / one) if lot.is_closed else None
            for lot, one in zip(lots, multipliers, strict=True)
        ],
        "split_ratio": [None if lot.split_ratio == 1 else lot.split_ratio for lot in lots],
        "fees": pa.array([lot.fees for lot in lots], pa.float64(), mask=lacking("fees") == fill_counts),
        "exit_date": fills["date"].take(last_fills),
        "exit_time": fills["time"].take(last_fills),
        "exit_note": _exit_notes(lots, fills),
        "checked_by": labels(checked_by, [None, "profit", "cash"]),
        "held_back": pa.array([lot.fault for lot in lots], TEXT),
        "trade_key": _keys(lots, openers),
        "origin_fills": fill_counts,
    }
    return DECISION_ENTRIES.build(columns | {"decision_id": decision_ids(columns)})


def _exit_notes(lots: list[Lot], fills: pa.Table) -> pa.Array | None:
    """Return the distinct texts of the fills that closed each lot, or None if no fill has a text."""
    if not pc.any(pc.not_equal(fills["text"], "")).as_py():
        return None
    texts = _listed(fills["text"])
    notes = ("\n\n".join(dict.fromkeys(filter(None, (texts[row] for row in lot.closed_by)))) for lot in lots)
    return pa.array([note or None for note in notes], TEXT)


def _tidy(price: float) -> float:
    """Round away a price's last digit, which a mean of one price gets wrong."""
    return float(f"{price:.15g}")


def _keys(lots: list[Lot], openers: pa.Table) -> pa.Array:
    """Return each lot's `trade_key`, which is the one that its first fill already has, if any.

    A key depends on the first fill alone, so that later ones change no id. Equal fills are numbered.
    """
    symbols = pc.coalesce(openers["instrument"], openers["ticker"])
    dates = integers(openers["date"]).tolist()
    days = list(zip(dates, _listed(symbols), _listed(openers["source"]), strict=True))
    keys = _listed(openers["trade_key"])
    taken = set()
    for place, key in enumerate(keys):
        if (days[place], key) in taken:
            keys[place] = None
        elif key:
            taken.add((days[place], key))
    times = openers["time"].cast(pa.timestamp("us")).to_numpy().tolist()
    prices = numbers(openers["price"]).tolist()
    accounts = _listed(openers["account"])
    numbers_after: dict[tuple[object, str], count[int]] = {}
    for place, lot in enumerate(lots):
        if keys[place]:
            continue
        if lot.order:
            first = key = in_account(key_of_trade_id(lot.order), accounts[place])
        else:
            first = key = key_of_fill(times[place], prices[place], accounts[place])
        while (days[place], key) in taken:
            key = f"{first}~{next(numbers_after.setdefault((days[place], first), count(2)))}"
        taken.add((days[place], key))
        keys[place] = key
    return pa.array(keys, TEXT)
