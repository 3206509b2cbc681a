"""Finds the trades of a journal that are stored already, although their keys differ.

A *journal* is a file with a row for each trade, where a ledger has one for each fill.
"""

from collections import Counter
from itertools import count
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.columns import Row
from reflection_assets.decisions.ledger.terms import BACKTEST, GUESSED_KEY
from reflection_assets.decisions.ledger.twins import Pairing, same_id, same_number, same_or_missing, same_time
from reflection_assets.domain.keys import DecisionKey
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES

_SAME_DAY = ("ticker", "instrument", "source", "date")
_KEYS = ("decision_id", "trade_key", "trade_id")
_FIGURES = ("entry", "size", "exit_price")
# What a spreadsheet may have changed in a row, or an export left out.
_TAKEN_FROM_STORED = (*_KEYS, *_FIGURES, "rating", "time", "exit_time", "account")
_OPPOSITE = {"Buy": "Sell", "Sell": "Buy"}


def as_stored_trades(stored: pa.Table, incoming: pa.Table) -> pa.Table:
    """Return the incoming rows, where each that repeats a stored trade has that one's key and figures."""
    known = stored.filter(pc.field("size").is_valid() & (pc.field("trade_key") != ""))
    known = known.filter(pc.field("origin_fills").is_null())
    if incoming["origin_format"].null_count == len(incoming) or not len(known):
        return incoming
    names = [*_SAME_DAY, *_TAKEN_FROM_STORED, "origin_format"]
    by_id = {trade["decision_id"]: trade for trade in known.select(names).to_pylist()}
    rows = incoming.select(names).to_pylist()
    pairing = Pairing(list(by_id.values()), [row for row in rows if row["origin_format"] is not None])
    for shared in (("decision_id", *_SAME_DAY), _SAME_DAY):
        for twin, row in pairing.pair(itemgetter(*shared), _is_same_trade):
            row |= _figures_to_take(twin, row)
    _number_further_exits(rows, pairing.new, by_id)
    for name in _TAKEN_FROM_STORED:
        incoming = with_column(incoming, name, pa.array([row[name] for row in rows], incoming[name].type))
    return incoming


def _figures_to_take(stored: Row, row: Row) -> Row:
    """Return the stored trade's key and figures, for the row that repeats it. An open row stays open."""
    taken = {name: stored[name] for name in _TAKEN_FROM_STORED if stored[name] is not None or name == "time"}
    return taken | ({"exit_time": None, "exit_price": None} if row["exit_price"] is None else {})


def _number_further_exits(rows: list[Row], new: list[Row], stored: dict[str, Row]) -> None:
    """Give a key of its own to each of the `new` rows that is another exit of a stored trade's entry."""
    taken = Counter(row["decision_id"] for row in rows)
    repeated = taken - Counter(row["decision_id"] for row in new)
    for row in new:
        holder = stored.get(row["decision_id"])
        if holder is None or row["trade_id"] or None in (holder["exit_price"], row["exit_price"]):
            continue
        # In a user's own file, a changed exit is a correction, unless the stored one is there too.
        is_brokers = row["origin_format"] not in (GUESSED_KEY, BACKTEST)
        has_other_exit = (holder["size"], holder["exit_time"]) != (row["size"], row["exit_time"])
        stands_beside_it = holder["decision_id"] in repeated and not _is_same_trade(holder, row)
        if stands_beside_it or (is_brokers and has_other_exit):
            first = row["trade_key"].partition("~")[0]
            day = DecisionKey(row["date"], row["ticker"], row["source"], instrument=row["instrument"] or "")
            keys = (day._replace(trade_key=f"{first}~{number}") for number in count(2))
            key = next(key for key in keys if key.id not in stored and key.id not in taken)
            row |= {"trade_key": key.trade_key, "decision_id": key.id}
            taken[key.id] += 1


def _is_same_trade(stored: Row, row: Row) -> bool:
    """Return whether the row repeats the stored trade, perhaps with its entry and its exit swapped.

    Without its seconds, a pair of fills in one minute may have been read the other way round.
    """
    if stored["rating"] == row["rating"]:
        return _is_twin(stored, row)
    is_in_one_moment = any(one["exit_price"] and one["time"] == one["exit_time"] for one in (stored, row))
    turned = row | {"entry": row["exit_price"], "exit_price": row["entry"]}
    return is_in_one_moment and stored["rating"] == _OPPOSITE.get(row["rating"]) and _is_twin(stored, turned)


def _is_twin(stored: Row, row: Row) -> bool:
    """Return whether two trades agree in figures, times, id and account, as far as both state them."""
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
        old, new = (one[names][(one["exit_time"] > start) & (one["time"] < end)] for one in (own, trades))
        if len(own) and (old.merge(new, how="outer", indicator=True)["_merge"] != "both").any():
            raise InputError(
                f"{label} is a second backtest of {strategy} over the same days. "
                f"Import it into another home, or first run `remove --file {own['origin_file'].iloc[0]}`."
            )
