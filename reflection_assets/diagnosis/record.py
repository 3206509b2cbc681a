"""A record: the calls of one picker or of several, as every point of the diagnosis reads them."""

from collections import Counter
from functools import cached_property

import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_SCORED
from reflection_assets.config.settings import Settings
from reflection_assets.diagnosis.point import Lacks
from reflection_assets.domain.terms import ALPHA
from reflection_assets.domain.wording import count, in_points, round_money, size_in_percent
from reflection_assets.findings.sentences import is_money

IS_TRADE = col("is_trade") & IS_SCORED  # a closed one, which real fills measure


class Record:
    """Some rows of the frame of calls as of one moment, with the columns that `columns.py` adds.

    Amounts in different units are never added. So a record has one `unit`, that of most of its closed calls,
    and the other calls are in no amount. A property that would be empty raises `Lacks`.
    """

    def __init__(self, decisions: pl.DataFrame, settings: Settings) -> None:
        self.decisions = decisions
        self.settings = settings
        scored = decisions.select(col("unit").filter(IS_SCORED)).to_series()
        units = (scored if len(scored) else decisions["unit"]).drop_nulls().value_counts()
        by_count = Counter(dict(sorted(units.iter_rows())))
        self.unit: str = next((unit for unit, _ in by_count.most_common(1)), ALPHA)
        self.left_out = len(scored) - by_count[self.unit] if len(scored) else 0
        self.is_money = is_money(self.unit)
        self.noun = "trade" if self.is_money else "call"

    @cached_property
    def closed(self) -> pl.DataFrame:
        """The closed long and short calls in the record's unit, in no particular order."""
        calls = self.decisions.filter(IS_SCORED, unit=self.unit)
        if calls.is_empty():
            raise Lacks("a long or short call that has closed")
        return calls

    @cached_property
    def trades(self) -> pl.DataFrame:
        """The same calls, if they are trades with a P&L."""
        if not self.is_money:
            raise Lacks("trades with a size and real fills")
        return self.closed

    @cached_property
    def positions(self) -> pl.DataFrame:
        """The closed trades and the open ones that have a mark, in the record's unit."""
        if "is_open" in self.decisions.columns:
            is_marked = col("is_open") & col("gain").is_not_null()
            positions = self.decisions.filter(IS_TRADE | is_marked, unit=self.unit)
            if len(positions):
                return positions
        raise Lacks("trades with real fills")

    def count(self, number: int) -> str:
        """Word a number of calls, as in "248 trades"."""
        return count(number, self.noun)

    def size(self, amount: float) -> str:
        """Word a total without its sign: 14,381 USD, or 35 points of alpha."""
        return round_money(amount, self.unit) if self.is_money else in_points(amount, self.unit)

    def size_each(self, amount: float) -> str:
        """Word one call's result without its sign: 58 USD, or 1.2%."""
        return round_money(amount, self.unit) if self.is_money else size_in_percent(amount)

    def made(self, amount: float) -> str:
        """Word a total with its verb: made 14,381 USD, or lost 35 points of alpha."""
        return f"{'lost' if amount < 0 else 'made'} {self.size(amount)}"


def total_of(calls: pl.DataFrame, column: str = "gain") -> float:
    """Add up one column of some calls."""
    return float(calls[column].sum())
