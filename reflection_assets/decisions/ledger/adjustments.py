"""Takes out of one position's fills what did not happen, and puts its splits in their place."""

from collections.abc import Sequence
from math import isclose
from typing import NamedTuple

from reflection_assets.decisions.ledger.fifo import Fill
from reflection_assets.decisions.ledger.terms import Effect

LISTED_SPLIT = "listed split"  # the effect of a split that the prices list. Its `units` are its ratio
_SAME_SPLIT_DAYS = 7
_NO_TRADE = (Effect.SPLIT, Effect.SPLIT_TO, Effect.TRANSFER, Effect.UNREADABLE, Effect.LISTED_LOT)


class Split(NamedTuple):
    """A split that the prices list: from this day number on, each share is `ratio` shares."""

    day: int
    ratio: float


def adjust(fills: list[Fill], listed_splits: Sequence[Split]) -> tuple[list[Fill], list[int], list[int]]:
    """Return the fills to match, the rows that only adjusted others, and the unmatched cancellations.

    `fills` are sorted by day and time, and so are those that are returned. A cancellation is unmatched if the
    ledger lacks its fill.
    """
    effects = {fill.effect for fill in fills}
    if not listed_splits and not effects & {*_NO_TRADE, Effect.CANCEL}:
        return fills, [], []
    kept, unmatched = _without_cancelled(fills)
    kept = _with_one_row_a_split(_without_known_lots(kept))
    own_split_days = [fill.day for fill in kept if fill.effect in (Effect.SPLIT, Effect.SPLIT_TO)]
    kept += [
        Fill(row=-1, day=split.day, moment=-1, units=split.ratio, price=0.0, effect=LISTED_SPLIT)
        for split in listed_splits
        if all(abs(day - split.day) > _SAME_SPLIT_DAYS for day in own_split_days)
    ]
    kept.sort(key=lambda fill: (fill.day, fill.moment))
    rows = {*unmatched, *(fill.row for fill in kept)}
    return kept, [fill.row for fill in fills if fill.row not in rows], unmatched


def _without_cancelled(fills: list[Fill]) -> tuple[list[Fill], list[int]]:
    """Drop each cancellation with its fill, and also return the rows of those that have no fill.

    A fee that was not refunded goes to the nearest fill of that side, which is the one booked anew.
    """
    kept = [fill for fill in fills if fill.effect != Effect.CANCEL]
    unmatched = []
    for cancel in (fill for fill in fills if fill.effect == Effect.CANCEL):

        def distance(fill: Fill, cancel: Fill = cancel) -> tuple[bool, int]:
            return fill.order != cancel.order, abs(fill.moment - cancel.moment)

        same_side = [fill for fill in kept if fill.units * cancel.units > 0 and fill.effect not in _NO_TRADE]
        equals = [fill for fill in same_side if _takes_back(cancel, fill)]
        if not equals:
            unmatched.append(cancel.row)
            continue
        original = min(equals, key=distance)
        kept.remove(original)
        same_side.remove(original)
        if same_side:
            heir = min(same_side, key=distance)
            kept[kept.index(heir)] = heir._replace(fees=heir.fees + original.fees + cancel.fees)
    return kept, unmatched


def _takes_back(cancel: Fill, fill: Fill) -> bool:
    """Return whether the cancellation has this fill's units and price, and is not from an earlier day."""
    is_same = isclose(fill.units, cancel.units) and isclose(fill.price, cancel.price, rel_tol=1e-4)
    return is_same and fill.day <= cancel.day


def _without_known_lots(fills: list[Fill]) -> list[Fill]:
    """Drop each listed lot whose day has real fills on its side, as it only stands in for those."""
    opened = {(fill.day, fill.units > 0) for fill in fills if fill.effect not in _NO_TRADE}
    return [one for one in fills if one.effect != Effect.LISTED_LOT or (one.day, one.units > 0) not in opened]


def _with_one_row_a_split(fills: list[Fill]) -> list[Fill]:
    """Join the rows of each split into one.

    Some brokers take the old shares out on one row, and book the new ones on others.
    """
    joined: list[Fill] = []
    for fill in fills:
        follows_a_split = joined and joined[-1].effect == Effect.SPLIT
        if fill.effect == Effect.SPLIT and follows_a_split and fill.day - joined[-1].day <= _SAME_SPLIT_DAYS:
            joined[-1] = joined[-1]._replace(units=joined[-1].units + fill.units)
        else:
            joined.append(fill)
    return joined
