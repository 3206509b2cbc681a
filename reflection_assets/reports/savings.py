"""Was it worth heeding? What skipping each call that a finding had warned of would have saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from polars import col

from reflection_assets.calls.spreads import with_spreads_scored_once
from reflection_assets.calls.stored import with_stored
from reflection_assets.domain.terms import ALPHA
from reflection_assets.domain.wording import count, round_money, size_in_percent
from reflection_assets.findings.rules import Kind
from reflection_assets.findings.sentences import is_money
from reflection_assets.home import Home
from reflection_assets.stats.blocks import block_of, block_weeks
from reflection_assets.stats.means import means_by
from reflection_assets.storage.schemas.findings import FINDING_CALLS

_UNITS_TOLD = 3
_NOTHING_TO_HEED = "No finding had warned of any call that has closed, so there was nothing to heed."


@dataclass(frozen=True)
class Heeding:
    """The columns of `memory_evaluations` that judge the findings. Its schema describes each."""

    saved: float | None = None
    saved_low: float | None = None
    saved_high: float | None = None
    saved_unit: str | None = None
    skipped: int = 0
    heeding: str = _NOTHING_TO_HEED


def with_warnings(home: Home, calls: pl.DataFrame) -> pl.DataFrame:
    """Add `was_warned` to a frame of calls: whether a finding had warned of the call when it was made."""
    if not home.warehouse.table(FINDING_CALLS).row_count():
        return calls.with_columns(was_warned=False)
    was_warned = col("finding_kind").eq_missing(Kind.AVOID.value)
    return with_stored(home, calls, ["finding_kind"]).with_columns(was_warned=was_warned)


def evaluate_heeding(calls: pl.DataFrame) -> Heeding:
    """Judge the warnings by the closed ones among some calls `with_warnings`.

    Units are never added. The figures are in the commonest one, and the text also gives the next few.
    """
    warned = with_spreads_scored_once(calls).filter("was_warned", col("gain").is_not_null())
    if warned.is_empty():
        return Heeding()
    warned = warned.with_columns(block=block_of(col("date"), block_weeks(warned["holding_days"])))
    means = means_by(warned, col("unit"), -col("gain")).sort("calls", descending=True, maintain_order=True)
    main = means.with_columns(col("mean", "low", "high") * col("calls")).row(0, named=True)
    heeding = " ".join(map(_sentence, means.head(_UNITS_TOLD).to_dicts()))
    return Heeding(main["mean"], main["low"], main["high"], main["group"], main["calls"], heeding)


def _sentence(saving: Mapping[str, Any]) -> str:
    """Word the saving in one unit. Money is told in all, and a percentage for each call."""
    unit, calls = saving["group"], saving["calls"]

    def size(mean: float) -> str:
        return round_money(mean * calls, unit) if is_money(unit) else size_in_percent(mean)

    def effect(mean: float) -> str:
        return f"{'cost' if mean < 0 else 'saved'} {size(mean)}"

    skipped = count(calls, "closed trade" if is_money(unit) else "closed call")
    each = "" if is_money(unit) else " of alpha on each" if unit == ALPHA else " on each"
    opening = f"Skipping the {skipped} that a finding had warned of would have {effect(saving['mean'])}{each}"
    low, high = saving["low"], saving["high"]
    if low is None or high is None:
        return f"{opening}. It takes calls from more weeks to tell that from luck."
    if low * high > 0:
        least, most = sorted([low, high], key=abs)
        return f"{opening} (likely between {size(least)} and {size(most)})."
    likely = f"likely between {size(low)} lost and {size(high)} saved"
    return f"{opening}. That could be luck: the effect is {likely}."
