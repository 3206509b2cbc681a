"""Finds the trades of a journal that are stored already, although their keys differ."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.terms import BACKTEST
from reflection_assets.decisions.ledger.twins import same_id, same_number, same_or_missing, same_time
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import flags, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES

Row = dict[str, Any]
_SAME_DAY = ("ticker", "instrument", "source", "date", "rating")
_FIGURES = ("entry", "size", "exit_price")
# What a spreadsheet may have changed in a row, or an export left out.
_TAKEN_FROM_STORED = ("decision_id", "trade_key", "trade_id", "time", "exit_time", "account", *_FIGURES)


def as_stored_trades(stored: pa.Table, incoming: pa.Table) -> pa.Table:
    """Return the incoming rows, where each that repeats a stored trade has that one's key and figures."""
    is_trade = flags(incoming["origin_format"].is_valid())
    known = stored.filter(pc.field("size").is_valid() & (pc.field("trade_key") != ""))
    known = known.filter(pc.field("origin_fills").is_null())
    if not is_trade.any() or not len(known):
        return incoming
    names = list(dict.fromkeys([*_SAME_DAY, *_TAKEN_FROM_STORED]))
    by_day: dict[tuple[object, ...], dict[str, Row]] = defaultdict(dict)
    for trade in known.select(names).to_pylist():
        by_day[tuple(trade[name] for name in _SAME_DAY)][trade["decision_id"]] = trade
    rows = incoming.select(names).to_pylist()
    waiting = np.flatnonzero(is_trade).tolist()
    for has_same_id in (True, False):
        unmatched = []
        for place in waiting:
            row = rows[place]
            of_day = by_day.get(tuple(row[name] for name in _SAME_DAY), {})
            candidates = [of_day.get(row["decision_id"])] if has_same_id else of_day.values()
            twin = next((one for one in candidates if one and _is_twin(one, row)), None)
            if twin:
                del of_day[twin["decision_id"]]
                rows[place] = row | {
                    name: twin[name] for name in _TAKEN_FROM_STORED if twin[name] is not None
                }
                rows[place] |= {"time": twin["time"]} | {
                    name: None for name in ("exit_time", "exit_price") if row["exit_price"] is None
                }
            else:
                unmatched.append(place)
        waiting = unmatched
    for name in _TAKEN_FROM_STORED:
        incoming = with_column(incoming, name, pa.array([row[name] for row in rows], incoming[name].type))
    return incoming


def _is_twin(stored: Row, row: Row) -> bool:
    is_one_open = None in (stored["exit_price"], row["exit_price"])
    return (
        all(same_number(stored[name], row[name]) for name in (_FIGURES[:2] if is_one_open else _FIGURES))
        and all(same_time(stored[name], row[name]) for name in ("time", "exit_time"))
        and same_id(stored["trade_id"], row["trade_id"])
        and same_or_missing(*(one["account"] and one["account"].casefold() for one in (stored, row)))
    )


def refuse_second_backtest(home: Home, label: str, incoming: pa.Table) -> None:
    """Raise InputError for another backtest of a strategy over the same days. Together they are no record."""
    if not len(incoming) or incoming["origin_format"][0].as_py() != BACKTEST:
        return
    names = ["source", "ticker", "time", "exit_time"]
    stored = home.warehouse.table(DECISION_ENTRIES).read([*names, "origin_file", "origin_format"])
    earlier = stored.filter(pc.field("origin_format") == BACKTEST).to_pandas()
    for strategy, trades in incoming.select(names).to_pandas().groupby("source"):
        own = earlier[earlier["source"] == strategy]
        start = max(trades["time"].min(), own["time"].min())
        end = min(trades["exit_time"].max(), own["exit_time"].max())
        shared_days = [one[(one["exit_time"] > start) & (one["time"] < end)] for one in (own, trades)]
        if (
            len(own)
            and (
                shared_days[0][names].merge(shared_days[1], how="outer", indicator=True)["_merge"] != "both"
            ).any()
        ):
            raise InputError(
                f"{label} is a second backtest of {strategy} over the same days. "
                f"Import it into another home, or first run `remove --file {own['origin_file'].iloc[0]}`."
            )
