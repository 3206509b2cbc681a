"""Tells rows that were pasted into an export twice from equal fills and trades, which brokers do list."""

import pandas as pd
import pyarrow as pa

from reflection_assets.decisions.imports.sheet_reader import REPEATED_ROWS, Reading

_OF_A_ROW = ["ticker", "instrument", "source", "account", "date", "time", "size", "trade_id"]
_OF_A_FILL = [*_OF_A_ROW, "side", "price", "order_id", "position_before"]
_OF_A_TRADE = [*_OF_A_ROW, "entry", "exit_date", "exit_time", "exit_price"]
_MAY_BE_PASTED = (
    "this row and its neighbours repeat earlier ones, and have no ids to tell if they are other fills; "
    "delete them or, if they are, move each beside its equal"
)


def drop_pasted(reading: Reading, table: pa.Table) -> None:
    """Skip the repeats that ids prove, and reject those that only look pasted."""
    names = _OF_A_FILL if "side" in table.column_names else _OF_A_TRADE
    rows = table.select(names).to_pandas(date_as_object=False)[reading.accepted()]
    for name in rows.columns.intersection(["time", "exit_time"]):  # one of the copies may lack its seconds
        rows[name] = rows[name].dt.floor("min")
    content = rows.groupby(names, dropna=False, sort=False).ngroup()
    if content.is_unique:
        return
    ids = rows["trade_id"].fillna(rows["order_id"]) if "order_id" in rows else rows["trade_id"]
    is_pasted = _repeats_a_block(rows, content, ids)
    is_proven = _repeats_own_id(rows, content) | (ids.notna() & (is_pasted | _has_all_twice(content)))
    reading.skip(REPEATED_ROWS, reading.sheet.flags_at(rows.index[is_proven]))
    reading.reject("date", reading.sheet.flags_at(rows.index[is_pasted]), _MAY_BE_PASTED, quotes_cell=False)


def _repeats_own_id(rows: pd.DataFrame, content: pd.Series) -> pd.Series:
    """Flag the rows that repeat an earlier one, id and all.

    An id that rows of different fills share is that of a position, or was rounded, and proves nothing.
    """
    are_own_ids = (content.groupby([rows["trade_id"], rows["ticker"]]).nunique() == 1).all()
    return rows["trade_id"].notna() & content.duplicated() & are_own_ids


def _repeats_a_block(rows: pd.DataFrame, content: pd.Series, ids: pd.Series) -> pd.Series:
    """Flag the rows of a block that looks pasted.

    Equal rows stand together in an export. A pasted block repeats earlier ones after other moments.
    """
    moment = rows[rows.columns.intersection(["date", "time", "exit_time"])]
    moment = moment.assign(id=ids.where(rows["time"].isna()))
    moment_code = moment.groupby([*moment], dropna=False, sort=False).ngroup()
    stretch = (moment_code != moment_code.shift()).cumsum()
    copy_number = content.groupby([content, stretch]).cumcount()  # a block may end between equal rows
    comes_again = pd.concat([content, copy_number], axis=1).duplicated()
    block = (~comes_again).cumsum()[comes_again]
    is_varied = content[comes_again].groupby(block).transform("nunique") > 1
    return is_varied.reindex(rows.index, fill_value=False)


def _has_all_twice(content: pd.Series) -> pd.Series:
    """Flag the second copies in a file that was pasted under itself, and then sorted."""
    counts = content.value_counts()
    return content.duplicated() & (len(counts) > 1) & (counts == 2).all()


def drop_outdated_parts(reading: Reading, fills: pa.Table) -> None:
    """Skip the row of a partly filled order, where another row says how much of it was filled in the end."""
    if not fills["is_partial"].to_numpy().any():
        return
    orders = fills.select(["ticker", "account", "order_id", "size", "is_partial"]).to_pandas()
    filled_in_all = orders["size"].mask(orders["is_partial"] | ~reading.accepted())
    whole = filled_in_all.groupby([orders["ticker"], orders["account"].fillna(""), orders["order_id"]])
    is_outdated = orders["is_partial"] & (orders["size"] < whole.transform("max"))
    reading.skip(REPEATED_ROWS, is_outdated.to_numpy())
