"""Marks open positions to market: how far the price had moved from the entry by some moment."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, NEVER, day_number
from reflection_assets.home import Home
from reflection_assets.prices.bars import Bars, first_within
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import bucket_of

_LONGEST_GAP_DAYS = 14  # spans the longest exchange holidays
_FAR_FROM_CLOSE = np.log(1.35)  # an entry this far from its session's close is on another scale
_LIKE_A_SPLIT = np.log(1.8)  # a one-day move, in a source that lists no splits


def moves_to_last_close(home: Home, positions: pl.DataFrame) -> pl.Series:
    """Return each position's last close by `known_at` over its entry, minus 1, or null if unsound.

    `positions` have a `ticker`, the `entry` as it was quoted on their `date`, and `overdue_at`. Prices that
    end well before that last moment say nothing of the position.
    """
    vouched = home.settings.prices.vouched
    moves = np.full(len(positions), np.nan)
    buckets = pl.Series("bucket", map(bucket_of, positions["ticker"]), pl.Int8)
    numbered = positions.select("ticker", "date", "entry", "known_at", "overdue_at", buckets).with_row_index()
    for (bucket,), in_bucket in numbered.group_by("bucket"):
        bars = Bars(home.warehouse.table(PRICE_HISTORIES), bucket, NEVER)
        flagged = bars.suspects(vouched)
        for held in in_bucket.partition_by("ticker"):
            moves[held["index"]] = _moves(bars, held, flagged, vouched)
    return pl.Series(moves, nan_to_null=True)


def _moves(
    bars: Bars, held: pl.DataFrame, flagged: np.ndarray, vouched: Mapping[str, Sequence[date]]
) -> np.ndarray:
    """Return the moves of one ticker's positions. `flagged` are the bucket's bars with a suspect move."""
    ticker = held["ticker"][0]
    span = bars.stored(ticker)
    days, closes = bars.days[span], bars.closes[span]
    if not len(days):
        return np.full(len(held), np.nan)
    daily_moves = np.abs(np.diff(np.log(closes), prepend=np.nan))
    is_unlisted_split = np.isnan(bars.splits[span]) & (daily_moves >= _LIKE_A_SPLIT)
    is_suspect = is_unlisted_split | np.isin(np.arange(span.start, span.stop), flagged)
    is_suspect &= ~np.isin(days, list(map(day_number, vouched.get(ticker, ()))))

    entry_day = held["date"].to_physical().to_numpy()
    entry_bar = np.minimum(days.searchsorted(entry_day), len(days) - 1)
    last_bar = calendar_of(ticker).closes[days].searchsorted(held["known_at"].to_numpy(), "right") - 1

    # The closes are adjusted for every split since, and a broker may or may not have restated the entry.
    quoted = held["entry"].to_numpy()
    adjusted = quoted / bars.split_factors(ticker, entry_day)
    gap_as_quoted, gap_as_adjusted = np.abs(np.log(np.array([quoted, adjusted]) / closes[entry_bar]))
    entry = np.where(gap_as_quoted < gap_as_adjusted, quoted, adjusted)

    fits_the_bars = np.minimum(gap_as_quoted, gap_as_adjusted) <= _FAR_FROM_CLOSE
    has_entry_bar = (np.abs(days[entry_bar] - entry_day) <= _LONGEST_GAP_DAYS) & (days[last_bar] >= entry_day)
    is_recent = days[last_bar] >= held["overdue_at"].to_numpy() // DAY - _LONGEST_GAP_DAYS
    suspect_bar = first_within(np.flatnonzero(is_suspect), after=entry_bar, through=last_bar)
    is_sound = fits_the_bars & has_entry_bar & (last_bar >= 0) & is_recent & np.isnan(suspect_bar)
    return np.where(is_sound, closes[last_bar] / entry - 1, np.nan)
