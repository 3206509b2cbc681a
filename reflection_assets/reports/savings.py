"""Was it worth heeding? What skipping each call that a finding had warned of would have saved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from reflection_assets.calls import statistics
from reflection_assets.domain.terms import ALPHA
from reflection_assets.domain.wording import count, round_money, size_in_percent
from reflection_assets.findings.sentences import is_money
from reflection_assets.reports.phrases import measured

if TYPE_CHECKING:
    import pandas as pd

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


def evaluate_heeding(calls: pd.DataFrame) -> Heeding:
    """Judge the warnings by the closed calls of `load_judged_calls`.

    Units are never added. The figures are in the commonest one, and the text also gives the next few.
    """
    warned = calls[calls["warned_gain"].notna() & calls["known_at"].notna()]
    if warned.empty:
        return Heeding()
    weeks = statistics.calendar_weeks(warned["date"])
    savings = warned[["call"]].assign(
        group=warned["warned_unit"].astype(str),
        value=-warned["warned_gain"],
        block=weeks // statistics.block_weeks(warned["holding_days"]),
    )
    means = statistics.clustered_means(savings)
    means["low"], means["high"] = statistics.t_interval(means)
    means = means.sort_values("calls", ascending=False, kind="stable")
    sentences = [_sentence(unit, row) for unit, row in means[:_UNITS_TOLD].iterrows()]
    main = means.iloc[0]
    return Heeding(
        saved=float(main["mean"] * main["calls"]),
        saved_low=measured(main["low"] * main["calls"]),
        saved_high=measured(main["high"] * main["calls"]),
        saved_unit=main.name,
        skipped=int(main["calls"]),
        heeding=" ".join(sentences),
    )


def _sentence(unit: str, saving: pd.Series) -> str:
    """Money is told in all, and a percentage for each call, since a sum of percentages means little."""
    calls = int(saving["calls"])

    def size(mean: float) -> str:
        return round_money(mean * calls, unit) if is_money(unit) else size_in_percent(mean)

    def effect(mean: float) -> str:
        return f"{'cost' if mean < 0 else 'saved'} {size(mean)}"

    skipped = count(calls, "closed trade" if is_money(unit) else "closed call")
    each = "" if is_money(unit) else " of alpha on each" if unit == ALPHA else " on each"
    opening = f"Skipping the {skipped} that a finding had warned of would have {effect(saving['mean'])}{each}"
    low, high = measured(saving["low"]), measured(saving["high"])
    if low is None or high is None:
        return f"{opening}. It takes calls from more weeks to tell that from luck."
    if low * high > 0:
        least, most = sorted([low, high], key=abs)
        return f"{opening} (95% interval {size(least)} to {size(most)})."
    return f"{opening}. That could be luck: the 95% interval is from {size(low)} lost to {size(high)} saved."
