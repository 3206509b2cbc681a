"""Tells the outcomes that we wrote into the log from those that arrived there.

Ours are rewritten when a price is corrected. Any other, a person's edit of ours too, is kept as it is.
"""

from collections.abc import Iterable

from reflection_assets.decisions.log.format import Outcome
from reflection_assets.domain.wording import percent
from reflection_assets.home import Home
from reflection_assets.storage.digests import stored_digest


def outcome_digest(decision_id: str, outcome: Outcome) -> str:
    """Hash an outcome as the log shows it. The journal holds these hashes, so what goes in is frozen."""
    figures = [None if figure is None else percent(figure) for figure in (outcome.raw_return, outcome.alpha)]
    return stored_digest(decision_id, figures, outcome.days, " ".join(outcome.reflection.split()))


class OwnOutcomes:
    """The outcomes that we wrote into a log, known by their digests in a journal."""

    def __init__(self, home: Home) -> None:
        self._journal = home.journal("written_outcomes")
        self._digests: set[str] = set()
        self._offset = 0

    def refresh(self) -> "OwnOutcomes":
        """Read what the journal has gained, and return this object."""
        records, self._offset = self._journal.read_from(self._offset)
        self._digests.update(digest for record in records for digest in record["digests"])
        return self

    def include(self, decision_id: str, outcome: Outcome | None) -> bool:
        """Return whether we wrote this outcome for this decision."""
        return outcome is not None and outcome_digest(decision_id, outcome) in self._digests

    def claim(self, outcomes: Iterable[tuple[str, Outcome]]) -> None:
        """Record these pairs of a decision's id and its outcome as ours.

        Call it before the log is replaced, so that no crash leaves an outcome of ours unclaimed.
        """
        if new := {outcome_digest(*outcome) for outcome in outcomes} - self._digests:
            self._journal.append([{"digests": sorted(new)}])
            self._digests |= new
