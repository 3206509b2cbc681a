"""Says why a decision has no number yet."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import DAY, from_day_number
from reflection_assets.domain.exchanges import CRYPTO, exchange_of
from reflection_assets.domain.terms import Reason
from reflection_assets.outcomes.returns.windows import Picks, Window
from reflection_assets.storage.schemas.spec import TEXT

_LONG_WEEKEND_DAYS = 4


@dataclass(frozen=True)
class FeedStatus:
    errors: Mapping[str, str]
    # The newest bars of the source, benchmarks aside. Coins trade on, whatever becomes of stock prices.
    stocks_until: int
    coins_until: int


def explain(picks: Picks, window: Window, feed: FeedStatus) -> tuple[pa.Array, pa.Array]:
    """The columns `reason` and `detail`."""
    pending = np.flatnonzero(~window.resolved)
    explanations = [_explain(picks, window, feed, row) for row in pending.tolist()]
    positions = pa.array(np.cumsum(~window.resolved) - 1, mask=window.resolved)
    reasons = pa.array([reason.value for reason, _ in explanations], TEXT)
    return reasons.take(positions), pa.array([detail for _, detail in explanations], TEXT).take(positions)


@cache
def _on(day: int) -> str:
    return str(from_day_number(day))


def _explain(picks: Picks, window: Window, feed: FeedStatus, row: int) -> tuple[Reason, str]:
    entry, exit_ = int(window.entry_day[row]), int(window.exit_day[row])
    if window.known_at[row] > picks.now:
        return Reason.WINDOW_OPEN, f"the exit session is {_on(exit_)}"
    ticker, benchmark = picks.tickers[picks.rows[row]], picks.benchmarks[picks.benchmark_of[row]]

    if np.isnan(window.raw_return[row]):
        if entry == exit_:
            return (
                Reason.EXIT_MISSING,
                f"it exits in its entry session, {_on(entry)}, so only fills can measure it",
            )
        first, last = int(picks.grid.first_bar[picks.rows[row]]), int(picks.grid.last_bar[picks.rows[row]])
        missing = entry if np.isnan(window.entry_price[row]) else exit_
        if ticker in feed.errors:
            return Reason.FEED_ERROR, feed.errors[ticker]
        if last < 0:
            return Reason.NO_PRICES, f"the source has no prices for {ticker}"
        if entry < first:
            return Reason.NO_PRICES, f"{ticker}'s prices start on {_on(first)}"
        others = max(feed.stocks_until, feed.coins_until if exchange_of(ticker) is CRYPTO else 0)
        if last < missing and min(others, picks.now // DAY) >= max(missing, last + _LONG_WEEKEND_DAYS + 1):
            return Reason.HISTORY_ENDED, f"{ticker}'s prices end on {_on(last)}, while others go on"
        reason = Reason.ENTRY_MISSING if missing == entry else Reason.EXIT_MISSING
        ending = f"; its prices end on {_on(last)}" if last < missing else ""
        return reason, f"{ticker} has no bar on {_on(missing)}{ending}"

    if np.isnan(window.benchmark_return[row]):
        if benchmark.ticker in feed.errors:
            return Reason.FEED_ERROR, feed.errors[benchmark.ticker]
        if not benchmark.has_bars:
            return Reason.NO_PRICES, f"the source has no prices for the benchmark {benchmark.ticker}"
        missing = entry if np.isnan(window.benchmark_entry_price[row]) else exit_
        reason = Reason.ENTRY_MISSING if missing == entry else Reason.EXIT_MISSING
        day = missing if picks.shares_market[row] else int(benchmark.session[missing])
        return reason, f"the benchmark {benchmark.ticker} has no bar on {_on(day)}"

    name, day = ticker, int(window.suspect_day[row])
    if day < 0:
        name, day = benchmark.ticker, int(window.benchmark_suspect_day[row])
    return (
        Reason.SUSPECT,
        f"{name}'s close or fill on {_on(day)} may be on another scale; if not, see prices.vouched",
    )
