"""Marks open positions to market: how far the price had moved from the entry by some moment."""

import numpy as np
import pandas as pd

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, NEVER, day_number
from reflection_assets.home import Home
from reflection_assets.prices.bars import Bars, first_within
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import bucket_of

_LONGEST_GAP_DAYS = 14  # spans the longest exchange holidays
_FAR_FROM_CLOSE = np.log(1.35)  # an entry this far from its session's close is on another scale
_LIKE_A_SPLIT = np.log(1.8)  # a one-day move, in a source that lists no splits


def moves_to_last_close(home: Home, positions: pd.DataFrame) -> pd.Series:
    """Return each position's last close over its entry, minus 1, or NaN where no price can be trusted.

    `positions` has a `ticker`, the `entry` price as it was quoted on `day`, the moment `marked_at`, and
    `overdue_at`. Prices that end well before that last moment say nothing of the position, and give no mark.
    """
    moves = pd.Series(np.nan, positions.index)
    table = home.warehouse.table(PRICE_HISTORIES)
    vouched = home.settings.prices.vouched
    for bucket, in_bucket in positions.groupby(positions["ticker"].map(bucket_of)):
        bars = Bars(table, bucket, NEVER)
        suspect_bars = bars.suspects(vouched)
        for ticker, held in in_bucket.groupby("ticker"):
            history = _history(bars, ticker, suspect_bars)
            history.loc[history["day"].isin(map(day_number, vouched.get(ticker, ()))), "is_suspect"] = False
            if len(history):
                moves[held.index] = _moves(bars, history, ticker, held)
    return moves


def _history(bars: Bars, ticker: str, suspect_bars: np.ndarray) -> pd.DataFrame:
    """Return the ticker's bars, each with whether the move into it may be a change of scale."""
    span = bars.stored(ticker)
    history = pd.DataFrame({"day": bars.days[span], "close": bars.closes[span], "split": bars.splits[span]})
    is_unlisted_split = history["split"].isna() & (np.log(history["close"]).diff().abs() >= _LIKE_A_SPLIT)
    is_flagged = np.isin(np.arange(span.start, span.stop), suspect_bars)
    return history.assign(is_suspect=is_unlisted_split | is_flagged)


def _moves(bars: Bars, history: pd.DataFrame, ticker: str, held: pd.DataFrame) -> np.ndarray:
    days = history["day"].to_numpy()
    closes = history["close"].to_numpy()
    entry_day = held["day"].to_numpy()
    entry_bar = np.minimum(days.searchsorted(entry_day), len(days) - 1)
    last_bar = calendar_of(ticker).closes[days].searchsorted(held["marked_at"], "right") - 1

    # The closes are adjusted for every split since, and a broker may or may not have restated the entry.
    quoted = held["entry"].to_numpy()
    adjusted = quoted / bars.split_factors(ticker, entry_day)
    gap_as_quoted, gap_as_adjusted = np.abs(np.log(np.array([quoted, adjusted]) / closes[entry_bar]))
    entry = np.where(gap_as_quoted < gap_as_adjusted, quoted, adjusted)

    fits_the_bars = np.minimum(gap_as_quoted, gap_as_adjusted) <= _FAR_FROM_CLOSE
    has_entry_bar = (np.abs(days[entry_bar] - entry_day) <= _LONGEST_GAP_DAYS) & (days[last_bar] >= entry_day)
    is_recent = days[last_bar] >= held["overdue_at"].to_numpy() // DAY - _LONGEST_GAP_DAYS
    suspect_bar = first_within(np.flatnonzero(history["is_suspect"]), after=entry_bar, through=last_bar)
    is_sound = fits_the_bars & has_entry_bar & (last_bar >= 0) & is_recent & np.isnan(suspect_bar)
    return np.where(is_sound, closes[last_bar] / entry - 1, np.nan)
