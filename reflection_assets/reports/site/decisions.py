"""The page of decisions, with the data that its table and its price charts load."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
import polars.selectors as cs
from polars import col

from reflection_assets.calls.stored import stored_batches
from reflection_assets.diagnosis.catalog import Row
from reflection_assets.diagnosis.point import MOST_IDS
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import shorten
from reflection_assets.home import Home
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.renames import price_table
from reflection_assets.reports.site.files import File, page, script
from reflection_assets.reports.site.journal import GAIN_DECIMALS
from reflection_assets.reports.site.terms import clock_note
from reflection_assets.storage.tables import bucket_of
from reflection_assets.storage.threads import in_threads

MOST_SHOWN = 30_000
_MOST_TEXT_BYTES = 12_000_000
_LONGEST_TEXT = 20_000
_BARS_BEFORE, _BARS_AFTER = 20, 10
_TEXTS = ["text", "reflection", "extra", "exit_note"]
_COLUMNS = [
    *("decision_id", "date", "ticker", "source", "account", "rating", "conviction", *_TEXTS, "author"),
    *("finding_id", "reason", "detail", "won", "direction", "raw_return", "alpha", "benchmark", "pnl"),
    *("currency", "is_trade", "entry_date", "exit_date", "entry_price", "exit_price", "holding_days"),
    *("instrument", "gain", "unit", "clock", "closed_on", "closing_day", "exit_reason", "size", "entry"),
    *("fees", "target", "stop", "exit_time"),
]


class Decisions:
    """The newest decisions that were made by the home's clock, as many as a page can hold."""

    def __init__(self, home: Home, calls: pl.DataFrame) -> None:
        self._home = home
        self._now = seconds(home.now())
        self._clock_note = clock_note(home)
        columns = calls.select(cs.by_name(*_COLUMNS, "decided_at", require_all=False))
        made = columns.filter(col("decided_at") <= self._now)
        self.total = len(made)
        reasons = made["reason"].drop_nulls().value_counts()
        self.pending = dict(reasons.sort("count", "reason", descending=[True, False]).iter_rows())
        recent = made.filter(col("date") >= col("date").top_k(MOST_SHOWN).min())
        newest_first = recent.sort("date", "decided_at", "decision_id", descending=[True, True, False])
        rows = self._with_texts(newest_first.head(MOST_SHOWN))
        self._rows = _without_hindsight(rows) if self._clock_note else rows
        self.ids = dict.fromkeys(self._rows["decision_id"])

    def files(self, members: Mapping[str, Sequence[str]], points: Mapping[str, Row]) -> Iterator[File]:
        """Yield the page with its data.

        `members` are the ids under each finding, and `points` list their own.
        """
        rows = self._rows
        buckets = {ticker: bucket_of(ticker) for ticker in rows["ticker"].unique(maintain_order=True)}
        bucket = col("ticker").replace_strict(buckets, return_dtype=pl.Int8)
        windows = rows.select("ticker", "date", "exit_date", bucket=bucket)
        yield from in_threads(self._prices, windows.partition_by("bucket"))
        held = col("exit_time").dt.epoch("s") - col("decided_at")
        shown = rows.with_columns(
            alpha=col("alpha") * col("direction").replace(0, 1),
            exit_time=col("date").dt.epoch("s") + col("clock") + held,
        )
        shown = shown.select(_COLUMNS).with_columns(
            cs.date().cast(pl.String), cs.float().round(GAIN_DECIMALS)
        )
        # A file for each quarter, so that one more pick rewrites little.
        quarter = pl.format("{}-q{}", col("date").dt.year(), col("date").dt.quarter())
        by_quarter = shown.with_columns(quarter=rows.select(quarter).to_series()).partition_by(
            "quarter", as_dict=True, include_key=False
        )
        quarters = [name for (name,) in by_quarter]
        for (name,), own in by_quarter.items():
            columns = {column.name: column.to_list() if column.count() else None for column in own}
            yield script(f"data/decisions-{name}.js", name, columns)
        places = {decision_id: place for place, decision_id in enumerate(self.ids)}
        data = {
            "quarters": quarters,
            "points": {
                key: {
                    "label": row["headline"] + (f" (the {MOST_IDS:,} largest)" if row["is_cut"] else ""),
                    "places": [places[one] for one in row["decision_ids"] if one in places],
                }
                for key, row in points.items()
            },
            "buckets": buckets,
            "findings": {finding: [places[one] for one in ids] for finding, ids in members.items()},
            "margins": {"before": _BARS_BEFORE, "after": _BARS_AFTER},
        }
        yield script("data/decisions.js", "decisions", data)
        yield page(
            "decisions.html",
            "decisions",
            quarters=quarters,
            shown=len(rows),
            total=self.total,
            clock=self._clock_note,
        )

    def _with_texts(self, newest: pl.DataFrame) -> pl.DataFrame:
        """Add the stored columns to the newest decisions, and drop the oldest until their texts fit."""
        wanted = newest.with_row_index("place")
        size = pl.sum_horizontal(col(_TEXTS).str.len_bytes().cast(pl.Int64))
        kept: list[pl.DataFrame] = []
        missing = [name for name in _COLUMNS if name not in newest.columns]
        for batch in stored_batches(self._home, newest, missing):
            added = _with_short_texts(wanted.join(batch, on="decision_id"))
            rows = pl.concat([*kept, added]).sort("place")
            kept = [rows.filter(size.cum_sum() <= _MOST_TEXT_BYTES)]
            if len(kept[0]) < len(rows):
                wanted = wanted.head(rows["place"][len(kept[0])])
        return kept[0]

    def _prices(self, decisions: pl.DataFrame) -> File:
        """Return the data file of one bucket: for each ticker, the closes around its decisions."""
        bucket = decisions["bucket"][0]
        bars = Bars(price_table(self._home), bucket, self._now)
        last_day = pl.coalesce("exit_date", "date")
        spans = decisions.select("ticker", start=col("date").to_physical(), end=last_day.to_physical())
        prices = {}
        for ticker, starts, ends in spans.group_by("ticker", maintain_order=True).all().iter_rows():
            days, closes = bars.days[bars.known(ticker)], bars.prices[bars.known(ticker)]
            first = np.maximum(days.searchsorted(starts) - _BARS_BEFORE, 0)
            stop = np.minimum(days.searchsorted(ends, "right") + _BARS_AFTER, len(days))
            opened, closed = (np.bincount(edge, minlength=len(days) + 1) for edge in (first, stop))
            is_near = (opened - closed).cumsum()[:-1] > 0
            if is_near.any():
                # To significant digits, as a coin may cost a millionth.
                rounded = pl.Series(closes[is_near]).round_sig_figs(6)
                prices[ticker] = {"days": days[is_near].tolist(), "closes": rounded.to_list()}
        return script(f"data/prices-{bucket}.js", f"prices-{bucket}", prices)


def _without_hindsight(rows: pl.DataFrame) -> pl.DataFrame:
    """Blank the notes of open decisions, since a file written later may hold their exit or result."""
    is_open = col("reason").is_in([Reason.WINDOW_OPEN.value, Reason.TRADE_OPEN.value]).fill_null(False)
    return rows.with_columns(pl.when(~is_open).then(col("detail", "extra", "exit_note", "exit_time", "fees")))


def _with_short_texts(rows: pl.DataFrame) -> pl.DataFrame:
    """Shorten each thesis, reflection and exit note that is too long for the page."""
    for name in ("text", "reflection", "exit_note"):
        if (rows[name].str.len_chars() > _LONGEST_TEXT).any():
            shortened = rows[name].map_elements(lambda text: shorten(text, _LONGEST_TEXT), pl.String)
            rows = rows.with_columns(shortened)
    return rows
