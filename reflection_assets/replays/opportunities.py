"""Measures every pair of a ticker and a date once, since what the stock did depends on no answer."""

from collections import Counter
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.domain.benchmarks import priced_tickers
from reflection_assets.domain.clock import from_day_number
from reflection_assets.domain.keys import DecisionKey
from reflection_assets.errors import DataFeedError
from reflection_assets.home import Home, Scope
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.outcomes.unstored import measure_unstored
from reflection_assets.pipeline.runs import require_prices, run_steps
from reflection_assets.pipeline.steps import PRICES
from reflection_assets.prices.renames import price_table
from reflection_assets.prices.store import PriceStore
from reflection_assets.reference.benchmarks import settings_with_benchmarks
from reflection_assets.replays.plan import Plan
from reflection_assets.storage.arrays import flags, integers, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.tables import bucket_of, part_name

_HISTORY_DAYS = 730  # fetched before the first date, for a picker's own indicators


class Opportunities:
    """The pairs of a ticker and a date that can be measured, with their returns and their markets.

    Rows are in the order in which a home stores decisions. A *place* is a position in them.
    """

    def __init__(self, home: Home, plan: Plan) -> None:
        self._home = home
        self.markets = LiveMarkets(home)
        scope = Scope(tuple(plan.tickers), history_from=plan.first_day - _HISTORY_DAYS)
        run_steps(home, [PRICES], scope=scope)
        rules = settings_with_benchmarks(home).returns
        needed = [
            name for one in plan.tickers for name in priced_tickers(one, rules.benchmark, rules.benchmarks)
        ]
        # A named ticker without prices may be mistyped. One of the home's own is delisted, and left out.
        failed = PriceStore(home).errors
        require_prices(home, *(name for name in needed if name in failed or not plan.is_default))
        self._history = cache(self._read_history)
        buckets = sorted(set(map(bucket_of, plan.tickers)))
        measured = [measure_unstored(home, self.markets, _as_buys(plan, bucket)) for bucket in buckets]
        returns = pa.concat_tables(tables[REALIZED_RETURNS] for tables in measured)
        contexts = pa.concat_tables(tables[MARKET_CONTEXTS] for tables in measured)
        is_usable = flags(pc.and_(returns["raw_return"].is_valid(), contexts["bar_date"].is_valid()))
        if not is_usable.any():
            reasons = Counter(returns["reason"].fill_null("no earlier bar").to_pylist())
            listed = ", ".join(f"{number:,} {reason}" for reason, number in reasons.most_common())
            remedy = "Choose dates that the prices cover."
            raise DataFeedError(f"No opportunity can be measured ({listed}). {remedy}")
        as_stored = np.concatenate(list(rows_by_part(returns).values()))
        order = as_stored[is_usable[as_stored]]
        self.returns = returns.take(order).combine_chunks()
        self.contexts = contexts.take(order).combine_chunks()
        self.unmeasured = len(returns) - len(order)
        self.tickers: list[str] = self.returns["ticker"].to_pylist()
        self.days = integers(self.returns["date"])
        # The return stands in for a ticker that has no alpha, such as BTC-USD.
        self.alpha = numbers(pc.coalesce(self.returns["alpha"], self.returns["raw_return"]))
        self.by_date: dict[date, list[int]] = {}  # the places of each date, both in order
        for place in np.lexsort((self.tickers, self.days)).tolist():
            self.by_date.setdefault(from_day_number(self.days[place]), []).append(place)

    def prices_before(self, place: int) -> pd.DataFrame:
        """Return the bars before an opportunity, as a copy that holds no later bar and may be changed."""
        days, bars = self._history(self.tickers[place])
        return bars.iloc[: days.searchsorted(self.days[place])].copy()

    def _read_history(self, ticker: str) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the day numbers of a ticker's bars, and the bars."""
        rows = price_table(self._home).read_part(part_name(bucket_of(ticker)))
        rows = rows.filter(pc.field("ticker") == ticker)
        return integers(rows["date"]), rows.to_pandas()


def _as_buys(plan: Plan, bucket: int) -> pa.Table:
    """Return the opportunities of one bucket's tickers as Buy calls, in rows of `decision_entries`."""
    tickers = [ticker for ticker in plan.tickers if bucket_of(ticker) == bucket]
    keys = [DecisionKey(from_day_number(day), ticker) for ticker in tickers for day in plan.days[ticker]]
    rows = ({"decision_id": key.id, "rating": "Buy", "text": "", **key._asdict()} for key in keys)
    return DECISION_ENTRIES.from_rows(rows)
