"""Corporate actions: which tickers are one company's names, and what a delisted company paid out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from reflection_assets.domain.calendars import calendar_of


class Rename(NamedTuple):
    """A company's change of ticker. `day` is the first under the new one."""

    day: int
    new: str


class Delisting(NamedTuple):
    """The end of a listing, and what was paid for each share."""

    day: int
    payout: float


@dataclass(frozen=True)
class Actions:
    """A home's corporate actions. Renames are kept by the old ticker, and delistings by the last one."""

    renames: dict[str, Rename] = field(default_factory=dict)
    delistings: dict[str, Delisting] = field(default_factory=dict)

    @cached_property
    def companies(self) -> dict[str, list[str]]:
        """For each ticker of a company that was renamed, all of its tickers, the oldest first."""
        companies: dict[str, list[str]] = {}
        for first in self.renames.keys() - {rename.new for rename in self.renames.values()}:
            names = [first]
            while names[-1] in self.renames:
                names.append(self.renames[names[-1]].new)
            companies |= dict.fromkeys(names, names)
        return dict(sorted(companies.items()))

    def names_of(self, ticker: str) -> list[str]:
        """Return every ticker that this one's company has had, the oldest first."""
        return self.companies.get(ticker, [ticker])

    def delisted_by(self, now: int) -> dict[str, Delisting]:
        """Return the delistings whose day had ended by the second `now`, under each company's tickers."""
        return {
            name: delisting
            for ticker, delisting in self.delistings.items()
            if delisting.day <= calendar_of(ticker).last_closed_day(now)
            for name in self.names_of(ticker)
        }
