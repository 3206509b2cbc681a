"""Fills in, trades out: one pure function of a table."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.fifo import Fill, Lot
from reflection_assets.decisions.ledger.sequence import match
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.keys import decision_ids, in_account, key_of_fill, key_of_trade_id
from reflection_assets.storage.arrays import flags, integers, labels, numbers, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS, INHERITED

BOOK = ["ticker", "source", "account", "currency"]
# What tells one fill from another, in the order that sorts them.
IDENTITY = [*BOOK, "date", "time", "order_id", "trade_id", "side", "price", "size", "position_before"]


class Status(StrEnum):
    TRADE = "trade"
    OPEN = "open"
    SET_ASIDE = "set aside"


@dataclass(frozen=True)
class RoundTrips:
    trades: pa.Table  # of `decision_entries`
    is_removed: np.ndarray  # for each trade
    fills: pa.Table  # each with its `status` and `decision_id`


def differs_from_last(rows: pa.Table, names: list[str]) -> np.ndarray:
    """Flags the first row, and each that differs from the one before it in one of these columns."""
    differs = np.zeros(len(rows), bool)
    differs[:1] = True
    for name in names if len(rows) > 1 else ():
        this = rows[name][1:]
        last = rows[name][:-1]
        differs[1:] |= flags(pc.not_equal(this, last)) | flags(pc.xor(this.is_null(), last.is_null()))
    return differs


def round_trips(fills: pa.Table) -> RoundTrips:
    """`fills` are sorted by IDENTITY. Each opening order is a trade, open until all of it is closed."""
    plain = _plain_fills(fills)
    starts = np.flatnonzero(differs_from_last(fills, BOOK)).tolist()
    books = [match(plain[start:stop]) for start, stop in pairwise([*starts, len(plain)])]
    lots = [lot for book in books for lot in book.lots]
    openers = fills.take(pa.array([lot.opened_by[0] for lot in lots], pa.int64()))
    trades = _trades(lots, openers, fills)

    lot_of = np.full(len(fills), -1)
    status = np.full(len(fills), list(Status).index(Status.TRADE))
    is_open = flags(trades["exit_date"].is_null())
    for role in ("closed_by", "opened_by"):
        rows = [row for lot in lots for row in getattr(lot, role)]
        owners = np.repeat(np.arange(len(lots)), [len(getattr(lot, role)) for lot in lots])
        lot_of[rows] = owners
        status[np.array(rows, int)[is_open[owners]]] = list(Status).index(Status.OPEN)
    status[[row for book in books for row in book.set_aside]] = list(Status).index(Status.SET_ASIDE)
    fills = with_column(fills, "status", labels(status, list(map(str, Status))))
    fills = with_column(fills, "decision_id", trades["decision_id"].take(pa.array(lot_of, mask=lot_of < 0)))
    return RoundTrips(trades, flags(openers["removed"]), fills.cast(FILLS.schema))


def _plain_fills(fills: pa.Table) -> list[Fill]:
    day_starts = integers(fills["date"]) * DAY * 1_000_000
    moments = pc.coalesce(fills["time"].cast(pa.int64()), pa.array(day_starts))
    columns = {
        "row": range(len(fills)),
        "moment": moments.to_numpy().tolist(),
        "units": (numbers(fills["size"]) * np.where(flags(pc.equal(fills["side"], "Buy")), 1, -1)).tolist(),
        "price": numbers(fills["price"]).tolist(),
        "fees": np.nan_to_num(numbers(fills["fees"])).tolist(),
        "fee_units": np.nan_to_num(numbers(fills["fee_units"])).tolist(),
        "order": pc.coalesce(fills["order_id"], fills["trade_id"]).to_pylist(),
        "position_before": fills["position_before"].to_pylist(),
        "effect": fills["effect"].to_pylist(),
    }
    return list(map(Fill, *(columns[name] for name in Fill._fields)))


def _trades(lots: list[Lot], openers: pa.Table, fills: pa.Table) -> pa.Table:
    last_fills = pa.array([lot.closed_by[-1] if lot.is_closed else None for lot in lots], pa.int64())
    columns = {
        **{name: openers[name] for name in ("date", "time", *INHERITED)},
        "rating": pa.array(["Buy" if lot.direction > 0 else "Sell" for lot in lots], pa.string()),
        "trade_id": pa.array([lot.order for lot in lots], pa.string()),
        "size": [lot.size for lot in lots],
        "entry": [_tidy(lot.cost / lot.size) for lot in lots],
        "exit_price": [_tidy(lot.proceeds / lot.size) if lot.is_closed else None for lot in lots],
        "fees": [lot.fees for lot in lots],
        "exit_date": fills["date"].take(last_fills),
        "exit_time": fills["time"].take(last_fills),
        "trade_key": _keys(lots, openers),
        "origin_fills": [len(lot.opened_by) + len(lot.closed_by) for lot in lots],
    }
    return DECISION_ENTRIES.build(columns | {"decision_id": decision_ids(columns)})


def _tidy(price: float) -> float:
    """Without the last digit, which a mean of one price gets wrong."""
    return float(f"{price:.15g}")


def _keys(lots: list[Lot], openers: pa.Table) -> pa.Array:
    """By the first fill alone, so that later ones change no id. Equal fills are numbered."""
    times = openers["time"].cast(pa.timestamp("us")).to_numpy().tolist()
    days = zip(
        integers(openers["date"]).tolist(),
        *(openers[name].to_pylist() for name in ("ticker", "source")),
        strict=True,
    )
    firsts = zip(
        lots, days, times, numbers(openers["price"]).tolist(), openers["account"].to_pylist(), strict=True
    )
    seen = Counter[tuple[object, str]]()
    keys = []
    for lot, day, time, price, account in firsts:
        key = (
            in_account(key_of_trade_id(lot.order), account)
            if lot.order
            else key_of_fill(time, price, account)
        )
        seen[day, key] += 1
        keys.append(key if seen[day, key] == 1 else f"{key}~{seen[day, key]}")
    return pa.array(keys, pa.string())
