"""Compares what a position realised, from flat to flat, with the profits that its file states."""

from dataclasses import dataclass

from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import figure

# As shares of the turnover. A broker reckons from a mean entry price that it has rounded, and an exchange for
# coins keeps as few as five digits of it.
_ROUNDED_PRICES = 2e-6
_ROUNDED_COIN_PRICES = 3e-5
_COARSEST_ROUNDING = 0.005


@dataclass(slots=True)
class Stretch:
    """The running totals of a *stretch*: a position from when it is opened until it is flat again.

    Brokers differ in which lot they close first and in which fees they take off, so any of those ways agrees.
    """

    is_coin: bool
    can_be_compared: bool = True
    stated: float = 0.0
    rounding: float = 0.0
    fees: float = 0.0
    turnover: float = 0.0
    first_in_first_out: float = 0.0  # our profit before fees
    by_mean_cost: float = 0.0
    open_cost: float = 0.0

    def note_stated(self, profit: float | None, fees: float, cash: float) -> None:
        """Add a fill's stated profit, fees and cash. Without a profit, nothing can be compared."""
        self.fees += fees
        self.turnover += cash
        if profit is None:
            self.can_be_compared = False
        elif profit:
            self.stated += profit
            decimals = len(f"{profit:.10f}".rstrip("0").partition(".")[2])
            self.rounding += min(0.5 * 10.0**-decimals, _COARSEST_ROUNDING)

    def note_closed(self, direction: int, proceeds: float, cost: float | None, share: float) -> None:
        """Add what closing a lot realised, both first in first out and by the position's mean cost.

        `share` is the part of the position that was closed. `cost` is None if either side is unknown.
        """
        if cost is None:
            self.can_be_compared = False
            return
        mean_cost = self.open_cost * share
        self.open_cost -= mean_cost
        self.first_in_first_out += direction * (proceeds - cost)
        self.by_mean_cost += direction * (proceeds - mean_cost)

    def fault(self) -> str | None:
        """Return why the stretch's trades are held back, with both figures, or None."""
        share = _ROUNDED_COIN_PRICES if self.is_coin else _ROUNDED_PRICES
        tolerance = 3 * self.rounding + share * self.turnover
        for before_fees in (self.first_in_first_out, self.by_mean_cost):
            low, high = sorted((before_fees, before_fees - self.fees))
            if not self.can_be_compared or low - tolerance <= self.stated <= high + tolerance:
                return None
        return Reason.UNRECONCILED.because(
            f"the file states a profit of {figure(self.stated)} on this position, "
            f"and its fills give {figure(self.first_in_first_out - self.fees)}"
        )
