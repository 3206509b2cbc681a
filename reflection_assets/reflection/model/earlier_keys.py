"""Finds the replies that were paid for before release 0.3, which measures some calls otherwise.

That release gave coins another benchmark, took dividends and unspanned hours out of alpha, and judges wins
by alpha. All three are part of a reply's key, and a home must not pay again for a change that was ours.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from reflection_assets.domain.benchmarks import BITCOIN
from reflection_assets.reflection.model.validation import percentages_in

# A figure that was cited to two decimals, such as 1.25%, may have been shown as 1.2% or as 1.3%.
_NUDGE = 0.00004


def as_once_measured(call: Mapping[str, Any], reply: str, usual_benchmark: str) -> Iterator[dict[str, Any]]:
    """Yield the call with each benchmark, alpha and win that it may have had when `reply` was written.

    The decision, its thesis, its return and its P&L stay as they are, so a change in any of them still
    needs a new reply. The alpha of that time is among the reply's figures, since a reply had to cite it.
    """
    benchmarks = {call["benchmark"]}
    if call["benchmark"] == BITCOIN:
        benchmarks.add(usual_benchmark)
    alphas: set[float | None] = {None}
    for size, sign, nudge in product(percentages_in(reply), (1, -1), (_NUDGE, -_NUDGE)):
        alphas.add(round(sign * size + nudge, 3))
    for benchmark, alpha, won in product(benchmarks, alphas, (True, False, None)):
        yield {**call, "benchmark": benchmark, "cited_alpha": alpha, "won": won}
