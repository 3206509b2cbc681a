"""Makes one trade of two, where a ledger holds a trade that was logged by hand or came from a journal.

The trade keeps its id, its thesis and its fields, and takes the ledger's figures.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from math import isclose

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import RecordedClose
from reflection_assets.decisions.columns import EXIT, Row, has, overwritten, with_places
from reflection_assets.decisions.extra import merged_extra
from reflection_assets.decisions.ledger.terms import Status
from reflection_assets.domain.clock import day_number
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.ratings import directions
from reflection_assets.storage.arrays import align, flags, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.spec import TEXT

_OF_THE_EXIT = (*EXIT, "stated_pnl", "checked_by", "held_back", "split_ratio")
_OF_THE_ENTRY = ("time", "entry", "size", "fees", "multiplier", "currency", "account")
FIGURES = (*_OF_THE_ENTRY, *_OF_THE_EXIT)
_IDS = ("decision_id", "trade_id")
_COMPARED = [*_IDS, "ticker", "instrument", "source", "account", "date", "exit_date", "entry", "size"]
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
    names = (*FIGURES, "origin_fills", "origin_figures")
    return overwritten(incoming, known, names, where=has(known, "decision_id"))


def join_logged(own: pa.Table, trades: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Return the own rows that no trade of the ledger matches, and its trades with those that one does."""
    logged = own.filter(has(own, "trade_id") | has(own, "size") | is_among(own, trades))
    places = np.flatnonzero(flags(pc.is_in(trades["ticker"], logged["ticker"].unique())))
    pairs = _pairs(_with_sides(logged), _with_sides(trades.take(places))) if len(places) else {}
    if not pairs:
        return own, trades
    places = places[list(pairs)]
    rows = logged.take(list(pairs.values())).to_pylist()
    joined = DECISION_ENTRIES.from_rows(map(_joined, rows, trades.take(places).to_pylist()))
    order = np.arange(len(trades))
    order[places] = len(trades) + np.arange(len(pairs))
    others = own.filter(~is_among(own, joined))
    return others, pa.concat_tables([trades, joined]).take(order)


def _pairs(logged: list[Row], trades: list[Row]) -> dict[int, int]:
    """Return the place of each logged trade by that of the ledger's. The surest kind of match goes first."""
    by_day = defaultdict(list)
    for trade in trades:
        by_day[trade["ticker"], trade["date"]].append(trade)
    pairs: dict[int, int] = {}
    # A trade may have been logged some days before its order was filled.
    by_figures = [(fits, days) for days in (0, _DAYS_APART) for fits in (_has_same_figures, _is_part_of)]
    for fits, days in ((_has_same_id, _DAYS_APART), *by_figures):
        matched = set(pairs.values())
        for row in (row for row in logged if row["place"] not in matched):
            last_day = min(row["date"] + timedelta(days), row["exit_date"] or date.max)
            dates = (row["date"] + timedelta(day) for day in range((last_day - row["date"]).days + 1))
            near = (trade for day in dates for trade in by_day.get((row["ticker"], day), []))
            fitting = [trade for trade in near if trade["place"] not in pairs and fits(row, trade)]
            if fitting:
                nearest = min(fitting, key=lambda one: (one["date"], abs(one["entry"] - (row["entry"] or 0))))
                pairs[nearest["place"]] = row["place"]
    return pairs


def _with_sides(rows: pa.Table) -> list[Row]:
    """Return the compared columns of each row, with its `place` and its `side`: 1, -1 or 0."""
    listed = rows.select(_COMPARED).append_column("side", pa.array(directions(rows["rating"])))
    return with_places(listed).to_pylist()


def _may_be_one(row: Row, trade: Row) -> bool:
    """Return whether a logged trade and a ledger's have the same picker, account, side and instrument."""
    accounts = {account.casefold() for account in (row["account"], trade["account"]) if account}
    is_same_picker = len(accounts) < 2 and trade["source"] in ("", row["source"])
    return is_same_picker and row["side"] == trade["side"] and row["instrument"] == trade["instrument"]


def _has_same_id(row: Row, trade: Row) -> bool:
    """Return whether a logged trade and a ledger's have the same decision id, or are the same order."""
    is_same_order = row["trade_id"] is not None and row["trade_id"] == trade["trade_id"]
    return row["decision_id"] == trade["decision_id"] or (is_same_order and _may_be_one(row, trade))


def _has_same_figures(row: Row, trade: Row) -> bool:
    """Return whether a logged trade and a ledger's have the same size, and nearly the same entry."""
    return _is_part_of(row, trade) and isclose(row["size"], trade["size"], rel_tol=_SAME_SIZE)


def _is_part_of(row: Row, trade: Row) -> bool:
    """Return whether the ledger's trade has nearly the logged trade's entry, and is no larger.

    A broker may fill one trade in several orders. The first joins it, and the others stay as they are.
    """
    if row["size"] is None or row["entry"] is None or not _may_be_one(row, trade):
        return False
    is_no_larger = trade["size"] <= row["size"] * (1 + _SAME_SIZE)
    return is_no_larger and isclose(row["entry"], trade["entry"], rel_tol=_TYPED_PRICE_SHARE)


def _joined(row: Row, trade: Row) -> Row:
    """Return the logged trade with the ledger's figures. It keeps its own in `origin_figures`."""
    figures = {name: row[name] if trade[name] is None else trade[name] for name in _OF_THE_ENTRY}
    has_only_own_exit = trade["exit_date"] is None and row["exit_date"] is not None
    figures |= {name: (row if has_only_own_exit else trade)[name] for name in _OF_THE_EXIT}
    figures["extra"] = merged_extra(trade["extra"], row["extra"])
    figures["exit_note"] = row["exit_note"] or trade["exit_note"]
    figures["origin_fills"] = trade["origin_fills"]
    figures["origin_figures"] = json.dumps({name: row[name] for name in FIGURES}, default=str)
    return row | figures


def link_typed_exits(fills: pa.Table, trades: pa.Table, closes: Sequence[RecordedClose]) -> pa.Table:
    """Set `closes` on the fills that are the exits which were typed for trades that are still open.

    Only those that the column `is_new` flags are linked. First in, first out, such a sale would close an
    older lot, and both would then count as closed.
    """
    typed = {close.decision_id: close for close in closes}
    is_typed = pc.field("decision_id").isin(pa.array(typed, TEXT))
    still_open = trades.filter(is_typed & pc.field("exit_date").is_null())
    if not len(still_open):
        return fills
    held = directions(still_open["rating"]) * put_signs(still_open["instrument"])
    candidates = with_places(fills).filter(fills["is_new"]).to_pylist()
    links = fills["closes"].to_pylist()
    for trade, direction in zip(still_open.to_pylist(), held, strict=True):
        close = typed[trade["decision_id"]]
        fitting = []
        for fill in candidates:
            if _may_close(fill, trade, direction) and not links[fill["place"]]:
                price_gap = abs(fill["price"] / close.exit_price - 1)
                days_apart = abs(day_number(fill["date"]) - close.exit_date)
                if price_gap <= _TYPED_PRICE_SHARE or days_apart <= _DAYS_APART:
                    fitting.append((price_gap, days_apart, fill["place"]))
        if fitting:
            links[min(fitting)[2]] = trade["decision_id"]
    return with_column(fills, "closes", pa.array(links, TEXT))


def _may_close(fill: Row, trade: Row, direction: float) -> bool:
    """Return whether the fill could close this trade, which is long if `direction` is positive."""
    is_in_book = all(fill[name] == trade[name] for name in ("ticker", "instrument", "account"))
    is_opposite = fill["side"] == ("Sell" if direction > 0 else "Buy")
    is_usable = fill["status"] != Status.SET_ASIDE and bool(fill["price"])
    return is_in_book and is_opposite and is_usable and fill["date"] >= trade["date"]
