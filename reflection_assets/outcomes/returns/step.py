"""Brings `realized_returns` up to date."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import recorded_closes, with_closes
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, NEVER, seconds
from reflection_assets.domain.exchanges import BY_SUFFIX, CRYPTO, exchange_of, has_unknown_suffix
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.outcomes.returns.levels import BAR_COLUMNS
from reflection_assets.outcomes.returns.measure import DECISION_COLUMNS, measure
from reflection_assets.outcomes.returns.pending import FeedStatus
from reflection_assets.outcomes.returns.session_grid import Benchmark
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.files.source import changed_price_files
from reflection_assets.prices.step import uses_yahoo
from reflection_assets.prices.store import PriceStore
from reflection_assets.prices.yahoo.source import CLOSE_DELAY
from reflection_assets.storage.arrays import align, integers, numbers
from reflection_assets.storage.disk import signature
from reflection_assets.storage.freshness import Due, fingerprint
from reflection_assets.storage.incremental import Freshness, part_notes, state_name
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS, realized_returns_with
from reflection_assets.storage.tables import BUCKETS, Summary, bucket_of, part_name
from reflection_assets.storage.threads import in_threads

logger = logging.getLogger(__name__)

_LATE_BAR_DAYS = 3  # for this long, a bar that Yahoo lacks may only be late
_RESTATED_BY = 5e-5  # less is the noise of a source's rounding


def update_returns(home: Home, *, buckets: Sequence[int] = BUCKETS) -> Summary:
    step = _ReturnsStep(home)
    restated = [line for lines in in_threads(step.update_bucket, buckets) for line in lines]
    step.table.create()
    if restated:
        logger.warning("Restated %s: %s", count(len(restated), "return"), "; ".join(restated[:5]))
    progress = returns_progress(home)
    return {
        "rows": progress.rows,
        "resolved": progress.resolved,
        "pending": progress.pending.total(),
        "restated": len(restated),
    }


@dataclass(frozen=True)
class ReturnsProgress:
    """How far the table has come, as its last update left it."""

    rows: int
    pending: Counter[str]  # by reason
    next_due: int  # when the next open window closes
    last_overdue: int  # when the newest window closed that still has no number; 0 if there is none
    overdue_parts: list[str]
    closes_seen: set[str]  # ids of recorded closes
    closes_resolved: set[str]

    @property
    def resolved(self) -> int:
        return self.rows - self.pending.total()


def returns_progress(home: Home) -> ReturnsProgress:
    """Reads no table."""
    parts = part_notes(home.warehouse, REALIZED_RETURNS)
    return ReturnsProgress(
        rows=sum(part["rows"] for part in parts),
        pending=sum((Counter(part["pending"]) for part in parts), Counter()),
        next_due=min((part["next_due"] for part in parts), default=NEVER),
        last_overdue=max((part["last_overdue"] for part in parts), default=0),
        overdue_parts=[part["part"] for part in parts if part["last_overdue"]],
        closes_seen={close for part in parts for close in part["closes"]},
        closes_resolved={close for part in parts for close in part["resolved_closes"]},
    )


def returns_due(home: Home) -> Iterator[Due]:
    progress, now = returns_progress(home), seconds(home.now())
    stored = home.warehouse.table(DECISION_ENTRIES).row_count()
    if stored != progress.rows:
        yield Due("decisions wait to be measured", stored)
    if progress.next_due + (CLOSE_DELAY if uses_yahoo(home) and not home.as_of else 0) <= now:
        yield Due("a pending window has closed", progress.next_due)
    if unseen := {close.id for close in recorded_closes(home)} - progress.closes_seen:
        yield Due("a real exit was recorded", sorted(unseen))
    if not uses_yahoo(home):
        with suppress(InputError):  # a missing folder is for a run to report
            if progress.last_overdue and (changed := changed_price_files(home, PriceStore(home))):
                yield Due("price files changed", [signature(path) for path in changed])
    elif Reason.FEED_ERROR in progress.pending or progress.last_overdue > now - _LATE_BAR_DAYS * DAY:
        yield Due("prices are still missing")


def _resolved_among(rows: pa.Table, keys: list[str]) -> list[str]:
    if not keys:
        return []
    return (
        rows["decision_id"]
        .filter(pc.and_(pc.is_in(rows["decision_id"], pa.array(keys)), rows["reason"].is_null()))
        .to_pylist()
    )


class _ReturnsStep:
    def __init__(self, home: Home) -> None:
        self._home, self._settings = home, home.settings
        self._decisions = home.warehouse.table(DECISION_ENTRIES)
        self._benchmarks: dict[tuple[str, str, int], Benchmark] = {}
        self._loading = threading.Lock()
        self.table = home.warehouse.table(realized_returns_with(home.settings.returns.extra_horizons))
        self._prices = PriceStore(home)
        self._feed = self._feed_status()

    def update_bucket(self, bucket: int) -> list[str]:
        """Returns a line for each restated decision."""
        warehouse, settings = self._home.warehouse, self._settings
        parts = {
            *self._decisions.parts(bucket),
            *self.table.parts(bucket),
            *Freshness(warehouse, REALIZED_RETURNS, bucket).parts,
        }
        if not parts:
            return []
        with warehouse.lock(state_name(REALIZED_RETURNS, bucket)):
            now, freshness = seconds(self._home.now()), Freshness(warehouse, REALIZED_RETURNS, bucket)
            prices = self._prices.table.signatures()
            closes = [close for close in recorded_closes(self._home) if bucket_of(close.ticker) == bucket]
            signatures = {part: self._decisions.signature(part) for part in parts}
            rules = fingerprint(
                settings.returns, settings.prices.vouched, settings.review_agent.win_measure, self._feed
            )

            def inputs(part: str, benchmarks: list[str]) -> str:
                used = [prices.get(part_name(number)) for number in (bucket, *map(bucket_of, benchmarks))]
                return fingerprint(signatures[part], used, closes, rules)

            stale = {
                part: with_closes(self._decisions.read_part(part, DECISION_COLUMNS), closes)
                for part in sorted(parts)
                if not freshness.is_fresh(
                    part, inputs(part, freshness.parts.get(part, {}).get("benchmarks", [])), now
                )
            }
            restated = []
            for part, (rows, until) in self._measure(bucket, stale, now).items():
                restated += self._restated(part, rows)
                self.table.write_part(part, rows)
                benchmarks = pc.unique(rows["benchmark"]).to_pylist()
                reasons = rows["reason"].drop_null().value_counts().to_pylist()
                recorded = {close.decision_id: close for close in closes}
                still_open = integers(rows["due_at"], NEVER)
                freshness.record(
                    part,
                    inputs(part, benchmarks),
                    since=now,
                    until=until,
                    benchmarks=benchmarks,
                    rows=rows.num_rows,
                    pending={reason["values"]: reason["counts"] for reason in reasons},
                    next_due=int(still_open[still_open > now].min(initial=NEVER)),
                    last_overdue=int(still_open[still_open <= now].max(initial=0)),
                    closes=[record.id for record in recorded.values()],
                    resolved_closes=[recorded[key].id for key in _resolved_among(rows, list(recorded))],
                )
            freshness.save()
        return restated

    def _measure(self, bucket: int, stale: dict[str, pa.Table], now: int) -> dict[str, tuple[pa.Table, int]]:
        """Each part's rows, and until when they hold if no input changes."""
        if not any(rows.num_rows for rows in stale.values()):
            return dict.fromkeys(stale, (self.table.spec.schema.empty_table(), NEVER))
        decisions = pa.concat_tables(stale.values())
        has_levels = decisions["target"].null_count + decisions["stop"].null_count < 2 * decisions.num_rows
        bars = Bars(self._prices.table, bucket, now, BAR_COLUMNS if has_levels else ())
        for ticker in pc.unique(decisions["ticker"]).to_pylist():
            if has_unknown_suffix(ticker, self._settings.returns.benchmarks):
                fallback = self._settings.returns.benchmark
                logger.warning(
                    "%s has an unknown suffix, so it is measured against %s. Set returns.benchmarks.",
                    ticker,
                    fallback,
                )
        lone = pc.and_(
            decisions["exit_price"].is_valid(),
            pc.or_(decisions["entry"].is_null(), decisions["exit_date"].is_null()),
        )
        for key in decisions["decision_id"].filter(lone)[:1].to_pylist():
            logger.warning("%s has an exit price but no entry or no exit date, so closes measure it.", key)
        measured = measure(
            decisions, bars, lambda name: self._benchmark(name, now), self._feed, self._settings, now
        )
        results, start = {}, 0
        for part, rows in stale.items():
            span = slice(start, start := start + rows.num_rows)
            until = now + 1 if bars.holds_later_bars else int(measured.changes_at[span].min(initial=NEVER))
            results[part] = (measured.rows[span], until)
        return results

    def _benchmark(self, ticker: str, now: int) -> Benchmark:
        table, bucket = self._prices.table, bucket_of(ticker)
        key = (ticker, table.signature(part_name(bucket)), calendar_of(ticker).last_closed_day(now))
        with self._loading:
            if key not in self._benchmarks:
                self._benchmarks[key] = Benchmark(
                    ticker, Bars(table, bucket, now), self._settings.prices.vouched
                )
            return self._benchmarks[key]

    def _feed_status(self) -> FeedStatus:
        returns = self._settings.returns
        indexes = {
            returns.benchmark,
            *returns.benchmarks.values(),
            *(place.benchmark for place in BY_SUFFIX.values()),
        }
        latest = {True: 0, False: 0}
        for ticker, day in self._prices.last_days().items():
            if ticker not in indexes and not ticker.startswith("^"):
                is_coin = exchange_of(ticker) is CRYPTO
                latest[is_coin] = max(latest[is_coin], day)
        return FeedStatus(dict(sorted(self._prices.errors.items())), latest[False], latest[True])

    def _restated(self, part: str, rows: pa.Table) -> list[str]:
        if not self.table.signature(part):
            return []
        before = align(
            self.table.read_part(part, ["decision_id", "alpha", "raw_return"]), rows["decision_id"]
        )
        old, new = numbers(before["raw_return"]), numbers(rows["raw_return"])
        moved = (
            np.fmax(np.abs(new - old), np.abs(numbers(rows["alpha"]) - numbers(before["alpha"])))
            > _RESTATED_BY
        )
        withdrawn = ~np.isnan(old) & (
            integers(pc.not_equal(rows["reason"], Reason.WINDOW_OPEN.value), 0) == 1
        )
        return [
            f"{rows['decision_id'][row]} from {old[row]:+.2%} to "
            + (f"pending ({rows['reason'][row]})" if withdrawn[row] else f"{new[row]:+.2%}")
            for row in np.flatnonzero(moved | withdrawn).tolist()
        ]
