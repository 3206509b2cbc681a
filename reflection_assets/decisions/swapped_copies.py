"""Refuses a copy of an imported file in which a spreadsheet has swapped the day and month of every date.

Such a copy has no date after the 12th, so only the stored trades can give it away.
"""

from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.errors import InputError
from reflection_assets.storage.tables import StoredTable
from reflection_assets.tabular.columns.swapped_dates import MONTHS, swapped


def refuse_swapped_copy(stored: StoredTable, label: str, incoming: pa.Table, price: str) -> None:
    """Raise InputError if most rows are stored ones of another file, but for a swap of day and month.

    `incoming` holds fills or trades for the table `stored`, and `price` names their column of prices.
    """
    same_trade = itemgetter("ticker", "instrument", "size", price)
    columns = ["ticker", "instrument", "size", price, "date", "origin_file", "origin_row"]
    sized = incoming.select(columns).filter(pc.field("size").is_valid())
    if not len(sized) or pc.max(pc.day(sized["date"])).as_py() > MONTHS:
        return
    rows = [row for row in sized.to_pylist() if row["date"] != swapped(row["date"])]
    days = pa.array({day for row in rows for day in (row["date"], swapped(row["date"]))}, pa.date32())
    others = stored.read(columns).filter(pc.field("date").isin(days) & (pc.field("origin_file") != label))
    files = {(same_trade(row), row["date"]): row["origin_file"] for row in others.to_pylist()}
    new = [row for row in rows if (same_trade(row), row["date"]) not in files]
    copies = [row for row in new if (same_trade(row), swapped(row["date"])) in files]
    if 2 * len(copies) > len(rows):
        first, day = copies[0], swapped(copies[0]["date"])
        other = files[same_trade(first), day]
        raise InputError(
            f"{label}, row {first['origin_row']}: its {first['ticker']} of {first['date']} is in {other} "
            f"too, dated {day}. One of the two files has its days and months swapped. If that is {other}, "
            f"run `remove --file {other}`, and import this one again."
        )
