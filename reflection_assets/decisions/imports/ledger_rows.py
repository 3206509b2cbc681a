"""What each row of a ledger did: bought, sold, changed a position otherwise, or left it alone."""

import re
from typing import NamedTuple

import numpy as np

from reflection_assets.decisions.imports.actions import (
    ACTIONS,
    BUY,
    BY_SIGN,
    CASH,
    SELL,
    read_action,
    read_effect,
)
from reflection_assets.decisions.imports.listings import Listings
from reflection_assets.decisions.imports.sheet_reader import CASH_ROWS, UNFILLED_ROWS, Columns, Reading
from reflection_assets.decisions.ledger.terms import Effect
from reflection_assets.domain.instruments import Kind
from reflection_assets.tabular.sheet import DistinctTexts

_UNFILLED = "(?i)^(cancel|reject|expire|fail|working|unfilled|bust|void|已撤|废单)"
_WAITING = "(?i)^(pending|new|open|accept|accepted|submitted)$"
_WITHOUT_PRICE = (Effect.SPLIT, Effect.SPLIT_TO, Effect.TRANSFER)


class Moves(NamedTuple):
    """What the rows of a ledger did. Each array has one item per row."""

    direction: np.ndarray  # BUY or SELL
    size: np.ndarray
    price: np.ndarray  # NaN for a split or a transfer
    effect: np.ndarray  # an Effect, or ""
    says_short: np.ndarray  # its words allow a sale to open a short

    @property
    def has_own_cash(self) -> np.ndarray:
        """Flag the purchases and sales, whose cash follows from their price."""
        return ~np.isnan(self.price) & ~np.isin(self.effect, (Effect.EXPIRY, Effect.LISTED_LOT))


def skip_rows_without_fills(reading: Reading) -> None:
    """Skip the orders that were never filled, and the rows that move only cash."""
    size = reading.figures("size")
    has_no_size = reading.is_missing("size") | (size == 0)
    has_no_price = reading.is_missing("entry") & reading.is_missing("exit_price")
    is_unfilled = reading.matches("status", _UNFILLED)
    # A cancelled order may have been filled in part, which only a column of filled quantities can tell.
    if counts_what_was_filled(reading):
        is_unfilled |= reading.matches("status", _WAITING)
        is_unfilled = (size == 0) | (is_unfilled & (has_no_size | has_no_price))
    elif reading.matches("status", "(?i)^(filled|executed?)$").any():
        is_unfilled |= reading.matches("status", _WAITING)
    reading.skip(UNFILLED_ROWS, is_unfilled)
    if reading.has("sold"):
        return
    names = _action_names(reading)
    is_declared = not reading.is_guessed
    is_cash = names.each(lambda name: name == CASH)
    is_cash |= has_no_size & ~names.each(_is_a_trade) & (has_no_price | is_declared)
    if reading.has("ticker"):
        # A Flex query names no security in the rows that change one currency for another.
        is_conversion = is_declared & ~reading.is_missing("fee_currency")
        is_cash |= reading.is_missing("ticker") & (has_no_price | is_conversion)
    reading.skip(CASH_ROWS, is_cash)


def counts_what_was_filled(reading: Reading) -> bool:
    """Return whether the size is the filled part of an order, and not the size that was ordered."""
    return bool(re.search("fill|executed|成交", reading.key("size")))


def _is_a_trade(action: str) -> bool:
    """Return whether a key of ACTIONS names a purchase or a sale. "" names none."""
    return bool(action) and ACTIONS[action].direction != BY_SIGN and ACTIONS[action].effect != Effect.TRANSFER


def _action_names(reading: Reading) -> DistinctTexts:
    """Return each row's key of ACTIONS, or "" where its words are unknown."""
    if not reading.has("rating"):
        return DistinctTexts(np.zeros(len(reading.sheet), int), ["signed"])
    codes, typed = reading.texts("rating")
    return DistinctTexts(codes, [read_action(text, reading.format.words) or "" for text in typed])


def read_moves(reading: Reading, columns: Columns, listings: Listings) -> Moves:
    """Return what each row did, and reject the rows without a side, a size or a price.

    `columns` were read as if the rows were trades.
    """
    names = _action_names(reading)
    reading.reject("rating", names.each(lambda name: not name), "neither a buy nor a sell")
    actions = [ACTIONS[name or "signed"] for name in names.texts]
    direction = np.array([action.direction for action in actions])[names.codes]
    effect = np.array([action.effect or "" for action in actions], object)[names.codes]
    says_short = np.array([action.is_short for action in actions])[names.codes]
    if reading.has("effect"):
        stated = reading.texts("effect").each(lambda text: read_effect(text) or "", object)
        effect = np.where(effect == "", stated, effect)
        says_short |= np.isin(stated, (Effect.OPEN, Effect.REDUCE))
    direction, size, price = _sides_sizes_and_prices(reading, columns, direction)
    reading.reject("size", np.isnan(size), "not a quantity")

    is_expiry = effect == Effect.EXPIRY
    by_cash = _prices_by_cash(reading, size, is_expiry, columns, listings)
    price = np.where(reading.is_missing("entry") & np.isnan(price), by_cash, price)
    price = np.where(is_expiry, np.nan_to_num(by_cash), price)  # an index option is settled in cash
    needs_price = ~np.isin(effect, _WITHOUT_PRICE)
    has_expired = (price == 0) & (is_expiry | ((listings.kind == Kind.OPTION) & (effect != Effect.OPEN)))
    reading.reject("entry", needs_price & ~(price > 0) & ~has_expired, "not a price")
    effect[has_expired & (effect == "")] = Effect.CLOSE
    return Moves(direction, size, np.where(needs_price, price, np.nan), effect, says_short)


def _sides_sizes_and_prices(
    reading: Reading, columns: Columns, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Settle the side of the rows whose words do not. Some ledgers give sales columns of their own."""
    size = columns["size"]
    price = columns["entry"]
    sold = reading.checked_figures("sold", "not a quantity")
    if sold is not None:
        sells = np.abs(sold) > 0
        cause = "on the row of a purchase: give each fill a row, or add an exit date"
        reading.reject("sold", sells & (size > 0), cause)
        size = np.where(sells, sold, size)
    else:
        sells = (size < 0) | (~(price > 0) & (columns.get("exit_price", 0) > 0))
    direction = np.where(direction != BY_SIGN, direction, np.where(sells, SELL, BUY))
    if "exit_price" in columns:
        price = np.where((direction == SELL) & (columns["exit_price"] > 0), columns["exit_price"], price)
    return direction, np.abs(size), price


def _prices_by_cash(
    reading: Reading, size: np.ndarray, is_expiry: np.ndarray, columns: Columns, listings: Listings
) -> np.ndarray:
    """Return the price that each row's cash gives, or NaN if fees may be a part of that cash."""
    if not reading.has("cash") or reading.format.converted:
        return np.full(len(size), np.nan)
    listed = columns.get("multiplier", listings.usual_multiplier)
    multiplier = np.where(listed > 0, listed, listings.usual_multiplier)
    has_fees = np.abs(columns.get("fees", 0.0)) > 0
    return np.where(has_fees & ~is_expiry, np.nan, np.abs(reading.figures("cash")) / (size * multiplier))
