"""Says why a decision has no number yet.

The functions take the decisions as `placement` placed them on their sessions, and as `windows` measured them.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import pyarrow as pa

from reflection_assets.domain.calendars import LONG_WEEKEND_DAYS
from reflection_assets.domain.clock import DAY, from_day_number
from reflection_assets.domain.exchanges import CRYPTO, exchange_of
from reflection_assets.domain.terms import Reason, read_held_back
from reflection_assets.domain.tickers import names_no_listing
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.outcomes.returns.windows import Window

_Why = tuple[Reason, str]  # with the ticker and date behind it
_date = cache(from_day_number)


@dataclass(frozen=True)
class FeedStatus:
    """What is known of the price feed as a whole, which tells a delisted stock from a late feed."""

    errors: Mapping[str, str]  # by ticker
    # The days of the newest bars, benchmarks aside. Coins trade on, whatever becomes of stock prices.
    stocks_until: int
    coins_until: int
    odd_names: Sequence[str] = ()  # of files or series that may be a ticker with something added
    unknown: Sequence[str] | None = None  # if it is asked by ticker, those for which it had no bars

    def has_answered(self, ticker: str) -> bool:
        """Return whether the source was asked for a ticker without bars, and had none."""
        return self.unknown is None or ticker in self.unknown or names_no_listing(ticker)


def pending_columns(placed: Placement, window: Window, feed: FeedStatus, now: int) -> dict[str, pa.Array]:
    """Return the columns `reason` and `detail`, which are null for a resolved decision."""
    whys = [_why(placed, window, feed, now, row) for row in np.flatnonzero(~window.resolved).tolist()]
    place_in_whys = pa.array(np.cumsum(~window.resolved) - 1, mask=window.resolved)
    return {
        "reason": pa.array([reason.value for reason, _ in whys], pa.string()).take(place_in_whys),
        "detail": pa.array([detail for _, detail in whys], pa.string()).take(place_in_whys),
    }


def _why(placed: Placement, window: Window, feed: FeedStatus, now: int, row: int) -> _Why:
    """Return the reason why the decision in one row is pending, and a detail that names the cause."""
    if placed.is_held_back[row] and (placed.is_open[row] or window.has_closed[row]):
        return read_held_back(placed.decisions["held_back"][row].as_py())
    if placed.is_open[row]:
        has_price = placed.decisions["exit_price"][row].is_valid
        detail = "it has an exit price, but no exit date" if has_price else "it has no exit yet"
        return Reason.TRADE_OPEN, detail
    if not window.has_closed[row]:
        return Reason.WINDOW_OPEN, f"the exit session is {_date(window.exit_day[row])}"
    if np.isnan(window.stock.growth[row]):
        return _why_no_stock_return(placed, window, feed, now, row)
    benchmark = placed.benchmarks[placed.benchmark_code[row]]
    if np.isnan(window.benchmark.growth[row]) and window.needs_alpha[row]:
        if benchmark.ticker in feed.errors:
            return Reason.FEED_ERROR, feed.errors[benchmark.ticker]
        if not benchmark.has_bars and not feed.has_answered(benchmark.ticker):
            return Reason.NOT_FETCHED, f"no run has asked for the prices of the benchmark {benchmark.ticker}"
        if not benchmark.has_bars:
            return Reason.NO_BENCHMARK, f"the source has no prices for the benchmark {benchmark.ticker}"
        reason, missing = _missing_bar(window, window.benchmark.entry_price, row)
        day = missing if placed.shares_exchange[row] else benchmark.session[missing]
        return reason, f"the benchmark {benchmark.ticker} has no bar on {_date(day)}"
    is_stocks = not np.isnan(window.stock.suspect_day[row])
    if not is_stocks and np.isnan(window.benchmark.suspect_day[row]):
        return Reason.UNMATCHED_DIVIDENDS, _unmatched_dividends(placed, row)
    name = placed.ticker(row) if is_stocks else benchmark.ticker
    leg = window.stock if is_stocks else window.benchmark
    day = _date(leg.suspect_day[row])
    doubt = f"{name}'s close or fill on {day} may be on another scale"
    if is_stocks and placed.is_pick_on_namesake[row]:
        doubt = f"{name}'s close on {day} is far from the stated entry, and may be another coin's"
    return Reason.SUSPECT, f"{doubt}; if not, add to config.yaml: {vouching({name: [day]})}"


def _unmatched_dividends(placed: Placement, row: int) -> str:
    """Say which of a pick's ticker and its benchmark holds dividends that cannot be taken out."""
    names = placed.ticker(row), placed.benchmarks[placed.benchmark_code[row]].ticker
    with_dividends, without = names if placed.against_price_index[row] else names[::-1]
    return f"the only closes of {with_dividends} have dividends in them, and the index {without} has none"


def _why_no_stock_return(placed: Placement, window: Window, feed: FeedStatus, now: int, row: int) -> _Why:
    """Return the reason and the detail for a closed window in which the stock's own move is unknown."""
    ticker = placed.ticker(row)
    entry = window.entry_day[row]
    if entry == window.exit_day[row]:
        detail = f"it exits in its entry session, {_date(entry)}, so only fills can measure it"
        return Reason.EXIT_MISSING, detail
    if ticker in feed.errors:
        return Reason.FEED_ERROR, feed.errors[ticker]
    bar_days = placed.bars.days[placed.bars.known(ticker)]
    if not len(bar_days) and not feed.has_answered(ticker):
        return Reason.NOT_FETCHED, f"no run has asked for the prices of {ticker}"
    if not len(bar_days):
        return Reason.NO_PRICES, f"the source has no prices for {ticker}{_near_miss(ticker, feed)}"
    if entry < bar_days[0]:
        return Reason.NO_PRICES, f"{ticker}'s prices start on {_date(bar_days[0])}"
    reason, missing = _missing_bar(window, window.stock.entry_price, row)
    last = bar_days[-1]
    if missing <= last:
        return reason, f"{ticker} has no bar on {_date(missing)}"
    others_until = max(feed.stocks_until, feed.coins_until if exchange_of(ticker) is CRYPTO else 0)
    if min(others_until, now // DAY) >= max(missing, last + LONG_WEEKEND_DAYS + 1):
        return Reason.HISTORY_ENDED, f"{ticker}'s prices end on {_date(last)}, while others go on"
    return reason, f"{ticker} has no bar on {_date(missing)}; its prices end on {_date(last)}"


def _missing_bar(window: Window, entry_prices: np.ndarray, row: int) -> tuple[Reason, int]:
    """Return whether it is the entry or the exit that lacks a price, as a reason, and its day."""
    if np.isnan(entry_prices[row]):
        return Reason.ENTRY_MISSING, window.entry_day[row]
    return Reason.EXIT_MISSING, window.exit_day[row]


def _near_miss(ticker: str, feed: FeedStatus) -> str:
    """Return a hint if some file of prices is named nearly like the ticker, or else an empty text."""
    words = set(re.findall(r"[A-Z0-9]+", ticker))
    alike = [name for name in feed.odd_names if words <= set(re.findall(r"[A-Z0-9]+", name.upper()))]
    return f"; if {alike[0]} is meant, name its file {ticker}.csv" if alike else ""


def vouching(moves: Mapping[str, Sequence[date]]) -> str:
    """Return the line of config.yaml that vouches for these suspect moves. It can be added to any config."""
    listed = ", ".join(f"{ticker}: [{', '.join(map(str, days))}]" for ticker, days in moves.items())
    return f"prices: {{vouched: {{{listed}}}}}"
