"""Marks open positions to market: how far the price had moved from the entry by some moment."""

import polars as pl
from polars import col

from reflection_assets.calls.partial_sales import sold_parts
from reflection_assets.calls.price_paths import LONGEST_GAP_DAYS, PricePaths, over_paths
from reflection_assets.domain.clock import DAY
from reflection_assets.home import Home


def marks_of(home: Home, positions: pl.DataFrame, moment: int) -> pl.DataFrame:
    """Return each position's `mark`, its move in its direction to the last close, and that close's day.

    `positions` are rows of the frame of calls with `known_at`, which is no later than `moment`, and
    `priced_until`. Prices that end well before the latter say nothing of the position. Both `mark` and
    `marked_on` are null without a sound price, and for a contract, of which its underlying says too little.

    Any part that had been sold by then counts at its exit.
    """
    columns = ["ticker", "instrument", "direction", "date", "entry", "known_at", "priced_until"]
    marks = over_paths(home, positions.select(columns), moment, _marks)
    marks = marks.hstack(sold_parts(home, positions)).with_columns(positions["direction"])
    of_whole = col("direction") * col("sold_return") + (1 - col("sold_share")) * col("mark")
    return marks.select("marked_on", mark=of_whole)


def _marks(paths: PricePaths, positions: pl.DataFrame) -> pl.DataFrame:
    """Return the marks of positions whose bars are among `paths`."""
    last_day = paths.at("day", "last_bar")
    is_recent = last_day >= col("priced_until") // DAY - LONGEST_GAP_DAYS
    has_start = col("start").is_not_null() & col("instrument").is_null()
    if_sound = pl.when(has_start, is_recent, paths.is_sound_through("last_bar"))
    return paths.place(positions).select(
        mark=if_sound.then(col("direction") * (paths.at("close", "last_bar") / col("start") - 1)),
        marked_on=if_sound.then(last_day.cast(pl.Date)),
    )
