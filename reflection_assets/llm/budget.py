"""The daily budget, shared by every process that works in a home.

Money is set aside before a request leaves, and corrected when its cost is known. A crash in between
leaves it set aside, since the request may have been billed.
"""

import threading
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.storage.journal import Journal


class BudgetSpent(ModelError):
    """Today's budget does not cover a request. Nothing was sent."""

    def __init__(self, needed_usd: float, left_usd: float, daily_usd: float) -> None:
        super().__init__(
            f"Today's budget has ${left_usd:.4f} of ${daily_usd:g} left, and the next call may cost "
            f"${needed_usd:.4f}. Raise llm.daily_budget_usd, or wait for the next UTC day."
        )
        self.needed_usd = needed_usd


def today() -> str:
    """Return the UTC day of the real clock, whatever the home's `as_of`."""
    return datetime.now(UTC).date().isoformat()


@dataclass(frozen=True)
class Charge:
    """One line of one day's ledger. A later amount for the same id replaces the earlier one."""

    day: str = field(default_factory=lambda: today())
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])


class Budget:
    """A home's spending, in dollars."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._daily_usd = home.settings.llm.daily_budget_usd
        self._amounts: dict[str, dict[str, float]] = {}  # by day, then by the id of the charge
        self._read_to: dict[str, int] = {}  # by day, the offset in its journal
        self._reading = threading.Lock()

    def spent(self, day: str) -> float:
        """Return what was spent or set aside on a day. Only its journal's new lines are read each time."""
        with self._reading:
            records, self._read_to[day] = self._journal(day).read_from(self._read_to.get(day, 0))
            amounts = self._amounts.setdefault(day, {})
            amounts.update((record["id"], record["usd"]) for record in records)
            return sum(amounts.values(), 0.0)

    def left(self, day: str | None = None) -> float:
        """Return what is left of a day's budget, by default today's."""
        return max(self._daily_usd - self.spent(day or today()), 0.0)

    def set_aside(self, usd: float, charge: Charge | None = None) -> Charge:
        """Reserve money for a request, and return its charge. Raises `BudgetSpent` if less is left."""
        charge = charge or Charge()
        journal = self._journal(charge.day)
        with journal.lock():
            left = self.left(charge.day)
            if usd > left:
                raise BudgetSpent(usd, left, self._daily_usd)
            journal.append_holding_lock([{"id": charge.id, "usd": usd}])
        return charge

    def settle(self, charge: Charge, usd: float) -> None:
        """Replace what was set aside with the real cost."""
        self._journal(charge.day).append([{"id": charge.id, "usd": usd}])

    def _journal(self, day: str) -> Journal:
        """Return the ledger of a day."""
        return self._home.journal(f"spend/{day}", cannot_wait=True)


def spent_today(home: Home) -> float:
    """Return today's spending in dollars, with what is set aside for calls in flight and open batches."""
    return Budget(home).spent(today())


def spent_total(home: Home) -> float:
    """Return the same as `spent_today`, over all days."""
    ledgers = sorted((home.journals / "spend").glob("*.jsonl"))
    return sum((Budget(home).spent(ledger.stem) for ledger in ledgers), 0.0)
