"""The calls that no run has taken in yet: new entries of the log, and newly closed decisions."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import polars as pl
import pyarrow as pa

from reflection_assets.calls.frame import as_frame, stored_columns
from reflection_assets.calls.stored import join_unstored
from reflection_assets.decisions.closes import RecordedClose, closes_journal, recorded_closes, with_closes
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.decisions.trades import stakes_of
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.ratings import directions
from reflection_assets.domain.terms import Reason
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import EVIDENCE_COLUMNS
from reflection_assets.lessons.step import replayed_closes
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.outcomes.unstored import measure_unstored
from reflection_assets.storage.arrays import instants, numbers
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.watch import kept_until_changed

Tables = dict[TableSpec, pa.Table]  # some decisions' rows in the tables behind the frame of calls


class WaitingCloses:
    """The recorded closes that the lessons have not replayed yet, each measured as a run would measure it."""

    def __init__(self, home: Home, logbook: Logbook, markets: LiveMarkets) -> None:
        self._home = home
        self._logbook = logbook
        self._markets = markets
        self._replayed = replayed_closes(home)
        self._paths = [str(closes_journal(home).path), str(self._replayed.path)]
        self._measure = lru_cache(maxsize=4096)(self._tables_of)
        self.measured = kept_until_changed(self.version, self._read)

    def version(self) -> list[str]:
        """Return something that changes whenever a close is recorded or replayed."""
        return list(map(file_stamp, self._paths))

    def _read(self) -> list[Tables]:
        """Return the rows of each decision whose close the lessons have not replayed yet."""
        replayed = set(self._replayed.load().ids)
        waiting = (close for close in recorded_closes(self._home) if close.id not in replayed)
        return list(filter(None, map(self._measure, waiting)))

    def _tables_of(self, close: RecordedClose) -> Tables | None:
        """Return the rows of the closed decision, or None if it is stored no more."""
        decision = with_closes(self._logbook.find_closed(close), [close])
        if not len(decision):
            return None
        tables = measure_unstored(self._home, self._markets, decision)
        if tables[REALIZED_RETURNS]["reason"][0].as_py() not in (None, Reason.SUSPECT):
            tables[REALIZED_RETURNS] = _by_fills_alone(decision, close)
        return tables


def unmeasured_calls(
    home: Home, closed: Sequence[Tables], logged: Sequence[LogEntry] = (), known_sources: Iterable[str] = ()
) -> pl.DataFrame:
    """Return the frame of the `closed` decisions and of the `logged` entries, with the EVIDENCE_COLUMNS."""
    decisions = pa.concat_tables([rows_of(logged), *(tables[DECISION_ENTRIES] for tables in closed)])
    tables = {DECISION_ENTRIES: decisions}
    if closed:
        for spec in (REALIZED_RETURNS, MARKET_CONTEXTS):
            tables[spec] = pa.concat_tables((own[spec] for own in closed), promote_options="default")
    stored = join_unstored(home, tables, [*stored_columns(home), *EVIDENCE_COLUMNS])
    return as_frame(home, stored.unique("decision_id", keep="last", maintain_order=True), known_sources)


def _by_fills_alone(decision: pa.Table, close: RecordedClose) -> pa.Table:
    """Return a row of `realized_returns` for a close whose benchmark has no price yet."""
    direction = directions(decision["rating"])
    price_move = numbers(decision["exit_price"]) / numbers(decision["entry"]) - 1
    move = put_signs(decision["instrument"]) * price_move
    fees = np.nan_to_num(numbers(decision["fees"]) / stakes_of(decision))
    known_at = close.exit_time or min(calendar_of(close.ticker).closes[close.exit_date], close.recorded_at)
    return REALIZED_RETURNS.build(
        {
            **{name: decision[name] for name in ("decision_id", "rating")},
            "is_trade": [True],
            "known_at": instants(np.array([known_at])),
            "raw_return": move,
            "won": direction * move > fees,
        }
    )
