"""The page of decisions, with the data that its table and its price charts load."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.stored import calls_in
from reflection_assets.domain.clock import DAY, from_day_number, seconds
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import shorten
from reflection_assets.home import Home
from reflection_assets.prices.bars import Bars
from reflection_assets.reports.site.files import File, page, script
from reflection_assets.reports.site.terms import clock_note
from reflection_assets.storage.arrays import factorize, flags, integers, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import NO_PART, bucket_of, year_of
from reflection_assets.storage.threads import in_threads

MOST_SHOWN = 30_000
_MOST_TEXT_BYTES = 12_000_000
_LONGEST_TEXT = 20_000
_PARTS_AT_A_TIME = 32
_BARS_BEFORE, _BARS_AFTER = 20, 10
_TEXTS = ["text", "reflection", "extra", "exit_note"]
_COLUMNS = [
    *("decision_id", "date", "ticker", "source", "rating", "conviction", *_TEXTS, "author", "finding_id"),
    *("reason", "detail", "won", "raw_return", "alpha", "benchmark", "pnl", "currency", "is_trade"),
    *("entry_date", "exit_date", "entry_price", "exit_price", "holding_days", "instrument"),
]


class Decisions:
    """The newest decisions that were made by the home's clock, as many as a page can hold."""

    def __init__(self, home: Home, source_names: Mapping[str, str]) -> None:
        self._home = home
        self._now = seconds(home.now())
        self._source_names = source_names
        self._clock_note = clock_note(home)
        parts = home.warehouse.table(DECISION_ENTRIES).parts() or [NO_PART]
        made = list(in_threads(lambda part: self._made(part, ["date", "reason"]), parts))
        everything = pa.concat_tables(made)
        self.total = len(everything)
        reasons = pc.value_counts(everything["reason"].drop_null()).to_pylist()
        self.pending = dict(Counter({one["values"]: one["counts"] for one in reasons}).most_common())
        days = np.sort(integers(everything["date"]))
        self._first_day = int(days[-MOST_SHOWN:][0]) if len(days) else 0
        year = from_day_number(self._first_day).year
        recent = [part for part in parts if year_of(part) >= year] or [NO_PART]
        self._rows = self._newest(sorted(recent, key=year_of))
        self.ids = dict.fromkeys(self._rows["decision_id"].to_pylist())

    def files(self, members: Mapping[str, Sequence[str]]) -> Iterator[File]:
        """`members` are the ids under each finding."""
        rows = self._rows
        codes, tickers = factorize(rows["ticker"])
        buckets = np.array([bucket_of(ticker) for ticker in tickers], int)
        windows = rows.select(["ticker", "date", "exit_date"])

        def prices(bucket: int) -> File:
            name = f"prices-{bucket}"
            return script(
                f"data/{name}.js", name, self._prices(bucket, windows.filter(buckets[codes] == bucket))
            )

        yield from in_threads(prices, np.unique(buckets).tolist())
        columns = {name: _as_json(rows[name]) for name in _COLUMNS}
        columns["source"] = [self._source_names.get(name, name) for name in columns["source"]]
        places = {decision_id: place for place, decision_id in enumerate(self.ids)}
        data = {
            "columns": columns,
            "buckets": dict(zip(tickers, buckets.tolist(), strict=True)),
            "findings": {finding: [places[one] for one in ids] for finding, ids in members.items()},
            "margins": {"before": _BARS_BEFORE, "after": _BARS_AFTER},
        }
        yield script("data/decisions.js", "decisions", data)
        yield page("decisions.html", "decisions", shown=len(rows), total=self.total, clock=self._clock_note)

    def _made(self, part: str, columns: Sequence[str]) -> pa.Table:
        calls = calls_in(self._home, part, list(dict.fromkeys(["date", "decided_at", *columns])))
        decided_at = integers(calls["decided_at"])
        return calls.filter(np.where(decided_at < 0, integers(calls["date"]) * DAY, decided_at) <= self._now)

    def _newest(self, parts: Sequence[str]) -> pa.Table:
        """A few parts at a time, as theses may be long. The oldest come first, and give way."""

        def recent(part: str) -> pa.Table:
            rows = self._made(part, _COLUMNS)
            rows = _with_short_texts(rows.filter(integers(rows["date"]) >= self._first_day))
            return _without_hindsight(rows) if self._clock_note else rows

        kept: list[pa.Table] = []
        for start in range(0, len(parts), _PARTS_AT_A_TIME):
            more = in_threads(recent, parts[start : start + _PARTS_AT_A_TIME])
            kept = [_within_limits(pa.concat_tables([*kept, *more]))]
        return kept[0]

    def _prices(self, bucket: int, decisions: pa.Table) -> dict[str, dict[str, list]]:
        """By ticker, the closes around its decisions."""
        bars = Bars(self._home.warehouse.table(PRICE_HISTORIES), bucket, self._now)
        codes, tickers = factorize(decisions["ticker"])
        starts = integers(decisions["date"])
        ends = integers(pc.coalesce(decisions["exit_date"], decisions["date"]))
        prices = {}
        for code, ticker in enumerate(tickers):
            days, closes = bars.days[bars.known(ticker)], bars.prices[bars.known(ticker)]
            first = np.maximum(days.searchsorted(starts[codes == code]) - _BARS_BEFORE, 0)
            stop = np.minimum(days.searchsorted(ends[codes == code], "right") + _BARS_AFTER, len(days))
            opened, closed = (np.bincount(edge, minlength=len(days) + 1) for edge in (first, stop))
            is_near = (opened - closed).cumsum()[:-1] > 0
            if is_near.any():
                prices[ticker] = {
                    "days": days[is_near].tolist(),
                    "closes": _rounded(closes[is_near]).tolist(),
                }
        return prices


def _within_limits(rows: pa.Table) -> pa.Table:
    order = [("date", "descending"), ("decided_at", "descending"), ("decision_id", "ascending")]
    rows = rows.take(pc.sort_indices(rows, order)[:MOST_SHOWN])
    sizes = sum(integers(pc.binary_length(rows[name]), missing=0) for name in _TEXTS)
    return rows.slice(0, np.cumsum(sizes).searchsorted(_MOST_TEXT_BYTES, "right"))


def _without_hindsight(rows: pa.Table) -> pa.Table:
    """A file that was written later may hold the exit and the result of a decision that was still open."""
    is_open = pc.is_in(rows["reason"], pa.array([Reason.WINDOW_OPEN.value, Reason.TRADE_OPEN.value]))
    for name in ("detail", "extra", "exit_note"):
        rows = with_column(rows, name, pc.if_else(is_open, None, rows[name]))
    return rows


def _with_short_texts(rows: pa.Table) -> pa.Table:
    for name in ("text", "reflection", "exit_note"):
        if flags(pc.greater(pc.utf8_length(rows[name]), _LONGEST_TEXT)).any():
            texts = [text and shorten(text, _LONGEST_TEXT) for text in rows[name].to_pylist()]
            rows = with_column(rows, name, pa.array(texts, pa.string()))
    return rows


def _rounded(values: np.ndarray, digits: int = 6) -> np.ndarray:
    """To significant digits, as a coin may cost a millionth."""
    scale = 10.0 ** np.maximum(digits - 1 - np.floor(np.log10(values)), 0)
    return np.rint(values * scale) / scale


def _as_json(column: pa.ChunkedArray) -> list:
    if pa.types.is_date(column.type):
        column = column.cast(pa.string())
    elif pa.types.is_floating(column.type):
        column = pc.round(column, 8)
    return column.to_pylist()
