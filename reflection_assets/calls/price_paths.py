"""Places positions on their tickers' daily bars, for marks to market and for what-ifs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from typing import Literal

import numpy as np
import polars as pl
from polars import col

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import day_number
from reflection_assets.home import Home
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.renames import price_table
from reflection_assets.storage.tables import bucket_of

LONGEST_GAP_DAYS = 14  # spans the longest exchange holidays
FAR_FROM_CLOSE = np.log(1.35)  # a fill this far from its session's close is on another scale
_LIKE_A_SPLIT = np.log(1.8)  # a one-day move, in a source that lists no splits
_TICKERS_AT_A_TIME = 300
_QUOTES = ("open", "high", "low")
_BARS = {
    "ticker": pl.Categorical,
    **dict.fromkeys(("day", "session", "opened_at", "closed_at"), pl.Int64),
    **dict.fromkeys((*_QUOTES, "close", "adj_close", "split_factor"), pl.Float64),
    "is_suspect": pl.Boolean,
}


class PricePaths:
    """The bars of some tickers that had closed by a moment. A bar is known by its row in `bars`.

    ticker, day, session      The day since 1970, and its number among the sessions of the exchange.
    opened_at, closed_at      When the session began and ended, in seconds.
    open, high, low, close    Adjusted for later splits. `adj_close` is adjusted for dividends too.
    split_factor              How many shares one share of that day has since become.
    suspects                  The number of bars so far whose move from the bar before cannot be trusted.
    """

    def __init__(self, home: Home, tickers: Collection[str], moment: int) -> None:
        found = [pl.DataFrame(schema=_BARS)]
        for bucket in sorted(set(map(bucket_of, tickers))):
            stored = Bars(price_table(home), bucket, moment, _QUOTES)
            own = sorted(ticker for ticker in tickers if bucket_of(ticker) == bucket)
            found.append(_bars_of(stored, own, home.settings.prices.vouched))
        bars = pl.concat(found, rechunk=True).with_row_index("bar")
        self.bars = bars.with_columns(suspects=col("is_suspect").cum_sum())

    def at(self, column: str, bar: str | pl.Expr) -> pl.Expr:
        """Return a column of the bars at the row that each position has as `bar`, or null without one."""
        return pl.lit(self.bars[column]).gather(col(bar) if isinstance(bar, str) else bar)

    def find(
        self, positions: pl.DataFrame, column: str, value: pl.Expr, side: Literal["forward", "backward"]
    ) -> pl.Series:
        """Return each position's first bar whose `column` is at least `value`, or its last one at most."""
        asked = positions.select("ticker", value.cast(pl.Int64).alias(column)).with_row_index().sort(column)
        bars = self.bars.select("ticker", column, "bar")
        found = asked.join_asof(bars, on=column, by="ticker", strategy=side, check_sortedness=False)
        return found.sort("index")["bar"]

    def place(self, positions: pl.DataFrame) -> pl.DataFrame:
        """Add these columns to positions with a `ticker`, a `date`, an `entry` as quoted and a `known_at`.

        entry_bar, last_bar   The first bar from its date on, and the last that had closed by `known_at`.
        start                 Its entry on the scale of the bars. It is null unless the entry fits them.
        """
        day = col("date").to_physical()
        placed = positions.with_columns(
            entry_bar=self.find(positions, "day", day, "forward"),
            last_bar=self.find(positions, "closed_at", col("known_at"), "backward"),
        )
        # The closes are adjusted for every split since, and a broker may or may not have restated the entry.
        quoted = col("entry")
        adjusted = quoted / self.at("split_factor", "entry_bar")
        as_quoted, as_adjusted = (
            (one / self.at("close", "entry_bar")).log().abs() for one in (quoted, adjusted)
        )
        fits = pl.min_horizontal(as_quoted, as_adjusted) <= FAR_FROM_CLOSE
        is_near = self.at("day", "entry_bar") - day <= LONGEST_GAP_DAYS
        start = pl.when(as_quoted < as_adjusted).then(quoted).otherwise(adjusted)
        return placed.with_columns(start=pl.when(fits, is_near).then(start))

    def is_sound_through(self, bar: str) -> pl.Expr:
        """Return whether a placed position's `bar` is not before its entry, with no suspect move between."""
        return (col(bar) >= col("entry_bar")) & (self.at("suspects", bar) == self.at("suspects", "entry_bar"))


def over_paths(
    home: Home,
    positions: pl.DataFrame,
    moment: int,
    measure: Callable[[PricePaths, pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """Return the row that `measure` gives for each position.

    Only a few tickers' bars are in memory at once.
    """
    tickers = sorted(positions["ticker"].unique(), key=lambda ticker: (bucket_of(ticker), ticker))
    numbered = positions.with_row_index("position")
    measured = []
    for start in range(0, max(len(tickers), 1), _TICKERS_AT_A_TIME):
        some = tickers[start : start + _TICKERS_AT_A_TIME]
        own = numbered.filter(col("ticker").is_in(some))
        measured.append(measure(PricePaths(home, some, moment), own).with_columns(own["position"]))
    return pl.concat(measured).sort("position").drop("position")


def _bars_of(stored: Bars, tickers: Sequence[str], vouched: Mapping[str, Sequence[date]]) -> pl.DataFrame:
    """Return the known bars of these tickers of one bucket."""
    days = stored.days
    daily_moves = np.abs(np.diff(np.log(stored.closes), prepend=np.nan))
    is_suspect = np.isnan(stored.splits) & (daily_moves >= _LIKE_A_SPLIT)
    is_suspect[stored.suspects(vouched)] = True
    ticker_number = np.full(len(days), -1)
    sessions, opened_at, closed_at = np.zeros((3, len(days)), np.int64)
    split_factors = np.ones(len(days))
    for number, ticker in enumerate(tickers):
        span, calendar = stored.known(ticker), calendar_of(ticker)
        ticker_number[span] = number
        sessions[span] = calendar.sessions.searchsorted(days[span])
        closed_at[span] = calendar.closes[days[span]]
        opened_at[span] = closed_at[span] - calendar.session_seconds
        split_factors[span] = stored.split_factors(ticker, days[span])
        if ticker in vouched:
            is_suspect[span] &= ~np.isin(days[span], list(map(day_number, vouched[ticker])))
    bars = pl.DataFrame(stored.rows.select([*_QUOTES, "close", "adj_close"])).with_columns(
        ticker=pl.Series(tickers, dtype=pl.Categorical).gather(ticker_number),
        day=days.astype(np.int64),
        session=sessions,
        opened_at=opened_at,
        closed_at=closed_at,
        split_factor=split_factors,
        is_suspect=is_suspect,
    )
    return bars.filter(ticker_number >= 0).select(list(_BARS))
