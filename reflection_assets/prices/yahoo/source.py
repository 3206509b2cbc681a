"""Decides which prices are missing, fetches them, and keeps what arrives."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa

from reflection_assets.decisions.closes import closes_journal
from reflection_assets.decisions.lookup import rows_in_scope
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, day_number, from_day_number, seconds
from reflection_assets.domain.exchanges import benchmark_of
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import count
from reflection_assets.errors import DataFeedError
from reflection_assets.home import Home, Scope
from reflection_assets.prices.stitch import deliver, last_day, stitch
from reflection_assets.prices.store import PriceStore
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.tables import bucket_of

logger = logging.getLogger(__name__)

CLOSE_DELAY = 20 * 60  # Yahoo's quotes for some exchanges run this many seconds late
_LOOKBACK_DAYS = 270  # holds the sessions that a market context needs
_OVERLAP_DAYS = 14
_FREE_RETRIES = 3
_SAVE_EVERY = 32
_GIVE_UP_AFTER = 8  # failures in a row


@dataclass(frozen=True)
class _Need:
    first_day: int
    last_day: int
    is_benchmark: bool


def fetch_missing(home: Home, store: PriceStore, scope: Scope, *, refresh: bool) -> int:
    """Returns how many tickers were asked for. Raises DataFeedError if the feed is down altogether."""
    if store.state.get("source") != "yahoo":
        store.state |= {"source": "yahoo", "errors": {}}
    now = min(seconds(home.now()), int(time.time()) - CLOSE_DELAY)
    needs = _needs(home, scope, now)
    feed = _Feed(home, store, needs, now)
    lagging = _lagging(home, scope, feed.last_days)
    starts = {
        ticker: start
        for ticker in needs
        if (start := feed.start_day(ticker, refresh, ticker in lagging, bool(scope.tickers))) is not None
    }
    if not starts:
        return 0
    logger.info("Fetching prices for %s from Yahoo", count(len(starts), "ticker"))
    feed.fetch(starts)
    if not feed.got_bars:
        # One unknown ticker is no outage: a benchmark that answers shows that the feed is up.
        probe = next(ticker for ticker, need in needs.items() if need.is_benchmark)
        if probe not in starts:
            feed.fetch({probe: feed.last_days.get(probe, needs[probe].first_day) - _OVERLAP_DAYS})
    if not feed.got_bars:
        cause = next((store.errors[ticker] for ticker in starts if ticker in store.errors), None)
        cause = cause or "Yahoo returned no prices for any ticker, not even the benchmark"
        store.errors.update(dict.fromkeys(starts, cause) | store.errors)
        raise DataFeedError(
            f"{cause}. The picks stay pending. Run again later, or use local files (--prices)."
        )
    return len(starts)


def _needs(home: Home, scope: Scope, now: int) -> dict[str, _Need]:
    settings = home.settings.returns
    periods = ["holding_days", "logged_days"]
    rows = rows_in_scope(
        home.warehouse.table(DECISION_ENTRIES), scope, ["ticker", "date", "exit_date", *periods]
    )
    aggregates = [("date", "min"), *((name, "max") for name in ("date", "exit_date", *periods))]
    spans = {}
    for row in rows.group_by("ticker").aggregate(aggregates).to_pylist():
        longest = max(
            settings.holding_days, *settings.extra_horizons, *(row[f"{name}_max"] or 0 for name in periods)
        )
        last = calendar_of(row["ticker"]).session_after(day_number(row["date_max"]), longest + 1)
        spans[row["ticker"]] = (
            day_number(row["date_min"]),
            max(last, day_number(row["exit_date_max"] or row["date_max"])),
        )
    if scope.first_day is None:  # a ticker asked for by name is wanted up to today, picked or not
        spans |= {ticker: (spans.get(ticker, (now // DAY,))[0], now // DAY) for ticker in scope.tickers}
    closes = {
        row["ticker"]: row["exit_date"]
        for row in sorted(closes_journal(home).read(), key=lambda row: row["exit_date"])
    }
    needs: dict[str, _Need] = {}
    for ticker, (first, last) in spans.items():
        benchmark = benchmark_of(ticker, settings.benchmark, settings.benchmarks)
        for name in (ticker, benchmark):
            start = max(min(first, now // DAY) - _LOOKBACK_DAYS, 1)
            end = min(max(last, closes.get(ticker, 0)), calendar_of(name).last_closed(now))
            known = needs.get(name, _Need(start, end, False))
            needs[name] = _Need(
                min(start, known.first_day), max(end, known.last_day), known.is_benchmark or name == benchmark
            )
    return needs


def _lagging(home: Home, scope: Scope, last_days: dict[str, int]) -> set[str]:
    """Tickers whose history stops short of a window that has closed."""
    columns = ["ticker", "date", "benchmark", "reason", "due_at"]
    rows = rows_in_scope(home.warehouse.table(REALIZED_RETURNS), scope, columns).drop_null()
    return {
        ticker
        for row in rows.to_pylist()
        for ticker in (row["ticker"], row["benchmark"])
        if row["reason"] not in (Reason.WINDOW_OPEN, Reason.SUSPECT)
        and last_days.get(ticker, 0) < calendar_of(ticker).last_closed(seconds(row["due_at"]))
    }


class _Feed:
    def __init__(self, home: Home, store: PriceStore, needs: dict[str, _Need], now: int) -> None:
        self._home, self._store, self._needs, self._now = home, store, needs, now
        self._asked = store.state.setdefault("asked", {})
        self._failures_in_a_row = 0
        self.last_days = store.last_days()
        self.got_bars = False

    def start_day(self, ticker: str, refresh: bool, lagging: bool, by_name: bool) -> int | None:
        """From which day to fetch, or None if nothing is missing."""
        need, asked, last = self._needs[ticker], self._asked.get(ticker), self.last_days.get(ticker)
        if asked is None or asked["last"] != last or need.first_day < asked["from"]:
            return need.first_day
        if refresh:
            return asked["from"]
        # A delisted ticker is asked for less and less often, down to once a week.
        pause = min(3600 * 2 ** min(asked["misses"] - _FREE_RETRIES, 8), 7 * DAY)
        rested = by_name or asked["misses"] < _FREE_RETRIES or time.time() >= asked["at"] + pause
        if ticker in self._store.errors or (rested and (lagging or need.last_day > asked["through"])):
            return need.first_day if last is None else last - _OVERLAP_DAYS
        return None

    def fetch(self, starts: dict[str, int]) -> None:
        from reflection_assets.prices.yahoo import client as yahoo  # yfinance is slow to import

        yahoo.configure(self._home.warehouse.state_folder / "yfinance")

        def group(ticker: str) -> tuple[bool, int]:
            return not self._needs[ticker].is_benchmark, bucket_of(ticker)

        with ThreadPoolExecutor(self._home.settings.prices.max_concurrency) as pool:
            ordered = sorted(starts, key=group)
            for offset in range(0, len(ordered), _SAVE_EVERY):
                tickers = ordered[offset : offset + _SAVE_EVERY]
                replies = dict(
                    zip(tickers, pool.map(self._ask, tickers, map(starts.get, tickers)), strict=True)
                )
                for bucket, members in groupby(sorted(tickers, key=bucket_of), bucket_of):
                    histories = self._store.histories(bucket)
                    for ticker in members:
                        self._keep(histories, ticker, starts[ticker], replies[ticker])
                    self._store.write(bucket, histories)
                self._store.save()
                if len(ordered) > _SAVE_EVERY:
                    logger.info("Prices: %d of %d tickers", offset + len(tickers), len(ordered))

    def _ask(self, ticker: str, start: int) -> pa.Table | DataFeedError | None:
        from reflection_assets.prices.yahoo import client as yahoo

        if self._failures_in_a_row >= _GIVE_UP_AFTER:
            return DataFeedError(f"Yahoo kept failing, so {ticker} was left for a later run")
        try:
            rows = yahoo.fetch(ticker, from_day_number(start))
        except DataFeedError as error:
            self._failures_in_a_row += 1
            return error
        self._failures_in_a_row = 0
        return rows

    def _keep(
        self, histories: dict[str, pa.Table], ticker: str, start: int, reply: pa.Table | DataFeedError | None
    ) -> None:
        if isinstance(reply, DataFeedError):
            logger.warning("%s", reply)
            self._store.errors[ticker] = str(reply)
            return None
        calendar, asked = calendar_of(ticker), self._asked.get(ticker, {})
        earliest = min(start, asked.get("from", start))
        through = max(calendar.last_closed_day(self._now), last_day(histories.get(ticker)))
        delivery = None if reply is None else deliver(reply, through)
        if delivery:
            history, checked = stitch(histories.get(ticker), delivery)
            if not checked and start > earliest:
                return self._keep(histories, ticker, earliest, self._ask(ticker, earliest))
            if history.num_rows:
                histories[ticker] = history
        self.got_bars |= reply is not None
        last = last_day(histories.get(ticker)) or None
        self._store.errors.pop(ticker, None)
        self._asked[ticker] = {
            "from": earliest,
            "through": through,
            "last": last,
            "misses": asked.get("misses", 0) + 1 if last == self.last_days.get(ticker) else 0,
            "at": int(time.time()),
        }
        return None
