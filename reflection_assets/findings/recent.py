"""The picker's conduct up to this moment, with what it has logged and closed since the last run."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.behaviour import COLUMNS, Behaviour
from reflection_assets.calls.stored import read_calls
from reflection_assets.decisions.closes import RecordedClose, closes_journal, recorded_closes, with_closes
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.ratings import directions
from reflection_assets.home import Home
from reflection_assets.outcomes.cutoffs import decision_cutoffs
from reflection_assets.outcomes.returns.progress import returns_progress
from reflection_assets.storage.arrays import flags, instants, numbers, with_column
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import FLAG, INSTANT
from reflection_assets.storage.watch import TableWatch

_COLUMNS = ["decision_id", *COLUMNS]


class RecentConduct:
    """Reads the stored calls once, and only what came after them again."""

    def __init__(self, home: Home, logbook: Logbook) -> None:
        self._home = home
        self._logbook = logbook
        self._tables = [
            TableWatch(home.warehouse.table(spec)) for spec in (DECISION_ENTRIES, REALIZED_RETURNS)
        ]
        self._files = [home.log_path, closes_journal(home).path]
        self._tables_read: object = None
        self._files_read: object = None

    def with_draft(self, draft: pa.Table) -> Behaviour:
        """What bears on one more call, and that call last."""
        self._refresh()
        own = Behaviour.of(unresolved(self._completed(draft)))
        rows = self._stored.bearing_on(own)
        stored = self._stored.take(rows[~self._is_outdated[rows]])
        return Behaviour.joined(stored, self._newer.take(self._newer.bearing_on(own)), own)

    def _completed(self, draft: pa.Table) -> pa.Table:
        """A draft goes on from the latest call: its source if there is but one, its account and its price."""
        (given,) = draft.select(["ticker", "source", "account", "size", "entry"]).to_pylist()
        source = given["source"] or self._only_source
        decided_at = decision_cutoffs(draft)[0]
        implied = {
            "source": source,
            "account": given["account"] or self._latest("account", "source", source, decided_at),
            "multiplier": self._latest("multiplier", "ticker", given["ticker"], decided_at),
            "entry": given["entry"]
            or (given["size"] and self._latest("entry", "ticker", given["ticker"], decided_at)),
        }
        for name, value in implied.items():
            draft = with_column(draft, name, pa.array([value], draft[name].type))
        return draft

    def _latest(self, column: str, key: str, value: str, moment: int) -> object:
        if self._calls[column].null_count == len(self._calls):
            return None
        if (key, value) not in self._rows_of:
            rows = np.flatnonzero(flags(pc.equal(self._calls[key], value)))
            self._rows_of[key, value] = rows[np.argsort(self._stored.decided_at[rows], kind="stable")]
        rows = self._rows_of[key, value]
        earlier = self._stored.decided_at[rows].searchsorted(moment, "right")
        return self._calls[column][rows[earlier - 1]].as_py() if earlier else None

    def _refresh(self) -> None:
        tables = [table.versions() for table in self._tables]
        if tables != self._tables_read:
            self._calls = read_calls(self._home, _COLUMNS).combine_chunks()
            self._stored = Behaviour.of(self._calls)
            sources = pc.unique(self._calls["source"]).to_pylist()
            self._only_source = sources[0] if len(sources) == 1 else ""
            self._rows_of: dict[tuple[str, str], np.ndarray] = {}
            self._tables_read = tables
            self._files_read = None
        files = list(map(file_stamp, self._files))
        if files != self._files_read:
            newer = self._read_newer()
            self._newer = Behaviour.of(newer)
            self._is_outdated = flags(
                pc.is_in(self._calls["decision_id"], newer["decision_id"].combine_chunks())
            )
            self._files_read = files

    def _read_newer(self) -> pa.Table:
        closes = recorded_closes(self._home)
        measured = set(returns_progress(self._home).closes_resolved) if closes else set()
        waiting = {close.decision_id: close for close in closes if close.id not in measured}
        keys = [key for key in self._logbook.unimported() if key.id not in waiting]
        logged = rows_of([self._logbook.index.by_key[key][0] for key in keys])
        closed = (_resolved(self._logbook.find_closed(close), close) for close in waiting.values())
        return pa.concat_tables(calls.select(_COLUMNS) for calls in (unresolved(logged), *closed))


def unresolved(decisions: pa.Table) -> pa.Table:
    """Rows of `decision_entries`, as calls without a result."""
    decisions = decisions.append_column("known_at", pa.nulls(len(decisions), INSTANT))
    return decisions.append_column("won", pa.nulls(len(decisions), FLAG))


def _resolved(decision: pa.Table, close: RecordedClose) -> pa.Table:
    """Until a run has measured it, the fills alone tell a win from a loss."""
    decision = with_closes(decision, [close])
    held = directions(decision["rating"]) * put_signs(decision["instrument"])
    move = numbers(decision["exit_price"]) - numbers(decision["entry"])
    gain = held * move * numbers(decision["multiplier"].fill_null(1))
    fees_a_unit = np.nan_to_num(numbers(decision["fees"]) / numbers(decision["size"]))
    known_at = close.exit_time or min(calendar_of(close.ticker).closes[close.exit_date], close.recorded_at)
    decision = decision.append_column("known_at", instants(np.full(len(decision), known_at)))
    return decision.append_column(
        "won", pa.array(gain > fees_a_unit, mask=directions(decision["rating"]) == 0)
    )
