"""What the past searches saw and tested, read back from `finding_searches`."""

from dataclasses import dataclass, field

from reflection_assets.home import Home
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.findings import FINDING_SEARCHES

FIRST_SEARCH = 60  # the closed calls that the first search needs


@dataclass(frozen=True)
class LastSearch:
    """What the latest search covered, as in `finding_searches`. The defaults stand for no search at all."""

    calls: int = 0
    rules_tested: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)  # the reason, by column
    withheld: list[str] = field(default_factory=list)

    @property
    def why_none(self) -> str:
        """The sentence to show when no finding stands."""
        if self.withheld:
            return "No finding stands."
        if self.rules_tested:
            return "Nothing stands out from chance."
        return f"Nothing was searched yet: {self.why_untested}."

    @property
    def why_untested(self) -> str:
        """The reason to give when the search tested no rule."""
        if self.calls < FIRST_SEARCH:
            return f"the first search needs {FIRST_SEARCH} closed long or short calls"
        return f"the {self.calls:,} closed calls are too alike, or ended too alike, to compare"


class Searches:
    """A home's past searches, as `finding_searches` lists them."""

    def __init__(self, home: Home) -> None:
        self._rows = home.warehouse.table(FINDING_SEARCHES).read()
        self._known_at = integers(self._rows["known_at"])

    def last(self, cutoff: int) -> LastSearch:
        """Return the latest search that had been run by the cutoff."""
        known = int(self._known_at.searchsorted(cutoff, "right"))
        if not known:
            return LastSearch()
        (row,) = self._rows.slice(known - 1, 1).to_pylist()
        set_aside = {one["column"]: one["reason"] for one in row["set_aside"]}
        return LastSearch(row["calls"], row["rules_tested"], set_aside, row["withheld"] or [])
