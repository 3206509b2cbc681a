"""Reads the horizon that a thesis states, as in `Time Horizon: 3-6 months`."""

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.arrays import Values
from reflection_assets.storage.schemas.spec import COUNT

_SESSIONS = {"day": 1, "session": 1, "week": 5, "month": 21, "quarter": 63, "year": 252}
# The first span on the line, and of a range its lower end.
_HORIZON = (
    r"(?im)^[ \t*_#-]{0,8}(?:(?:time|investment) )?(?:horizon|time ?frame|holding period)"
    r"[ *_]{0,4}:[^\n]{0,80}?"
    rf"\b(?P<number>\d{{1,3}})\+?(?: ?(?:-|–|to) ?\d{{1,3}}\+?)?"
    rf"[ -](?:trading )?(?P<unit>{'|'.join(_SESSIONS)})"
)


def thesis_horizons(texts: Values) -> Values:
    """Return the shortest horizon that each text allows, in sessions, or null where it states none."""
    distinct = pc.unique(texts)
    found = pc.extract_regex(distinct, _HORIZON)
    unit = pc.index_in(pc.utf8_lower(pc.struct_field(found, "unit")), pa.array(_SESSIONS))
    sessions = pc.multiply(
        pc.struct_field(found, "number").cast(COUNT), pa.array(_SESSIONS.values(), COUNT).take(unit)
    )
    return sessions.take(pc.index_in(texts, distinct))
