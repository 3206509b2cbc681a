"""Puts the fills of one position in the order in which they happened, whatever the order of their rows."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby
from operator import attrgetter

from reflection_assets.decisions.ledger.adjustments import LISTED_SPLIT, Split, adjust
from reflection_assets.decisions.ledger.fifo import Book, Fill, is_same_position
from reflection_assets.decisions.ledger.terms import Effect, Shorts

MayShort = Callable[[Fill], bool]
_PROVEN = (Shorts.SHOWN, Shorts.STATED)
_CANDIDATES = 8  # of the fills that start from one position, so many are looked at


def match(fills: list[Fill], shorts: bool | None, listed_splits: Sequence[Split], *, is_coin: bool) -> Book:
    """Match the fills of one position, and return its book.

    `fills` are sorted by moment, and within one by their content. `shorts` is the setting `imports.shorts`.
    """
    states_profits = any(fill.profit is not None for fill in fills)
    fills, dropped, unmatched = adjust(_with_fees_in_cash(_less_fees_in_kind(fills)), listed_splits)
    book_of = partial(_book_of, fills, is_coin=is_coin, states_profits=states_profits)
    if shorts is None:
        book = _with_the_shorts_that_it_shows(fills, book_of)
    else:
        book = book_of(lambda fill: shorts or fill.shorts == Shorts.STATED)
    book.adjustments += dropped
    book.set_aside += unmatched
    return book


def _with_the_shorts_that_it_shows(fills: list[Fill], book_of: Callable[[MayShort], Book]) -> Book:
    """Try every short that the format may have left unmarked, and keep those that the outcome bears out."""
    lenient = book_of(lambda fill: fill.shorts != Shorts.MARKED)
    by_row = {fill.row: fill for fill in fills}
    borne_out = set()
    has_doubt = False
    for lot in (lot for lot in lenient.lots if lot.direction < 0):
        sale = by_row[lot.opened_by[0]]
        # Bought back that day, a sale made the same money whether or not it was a short.
        is_day_trade = lot.is_closed and by_row[lot.closed_by[-1]].day == sale.day and lenient.position >= 0
        if is_day_trade or (sale.shorts == Shorts.IF_FLAT and not lenient.position):
            borne_out.add(sale.row)
        elif sale.shorts not in _PROVEN:
            has_doubt = True
    if not has_doubt:
        return lenient
    return book_of(lambda fill: fill.shorts in _PROVEN or fill.row in borne_out)


def _book_of(fills: list[Fill], may_short: MayShort, *, is_coin: bool, states_profits: bool) -> Book:
    """Take the fills into a new book, moment by moment."""
    book = Book(is_coin=is_coin, states_profits=states_profits)
    for _, group in groupby(fills, attrgetter("moment")):
        tied = list(group)
        for fill in tied if len(tied) == 1 else _untied(tied, book):
            if fill.effect == LISTED_SPLIT:
                book.split(fill.units)
            else:
                book.take(fill, may_short=may_short(fill))
    book.end_stretch()
    return book


def _less_fees_in_kind(fills: list[Fill]) -> list[Fill]:
    """Take the fees that were paid in the coin off the units, unless the book is then flat less often."""
    if not any(fill.fee_units for fill in fills):
        return fills
    net = [
        fill._replace(units=fill.units - fill.fee_units) if abs(fill.units) > abs(fill.fee_units) else fill
        for fill in fills
    ]
    return net if _times_flat(net) >= _times_flat(fills) else fills


def _times_flat(fills: list[Fill]) -> int:
    """Count the fills after which the position is flat."""
    positions = accumulate(fill.units for fill in fills)
    return sum(is_same_position(held, 0, fill.units) for held, fill in zip(positions, fills, strict=True))


def _with_fees_in_cash(fills: list[Fill]) -> list[Fill]:
    """Take each purchase's fee off its units and price it, if the stated positions show it was in coins.

    A spot exchange takes a purchase's fee out of the coins.
    """
    starts = sorted(fill.position_before for fill in fills if fill.position_before is not None)
    votes = 0
    for fill in fills if starts else ():
        if fill.units > 0 and fill.fees and fill.position_before is not None:
            after = fill.position_before + fill.units
            votes += _is_among(starts, after - fill.fees, fill.units) - _is_among(starts, after, fill.units)
    if votes <= 0:
        return fills
    return [
        fill._replace(units=fill.units - fill.fees, fees=fill.fees * fill.price)
        if fill.units > max(fill.fees, 0)
        else fill
        for fill in fills
    ]


def _untied(tied: list[Fill], book: Book) -> Iterator[Fill]:
    """Order the fills of one moment.

    They go by their stated positions, or else so that what adds to the position comes before what closes it.
    """
    if all(fill.position_before is not None for fill in tied):
        return _chained(tied, book)
    opens_short = any(fill.effect == Effect.OPEN and fill.units < 0 for fill in tied)
    opens_long = any(fill.effect == Effect.OPEN and fill.units > 0 for fill in tied)
    held = book.position or (-1.0 if opens_short and not opens_long else 1.0)

    def turn(fill: Fill) -> tuple[int, float]:
        adds = fill.units * held > 0
        match fill.effect:
            case Effect.UNREADABLE | Effect.SPLIT | Effect.SPLIT_TO:
                return 0, 0
            case Effect.EXPIRY:  # a settlement in cash goes before the row that only removes the option
                return 6, -fill.price
            case Effect.OPEN:  # one on the other side must wait until this side is closed
                return (1 if adds else 4), 0
            case Effect.CLOSE | Effect.REDUCE:
                return (5 if adds else 2), 0
        return (1 if adds else 3), 0

    return iter(sorted(tied, key=turn))


def _chained(tied: list[Fill], book: Book) -> Iterator[Fill]:
    """Yield the fills so that each starts from the position that the last one left.

    It is lazy, as it follows `book`.
    """
    waiting = sorted(tied, key=_start)
    starts = list(map(_start, waiting))
    ends = sorted(map(_end, waiting))
    while waiting:
        near = bisect_left(starts, book.position)
        nearby = range(max(near - _CANDIDATES, 0), min(near + _CANDIDATES, len(waiting)))
        fitting = [at for at in nearby if is_same_position(starts[at], book.position, waiting[at].units)]
        if fitting:  # one that leads on goes first, or the rest would be cut off
            chosen = max(fitting, key=lambda at: _is_among(starts, _end(waiting[at]), waiting[at].units))
        else:
            heads = (at for at, fill in enumerate(waiting) if not _is_among(ends, starts[at], fill.units))
            chosen = next(heads, min(near, len(waiting) - 1))
        del starts[chosen]
        fill = waiting.pop(chosen)
        del ends[bisect_left(ends, _end(fill))]
        yield fill


def _start(fill: Fill) -> float:
    """Return the position that the file states before the fill."""
    return fill.position_before or 0.0


def _end(fill: Fill) -> float:
    """Return the position after the fill, by the one stated before it."""
    return _start(fill) + fill.units


def _is_among(positions: list[float], position: float, scale: float) -> bool:
    """Return whether `position` is one of these sorted positions, as far as a file prints them."""
    near = bisect_left(positions, position)
    return any(is_same_position(other, position, scale) for other in positions[max(near - 1, 0) : near + 1])
