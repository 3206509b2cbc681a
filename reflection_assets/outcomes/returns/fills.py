"""Puts a trade's *fills*, its real entry and exit prices, in the place of the closes.

It also checks them against the stored bars. Fills that do not fit are *suspect*, and leave the trade pending.
If neither fits, the bars may instead be a *namesake's*: those of another listing with the same symbol.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reflection_assets.domain.clock import NEVER
from reflection_assets.domain.exchanges import is_coin
from reflection_assets.domain.instruments import put_signs
from reflection_assets.outcomes.namesakes import OTHER_SCALE, is_namesakes_close
from reflection_assets.outcomes.returns.dividends import Dividends
from reflection_assets.outcomes.returns.hours import closes_miss_the_hours
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.outcomes.returns.windows import Leg, Window
from reflection_assets.prices.bars import NO_BAR, UNIT_JUMP, Bars, at_bars, first_within
from reflection_assets.storage.arrays import flags, integers, numbers

_FILLS_APART = 1.8  # from the closes: a split that the source does not list, or a typing error
_SLIPPED_DECIMAL = 5  # between a coin's fills: a point in the wrong place, with a large move on top
_FAR = np.log(1.35)  # from the prices of its session
_SAME_FACTOR = 0.15  # as a logarithm; fills and closes are hours apart


class WithFills(NamedTuple):
    """The windows once the fills are in, with three of the reasons why a trade may have no alpha."""

    window: Window
    on_namesakes_bars: np.ndarray  # (decisions,) flags the trades whose stored prices are another listing's
    outside_closes: np.ndarray  # (decisions,) flags those whose hours the benchmark's closes do not span
    lacks_dividends: np.ndarray  # (decisions,) flags those whose dividends are needed, and not known


@np.errstate(divide="ignore", invalid="ignore")  # a delisting may pay 0
def with_fills(placed: Placement, dividends: Dividends, window: Window, now: int) -> WithFills:
    """Return the windows with each closed trade measured by its fills, corrected for splits.

    That needs both fills and an exit date. The fills replace the window's stock leg, which is the stock's
    move from entry to exit. The window of an open trade never closes.
    """
    if placed.is_open.any():
        never = np.where(placed.is_open, NEVER, window.known_at)
        window = replace(window, known_at=never, has_closed=never <= now)
    filled = placed.is_filled
    if not filled.any():
        return WithFills(window, on_namesakes_bars=filled, outside_closes=filled, lacks_dividends=filled)

    # The growth from fill to fill.
    entry_price = numbers(placed.decisions["entry"])
    exit_price = numbers(placed.decisions["exit_price"])
    # A ledger that holds the split itself has both fills on the scale of its exit.
    split_ratio = numbers(placed.decisions["split_ratio"].fill_null(1))
    entry_after_split = entry_price / split_ratio
    entry_quoted_on = np.where(split_ratio == 1, window.entry_day, window.exit_day)
    entry_fill = placed.on_scale_of_bars(entry_after_split, entry_quoted_on, placed.entry_bar)
    # A premium is no price of the stock, and may be 0.
    comparable_exit = np.where(placed.is_contract, entry_after_split, exit_price)
    exit_fill = placed.on_scale_of_bars(comparable_exit, window.exit_day, placed.exit_bar)
    # With no split between them, the fills' own ratio is exact. So it is where the file bears it out.
    is_checked = flags(placed.decisions["checked_by"].is_valid())
    is_rescaled = ~np.isclose(entry_fill / entry_after_split, exit_fill / comparable_exit)
    is_rescaled &= ~is_checked & ~placed.is_contract & (split_ratio == 1)
    growth = np.where(is_rescaled, exit_fill / entry_fill, comparable_exit / entry_after_split)

    # Whether the bars cast doubt on the fills, or the fills on the bars.
    closes = window.stock
    can_compare = ~np.isnan(closes.growth) & np.isnan(closes.suspect_day)
    distance = np.abs(np.log(np.where(can_compare, growth / closes.growth, growth)))
    is_suspect = distance >= np.log(np.where(can_compare, _FILLS_APART, UNIT_JUMP))
    is_suspect |= np.isnan(closes.suspect_day) & _are_off_scale(placed, entry_fill, exit_fill)
    on_namesakes_bars = filled & ~is_rescaled & _are_a_namesakes(placed, entry_fill, exit_fill)
    # A namesake's bars say nothing about the fills, which then have only each other to be checked by.
    furthest_apart = np.where(placed.of_tickers(is_coin), _SLIPPED_DECIMAL, _FILLS_APART)
    is_suspect = np.where(on_namesakes_bars, np.abs(np.log(growth)) >= np.log(furthest_apart), is_suspect)
    is_suspect &= filled & ~placed.is_contract & ~placed.payouts.closes_a_trade
    on_namesakes_bars = (on_namesakes_bars | (is_suspect & is_checked)) & ~placed.is_contract
    is_suspect = placed.unless_vouched(is_suspect & ~is_checked, window.exit_day)

    # Fills that follow the closes across what may be a split are as doubtful as those closes.
    splits = np.intersect1d(placed.bars.unlisted_splits, placed.suspect_bars)
    spans_split = ~np.isnan(first_within(splits, after=placed.entry_bar, through=placed.exit_bar))
    follows_split = spans_split & (np.abs(np.log(growth / closes.growth)) < _FAR)
    has_doubts_of_closes = ~filled | (follows_split & ~is_checked & ~placed.is_contract)

    # A put's return is turned round, so that it is below 0 where a bearish call was right.
    of_contract = 1 + put_signs(placed.decisions["instrument"]) * (exit_price / entry_price - 1)
    growth = np.where(placed.is_contract, of_contract, growth)
    stock = Leg(
        entry_price=np.where(filled, entry_price, closes.entry_price),
        exit_price=np.where(filled, exit_price, closes.exit_price),
        growth=np.where(filled, growth, closes.growth),
        suspect_day=np.select(
            [is_suspect, has_doubts_of_closes], [window.exit_day, closes.suspect_day], np.nan
        ),
    )
    timed = placed.has_exit_time
    exited_at = np.maximum(integers(placed.decisions["exit_time"]), placed.decided_at + 1)
    known_at = np.where(timed, exited_at, window.known_at)
    outside_closes = filled & closes_miss_the_hours(placed, window)
    benchmark = window.benchmark
    is_unsound = ~window.has_closed | np.isnan(benchmark.growth) | ~np.isnan(benchmark.suspect_day)
    lacks_alpha = on_namesakes_bars | outside_closes | (filled & (is_unsound | placed.is_contract))
    dividends_left_out = np.where(filled, dividends.left_out_of_fills(growth), window.dividends_left_out)
    lacks_dividends = filled & ~lacks_alpha & np.isnan(dividends_left_out)
    by_fills = Window(
        entry_day=np.where(timed, integers(placed.decisions["date"]), window.entry_day),
        exit_day=np.where(timed, integers(placed.decisions["exit_date"]), window.exit_day),
        known_at=known_at,
        has_closed=known_at <= now,
        stock=stock,
        benchmark=benchmark.without(lacks_alpha | lacks_dividends),
        dividends_left_out=dividends_left_out,
        needs_alpha=window.needs_alpha & ~filled,
        is_held_back=window.is_held_back,
    )
    return WithFills(by_fills, on_namesakes_bars, outside_closes, lacks_dividends)


def _are_a_namesakes(placed: Placement, entry_fill: np.ndarray, exit_fill: np.ndarray) -> np.ndarray:
    """Flag the trades of which neither fill fits the bars. One alone is a split or a typing error."""
    bars, entry_bar, exit_bar = placed.bars, placed.entry_bar, placed.exit_bar
    of_coin = placed.of_tickers(is_coin)

    def is_foreign(fills: np.ndarray, own_bar: np.ndarray, other_bar: np.ndarray) -> np.ndarray:
        bar = np.where(own_bar == NO_BAR, other_bar, own_bar)  # a trade may exit before its session closes
        lists_splits = ~np.isnan(at_bars(bars.splits, bar))
        closes = at_bars(bars.closes, bar)
        by_scale = is_namesakes_close(fills, closes, is_coin=of_coin, lists_splits=lists_splits)
        return by_scale | (of_coin & (_beyond_range(bars, fills, bar) > _FAR))

    return is_foreign(entry_fill, entry_bar, exit_bar) & is_foreign(exit_fill, exit_bar, entry_bar)


def _are_off_scale(placed: Placement, entry_fill: np.ndarray, exit_fill: np.ndarray) -> np.ndarray:
    """Flag the trades whose fills lie too far from their bars to be prices of this stock.

    An option's premiums are such fills. They pass if both are off by one factor that is small, or has a
    cause: pounds for pence, or closes that are adjusted for splits or dividends which the source does not
    list.
    """
    bars, entry_bar, exit_bar = placed.bars, placed.entry_bar, placed.exit_bar
    entry_gap = np.log(entry_fill / at_bars(bars.closes, entry_bar))
    exit_gap = np.log(exit_fill / at_bars(bars.closes, exit_bar))
    is_far = _beyond_range(bars, entry_fill, entry_bar) > _FAR
    is_far |= _beyond_range(bars, exit_fill, exit_bar) > _FAR
    lists_splits = ~np.isnan(at_bars(bars.splits, entry_bar))
    has_dividends_in = at_bars(bars.closes, entry_bar) == at_bars(bars.prices, entry_bar)
    most_adjusted = np.select([~lists_splits, has_dividends_in], [np.inf, np.log(2)], 0)
    is_in_pounds = np.abs(entry_gap + np.log(100)) < _SAME_FACTOR
    has_cause = is_in_pounds | ((entry_gap > 0) & (entry_gap < most_adjusted))
    apart = np.abs(entry_gap - exit_gap)
    is_near_and_alike = (np.abs(entry_gap) < OTHER_SCALE) & (apart < _FAR)
    return is_far & ~is_near_and_alike & ~(has_cause & ~(apart > _SAME_FACTOR))


def _beyond_range(bars: Bars, fills: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return how far each fill lies outside the prices of the bar at its position, as a logarithm.

    The close before counts too, for a fill at the open or after the bell.
    """
    known = [bars.column(name) for name in ("high", "low") if name in bars.rows.column_names]
    prices = [at_bars(values, positions) for values in (bars.closes, np.roll(bars.closes, 1), *known)]
    lowest, highest = np.fmin.reduce(prices), np.fmax.reduce(prices)
    return np.abs(np.log(fills / np.clip(fills, lowest, highest)))
