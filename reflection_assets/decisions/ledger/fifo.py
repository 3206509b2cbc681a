"""Matches the fills of one position, first in first out. Pure arithmetic on plain values."""

from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

_NOISE = 1e-9  # of a quantity: what adding floats leaves over
_PRINTED = 1e-7  # of a stated position, which is printed with few digits
# A ledger that rounds its quantities never gets back to zero. A rest under all three bounds is none.
_DUST_UNITS = 0.0006
_DUST_SHARE = 0.001
_DUST_VALUE = 1.0


class Effect(StrEnum):
    CLOSE = "close"  # all of the fill closes
    REDUCE = "reduce"  # some of it does, and the rest may reverse the position


class Fill(NamedTuple):
    row: int
    moment: int  # fills that share one have no order of their own
    units: float  # negative for a sale
    price: float
    fees: float
    order: str | None
    position_before: float | None
    effect: str | None
    fee_units: float


@dataclass(slots=True)
class Lot:
    """What one order opened. Without `opened_by`, it was opened by fills that the ledger lacks."""

    direction: int
    left: float
    order: str | None = None
    opened_by: list[int] = field(default_factory=list)
    closed_by: list[int] = field(default_factory=list)
    size: float = 0.0
    cost: float = 0.0
    proceeds: float = 0.0
    fees: float = 0.0
    lost_exit: bool = False  # fills that the ledger lacks closed some of it

    @property
    def is_closed(self) -> bool:
        return not self.left and not self.lost_exit


def is_same_position(left: float, right: float, scale: float) -> bool:
    return abs(left - right) <= _PRINTED * max(abs(left), abs(right), abs(scale))


class Book:
    """One account's position in one ticker. All its open lots are on the same side."""

    def __init__(self) -> None:
        self.position = 0.0
        self.lots: list[Lot] = []  # with an opening fill, oldest first
        self.set_aside: list[int] = []  # rows that close, at least in part, what the ledger did not open
        self._open: deque[Lot] = deque()
        self._open_orders: dict[str, Lot] = {}

    def take(self, fill: Fill) -> None:
        if fill.position_before is not None:
            self._catch_up(fill.position_before, scale=fill.units)
        direction = 1 if fill.units > 0 else -1
        units = abs(fill.units)
        cash = units * fill.price
        reduces = self.position * direction < 0
        if reduces and self._leaves_dust(fill):
            units = abs(self.position)  # for the same cash, so that the P&L stays the cash flow
        price = cash / units
        unit_fee = fill.fees / units
        rest = self._close(fill.row, units, price, unit_fee) if reduces else units
        if not rest:
            return
        if fill.effect == Effect.CLOSE or (fill.effect == Effect.REDUCE and not reduces):
            self.set_aside.append(fill.row)
            return
        lot = self._open_orders.get(fill.order or "") or self._new_lot(direction, fill.order)
        lot.opened_by.append(fill.row)
        lot.left += rest
        lot.size += rest
        lot.cost += rest * price
        lot.fees += rest * unit_fee
        self.position += direction * rest

    def _leaves_dust(self, fill: Fill) -> bool:
        rest = abs(self.position + fill.units)
        size = abs(fill.units)
        is_small = rest <= _DUST_UNITS and rest <= _DUST_SHARE * size and rest * fill.price < _DUST_VALUE
        return (
            is_small or rest <= _PRINTED * size * (fill.position_before is not None) or rest <= _NOISE * size
        )

    def _new_lot(self, direction: int, order: str | None) -> Lot:
        lot = Lot(direction, left=0.0, order=order)
        self.lots.append(lot)
        self._open.append(lot)
        if order:
            self._open_orders[order] = lot
        return lot

    def _close(self, row: int | None, units: float, price: float, unit_fee: float) -> float:
        """Takes units from the oldest lots, and gives those left over. No `row` stands for missing fills."""
        noise = _NOISE * units
        while units > noise and self._open:
            lot = self._open[0]
            taken = lot.left if lot.left <= units + noise else units
            lot.left -= taken
            lot.proceeds += taken * price
            lot.fees += taken * unit_fee
            units -= taken
            self.position -= lot.direction * taken
            if row is None:
                lot.lost_exit = True
            elif lot.opened_by:
                lot.closed_by.append(row)
            else:
                self.set_aside.append(row)
            if not lot.left:
                self._open.popleft()
                self._open_orders.pop(lot.order or "", None)
        if not self._open:
            self.position = 0.0
        return units if units > noise else 0.0

    def _catch_up(self, stated: float, scale: float) -> None:
        """Where the file states another position than its fills give, some fills are missing."""
        if is_same_position(stated, self.position, scale):
            return
        missing = stated - self.position
        direction = 1 if missing > 0 else -1
        units = abs(missing)
        if self.position * direction < 0:
            units = self._close(None, units, price=0.0, unit_fee=0.0)
        if units:
            self._open.append(Lot(direction, left=units))
            self.position = stated
