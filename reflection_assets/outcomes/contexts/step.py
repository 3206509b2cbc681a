"""Brings `market_contexts` up to date."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import NEVER
from reflection_assets.domain.exchanges import is_coin
from reflection_assets.domain.terms import REGIMES
from reflection_assets.outcomes.benchmarks import Benchmarks
from reflection_assets.outcomes.contexts.beta import Betas
from reflection_assets.outcomes.contexts.indicators import REPORTED, regime_codes
from reflection_assets.outcomes.contexts.market import MarketIndicators
from reflection_assets.outcomes.contexts.thesis_basis import thesis_bases
from reflection_assets.outcomes.contexts.thesis_horizon import thesis_horizons
from reflection_assets.outcomes.cutoffs import decision_cutoffs
from reflection_assets.outcomes.namesakes import is_namesakes_close
from reflection_assets.prices.bars import NO_BAR, Bars, at_bars, ticker_slices
from reflection_assets.runner import Run, WrittenPart
from reflection_assets.storage.arrays import dates, instants, integers, labels, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS
from reflection_assets.storage.tables import Summary

_DECISION_COLUMNS = ["decision_id", "ticker", "date", "time", "regime", "text", "entry"]


def update_contexts(run: Run) -> Summary:
    """Describe the market at each decision of the stale parts."""
    home, now = run.home, run.now
    benchmarks = Benchmarks(home, now)
    table = home.warehouse.table(MARKET_CONTEXTS)
    changed = []

    def write(bucket: int, parts: list[str]) -> dict[str, WrittenPart]:
        market = MarketIndicators(home, bucket, now)
        betas = Betas(market.bars, benchmarks)
        written = {}
        for part in parts:
            rows = home.warehouse.table(DECISION_ENTRIES).read_part(part, _DECISION_COLUMNS)
            changed.append(table.write_part(part, contexts_of(rows, market, now, betas)))
            cutoffs = decision_cutoffs(rows)
            next_decision = int(cutoffs[cutoffs > now].min(initial=NEVER))
            until = now + 1 if market.bars.holds_later_bars else next_decision
            written[part] = WrittenPart(since=now, until=until)
        return written

    run.update_parts(write, benchmarks.prices_behind)
    return {"rows": table.row_count(), "parts_written": sum(changed)}


def contexts_of(
    decisions: pa.Table, market: MarketIndicators, now: int, betas: Betas | None = None
) -> pa.Table:
    """Return the rows of `market_contexts` for some decisions of one bucket, which are grouped by ticker.

    One that is dated after `now` has no figures yet.
    """
    cutoffs = decision_cutoffs(decisions)
    spans = ticker_slices(decisions["ticker"])
    last, sound = market.last_bars(cutoffs, spans)
    is_namesakes = _after_a_namesakes_close(decisions, market.bars, spans, last)
    last = np.where(is_namesakes, NO_BAR, last)
    sound &= ~is_namesakes
    figures = market.figures(last, sound)
    if betas:
        figures["beta"] = betas.at(np.where(sound, last, NO_BAR), cutoffs, spans)
    for column in figures.values():
        column[cutoffs > now] = np.nan
    columns = {
        "decision_id": decisions["decision_id"],
        "decided_at": instants(cutoffs),
        "bar_date": dates(np.nan_to_num(figures["bar_day"]), ~np.isnan(figures["bar_day"])),
        "regime": pc.coalesce(decisions["regime"], labels(regime_codes(figures), REGIMES)),
        **{name: figures[name] for name in (*REPORTED, "beta") if name in figures},
        "thesis_basis": thesis_bases(decisions["text"]),
        "thesis_horizon": thesis_horizons(decisions["text"]),
    }
    return MARKET_CONTEXTS.build(columns)


def _after_a_namesakes_close(
    decisions: pa.Table, bars: Bars, spans: Mapping[str, slice], last: np.ndarray
) -> np.ndarray:
    """Flag the decisions whose entry price shows that their `last` bar is another listing's.

    The exit is no evidence here: it was not known at the decision.
    """
    found = np.zeros(len(decisions), bool)
    if decisions["entry"].null_count == len(decisions):
        return found
    entry = numbers(decisions["entry"])
    days = integers(decisions["date"])
    closes = at_bars(bars.closes, last)
    lists_splits = ~np.isnan(at_bars(bars.splits, last))
    for ticker, rows in spans.items():
        # A broker may have restated the price for later splits already, so the lower reading counts.
        quotes = np.minimum(entry[rows], entry[rows] / bars.split_factors(ticker, days[rows]))
        found[rows] = is_namesakes_close(
            quotes, closes[rows], is_coin=is_coin(ticker), lists_splits=lists_splits[rows]
        )
    return found
