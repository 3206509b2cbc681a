"""Refuses a file whose trades are stored already, with their days and months the other way round.

A spreadsheet may have swapped them in either copy. If it changed every date, only the other copy shows it.
"""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.sheet_reader import ReadPicks
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.tabular.columns.swapped_dates import MONTHS

_FEWEST_PRICES = 2  # that must come again, since one purchase may well be repeated a month later


def refuse_swapped_copy(home: Home, label: str, read: ReadPicks) -> None:
    """Raise InputError if most rows of the file, or of a stored file, are the other's with swapped dates.

    `read` holds the file's fills or trades. Only the dates that a swap would change count.
    """
    if read.fills is None:
        table, incoming, prices = home.warehouse.table(DECISION_ENTRIES), read.rows, ["entry", "exit_price"]
    else:
        table, incoming, prices = home.warehouse.table(FILLS), read.fills, ["price"]
    if not table.row_count():
        return
    same_trade = ["ticker", "instrument", "size", *prices, "year"]
    columns = ["ticker", "instrument", "size", *prices, "date", "origin_file", "origin_row"]
    arriving, stored = _swappable(incoming.select(columns)), _swappable(table.read(columns))
    key, swapped_key = [*same_trade, "month", "day"], [*same_trade, "day", "month"]
    arriving_keys, stored_keys = (pd.MultiIndex.from_frame(rows[key]) for rows in (arriving, stored))
    new = arriving[~arriving_keys.isin(stored_keys)]
    others = stored[~stored_keys.isin(arriving_keys)].drop_duplicates(key)
    copies = new.merge(others, left_on=key, right_on=swapped_key, suffixes=("", "_stored"))
    if len(copies) * len(prices) < _FEWEST_PRICES:
        return
    first = copies.iloc[0]
    other = first["origin_file_stored"]
    if 2 * len(copies) > min(len(arriving), (stored["origin_file"] == other).sum()):
        raise InputError(
            f"{label}, row {first['origin_row']}: its {first['ticker']} of {first['date']} is stored "
            f"already, from {other}, with the date {first['date_stored']}. One of them has days and months "
            f"swapped. If it is the stored one, run `remove --file {other}`, and import this file again."
        )


def _swappable(rows: pa.Table) -> pd.DataFrame:
    """Return the rows with a size whose day could be another month, with their `year`, `month` and `day`."""
    for name, part in {"year": pc.year, "month": pc.month, "day": pc.day}.items():
        rows = rows.append_column(name, part(rows["date"]))
    day = pc.field("day")
    swappable = rows.filter(pc.field("size").is_valid() & (day <= MONTHS) & (day != pc.field("month")))
    return swappable.to_pandas().fillna({"instrument": ""})
