"""Stand-ins for the rows of a ledger that change a position and cannot be read."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.decisions.ledger.terms import Effect
from reflection_assets.domain.terms import Reason
from reflection_assets.storage.arrays import dates, integers
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.tabular.sheet import trimmed

_OF_THE_BOOK = ["ticker", "instrument", "source", "account", "currency", "origin_file", "origin_format"]


def stand_ins(reading: Reading, fills: pa.Table) -> pa.Table:
    """Return a row of `fills` for each rejected row whose book is known. It holds back that book.

    `fills` has a row for each of the sheet's, rejected or not.
    """
    sheet = reading.sheet
    has_date = ~reading.has_fault("date")
    moves_nothing = reading.numbers(reading.columns["size"])[0] == 0
    rejected = np.flatnonzero(~reading.accepted() & ~reading.is_skipped() & ~moves_nothing)
    # For each stand-in, its row in the file, and the position of a row that names the same book.
    like = dict(zip(sheet.rows[rejected].tolist(), rejected.tolist(), strict=True)) | _broken_rows(reading)
    if not like or not has_date.any():
        return fills[:0]
    rows = np.array(list(like))
    places = np.array(list(like.values()))
    has_own_date = has_date[places] & (sheet.rows[places] == rows)
    days = integers(fills["date"])
    # A row without a date may be as early as the earlier of its neighbours.
    after = sheet.rows[has_date].searchsorted(rows).clip(max=has_date.sum() - 1)
    earliest = np.minimum(days[has_date][after], days[has_date][(after - 1).clip(0)])
    causes = [f"{sheet.label}, row {row} changes this position, and cannot be read" for row in like]
    columns = {
        **{name: fills[name].take(places) for name in _OF_THE_BOOK},
        "date": dates(np.where(has_own_date, days[places], earliest)),
        "time": fills["time"].take(pa.array(places, mask=~has_own_date)),
        "text": [""] * len(like),
        "effect": [Effect.UNREADABLE.value] * len(like),
        "held_back": list(map(Reason.INCOMPLETE.because, causes)),
        "origin_row": rows,
        "removed": [False] * len(like),
    }
    return FILLS.build(columns).filter(pc.field("ticker") != "")


def _broken_rows(reading: Reading) -> dict[int, int]:
    """Find the book of each row that could not be split into cells, by a symbol that other rows have too."""
    if not reading.sheet.broken or "ticker" not in reading.columns:
        return {}
    place_of = {typed: place for place, typed in enumerate(trimmed(reading["ticker"]).to_pylist()) if typed}
    found = {}
    for broken in reading.sheet.broken:
        cells = (cell.strip('" ') for cell in re.split(r"[,;\t|]", broken.content))
        if broken.row and (symbol := next((cell for cell in cells if cell in place_of), None)):
            found[broken.row] = place_of[symbol]
    return found
