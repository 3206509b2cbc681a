"""Matches the fills of one position, first in first out. Pure arithmetic on plain values."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from reflection_assets.decisions.ledger.stretch import Stretch
from reflection_assets.decisions.ledger.terms import Effect
from reflection_assets.domain.terms import Reason

_NOISE = 1e-9  # of a quantity: what adding floats leaves over
_PRINTED = 1e-7  # of a stated position, which is printed with few digits
# A ledger that rounds its quantities never gets back to zero. A rest under all three bounds is none.
_DUST_UNITS = 0.0006
_DUST_SHARE = 0.001
_DUST_VALUE = 1.0
_SPLITS_IN_PARTS = (3 / 2, 4 / 3, 5 / 4, 5 / 2, 5 / 3)  # any other splits each share into a whole number
_LARGEST_STOCK_DIVIDEND = 1.2
_NO_EXIT = Reason.INCOMPLETE.because("some of it left the account, and no fill says at what price")
_ODD_SPLIT = Reason.INCOMPLETE.because("a split does not fit the position, so earlier fills are missing")


class Fill(NamedTuple):
    """One fill in plain values, as the matching needs it. `row` is its place in the sorted table."""

    row: int  # -1 for a split that only the prices list
    day: int
    moment: int  # fills that share one have no order of their own
    units: float  # negative for a sale
    price: float  # the money for one unit, so with the multiplier in it
    fees: float = 0.0
    order: str | None = None
    position_before: float | None = None
    effect: str | None = None
    fee_units: float = 0.0
    profit: float | None = None  # as the file states it
    fault: str | None = None
    shorts: str | None = None
    opens: str | None = None  # the id of the trade that it opens, if a sale must find that trade
    closes: str | None = None


class Part(NamedTuple):
    """What one fill took from a lot that it left open."""

    row: int
    lot: "Lot"
    size: float  # in the units of the lot's entry
    proceeds: float


@dataclass(slots=True)
class Lot:
    """What one order opened. Without `opened_by`, it was opened by fills that the ledger lacks."""

    direction: int
    left: float
    order: str | None = None
    trade_id: str | None = None
    opened_by: list[int] = field(default_factory=list)
    closed_by: list[int] = field(default_factory=list)
    size: float = 0.0  # in the units of its entry
    cost: float = 0.0
    proceeds: float = 0.0
    fees: float = 0.0
    split_ratio: float = 1.0
    lost_exit: bool = False  # fills that the ledger lacks closed some of it
    fault: str | None = None  # why it is held back
    agrees_with_profit: bool = False

    @property
    def is_closed(self) -> bool:
        """Whether known fills have closed all of it."""
        return not self.left and not self.lost_exit


def is_same_position(left: float, right: float, scale: float) -> bool:
    """Return whether two positions are equal as far as a file prints them, next to a fill of `scale`."""
    return abs(left - right) <= _PRINTED * max(abs(left), abs(right), abs(scale))


class Book:
    """One account's position in one stock or contract. All its open lots are on the same side."""

    def __init__(self, *, is_coin: bool, states_profits: bool) -> None:
        self.position = 0.0
        self.lots: list[Lot] = []  # with an opening fill, oldest first
        self.set_aside: list[int] = []  # rows that move, at least in part, what the ledger did not open
        self.adjustments: list[int] = []
        self.parts: list[Part] = []
        self._open: deque[Lot] = deque()
        self._open_orders: dict[str, Lot] = {}
        self._stretch = Stretch(is_coin) if states_profits else None
        self._stretch_starts = 0  # in `lots`
        self._doubt: str | None = None  # holds back all that is open, until the position is flat
        self._unreadable: str | None = None  # holds back all from here on

    def take(self, fill: Fill, *, may_short: bool) -> None:
        """Apply the next fill to the position. `may_short` lets a sale from flat open a short."""
        if fill.position_before is not None:
            self._catch_up(fill.position_before, scale=fill.units)
        match fill.effect:
            case Effect.UNREADABLE:
                self.set_aside.append(fill.row)
                self._unreadable = self._unreadable or fill.fault
                self._hold_back_open_lots(self._unreadable)
            case Effect.SPLIT | Effect.SPLIT_TO:
                self._take_split(fill)
            case Effect.TRANSFER:
                self.set_aside.append(fill.row)
                self._catch_up(self.position + fill.units, scale=fill.units)
            case Effect.EXPIRY:
                closing = -abs(fill.units) if self.position > 0 else abs(fill.units)
                self._trade(fill._replace(units=closing, effect=Effect.CLOSE), may_short=False)
            case _:
                self._trade(fill, may_short=may_short)

    def split(self, ratio: float) -> None:
        """Turn each open share into `ratio` shares."""
        for lot in self._open:
            lot.left *= ratio
            lot.split_ratio *= ratio
        self.position *= ratio
        self._open_orders.clear()

    def _trade(self, fill: Fill, *, may_short: bool) -> None:
        """Close lots with a purchase or a sale, and open one with what is left, or else set it aside."""
        direction = 1 if fill.units > 0 else -1
        units = abs(fill.units)
        cash = units * fill.price
        reduces = self.position * direction < 0
        if reduces and fill.effect == Effect.OPEN:  # so fills that the ledger lacks closed what it holds
            self._catch_up(0.0, scale=0.0)
            reduces = False
        if reduces and self._leaves_dust(fill):
            units = abs(self.position)  # for the same cash, so that the P&L stays the cash flow
        price = cash / units
        unit_fee = fill.fees / units
        if fill.fault:
            self._doubt = self._doubt or fill.fault
            self._hold_back_open_lots(fill.fault)
        rest = units
        if reduces:
            if self._stretch:
                self._stretch.note_stated(fill.profit, fill.fees, cash)
            rest = self._close(fill, units, price, unit_fee)
            if not rest:
                return
            # A stated profit that the closed part explains shows that the rest opened a position.
            may_short = may_short or (bool(self.lots) and self.lots[-1].agrees_with_profit)
        only_closes = fill.effect == Effect.CLOSE or (fill.effect == Effect.REDUCE and not reduces)
        if only_closes or (direction < 0 and not self._open and not may_short):
            self.set_aside.append(fill.row)
            self._doubt = self._doubt if self._open else None
            self._doubt_splits(fill.row)
            return
        lot = self._open_orders.get(fill.order or "") or self._new_lot(direction, fill)
        lot.fault = lot.fault or self._unreadable or self._doubt or fill.fault
        lot.opened_by.append(fill.row)
        lot.left += rest
        lot.size += rest
        lot.cost += rest * price
        lot.fees += rest * unit_fee
        self.position += direction * rest
        if self._stretch:
            self._stretch.open_cost += rest * price
            if not reduces:
                self._stretch.note_stated(fill.profit, fill.fees, cash)

    def _leaves_dust(self, fill: Fill) -> bool:
        """Return whether the fill closes the position, but for a rest that only rounding explains."""
        rest = abs(self.position + fill.units)
        size = abs(fill.units)
        is_small = rest <= _DUST_UNITS and rest <= _DUST_SHARE * size and rest * fill.price < _DUST_VALUE
        noise = _NOISE if fill.position_before is None else _PRINTED
        return is_small or rest <= noise * size

    def _new_lot(self, direction: int, fill: Fill) -> Lot:
        """Open an empty lot for the fill, which later fills of its order add to."""
        lot = Lot(direction, left=0.0, order=fill.order, trade_id=fill.opens)
        self.lots.append(lot)
        self._open.append(lot)
        if fill.order and fill.effect != Effect.LISTED_LOT:
            self._open_orders[fill.order] = lot
        return lot

    def _close(self, fill: Fill | None, units: float, price: float, unit_fee: float) -> float:
        """Take units from the oldest lots, and return those left over. No `fill` stands for missing ones."""
        noise = _NOISE * units
        if fill and fill.closes:
            self._open = deque(sorted(self._open, key=lambda lot: lot.trade_id != fill.closes))
        while units > noise and self._open:
            lot = self._open[0]
            taken = lot.left if lot.left <= units + noise else units
            if self._stretch:
                is_known = fill is not None and bool(lot.opened_by)
                cost = lot.cost / (lot.size * lot.split_ratio) * taken if is_known else None
                self._stretch.note_closed(lot.direction, taken * price, cost, taken / abs(self.position))
            lot.left -= taken
            lot.proceeds += taken * price
            lot.fees += taken * unit_fee
            units -= taken
            self.position -= lot.direction * taken
            if fill is None:
                lot.lost_exit = True
                lot.fault = lot.fault or _NO_EXIT
            elif lot.opened_by:
                lot.closed_by.append(fill.row)
                if lot.left:
                    self.parts.append(Part(fill.row, lot, taken / lot.split_ratio, taken * price))
            else:
                self.set_aside.append(fill.row)
            if not lot.left:
                self._open.popleft()
                self._open_orders.pop(lot.order or "", None)
        if not self._open:
            self.position = 0.0
            self._doubt = None
            self.end_stretch()
        return units if units > noise else 0.0

    def end_stretch(self) -> None:
        """Compare what the position has realised since it was flat with the profits that its file states.

        Lots that disagree are held back. Call it after the last fill too, for the position that is still
        open.
        """
        if self._stretch is None:
            return
        fault = self._stretch.fault()
        for lot in self.lots[self._stretch_starts :]:
            if lot.closed_by:
                lot.fault = lot.fault or fault
                lot.agrees_with_profit = self._stretch.can_be_compared and not fault
        self._stretch = Stretch(self._stretch.is_coin)
        self._stretch_starts = len(self.lots)

    def _catch_up(self, stated: float, scale: float) -> None:
        """Move the position to the one that the file states. If they differ, some fills are missing."""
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

    def _take_split(self, fill: Fill) -> None:
        """Apply a split that the ledger states, and hold back the open lots if its ratio is odd."""
        self.adjustments.append(fill.row)
        if fill.effect == Effect.SPLIT_TO and fill.units < 0:  # the old shares, on a row of their own
            return
        after = fill.units if fill.effect == Effect.SPLIT_TO else self.position + fill.units
        if self.position * after > 0:
            if not _is_a_split(abs(self.position), abs(after)):
                self._hold_back_open_lots(_ODD_SPLIT)
            self.split(after / self.position)
        else:
            self._catch_up(after, scale=fill.units)

    def _doubt_splits(self, row: int) -> None:
        """Hold back the split lots that this row closed.

        A sale of more than was held shows that the ratio of a split was taken from too few shares.
        """
        for lot in reversed(self.lots):
            if lot.closed_by[-1:] != [row]:
                break
            if lot.split_ratio != 1:
                lot.fault = lot.fault or _ODD_SPLIT

    def _hold_back_open_lots(self, fault: str | None) -> None:
        """Give this fault to the open lots, from the newest back to one that already has a fault."""
        for lot in reversed(self._open):
            if lot.fault:
                break
            lot.fault = fault


def _is_a_split(before: float, after: float) -> bool:
    """Return whether splits have such a ratio. A part of a share may have been paid out in cash."""
    ratio = max(after / before, before / after)
    if ratio <= _LARGEST_STOCK_DIVIDEND or after < before:
        return True
    usual_ratios = (round(ratio), *_SPLITS_IN_PARTS)
    return any(abs(before * usual - after) < min(1, after / 100) for usual in usual_ratios)
