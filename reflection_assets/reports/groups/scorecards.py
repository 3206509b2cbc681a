"""Hit rate and signed alpha for each source, rating, ticker, regime and prompt version."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from reflection_assets.calls.statistics import (
    block_weeks,
    calendar_weeks,
    clustered_means,
    t_interval,
    wilson_interval,
)
from reflection_assets.reports.frame import load_calls
from reflection_assets.reports.upkeep import calls_now
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.review import SCORECARDS, amount_rows
from reflection_assets.storage.tables import WHOLE, Summary
from reflection_assets.storage.threads import in_threads

if TYPE_CHECKING:
    import pandas as pd

GROUPINGS = ("all", "source", "rating", "ticker", "regime", "prompt_version")
_HEADLINE = ("decisions", "resolved", "pending", "scored", "hit_rate", "mean_signed_alpha", "pnl")


def update_scorecards(run: Run) -> Summary:
    """Brings the table up to date, and gives the figures of all decisions together."""
    cards = score(calls_now(run, load_calls(run.home)))
    is_written = run.home.warehouse.table(SCORECARDS).write({WHOLE: cards})
    overall, counts = cards[:1].to_pylist()[0], {"rows": len(cards), "written": len(cards) * is_written}
    return {name: overall[name] for name in _HEADLINE} | counts


def score(calls: pd.DataFrame, groupings: Sequence[str] = GROUPINGS) -> pa.Table:
    """The scorecards of the groups in each of these columns. `all` is one group, even without decisions."""
    length = block_weeks(calls["holding_days"][calls["won"].notna()])
    calls = calls.assign(block=calendar_weeks(calls["date"]) // length, all=0)
    return pa.concat_tables(in_threads(lambda grouping: _cards(calls, grouping), groupings))


def _cards(calls: pd.DataFrame, grouping: str) -> pa.Table:
    from reflection_assets.reports.frame import pnl_by_group

    # By number: pandas cannot line up an empty index of many categories with a full one.
    numbers, names = calls[grouping].factorize(sort=True)
    groups = calls.groupby(numbers)
    cards = groups.size().to_frame("decisions")
    cards["resolved"] = groups["known_at"].count()
    cards["pending"] = cards["decisions"] - cards["resolved"]
    cards["scored"] = groups["won"].count()
    cards["wins"] = groups["won"].sum()
    if grouping == "all":
        cards = cards.reindex([0], fill_value=0)

    clusters = calls[["block", "call"]].assign(group=numbers)
    hits = clustered_means(clusters.assign(value=calls["won"]))
    cards["hit_rate"] = hits["mean"]
    cards["hit_rate_low"], cards["hit_rate_high"] = wilson_interval(hits)
    alphas = clustered_means(clusters.assign(value=calls["signed_alpha"]))
    cards["mean_signed_alpha"] = alphas["mean"]
    cards["signed_alpha_low"], cards["signed_alpha_high"] = t_interval(alphas)

    profits = pnl_by_group(calls, [numbers])
    pnl = [amount_rows(profits.get((number,), {})) for number in cards.index]
    names = ["all"] if grouping == "all" else names.tolist()
    return SCORECARDS.build({"group_by": [grouping] * len(cards), "group": names, **cards, "pnl": pnl})
