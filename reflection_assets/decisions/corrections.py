"""Lets a mended row replace its old self, if that could not be scored or was read in another time zone."""

import logging
from collections import defaultdict
from difflib import SequenceMatcher

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.columns import Row
from reflection_assets.decisions.lookup import rows_by_part, rows_of_decisions
from reflection_assets.decisions.merge import CONTENT
from reflection_assets.domain.clock import is_zone_shift
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, is_among
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import year_of

logger = logging.getLogger(__name__)

_UNPRICED = [Reason.NO_PRICES.value, Reason.FEED_ERROR.value]
_KEPT = [name for name in CONTENT if name not in ("ticker", "rating", "currency")]
_OF_THE_TRADE = ["ticker", "source", "account", "rating", "trade_id", "entry", "size", "exit_price"]
_ALIKE = 0.5


def drop_mended(home: Home, label: str, incoming: pa.Table) -> None:
    """Take out the picks of the file `label` that these rows mend. They stay in `rejected_rows`.

    A pick can be mended if its rating was unreadable, or if its ticker had no prices.
    """
    table = home.warehouse.table(DECISION_ENTRIES)
    years = set(pc.year(incoming["date"]).unique().to_pylist())
    parts = [part for part in table.parts() if year_of(part) in years]
    own = table.read(["decision_id", "ticker", "date", "rating", "origin_file"], parts)
    own = own.filter(pc.field("origin_file") == label)
    if not len(own):
        return
    now = align(incoming.select(["decision_id", "rating"]), own["decision_id"])
    is_rated = pc.and_(pc.equal(own["rating"], REVIEW), pc.not_equal(now["rating"], REVIEW)).fill_null(False)
    gone = own.filter(now["decision_id"].is_null())
    results = rows_of_decisions(home.warehouse.table(REALIZED_RETURNS), gone, ["decision_id", "reason"])
    unpriced = gone.filter(pc.is_in(align(results, gone["decision_id"])["reason"], pa.array(_UNPRICED)))
    _take_out(home, _in_another_zone(rows_of_decisions(table, gone), incoming))
    broken = rows_of_decisions(table, pa.concat_tables([own.filter(is_rated), unpriced]))
    if not len(broken):
        return
    candidates = incoming.filter(pc.is_in(incoming["date"], broken["date"].combine_chunks()))
    stored = set(rows_of_decisions(table, candidates, ["decision_id"])["decision_id"].to_pylist())
    by_day = defaultdict(list)
    for row in candidates.to_pylist():
        by_day[row["date"]].append(row)
    mended = [
        old["decision_id"]
        for old in broken.to_pylist()
        if any(_mends(new, old, stored, is_same_file=len(gone) < len(own)) for new in by_day[old["date"]])
    ]
    _take_out(home, broken.filter(pc.is_in(broken["decision_id"], pa.array(mended, TEXT))))


def _in_another_zone(gone: pa.Table, incoming: pa.Table) -> pa.Table:
    """Return those of the trades `gone` that the same row of the file now states in another time zone.

    A trade's time is part of its key, so a new `imports.timezone` would store it again.
    """
    gone = gone.filter(pc.field("time").is_valid() & pc.field("entry").is_valid())
    if not len(gone):
        return gone
    places = pc.index_in(gone["origin_row"], incoming["origin_row"].combine_chunks())
    names = ["time", *_OF_THE_TRADE]
    pairs = zip(gone.select(names).to_pylist(), incoming.select(names).take(places).to_pylist(), strict=True)
    is_shifted = [
        is_zone_shift(old["time"], new["time"]) and all(old[name] == new[name] for name in _OF_THE_TRADE)
        for old, new in pairs
    ]
    return gone.filter(is_shifted)


def _mends(new: Row, old: Row, stored: set[str], *, is_same_file: bool) -> bool:
    """Return whether `new` is `old` with its rating or its ticker corrected.

    `is_same_file` says that the file still holds others of its picks, and so was not just overwritten.
    """
    if any(new[name] != old[name] for name in _KEPT) or old["rating"] not in (new["rating"], REVIEW):
        return False
    if old["prompt_version"] not in (None, new["prompt_version"]):
        return False
    if new["decision_id"] in stored:
        return new["decision_id"] == old["decision_id"]
    is_respelled = SequenceMatcher(None, old["ticker"], new["ticker"]).ratio() >= _ALIKE
    return is_respelled or bool(old["text"]) or (is_same_file and new["origin_row"] == old["origin_row"])


def _take_out(home: Home, rows: pa.Table) -> None:
    """Move these decisions to `rejected_rows`, and say so."""
    if not len(rows):
        return
    rejections.record_replaced(home, rows)
    delete_decisions(home, rows)
    mended = count(len(rows), "row")
    logger.info("%s mended in place. What it was is in data/warehouse/rejected_rows.", mended)


def delete_decisions(home: Home, rows: pa.Table) -> None:
    """Delete these rows from `decision_entries`. Hold the table's lock."""
    table = home.warehouse.table(DECISION_ENTRIES)
    for part in rows_by_part(rows):
        stored = table.read_part(part)
        table.write_part(part, stored.filter(~is_among(stored, rows)))
