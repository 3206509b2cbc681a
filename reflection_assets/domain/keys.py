"""What tells one decision from another. Its id is made here, and nothing takes an id apart again."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc


class DecisionKey(NamedTuple):
    date: date
    ticker: str
    source: str = ""
    trade_key: str = ""
    instrument: str = ""

    @property
    def id(self) -> str:
        """`2024-05-10:NVDA`, then `#trade_key` and `:source` if it has them. Frozen: users store ids.

        An option or a future has its own name in the place of the ticker.
        """
        trade = f"#{self.trade_key}" if self.trade_key else ""
        source = f":{self.source}" if self.source else ""
        return f"{self.date}:{self.instrument or self.ticker}{trade}{source}"

    @property
    def plain(self) -> "DecisionKey":
        """What all decisions of one date, ticker and source share."""
        return DecisionKey(self.date, self.ticker, self.source)


def decision_ids(columns: Mapping[str, pa.Array]) -> pa.Array:
    """`DecisionKey.id` for whole columns."""
    return _ids(columns, pc.coalesce(columns["instrument"], columns["ticker"]), columns["trade_key"])


def plain_ids(columns: Mapping[str, pa.Array]) -> pa.Array:
    """The ids that these decisions would have without their trade keys."""
    return _ids(columns, columns["ticker"], None)


def _ids(columns: Mapping[str, pa.Array], symbols: pa.Array, trade_keys: pa.Array | None) -> pa.Array:
    ids = pc.binary_join_element_wise(columns["date"].cast(pa.string()), symbols, ":")
    for mark, names in {"#": trade_keys, ":": columns["source"]}.items():
        if names is not None and pc.any(is_filled := pc.not_equal(names, "")).as_py():
            ids = pc.if_else(is_filled.fill_null(False), pc.binary_join_element_wise(ids, names, mark), ids)
    return ids


def key_of_trade_id(trade_id: str) -> str:
    """Without a colon, which would read as the start of the source."""
    return trade_id.replace("%", "%25").replace(":", "%3A")


def key_of_fill(time: datetime | None, price: float, account: str | None) -> str:
    """For a trade without an id: `143000@101.5`, by its UTC time and its entry, after any account."""
    clock = f"{time.hour:02d}{time.minute:02d}{time.second:02d}" if time else ""
    return in_account(f"{clock}@{price:.12g}", account)


def in_account(trade_key: str, account: str | None) -> str:
    return f"{key_of_trade_id(account)}/{trade_key}" if account else trade_key


def keys_of(rows: pa.Table) -> list[DecisionKey]:
    """Of rows of `decision_entries`."""
    keys = rows.select(DecisionKey._fields).to_pylist()
    return [DecisionKey._make(value or "" for value in key.values()) for key in keys]


def as_rows(keys: Iterable[DecisionKey]) -> pa.Table:
    """The columns by which decisions are found in a table."""
    schema = pa.schema({"decision_id": pa.string(), "date": pa.date32(), "ticker": pa.string()})
    return pa.Table.from_pylist([{"decision_id": key.id, **key._asdict()} for key in keys], schema)


def normalize_source(typed: str) -> str:
    return " ".join(typed.split())
