"""Tells rows that were pasted into a ledger twice from equal fills, which brokers do list."""

import numpy as np
import pyarrow as pa

from reflection_assets.decisions.imports.reading import REPEATED_ROWS, Reading

_SAME_FILL = ["ticker", "instrument", "source", "account", "date", "time", "side", "size", "price"]
_IDS = ["order_id", "trade_id", "position_before"]
_MAY_BE_PASTED = (
    "this row and its neighbours repeat earlier ones, and have no ids to tell if they are other fills; "
    "delete them or, if they are, move each beside its equal"
)


def drop_pasted(reading: Reading, table: pa.Table) -> None:
    """Skip the repeats that an id proves, and reject those that only look pasted.

    Equal fills stand together in an export. A pasted block repeats earlier rows after other moments.
    """
    fills = table.select([*_SAME_FILL, *_IDS]).to_pandas(date_as_object=False)[reading.accepted()]
    fill = fills.groupby([*_SAME_FILL, *_IDS], dropna=False, sort=False).ngroup()
    if fill.is_unique:
        return
    has_id = fills["order_id"].notna() | fills["trade_id"].notna()
    # An id that rows of different fills share is that of a position, or was rounded.
    is_own_id = fills["trade_id"].notna() & (
        fill.groupby([fills["trade_id"], fills["ticker"]]).transform("nunique") == 1
    )
    is_proven = is_own_id & fill.duplicated() & is_own_id[fills["trade_id"].notna()].all()

    moment = fills[["date", "time"]].assign(order=fills["order_id"].where(fills["time"].isna()))
    moment_code = moment.groupby([*moment], dropna=False, sort=False).ngroup()
    stretch = (moment_code != moment_code.shift()).cumsum()
    comes_again = stretch > stretch.groupby(fill).transform("first")
    block = (~comes_again).cumsum()[comes_again]
    is_pasted = (fill[comes_again].groupby(block).transform("nunique") > 1).reindex(
        fills.index, fill_value=False
    )

    is_repeat = np.zeros(len(table), bool)
    is_repeat[fills.index[is_proven | (is_pasted & has_id)]] = True
    reading.skip(REPEATED_ROWS, is_repeat)
    reading.reject("date", fills.index[is_pasted & ~has_id].to_numpy(), lambda _: _MAY_BE_PASTED)
