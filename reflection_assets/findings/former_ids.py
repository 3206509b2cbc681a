"""Lets the findings of a home from before format 3 keep their ids, which theses and prompts cite.

Those were tested on wins alone. The test by money finds a habit on another day, and so would name it anew.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from reflection_assets.domain.clock import NEVER
from reflection_assets.findings.history import FindingHistory
from reflection_assets.findings.lifecycle import SearchResult, TrackedFinding
from reflection_assets.home import Home
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.migration import RESTED_ON_WINS
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.tables import WHOLE

logger = logging.getLogger(__name__)


def hand_over_ids(home: Home, searches: Sequence[SearchResult]) -> None:
    """Note which new finding means the same as each old one, and warn of the old ones that go.

    Call it before the old events are replaced. It does nothing in a home whose events are already of format
    3.
    """
    table = home.warehouse.table(FINDING_EVENTS)
    if not table.has_values(WHOLE, "calls") or table.has_values(WHOLE, "counted_since"):
        return
    tracked = searches[-1].tracked if searches else []
    by_meaning = {one.rule.meaning: one for one in tracked}
    records = []
    for old in FindingHistory.read(home).at(NEVER):
        heir = by_meaning.pop(old.rule.meaning, None)
        if heir:
            records.append({"finding_id": heir.finding_id, "former_id": old.finding_id})
        if old.retired_because in (None, RESTED_ON_WINS) and (heir is None or heir.retired_at):
            logger.warning(
                'The finding "%s" (%s) no longer stands. It rested on win rates and fails the test by money.',
                old.headline,
                old.finding_id,
            )
    _journal(home).append(records)


def with_former_ids(home: Home, searches: Sequence[SearchResult]) -> list[SearchResult]:
    """Return the searches with each finding under the id that this home has always known it by."""
    former = {record["finding_id"]: record["former_id"] for record in _journal(home).read()}

    def renamed(tracked: TrackedFinding) -> TrackedFinding:
        reason = tracked.retired_because
        return replace(
            tracked,
            finding_id=former.get(tracked.finding_id, tracked.finding_id),
            retired_because=reason and " ".join(former.get(word, word) for word in reason.split()),
        )

    return [replace(search, tracked=list(map(renamed, search.tracked))) for search in searches]


def _journal(home: Home) -> Journal:
    """Return the journal that pairs each new id with its former one."""
    return home.journal("finding_ids")
