"""Whether a run would get anything done now, and when to ask again."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from reflection_assets.clock import DAY, NEVER, seconds
from reflection_assets.decisions.inbox import is_settled
from reflection_assets.decisions.logbook import Logbook
from reflection_assets.decisions.model import Reason
from reflection_assets.decisions.step import changed_inbox_files
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.market.closes import closes_by_part
from reflection_assets.market.file_feed import changed_price_files
from reflection_assets.market.price_store import PriceStore
from reflection_assets.market.prices import uses_yahoo
from reflection_assets.market.yahoo_feed import CLOSE_DELAY
from reflection_assets.reflection.step import reflections_due
from reflection_assets.warehouse.disk import signature
from reflection_assets.warehouse.incremental import part_notes
from reflection_assets.warehouse.schemas.decisions import DECISION_ENTRIES
from reflection_assets.warehouse.schemas.market import REALIZED_RETURNS
from reflection_assets.warehouse.store import fingerprint
from reflection_assets.wording import count

_LATE_BAR_DAYS = 3  # for this long, a bar that Yahoo lacks may only be late
_FIRST_PAUSE = 60
_LONGEST_PAUSE = 3600


@dataclass(frozen=True)
class Work:
    """The same `token` twice in a row means that a run did not get it done."""

    reason: str
    token: str


def work_due(home: Home) -> Work | None:
    found = list(_reasons(home))
    return Work("; ".join(reason for reason, _ in found), fingerprint(found)) if found else None


def pause_after(attempts: int) -> int:
    """Seconds to wait after this many runs that left the same work undone."""
    return min(_FIRST_PAUSE * 2 ** min(attempts - 1, 10), _LONGEST_PAUSE)


def _reasons(home: Home) -> Iterator[tuple[str, object]]:
    if new := Logbook(home).unimported():
        tickers = sorted({key.split(":")[1] for key in new})
        yield f"{count(len(new), 'new pick')} in the log ({', '.join(tickers[:5])})", new
    if dropped := [path for path in changed_inbox_files(home) if is_settled(path)]:
        yield f"{count(len(dropped), 'file')} in the inbox", [signature(path) for path in dropped]

    notes, now = part_notes(home.warehouse, REALIZED_RETURNS), seconds(home.now())
    if home.warehouse.table(DECISION_ENTRIES).row_count() != sum(part["rows"] for part in notes):
        yield "decisions wait to be measured", None
    due = min((part["next_due"] for part in notes), default=NEVER)
    if due + (CLOSE_DELAY if uses_yahoo(home) and not home.as_of else 0) <= now:
        yield "a pending window has closed", due
    measured = {close for part in notes for close in part["closes"]}
    recorded = {
        close["id"]
        for part in closes_by_part(home).values()
        for close in part.values()
        if close["exit_price"]
    }
    if recorded - measured:
        yield "a real exit was recorded", sorted(recorded - measured)

    last_overdue = max((part["last_overdue"] for part in notes), default=0)
    if not uses_yahoo(home):
        with suppress(InputError):  # a missing folder is for a run to report
            if last_overdue and (changed := changed_price_files(home, PriceStore(home))):
                yield "price files changed", [signature(path) for path in changed]
    elif (
        any(Reason.FEED_ERROR in part["pending"] for part in notes)
        or last_overdue > now - _LATE_BAR_DAYS * DAY
    ):
        yield "prices are still missing", None
    if reason := reflections_due(home):
        yield reason, None
