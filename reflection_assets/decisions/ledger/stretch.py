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
    """Brokers differ in which lot they close first and in which fees they take off, so any way agrees."""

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
        self.fees += fees
        self.turnover += cash
        if profit is None:
            self.can_be_compared = False
        elif profit:
            self.stated += profit
            decimals = len(f"{profit:.10f}".rstrip("0").partition(".")[2])
            self.rounding += min(0.5 * 10.0**-decimals, _COARSEST_ROUNDING)

    def note_opened(self, cost: float) -> None:
        self.open_cost += cost

    def note_closed(self, direction: int, proceeds: float, cost: float | None, share: float) -> None:
        """`share` is the part of the position that was closed. `cost` is None if either side is unknown."""
        if cost is None:
            self.can_be_compared = False
            return
        mean_cost = self.open_cost * share
        self.open_cost -= mean_cost
        self.first_in_first_out += direction * (proceeds - cost)
        self.by_mean_cost += direction * (proceeds - mean_cost)

    def fault(self) -> str | None:
        """Return why the stretch's trades are held back, with both figures, or None."""
        tolerance = (
            3 * self.rounding + (_ROUNDED_COIN_PRICES if self.is_coin else _ROUNDED_PRICES) * self.turnover
        )
        for before_fees in (self.first_in_first_out, self.by_mean_cost):
            low, high = sorted((before_fees, before_fees - self.fees))
            if not self.can_be_compared or low - tolerance <= self.stated <= high + tolerance:
                return None
        return Reason.UNRECONCILED.because(
            f"the file states a profit of {figure(self.stated)} on this position, "
            f"and its fills give {figure(self.first_in_first_out - self.fees)}"
        )
