"""Keeps the results of searches, so that a later process repeats only those whose calls have changed."""

from dataclasses import dataclass, field

from reflection_assets.findings.lifecycle import SearchResult
from reflection_assets.findings.sample import ClosedCalls
from reflection_assets.storage.stamps import fingerprint

METHOD = 2  # raise it when the same calls give other findings


@dataclass(frozen=True)
class SavedSearches:
    """The last searches' results, with a fingerprint of the method, the settings and the reference files."""

    rules: str = ""
    searches: list[SearchResult] = field(default_factory=list)

    @classmethod
    def of(cls, closed: ClosedCalls, searches: list[SearchResult]) -> "SavedSearches":
        """Return the notes to save after a search of these calls."""
        return cls(fingerprint(METHOD, closed.home.settings.findings, closed.reference.versions()), searches)

    def usable_for(self, closed: ClosedCalls) -> list[SearchResult]:
        """Return the results, or none if they were found by other rules."""
        return self.searches if self.rules == self.of(closed, []).rules else []
