"""Adds to a stored fill what another export of it states. The order in which they came plays no part."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.columns import ANNOTATIONS, has, overwritten
from reflection_assets.decisions.ledger.terms import Shorts
from reflection_assets.decisions.merge import with_new_fields
from reflection_assets.storage.arrays import Values, codes_in, flags, numbers, with_column

_LABELS = ("account", "currency", "order_id", "trade_id", "position_before", "effect", "origin_format")
_MONEY = ("fees", "fee_units", "value", "multiplier", "held_back")  # these only make sense together


def enriched(stored: pa.Table, twins: pa.Table, *, replace: bool) -> pa.Table:
    """Return the stored fills with what their twins add. With `replace`, what a twin states wins."""
    if not len(stored):
        return stored
    first, second = (twins, stored) if replace else (stored, twins)
    columns = {name: pc.coalesce(stored[name], twins[name]) for name in _LABELS}
    columns |= {name: pc.coalesce(first[name], second[name]) for name in (*ANNOTATIONS, "stated_pnl")}
    columns["text"] = pc.if_else(pc.equal(first["text"], ""), second["text"], first["text"])
    columns["extra"], _ = with_new_fields(pc.coalesce(first["extra"], second["extra"]), second["extra"])
    columns["is_partial"] = pa.array(flags(stored["is_partial"]) & flags(twins["is_partial"]))
    rows = stored
    for name, values in columns.items():
        rows = with_column(rows, name, values)

    rules = list(map(str, Shorts))
    is_more_lenient = codes_in(twins["shorts"], rules) > codes_in(stored["shorts"], rules)
    rows = overwritten(rows, twins, ["shorts"], where=is_more_lenient)
    is_finer = _exactness(twins["time"]) > _exactness(stored["time"])
    rows = overwritten(rows, twins, ["date", "time"], where=is_finer)
    is_same_row = flags(pc.equal(stored["origin_file"], twins["origin_file"]))
    rows = overwritten(rows, twins, ["stated_pnl"], where=is_same_row & has(twins, "stated_pnl"))
    has_other_multiplier = flags(pc.not_equal(stored["multiplier"], twins["multiplier"]))
    is_read_anew = is_same_row & (has(stored, "held_back") | has_other_multiplier)
    wins = is_read_anew | _knows_more(twins, stored) | (replace & has(twins, "fees"))
    return overwritten(rows, twins, _MONEY, where=wins)


def _exactness(times: Values) -> np.ndarray:
    """Rank each time: 0 if it is missing, 1 in whole minutes, 2 in whole seconds, and 3 if it is finer."""
    microseconds = times.cast(pa.int64()).fill_null(0).to_numpy()
    return flags(times.is_valid()) * (1 + (microseconds % 60_000_000 > 0) + (microseconds % 1_000_000 > 0))


def _knows_more(one: pa.Table, other: pa.Table) -> np.ndarray:
    """Flag the fills whose money `one` states better. The first merit in which they differ decides."""
    merits = list(zip(_merits(one), _merits(other), strict=True))
    return np.select([own != rival for own, rival in merits], [own > rival for own, rival in merits], False)


def _merits(fills: pa.Table) -> Iterator[np.ndarray]:
    """Yield the signs that a fill's money is stated well, the weightiest first. Higher is better."""
    fees = numbers(fills["fees"])
    yield has(fills, "value")  # it agrees with its file's cash
    yield ~has(fills, "held_back")
    yield np.nan_to_num(numbers(fills["multiplier"]), nan=1) != 1
    yield ~np.isnan(fees)
    yield np.nan_to_num(np.abs(fees)).round(9)
    yield fees < 0  # an export of rebates alone looks like one that writes its costs with a minus
