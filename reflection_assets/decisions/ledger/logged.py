"""Makes one trade of two, where a ledger holds a trade that was logged by hand or came from a journal.

The trade keeps its id, its thesis and its fields, and takes the ledger's figures.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from math import isclose
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import RecordedClose
from reflection_assets.decisions.extra import read_extra, write_extra
from reflection_assets.decisions.ledger.terms import Status
from reflection_assets.domain.clock import day_number
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.ratings import directions
from reflection_assets.storage.arrays import align, flags, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.spec import TEXT

Row = dict[str, Any]
_OF_THE_EXIT = (
    "exit_date",
    "exit_time",
    "exit_price",
    "stated_pnl",
    "checked_by",
    "held_back",
    "split_ratio",
)
_OF_THE_ENTRY = ("time", "entry", "size", "fees", "multiplier", "currency", "account")
FIGURES = (*_OF_THE_ENTRY, *_OF_THE_EXIT)
_COMPARED = [
    *("decision_id", "ticker", "instrument", "date", "exit_date"),
    *("source", "account", "trade_id", "entry", "size"),
]
_SAME_SIZE = 1e-6
_TYPED_PRICE_SHARE = 0.01  # how far a typed price may be from the fill's
_DAYS_APART = 5  # between a typed date and the fill's


def own_rows(stored: pa.Table) -> pa.Table:
    """Return the decisions that no ledger made, each with its own figures."""
    rows = stored.filter(pc.field("origin_fills").is_null())
    joined = stored.filter(pc.field("origin_figures").is_valid())
    if not len(joined):
        return rows
    figures = [json.loads(text) for text in joined["origin_figures"].to_pylist()]
    for name in FIGURES:
        own = pa.array([one[name] for one in figures])
        joined = with_column(joined, name, own.cast(joined[name].type))
    for name in ("origin_fills", "origin_figures"):
        joined = with_column(joined, name, pa.nulls(len(joined), joined[name].type))
    return pa.concat_tables([rows, joined])


def with_ledger_figures(stored: pa.Table, incoming: pa.Table) -> pa.Table:
    """Give the incoming rows that a ledger holds too the ledger's figures, so that they do not conflict."""
    joined = stored.filter(pc.field("origin_figures").is_valid())
    if not len(joined):
        return incoming
    known = align(joined, incoming["decision_id"])
    for name in (*FIGURES, "origin_fills", "origin_figures"):
        incoming = with_column(
            incoming, name, pc.if_else(known["decision_id"].is_valid(), known[name], incoming[name])
        )
    return incoming


def join_logged(own: pa.Table, trades: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Return the own rows that no trade of the ledger matches, and its trades with those that one does."""
    may_match = flags(pc.or_(own["trade_id"].is_valid(), own["size"].is_valid()))
    may_match |= is_among(own, trades)
    candidates = own.filter(may_match)
    places = np.flatnonzero(flags(pc.is_in(trades["ticker"], candidates["ticker"].unique())))
    if not len(places):
        return own, trades
    pairs = _pairs(_with_sides(candidates), _with_sides(trades.take(places)))
    pairs = {int(places[trade]): row for trade, row in pairs.items()}
    if not pairs:
        return own, trades
    rows = zip(
        candidates.take(list(pairs.values())).to_pylist(), trades.take(list(pairs)).to_pylist(), strict=True
    )
    joined = DECISION_ENTRIES.from_rows(_joined(row, trade) for row, trade in rows)
    order = np.arange(len(trades))
    order[list(pairs)] = len(trades) + np.arange(len(pairs))
    others = own.filter(~is_among(own, joined))
    return others, pa.concat_tables([trades, joined]).take(order)


def _pairs(logged: list[Row], trades: list[Row]) -> dict[int, int]:
    """Return the place of each logged trade by that of the ledger's. The surest kind of match goes first."""
    by_day = defaultdict(list)
    for trade in trades:
        by_day[trade["ticker"], trade["date"]].append(trade)
    pairs: dict[int, int] = {}
    # A trade may have been logged some days before its order was filled.
    for fits, days in (
        (_has_same_id, _DAYS_APART),
        (_has_same_figures, 0),
        (_is_part_of, 0),
        (_has_same_figures, _DAYS_APART),
        (_is_part_of, _DAYS_APART),
    ):
        matched = set(pairs.values())
        for row in (row for row in logged if row["place"] not in matched):
            last_day = min(row["date"] + timedelta(days), row["exit_date"] or date.max)
            near = (
                by_day.get((row["ticker"], row["date"] + timedelta(day)), [])
                for day in range((last_day - row["date"]).days + 1)
            )
            fitting = [
                one for of_day in near for one in of_day if one["place"] not in pairs and fits(row, one)
            ]
            if fitting:
                nearest = min(fitting, key=lambda one: (one["date"], abs(one["entry"] - (row["entry"] or 0))))
                pairs[nearest["place"]] = row["place"]
    return pairs


def _with_sides(rows: pa.Table) -> list[Row]:
    listed = rows.select(_COMPARED).append_column("side", pa.array(directions(rows["rating"])))
    return listed.append_column("place", pa.array(np.arange(len(rows)))).to_pylist()


def _may_be_one(row: Row, trade: Row) -> bool:
    accounts = {account.casefold() for account in (row["account"], trade["account"]) if account}
    is_same_picker = len(accounts) < 2 and trade["source"] in ("", row["source"])
    return is_same_picker and row["side"] == trade["side"] and row["instrument"] == trade["instrument"]


def _has_same_id(row: Row, trade: Row) -> bool:
    is_same_order = row["trade_id"] is not None and row["trade_id"] == trade["trade_id"]
    return row["decision_id"] == trade["decision_id"] or (is_same_order and _may_be_one(row, trade))


def _has_same_figures(row: Row, trade: Row) -> bool:
    return _is_part_of(row, trade) and isclose(row["size"], trade["size"], rel_tol=_SAME_SIZE)


def _is_part_of(row: Row, trade: Row) -> bool:
    """A broker may fill one trade in several orders. The first joins it, and the others stay as they are."""
    if row["size"] is None or row["entry"] is None or not _may_be_one(row, trade):
        return False
    is_no_larger = trade["size"] <= row["size"] * (1 + _SAME_SIZE)
    return is_no_larger and isclose(row["entry"], trade["entry"], rel_tol=_TYPED_PRICE_SHARE)


def _joined(row: Row, trade: Row) -> Row:
    figures = {name: row[name] if trade[name] is None else trade[name] for name in _OF_THE_ENTRY}
    has_only_own_exit = trade["exit_date"] is None and row["exit_date"] is not None
    figures |= {name: (row if has_only_own_exit else trade)[name] for name in _OF_THE_EXIT}
    return (
        row
        | figures
        | {
            "extra": write_extra(read_extra(trade["extra"]) | read_extra(row["extra"])),
            "exit_note": row["exit_note"] or trade["exit_note"],
            "origin_fills": trade["origin_fills"],
            "origin_figures": json.dumps({name: row[name] for name in FIGURES}, default=str),
        }
    )


def link_typed_exits(
    fills: pa.Table, is_new: np.ndarray, trades: pa.Table, closes: Sequence[RecordedClose]
) -> pa.Table:
    """Set `closes` on the new fills that are the exits which were typed for trades that are still open.

    First in, first out, such a sale would close an older lot, and both would then count as closed.
    """
    typed = {close.decision_id: close for close in closes}
    still_open = trades.filter(
        pc.field("exit_date").is_null() & pc.field("decision_id").isin(pa.array(typed, TEXT))
    )
    if not len(still_open):
        return fills
    held = directions(still_open["rating"]) * put_signs(still_open["instrument"])
    candidates = fills.append_column("place", pa.array(np.arange(len(fills)))).filter(is_new).to_pylist()
    links = fills["closes"].to_pylist()
    for trade, direction in zip(still_open.to_pylist(), held, strict=True):
        close = typed[trade["decision_id"]]
        sales = [
            (
                abs(fill["price"] / close.exit_price - 1),
                abs(day_number(fill["date"]) - close.exit_date),
                fill["place"],
            )
            for fill in candidates
            if all(fill[name] == trade[name] for name in ("ticker", "instrument", "account"))
            and fill["side"] == ("Sell" if direction > 0 else "Buy")
            and fill["status"] != Status.SET_ASIDE
            and fill["date"] >= trade["date"]
            and fill["price"]
            and not links[fill["place"]]
        ]
        fitting = [sale for sale in sales if sale[0] <= _TYPED_PRICE_SHARE or sale[1] <= _DAYS_APART]
        if fitting:
            links[min(fitting)[2]] = trade["decision_id"]
    return with_column(fills, "closes", pa.array(links, TEXT))
