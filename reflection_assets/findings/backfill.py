"""Repeats the search at each of its moments, just as a home that ran live would have."""

import logging
from collections.abc import Sequence

from reflection_assets.domain.clock import seconds
from reflection_assets.domain.wording import count
from reflection_assets.findings.events import FindingRecord
from reflection_assets.findings.former_ids import with_former_ids
from reflection_assets.findings.lifecycle import search_at
from reflection_assets.findings.looks import SearchResult
from reflection_assets.findings.sample import ClosedCalls, Sample
from reflection_assets.home import Home

logger = logging.getLogger(__name__)


class Backfill:
    """Every look at a home's calls. One of the `earlier` looks is reused if it saw the same calls.

    With a `source`, it is as if the home held no other.
    """

    def __init__(self, home: Home, earlier: Sequence[SearchResult], source: str | None = None) -> None:
        self._home = home
        self._calls = ClosedCalls(home, source)
        self._calls.reference.verify()
        self._sample = Sample(self._calls)
        kept = {look.digest: look for look in earlier}
        moments = self._calls.search_moments()
        if source is None and len(moments) > len(kept) + 10:
            logger.info("Searching %s for findings", count(len(self._calls), "closed call"))
        self.looks: list[SearchResult] = []
        for moment in moments:
            before = self.looks[-1].followed if self.looks else []
            look = kept.get(self._sample.digest(moment))
            self.looks.append(look or search_at(self._sample, moment, before, home.settings.findings))

    def record(self) -> FindingRecord:
        looks = with_former_ids(self._home, self.looks)
        return FindingRecord(self._calls, self._sample, looks, seconds(self._home.now()))

    @property
    def changes_monthly(self) -> bool:
        """Whether the record may count open positions, which are marked anew each month."""
        return bool(self.looks and self.looks[-1].followed) and self._calls.has_open_positions
