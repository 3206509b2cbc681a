"""Hit rate and signed alpha for each source, rating, ticker, regime and prompt version."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from reflection_assets.analysis.statistics import Clusters, block_weeks, calendar_weeks
from reflection_assets.home import Home
from reflection_assets.review.calls import CALL_TABLES, Calls, Grouping
from reflection_assets.review.upkeep import refresh_whole_table
from reflection_assets.storage.arrays import labels
from reflection_assets.storage.schemas.review import SCORECARDS
from reflection_assets.storage.tables import Summary
from reflection_assets.storage.threads import in_threads

GROUPINGS = ("all", "source", "rating", "ticker", "regime", "prompt_version")
_HEADLINE = ("decisions", "resolved", "pending", "scored", "hit_rate", "mean_signed_alpha")


def update_scorecards(home: Home) -> Summary:
    def compute(calls: Calls, now: int) -> tuple[pa.Table, Summary]:
        cards = score(calls, calls.decided_at <= now, calls.known_at <= now)
        return cards, cards.select(_HEADLINE).slice(0, 1).to_pylist()[0]

    return refresh_whole_table(home, SCORECARDS, CALL_TABLES, compute)


def score(calls: Calls, made: np.ndarray, known: np.ndarray, by: Sequence[str] = GROUPINGS) -> pa.Table:
    """Scorecards of the decisions marked as `made`. Those not marked as `known` are pending."""
    resolved = made & known
    scored = np.flatnonzero(resolved & (calls.won >= 0))
    blocks = calendar_weeks(calls.day[scored]) // block_weeks(calls.holding_days[scored])
    keys, won, alphas = calls.call_key[scored], calls.won[scored], calls.signed_alpha[scored]

    def cards(name: str) -> pa.Table:
        grouping = Grouping(np.zeros(len(made), np.int8), ("all",)) if name == "all" else calls.groups[name]
        size = len(grouping.names)
        decisions = np.bincount(grouping.codes[made], minlength=size)
        results = np.bincount(grouping.codes[resolved], minlength=size)
        clusters = Clusters(grouping.codes[scored], size, blocks, keys)
        hits, alpha = clusters.means(won), clusters.means(alphas)
        hit_low, hit_high = hits.share_interval()
        alpha_low, alpha_high = alpha.interval()
        rows = SCORECARDS.build(
            {
                "group_by": labels(np.zeros(size, int), [name]),
                "group": list(grouping.names),
                "decisions": decisions,
                "resolved": results,
                "pending": decisions - results,
                "scored": clusters.counts,
                "wins": np.bincount(grouping.codes[scored][won == 1], minlength=size),
                "hit_rate": hits.mean,
                "hit_rate_low": hit_low,
                "hit_rate_high": hit_high,
                "mean_signed_alpha": alpha.mean,
                "signed_alpha_low": alpha_low,
                "signed_alpha_high": alpha_high,
            }
        )
        return rows if name == "all" else rows.filter(decisions > 0)

    return pa.concat_tables(in_threads(cards, by))
