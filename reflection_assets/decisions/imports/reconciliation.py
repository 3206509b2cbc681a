"""Sets what a row's prices give against the money that its file states, by arithmetic on plain arrays.

A *multiplier* is what a move of 1 in the price is worth for a size of 1. A *book* is the rows that trade the
same thing.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from reflection_assets.domain.instruments import OPTION_MULTIPLIER

# A file with no fee column shows its fees as a gap in its own figure. A gap beyond this is no fee.
_LARGEST_FEE_SHARE = 0.015
LARGEST_FLAT_FEE = 15.0
_FLAT_FEE_OF_A_FORMAT = 3.0
_FEE_PER_CONTRACT = 0.001  # times the multiplier
_CHARGED_SHARE = 0.4  # of the rows. Brokers that charge only for sales still charge about half.
_NEARLY_ALL = 0.9
_LARGEST_SHARE_OF_A_RESULT = 0.25
_HUNDREDTH = 0.01  # the multiplier of a price in pence, or in percent of a bond's face value
_LEADING_DIGITS = [1, 1.25, 2, 2.5, 3.75, 4, 4.2, 5, 6.25]  # of the sizes in which contracts come
_CONTRACT_SIZES = np.outer(10.0 ** np.arange(-3, 8), _LEADING_DIGITS).ravel().round(6)
_LOT_SIZES = np.array([1, 10, 100, 1000, 5000, 10_000, 100_000.0])  # 100 ounces of gold, or 5,000 of silver
_NOISE = 1e-9


@dataclass(frozen=True)
class Figures:
    """The figures of some fills or trades.

    Each array has one item per row. Money that was received is above 0.
    """

    book: np.ndarray  # equal for rows that trade the same thing
    size: np.ndarray
    points: np.ndarray  # the money before fees, if the multiplier is 1
    turnover: np.ndarray  # size times price
    slack: np.ndarray  # how far the rounding of its prices can move `points`
    stated: np.ndarray  # the file's own money, or NaN
    rounding: np.ndarray  # of `stated`
    fees: np.ndarray  # NaN where the file lists none
    listed: np.ndarray  # the multiplier in the file's own column, or NaN
    usual: np.ndarray  # the multiplier from the settings or the table of contracts, or NaN
    is_currency_pair: np.ndarray

    def of_rows(self, rows: np.ndarray) -> Self:
        """Return the figures of the rows at these positions."""
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    @property
    def expected(self) -> np.ndarray:
        """Return each row's multiplier before its money is looked at: the listed one, else the usual."""
        return np.where(np.isnan(self.listed), self.usual, self.listed)

    def cost(self, multiplier: np.ndarray | float) -> np.ndarray:
        """Return how much less the file states than the prices give."""
        return self.points * multiplier - self.stated

    def tolerance(self, multiplier: np.ndarray | float) -> np.ndarray:
        """Return the gap between each row's stated money and its prices that rounding can explain."""
        return 2 * self.rounding + (self.slack + _NOISE * self.turnover) * multiplier

    def fits(self, multiplier: np.ndarray | float) -> np.ndarray:
        """Flag the rows whose stated money is that of their prices, before or after their fees."""
        cost = self.cost(multiplier)
        return np.fmin(np.abs(cost), np.abs(cost - self.fees)) <= self.tolerance(multiplier)

    def leaves_a_fee(self, multiplier: np.ndarray | float, largest_share: float | None) -> np.ndarray:
        """Flag the rows whose stated money is less than their prices give, by no more than a fee may be."""
        if largest_share is None:
            largest = LARGEST_FLAT_FEE + _LARGEST_FEE_SHARE * self.turnover * multiplier
        else:
            per_contract = np.abs(_FEE_PER_CONTRACT * self.size * (multiplier - 1))
            largest = _FLAT_FEE_OF_A_FORMAT + per_contract + largest_share * self.turnover * multiplier
        cost = self.cost(multiplier)
        tolerance = self.tolerance(multiplier)
        return (cost >= -tolerance) & (cost <= largest + tolerance)


class Verdict(NamedTuple):
    """What `reconcile` concludes. Each array has one item per row."""

    multiplier: np.ndarray  # NaN where nothing tells
    fees: np.ndarray  # those listed, or those that the stated money leaves
    ours: np.ndarray  # what we make of the stated figure
    before_fees: np.ndarray  # the stated money before fees, where it agrees. Otherwise NaN
    disagrees: np.ndarray


def half_unit(figures: np.ndarray, *, fewest_decimals: int = 2) -> np.ndarray:
    """Return how far rounding may have moved each figure: 0.005 for 12.50, and 0.00005 for 1.0881."""
    units = np.full(len(figures), 0.0)
    for decimals in range(10, fewest_decimals - 1, -1):
        is_whole = np.abs(np.round(figures, decimals) - figures) <= 1e-13 * np.abs(figures)
        units[is_whole] = 0.5 * 10.0**-decimals
    return units


def money_rounding(figures: np.ndarray) -> np.ndarray:
    """Return how far rounding may have moved each amount, like `half_unit`.

    Amounts that are all whole, as in yen, may have been rounded to whole units.
    """
    is_whole = not np.nansum(figures % 1)
    return np.full(len(figures), 0.25) if is_whole else half_unit(figures)  # the tolerance takes it twice


def reconcile(rows: Figures, unlisted_fees: float | None) -> Verdict:
    """Find each row's multiplier and fees, and whether its stated money agrees with its prices.

    `unlisted_fees` is the largest share of the turnover that a format's own figure leaves as fees.
    """
    multiplier = multipliers(rows, unlisted_fees)
    cost = rows.cost(multiplier)
    tolerance = rows.tolerance(multiplier)
    listed_fees = np.nan_to_num(rows.fees)
    is_stated = ~np.isnan(cost)
    # One column is after fees in all of its rows, or in none.
    fits_after_fees = np.abs(cost - listed_fees) <= tolerance
    fits_before_fees = np.abs(cost) <= tolerance
    nearer_after = np.abs(cost - listed_fees) <= np.abs(cost)
    votes = nearer_after[(fits_after_fees | fits_before_fees) & (listed_fees != 0)]
    is_after_fees = 2 * votes.sum() >= len(votes)
    taken_out = listed_fees * is_after_fees
    agrees = np.abs(cost - taken_out) <= tolerance
    fees = rows.fees
    if np.isnan(fees[is_stated]).all():
        is_fee = rows.leaves_a_fee(multiplier, unlisted_fees) & ~(rows.is_currency_pair & (multiplier > 1))
        is_charged = is_fee & (cost > 2 * rows.rounding)
        if unlisted_fees or _are_fees(rows, multiplier, is_fee[is_stated], is_charged[is_stated]):
            agrees |= is_fee
            fees = np.where(agrees, np.where(is_charged, cost.round(10), 0.0), np.nan)
            taken_out = np.nan_to_num(fees)
    if 2 * agrees.sum() <= is_stated.sum():
        # The column holds something else, such as results in R, and another multiplier fits only by chance.
        agrees &= (multiplier == rows.usual) | (multiplier == rows.listed)
    return Verdict(
        multiplier=multiplier,
        fees=fees,
        ours=rows.points * multiplier - taken_out,
        before_fees=np.where(agrees, rows.stated + taken_out, np.nan),
        disagrees=is_stated & ~agrees,
    )


def _are_fees(rows: Figures, multiplier: np.ndarray, is_fee: np.ndarray, is_charged: np.ndarray) -> bool:
    """Return whether the gaps in a file's figures are its fees. A result in R, or a typing error, is not."""
    if not len(is_fee) or is_fee.mean() < _NEARLY_ALL:
        return False
    is_cash = (np.abs(rows.points) == rows.turnover).any()
    if is_cash:
        return bool(is_charged.mean() >= _CHARGED_SHARE)
    typical_result = np.nanmedian(np.abs(rows.points * multiplier))
    is_small = np.nanmedian(rows.cost(multiplier)) <= _LARGEST_SHARE_OF_A_RESULT * typical_result
    return bool(is_small and is_charged.mean() >= _NEARLY_ALL)


def multipliers(rows: Figures, unlisted_fees: float | None, *, fewest_rows: int = 2) -> np.ndarray:
    """Return each row's multiplier: the listed one, else the one that its book's money shows, else the usual.

    It takes `fewest_rows` that agree to overrule the usual one, since a single figure may be mistyped.
    """
    chosen = rows.expected
    tells = np.isnan(rows.listed) & ~np.isnan(rows.stated) & (np.abs(rows.points) > 0)
    doubted = np.unique(rows.book[tells & ~rows.fits(chosen)])
    places = np.flatnonzero(tells & np.isin(rows.book, doubted))
    shown = np.full(rows.book.max(initial=0) + 1, np.nan)
    for book, own in pd.Series(places).groupby(rows.book[places]):
        shown[book] = _shown_multiplier(rows.of_rows(own.to_numpy()), unlisted_fees, fewest_rows)
    is_shown = np.isnan(rows.listed) & ~np.isnan(shown[rows.book])
    chosen = np.where(is_shown, shown[rows.book], chosen)
    if (tells & rows.is_currency_pair & np.isnan(chosen)).any():
        # Lots whose profit is no round multiple of their move: the money is in the account's currency.
        return np.where(rows.is_currency_pair, chosen, rows.listed)
    return chosen


def _shown_multiplier(rows: Figures, unlisted_fees: float | None, fewest_rows: int) -> float:
    """Return the multiplier that most rows of one book agree with, or NaN."""
    usual = rows.usual[0]
    of_a_stock = [OPTION_MULTIPLIER, _HUNDREDTH] if usual == 1 else []
    before_fees = rows.stated + np.nan_to_num(rows.fees)
    nearest = [_nearest_contract_size(rows, money) for money in (before_fees, rows.stated)]
    if not np.isnan(usual):
        nearest = [one for one in nearest if len(rows.book) >= fewest_rows and not 0.6 < one / usual < 1.6]
    for multiplier in (usual, *nearest, *of_a_stock):
        if rows.fits(multiplier).mean() > 0.5:
            return multiplier
    if rows.is_currency_pair[0]:
        return np.nan
    # With unlisted fees nothing fits exactly, so only the likeliest are tried.
    likeliest = [usual, *of_a_stock, *(nearest if np.isnan(usual) or unlisted_fees else [])]
    fitting = [one for one in likeliest if rows.leaves_a_fee(one, unlisted_fees).mean() > 0.5]
    return min(fitting, key=lambda one: np.median(np.abs(rows.cost(one))), default=np.nan)


def _nearest_contract_size(rows: Figures, money: np.ndarray) -> float:
    """Return the usual size of a contract or a lot that is nearest to the multiplier that the money shows."""
    ratio = max(np.median(np.abs(money / rows.points)), _NOISE)
    sizes = _LOT_SIZES if rows.is_currency_pair[0] else _CONTRACT_SIZES
    return sizes[np.argmin(np.abs(np.log(sizes / ratio)))]
