"""What a stored fill gains from another export of it. The order in which they came plays no part."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.extra import read_extra, write_extra
from reflection_assets.decisions.ledger.terms import Shorts
from reflection_assets.storage.arrays import Values, codes_in, flags, numbers, with_column
from reflection_assets.storage.schemas.spec import TEXT

_LABELS = ("account", "currency", "order_id", "trade_id", "position_before", "effect", "origin_format")
_ANNOTATIONS = ("conviction", "target", "stop", "regime", "prompt_version")
_MONEY = ("fees", "fee_units", "value", "multiplier", "held_back")  # these only make sense together


def enriched(stored: pa.Table, twins: pa.Table, *, replace: bool) -> pa.Table:
    """Return the stored fills with what their twins add. With `replace`, what a twin states wins."""
    if not len(stored):
        return stored
    first, second = (twins, stored) if replace else (stored, twins)
    columns = {name: pc.coalesce(stored[name], twins[name]) for name in _LABELS}
    columns |= {name: pc.coalesce(first[name], second[name]) for name in (*_ANNOTATIONS, "stated_pnl")}
    columns["text"] = pc.if_else(pc.equal(first["text"], ""), second["text"], first["text"])
    columns["extra"] = _joined_extras(first["extra"], second["extra"])
    columns["is_partial"] = pc.and_(
        stored["is_partial"].fill_null(False), twins["is_partial"].fill_null(False)
    )
    rules = list(map(str, Shorts))
    is_more_lenient = codes_in(twins["shorts"], rules) > codes_in(stored["shorts"], rules)
    columns["shorts"] = pc.if_else(is_more_lenient, twins["shorts"], stored["shorts"])

    is_finer = _exactness(twins["time"]) > _exactness(stored["time"])
    columns |= {name: pc.if_else(is_finer, twins[name], stored[name]) for name in ("date", "time")}
    is_same_row = flags(pc.equal(stored["origin_file"], twins["origin_file"]))
    is_read_anew = is_same_row & (
        flags(stored["held_back"].is_valid()) | _differ(stored, twins, "multiplier")
    )
    is_mended = is_same_row & flags(twins["stated_pnl"].is_valid())
    columns["stated_pnl"] = pc.if_else(is_mended, twins["stated_pnl"], columns["stated_pnl"])
    wins = is_read_anew | _knows_more(twins, stored) | (replace & flags(twins["fees"].is_valid()))
    columns |= {name: pc.if_else(wins, twins[name], stored[name]) for name in _MONEY}
    for name, values in columns.items():
        stored = with_column(stored, name, values)
    return stored


def _differ(left: pa.Table, right: pa.Table, name: str) -> np.ndarray:
    return flags(pc.not_equal(left[name], right[name]))


def _exactness(times: Values) -> np.ndarray:
    microseconds = times.cast(pa.int64()).fill_null(0).to_numpy()
    return flags(times.is_valid()) * (1 + (microseconds % 60_000_000 > 0) + (microseconds % 1_000_000 > 0))


def _knows_more(one: pa.Table, other: pa.Table) -> np.ndarray:
    """Flag the fills whose money `one` states better. The first thing in which they differ decides."""

    def merits(fills: pa.Table) -> pd.DataFrame:
        fees = numbers(fills["fees"])
        return pd.DataFrame(
            {
                "agrees with its cash": flags(fills["value"].is_valid()),
                "is not held back": flags(fills["held_back"].is_null()),
                "has a multiplier": np.nan_to_num(numbers(fills["multiplier"]), nan=1) != 1,
                "knows its fees": ~np.isnan(fees),
                "lists more fees": np.nan_to_num(np.abs(fees)).round(9),
                # An export of rebates alone looks like one that writes its costs with a minus.
                "knows a rebate": fees < 0,
            },
            dtype=float,
        )

    lead = merits(one) - merits(other)
    return (lead.mask(lead == 0).bfill(axis="columns").iloc[:, 0] > 0).to_numpy()


def _joined_extras(first: Values, second: Values) -> Values:
    joined = pc.coalesce(first, second)
    differing = np.flatnonzero(flags(pc.not_equal(first, second)))
    if not len(differing):
        return joined
    texts = joined.to_pylist()
    for row in differing.tolist():
        own = read_extra(texts[row])
        added = {name: value for name, value in read_extra(second[row].as_py()).items() if name not in own}
        texts[row] = write_extra(own | added)
    return pa.array(texts, TEXT)
