"""Asks a feed only for the bars that are missing, and stores what arrives.

A *feed* is a source of prices that is asked by ticker, such as Yahoo or a team's own function.
"""

import logging
import time
from abc import abstractmethod
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import ClassVar, TypeAlias

import pyarrow as pa

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, from_day_number, seconds
from reflection_assets.domain.wording import count
from reflection_assets.errors import DataFeedError
from reflection_assets.home import Scope
from reflection_assets.prices.needs import lagging_tickers, needed_prices
from reflection_assets.prices.source import PriceSource
from reflection_assets.prices.stitch import last_day, stitch
from reflection_assets.prices.store import Histories, PriceStore
from reflection_assets.storage.stamps import Due
from reflection_assets.storage.state import StateFile
from reflection_assets.storage.tables import Summary, bucket_of

logger = logging.getLogger(__name__)

Reply: TypeAlias = pa.Table | DataFeedError | None  # `as_price_rows` in date order, a failure, or no bars
_OVERLAP_DAYS = 14  # asked for again, to check the scale of the stored bars
_LATE_BAR_DAYS = 3  # for this long, a missing bar may only be late
_FREE_RETRIES = 3
_BATCH = 32  # tickers between saves


class Feed(PriceSource):
    """A source of prices that is asked by ticker. A subclass adds only a `name` and `fetch`."""

    name: ClassVar[str]  # for messages

    @abstractmethod
    def fetch(self, starts: dict[str, date]) -> dict[str, Reply]:
        """Return each ticker's bars from its start on. Unfinished and unusable ones are dropped later."""

    def update(self, store: PriceStore, scope: Scope, *, refresh: bool) -> Summary:
        """Fetch the bars that the decisions in scope lack, and count the tickers that were asked for."""
        return {"tickers_fetched": _Round(self, store, scope).fetch_missing(refresh=refresh)}

    def asked_tickers(self) -> set[str]:
        """Return the tickers for which the feed has answered, with bars or without."""
        return set(self.answers().load())

    def answers(self) -> "StateFile[dict[str, _Asked]]":
        """Return the file that notes what the feed has answered for each ticker."""
        return self.home.warehouse.state(f"asked_of_{type(self).__name__.lower()}", dict[str, _Asked])

    def due(self, last_overdue: int | None, *, has_failed: bool) -> Due | None:
        """Return a reason to run if a request has failed, or a missing bar may only be late."""
        recently = seconds(self.home.now()) - _LATE_BAR_DAYS * DAY
        may_be_late = last_overdue is not None and last_overdue > recently
        return Due("prices are still missing") if has_failed or may_be_late else None


@dataclass(frozen=True)
class _Asked:
    """What the feed has answered for one ticker so far."""

    first_day: int  # the earliest day that was asked for
    through_day: int  # the last day that had closed when it answered
    last_bar_day: int | None
    misses: int  # answers in a row that brought no new bar
    at: int  # the time of the last answer, in seconds

    def has_rested(self) -> bool:
        """Return whether enough time has passed to ask for the ticker again.

        After three answers without a new bar the pause doubles from an hour up to a week, so that a delisted
        ticker is asked for less and less often.
        """
        pause = min(3600 * 2 ** min(self.misses - _FREE_RETRIES, 8), 7 * DAY)
        return self.misses < _FREE_RETRIES or time.time() >= self.at + pause


class _Round:
    """One run's requests to a feed."""

    def __init__(self, feed: Feed, store: PriceStore, scope: Scope) -> None:
        self._feed = feed
        self._store = store
        self._by_name = bool(scope.tickers)
        self._now = min(seconds(feed.home.now()), int(time.time()) - feed.bar_delay)
        self._needs = needed_prices(feed.home, scope, self._now)
        self._last_days = store.last_days()
        self._lagging = lagging_tickers(feed.home, scope, self._last_days)
        self._asked_file = feed.answers()
        self._asked = self._asked_file.load()
        self._got_bars = False

    def fetch_missing(self, *, refresh: bool) -> int:
        """Fetch and store what is missing, and return how many tickers were asked for.

        Raise DataFeedError if the feed is down altogether.
        """
        wanted = {ticker: self._start_day(ticker, refresh) for ticker in self._needs}
        starts = {ticker: day for ticker, day in wanted.items() if day is not None}
        if not starts:
            return 0
        logger.info("Fetching prices for %s from %s", count(len(starts), "ticker"), self._feed.name)
        self._fetch(starts)
        # One unknown ticker is no outage: a benchmark that answers shows that the feed is up.
        probe = next(ticker for ticker, need in self._needs.items() if need.is_benchmark)
        if not self._got_bars and probe not in starts:
            self._fetch({probe: self._last_days.get(probe, self._needs[probe].first_day) - _OVERLAP_DAYS})
        if self._got_bars:
            return len(starts)
        errors = self._store.errors
        silence = f"{self._feed.name} returned no prices for any ticker, not even the benchmark"
        silence = silence[0].upper() + silence[1:]
        cause = next((errors[ticker] for ticker in starts if ticker in errors), silence)
        errors.update({ticker: cause for ticker in starts if ticker not in errors})
        raise DataFeedError(
            f"{cause}. The picks stay pending. Run again later, or use local files (--prices)."
        )

    def _start_day(self, ticker: str, refresh: bool) -> int | None:
        """Return the day from which to fetch the ticker, or None if nothing is missing."""
        need = self._needs[ticker]
        asked = self._asked.get(ticker)
        last = self._last_days.get(ticker)
        if asked is None or asked.last_bar_day != last or need.first_day < asked.first_day:
            return need.first_day
        if refresh:
            return asked.first_day
        lacks_bars = ticker in self._lagging or need.last_day > asked.through_day
        if ticker in self._store.errors or (lacks_bars and (self._by_name or asked.has_rested())):
            return need.first_day if last is None else last - _OVERLAP_DAYS
        return None

    def _fetch(self, starts: dict[str, int]) -> None:
        """Fetch each ticker from its start day on, and save after each batch."""
        # Benchmarks first, since no return can do without. Then by bucket, so that a batch rewrites few.
        ordered = sorted(starts, key=lambda ticker: (not self._needs[ticker].is_benchmark, bucket_of(ticker)))
        for done in range(0, len(ordered), _BATCH):
            batch = ordered[done : done + _BATCH]
            replies = self._feed.fetch({ticker: from_day_number(starts[ticker]) for ticker in batch})
            for bucket, tickers in groupby(sorted(batch, key=bucket_of), bucket_of):
                with self._store.editing(bucket) as histories:
                    for ticker in tickers:
                        self._keep(histories, ticker, starts[ticker], replies.get(ticker))
            self._store.save()
            self._asked_file.save(self._asked)
            if len(ordered) > _BATCH:
                logger.info("Prices: %d of %d tickers", done + len(batch), len(ordered))

    def _keep(self, histories: Histories, ticker: str, start: int, reply: Reply) -> None:
        """Join a reply to the ticker's history. If the two disagree, ask for the whole history."""
        if isinstance(reply, DataFeedError):
            logger.warning("%s", reply)
            self._store.errors[ticker] = str(reply)
            return
        asked = self._asked.get(ticker)
        earliest = min(start, asked.first_day) if asked else start
        through = max(calendar_of(ticker).last_closed_day(self._now), last_day(histories.get(ticker)))
        if reply is not None and (stitched := stitch(histories.get(ticker), reply, through)):
            if not stitched.is_checked and start > earliest:
                whole = self._feed.fetch({ticker: from_day_number(earliest)}).get(ticker)
                self._keep(histories, ticker, earliest, whole)
                return
            if stitched.history:
                histories[ticker] = stitched.history
        self._got_bars |= reply is not None
        self._store.errors.pop(ticker, None)
        last = last_day(histories.get(ticker)) or None
        earlier_misses = asked.misses if asked else 0
        misses = earlier_misses + 1 if last == self._last_days.get(ticker) else 0
        self._asked[ticker] = _Asked(earliest, through, last_bar_day=last, misses=misses, at=int(time.time()))
