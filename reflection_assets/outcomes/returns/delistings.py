"""Ends the windows that a delisting cuts short, and closes the open trades, at the payout."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from reflection_assets.decisions.columns import has, overwritten
from reflection_assets.decisions.trades import is_open_trade
from reflection_assets.domain.actions import Delisting
from reflection_assets.outcomes.returns.session_grid import SessionGrid
from reflection_assets.prices.bars import NO_BAR, Bars, at_bars
from reflection_assets.storage.arrays import dates, factorize, integers


class Payouts:
    """What a delisting means for each of some decisions. Arrays are of shape (decisions,).

    `applies` flags those that were made on or before the `day` on which their stock was delisted. `amount`
    is what each share was paid.
    """

    def __init__(self, decisions: pa.Table, delistings: Mapping[str, Delisting]) -> None:
        self._codes, self._tickers = factorize(decisions["ticker"])
        own = [delistings.get(ticker, Delisting(-1, np.nan)) for ticker in self._tickers]
        self.day = np.array([delisting.day for delisting in own])[self._codes]
        self.amount = np.array([delisting.payout for delisting in own])[self._codes]
        self.applies = (integers(decisions["date"]) <= self.day) & ~has(decisions, "instrument")
        self.closes_a_trade = self.applies & is_open_trade(decisions)

    def with_exits(self, decisions: pa.Table) -> pa.Table:
        """Return the decisions with each open trade in a delisted stock closed at the payout."""
        if not self.closes_a_trade.any():
            return decisions
        exits = pa.table({"exit_date": dates(self.day), "exit_price": self.amount})
        return overwritten(decisions, exits, exits.column_names, where=self.closes_a_trade)

    def place(self, grid: SessionGrid, bars: Bars, entry_session: np.ndarray) -> None:
        """Find each payout's session, and the stock's last bar up to it. Call it before what follows."""
        self.last_bar = np.full(len(self.day), NO_BAR)
        for code in np.unique(self._codes[self.applies]):
            rows = self.applies & (self._codes == code)
            span = bars.known(self._tickers[code])
            traded = bars.days[span].searchsorted(self.day[rows], "right")
            self.last_bar[rows] = np.where(traded > 0, span.start + traded - 1, NO_BAR)
        self._rows = np.flatnonzero((self.last_bar != NO_BAR) & (grid.bar(entry_session) != NO_BAR))
        self._rows = self._rows[grid.bar(entry_session[self._rows]) <= self.last_bar[self._rows]]
        codes = self._codes[self._rows].astype(np.int64)
        self._last_traded = grid.on_or_after(codes, bars.days[self.last_bar[self._rows]])
        self._session = np.maximum(
            grid.on_or_after(codes, self.day[self._rows]), entry_session[self._rows] + 1
        )
        self._bars = bars

    def cut(self, exit_session: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the exits with the payout's session where it ends the window, and flags for those windows.

        It ends one that would have closed later, and one that was to close while trading was halted.
        """
        planned = exit_session[self._rows]
        is_ended = (planned >= self._session) | (planned > self._last_traded)
        is_paid_out = np.zeros(len(exit_session), bool)
        is_paid_out[self._rows[is_ended]] = True
        exits = exit_session.copy()
        exits[self._rows[is_ended]] = self._session[is_ended]
        return exits, is_paid_out

    def adjusted_amount(self) -> np.ndarray:
        """Return each payout on the scale of the adjusted closes."""
        return (
            self.amount
            * at_bars(self._bars.prices, self.last_bar)
            / at_bars(self._bars.closes, self.last_bar)
        )
