"""What tells one decision from another. Its id is made here, and nothing takes an id apart again."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc


class DecisionKey(NamedTuple):
    """What tells one decision from another.

    `trade_key` tells apart the trades of one day, and `instrument` names an option or a future.
    """

    date: date
    ticker: str
    source: str = ""
    trade_key: str = ""
    instrument: str = ""

    @property
    def id(self) -> str:
        """The key as text: `2024-05-10:NVDA`, then `#trade_key` and `:source` if it has them.

        An option or a future has its own name in the place of the ticker. The spelling is frozen, because
        users store ids.
        """
        trade = f"#{self.trade_key}" if self.trade_key else ""
        source = f":{self.source}" if self.source else ""
        return f"{self.date}:{self.instrument or self.ticker}{trade}{source}"

    @property
    def plain(self) -> "DecisionKey":
        """The key that all decisions of one date, ticker and source share."""
        return DecisionKey(self.date, self.ticker, self.source)


def decision_ids(columns: Mapping[str, pa.Array]) -> pa.Array:
    """Return `DecisionKey.id` for each row of these columns."""
    return _ids(columns, pc.coalesce(columns["instrument"], columns["ticker"]), columns["trade_key"])


def plain_ids(columns: Mapping[str, pa.Array]) -> pa.Array:
    """Return the ids that these decisions would have without their trade keys and instruments."""
    return _ids(columns, columns["ticker"], None)


def _ids(columns: Mapping[str, pa.Array], symbols: pa.Array, trade_keys: pa.Array | None) -> pa.Array:
    """Join each row's date, symbol, trade key and source into an id."""
    ids = pc.binary_join_element_wise(columns["date"].cast(pa.string()), symbols, ":")
    for mark, names in {"#": trade_keys, ":": columns["source"]}.items():
        if names is not None and pc.any(is_filled := pc.not_equal(names, "")).as_py():
            ids = pc.if_else(is_filled.fill_null(False), pc.binary_join_element_wise(ids, names, mark), ids)
    return ids


def key_of_trade_id(trade_id: str) -> str:
    """Return the trade key for a trade's id. A colon is escaped, as it would read as the source's start."""
    return trade_id.replace("%", "%25").replace(":", "%3A")


def key_of_prompt(version: str) -> str:
    """Return the trade key for a pick that another prompt version made too, as in `prompt=v2`."""
    return f"prompt={key_of_trade_id(version)}"


def key_of_fill(time: datetime | None, price: float, account: str | None) -> str:
    """Return the trade key for a trade without an id.

    It is the UTC time and the entry price, as in `143000@101.5`, after any account.
    """
    clock = f"{time.hour:02d}{time.minute:02d}{time.second:02d}" if time else ""
    return in_account(f"{clock}@{price:.12g}", account)


def in_account(trade_key: str, account: str | None) -> str:
    """Put the account, if there is one, before a trade key."""
    return f"{key_of_trade_id(account)}/{trade_key}" if account else trade_key


def keys_of(rows: pa.Table) -> list[DecisionKey]:
    """Return the key of each of these rows of `decision_entries`."""
    keys = rows.select(DecisionKey._fields).to_pylist()
    return [DecisionKey._make(value or "" for value in key.values()) for key in keys]


def as_rows(keys: Iterable[DecisionKey]) -> pa.Table:
    """Turn keys into the columns by which decisions are found in a table."""
    schema = pa.schema({"decision_id": pa.string(), "date": pa.date32(), "ticker": pa.string()})
    return pa.Table.from_pylist([{"decision_id": key.id, **key._asdict()} for key in keys], schema)


def normalize_source(typed: str) -> str:
    """Return a source's name trimmed, with single spaces between its words."""
    return " ".join(typed.split())
