"""Every file of the site but those of the weeks."""

from collections.abc import Iterator

from reflection_assets.domain.clock import NEVER
from reflection_assets.findings.history import FindingHistory
from reflection_assets.home import Home
from reflection_assets.reports.groups.record import load_record
from reflection_assets.reports.site.boards import Boards
from reflection_assets.reports.site.decisions import Decisions
from reflection_assets.reports.site.files import File, static_files
from reflection_assets.reports.site.findings import FindingPages
from reflection_assets.reports.site.overview import overview_page


def pages_of(home: Home) -> Iterator[File]:
    """The overview comes last, so that a first run that is cut short leaves no link to a missing page."""
    record = load_record(home)
    boards = Boards(home, record)
    history = FindingHistory.read(home)
    decisions = Decisions(home, record.source_names)
    findings = FindingPages(home, history, decisions.ids)
    yield from static_files()
    yield from decisions.files(findings.members)
    yield from findings.files()
    yield from boards.files()
    yield overview_page(home, record, boards, history.at(NEVER), decisions.pending)
