"""Brings `realized_returns` up to date."""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import RecordedClose, closes_journal, recorded_closes, with_closes
from reflection_assets.decisions.losses import lost_parts, missing_part
from reflection_assets.decisions.trades import is_open_trade
from reflection_assets.domain.benchmarks import possible_benchmarks
from reflection_assets.domain.clock import NEVER, seconds
from reflection_assets.domain.exchanges import CRYPTO, exchange_of, has_unknown_suffix
from reflection_assets.domain.terms import NoAlpha, Reason
from reflection_assets.domain.wording import count, figure
from reflection_assets.errors import StorageError
from reflection_assets.home import Home
from reflection_assets.outcomes.benchmarks import Benchmarks
from reflection_assets.outcomes.returns.levels import BAR_COLUMNS
from reflection_assets.outcomes.returns.measure import DECISION_COLUMNS, Measured, measure
from reflection_assets.outcomes.returns.pending import FeedStatus
from reflection_assets.outcomes.returns.progress import part_counts, returns_progress
from reflection_assets.outcomes.rewind import note_clock
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.dividends import BOTH_CLOSES
from reflection_assets.prices.source import source_of
from reflection_assets.prices.store import PriceStore
from reflection_assets.reference.actions import actions_of
from reflection_assets.runner import Run, WrittenPart
from reflection_assets.storage.arrays import align, flags, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import realized_returns_with
from reflection_assets.storage.stamps import Due
from reflection_assets.storage.tables import BUCKETS, Summary, bucket_in, bucket_of, part_name

logger = logging.getLogger(__name__)

_RESTATED_BY = 5e-5  # less is the noise of a source's rounding
_LOST_ALPHA = {
    NoAlpha.NAMESAKE: "The stored prices of %s are far from its fills, and may be another listing's. "
    "Those trades keep their P&L, and have no alpha.",
    NoAlpha.DIVIDENDS: "Trades in %s have no alpha, since their benchmark includes dividends and their own "
    f"are not known. To give them one, {BOTH_CLOSES}.",
}


def update_returns(run: Run) -> Summary:
    """Measure the decisions of the stale parts, and warn of each stored return that changes."""
    home = run.home
    _refuse_losses(home)
    step = _ReturnsStep(home, run.now)
    run.update_parts(step.write, step.other_inputs, step.table.spec)
    restated = sorted(step.restated)
    if restated:
        warning = "Restated %s, in earlier as-of views and reports too: %s"
        logger.warning(warning, count(len(restated), "return"), "; ".join(restated[:5]))
    note_clock(home)
    progress = returns_progress(home)
    counts = {"rows": progress.rows, "resolved": progress.resolved, "pending": progress.pending.total()}
    return counts | {"restated": len(restated)}


def _refuse_losses(home: Home) -> None:
    """Raise StorageError if a file of decisions or of real exits has gone missing.

    Measuring on would wipe out the last trace of what was lost.
    """
    for part in lost_parts(home):
        raise missing_part(home, part)
    closes = closes_journal(home).path
    if not closes.exists() and returns_progress(home).closes_seen:
        raise StorageError(
            f"{home.label(closes)} is missing, with the real exits. Nothing was overwritten. "
            "Restore it from a backup. To give them up, create it as an empty file."
        )


def _warn_of_lost_alphas(rows: pa.Table) -> None:
    """Warn of each ticker whose trades have no alpha, where other prices would give them one."""
    for reason, warning in _LOST_ALPHA.items():
        for ticker in pc.unique(rows["ticker"].filter(pc.equal(rows["no_alpha"], reason.value))).to_pylist():
            logger.warning(warning, ticker)


def returns_due(home: Home) -> Iterator[Due]:
    """Yield the reasons for which a run would measure something new."""
    progress = returns_progress(home)
    source = source_of(home)
    stored = home.warehouse.table(DECISION_ENTRIES).row_count()
    if stored != progress.rows:
        yield Due("decisions wait to be measured", stored)
    delay = 0 if home.as_of else source.bar_delay
    if progress.next_due and progress.next_due + delay <= seconds(home.now()):
        yield Due("a pending window has closed", progress.next_due)
    if waiting := progress.pending[Reason.NOT_FETCHED]:
        yield Due("some prices are not fetched yet", waiting)
    if unseen := {close.id for close in recorded_closes(home)} - progress.closes_seen:
        yield Due("a real exit was recorded", sorted(unseen))
    if due := source.due(progress.last_overdue, has_failed=Reason.FEED_ERROR in progress.pending):
        yield due


class _ReturnsStep:
    """Measures and writes the parts of `realized_returns`, with what the buckets of one update share."""

    def __init__(self, home: Home, now: int) -> None:
        self.table = home.warehouse.table(realized_returns_with(home.settings.returns.extra_horizons))
        self.restated: list[str] = []  # a line for each decision
        self._home = home
        self._now = now
        self._prices = PriceStore(home)
        self._benchmarks = Benchmarks(home, now)
        self._delistings = actions_of(home).delisted_by(now)
        self._feed = self._feed_status()
        self._closes: dict[int, list[RecordedClose]] = {bucket: [] for bucket in BUCKETS}
        for close in recorded_closes(home):
            self._closes[bucket_of(close.ticker)].append(close)

    def other_inputs(self, part: str) -> object:
        """Return what a part's returns depend on beside its decisions."""
        bucket = bucket_in(part)
        delistings = {ticker: own for ticker, own in self._delistings.items() if bucket_of(ticker) == bucket}
        return self._benchmarks.prices_behind(part), self._closes[bucket], self._feed, delistings

    def write(self, bucket: int, parts: list[str]) -> dict[str, WrittenPart]:
        """Measure some parts of one bucket together, and write each."""
        closes = self._closes[bucket]
        stored = self._home.warehouse.table(DECISION_ENTRIES)
        by_part = {part: with_closes(stored.read_part(part, DECISION_COLUMNS), closes) for part in parts}
        measured = self._measure(bucket, pa.concat_tables(by_part.values()))
        written = {}
        span = slice(0, 0)
        for part, decisions in by_part.items():
            span = slice(span.stop, span.stop + len(decisions))
            rows = measured.rows[span]
            self.restated.extend(self._restated(part, rows))
            self.table.write_part(part, rows)
            until = int(measured.changes_at[span].min(initial=NEVER))
            written[part] = WrittenPart(vars(part_counts(rows, closes, self._now)), self._now, until)
        return written

    def _measure(self, bucket: int, decisions: pa.Table) -> Measured:
        """Load one bucket's bars, and measure these decisions of that bucket against them."""
        if not decisions:
            return Measured(self.table.spec.no_rows, changes_at=np.zeros(0, int))
        self._warn_of_doubts(decisions)
        now = self._now
        has_levels = any(decisions[name].null_count < len(decisions) for name in ("target", "stop", "entry"))
        has_ranges = self._benchmarks.prices.has_values(part_name(bucket), "high")
        bars = Bars(self._benchmarks.prices, bucket, now, BAR_COLUMNS if has_levels or has_ranges else ())
        measured = measure(
            decisions,
            bars,
            self._benchmarks.named,
            self._feed,
            self._benchmarks.settings,
            now,
            self._delistings,
        )
        _warn_of_lost_alphas(measured.rows)
        if bars.holds_later_bars:  # a later as-of date knows more bars, although no file changes
            measured.changes_at[:] = now + 1
        return measured

    def _warn_of_doubts(self, decisions: pa.Table) -> None:
        """Warn of tickers with an unknown suffix, and of an exit price that cannot be used."""
        returns = self._benchmarks.settings.returns
        for ticker in pc.unique(decisions["ticker"]).to_pylist():
            if has_unknown_suffix(ticker, returns.benchmarks):
                warning = "%s has an unknown suffix, so it is measured against %s. Set returns.benchmarks."
                logger.warning(warning, ticker, returns.benchmark)
        incomplete = pc.or_(decisions["entry"].is_null(), decisions["exit_date"].is_null())
        is_lone = flags(pc.and_(decisions["exit_price"].is_valid(), incomplete)) & ~is_open_trade(decisions)
        if lone := decisions["decision_id"].filter(is_lone):
            warning = "%s has an exit price but no entry or no exit date, so closes measure it."
            logger.warning(warning, lone[0])

    def _feed_status(self) -> FeedStatus:
        """Return what the stored prices say of the feed as a whole, which explains a missing bar."""
        returns = self._benchmarks.settings.returns
        benchmarks = possible_benchmarks(returns.benchmark, returns.benchmarks)
        last_days = self._prices.last_days()
        picked = {ticker for ticker in last_days.keys() - benchmarks if not ticker.startswith("^")}
        coins = {ticker for ticker in picked if exchange_of(ticker) is CRYPTO}
        names = {*last_days, *self._prices.errors}
        asked = source_of(self._home).asked_tickers()
        return FeedStatus(
            unknown=None if asked is None else sorted(asked - last_days.keys()),
            errors=dict(sorted(self._prices.errors.items())),
            odd_names=sorted(name for name in names if "_" in name or " " in name),
            stocks_until=max((last_days[ticker] for ticker in picked - coins), default=0),
            coins_until=max((last_days[ticker] for ticker in coins), default=0),
        )

    def _restated(self, part: str, rows: pa.Table) -> list[str]:
        """Return a line for each of a part's stored returns that the new `rows` change or take back."""
        if not self.table.version(part):
            return []
        columns = ["decision_id", "alpha", "raw_return", "known_at", "won", "pnl"]
        before = align(self.table.read_part(part, columns), rows["decision_id"])
        old, old_alpha = numbers(before["raw_return"]), numbers(before["alpha"])
        new, new_alpha = numbers(rows["raw_return"]), numbers(rows["alpha"])
        withdrawn = ~np.isnan(old) & flags(pc.not_equal(rows["reason"], Reason.WINDOW_OPEN.value))
        has_other_return = np.abs(new - old) > _RESTATED_BY
        has_moved = has_other_return | flags(pc.not_equal(rows["known_at"], before["known_at"]))
        # A run as of a trade's last session hides an alpha that waits for the close, and takes none back.
        lost_alpha = ~np.isnan(old_alpha) & flags(pc.not_equal(rows["no_alpha"], NoAlpha.NO_PRICES.value))
        has_other_alpha = (np.abs(new_alpha - old_alpha) > _RESTATED_BY) | lost_alpha
        has_turned = flags(pc.not_equal(rows["won"], before["won"]))
        old_pnl, new_pnl = numbers(before["pnl"]), numbers(rows["pnl"])
        has_other_pnl = np.abs(new_pnl - old_pnl) > _RESTATED_BY * np.abs(old_pnl) + 1e-9
        is_restated = withdrawn | has_moved | has_other_alpha | has_turned | has_other_pnl
        lines = []
        for row in np.flatnonzero(is_restated).tolist():
            if withdrawn[row]:
                change = f"{old[row]:+.2%} to pending ({rows['reason'][row]})"
            elif has_other_pnl[row] and not has_other_return[row]:
                change = f"a P&L of {figure(old_pnl[row])} to {figure(new_pnl[row])}"
            elif has_moved[row]:
                change = f"{old[row]:+.2%} to {new[row]:+.2%}"
            elif has_other_alpha[row]:
                alpha = "none" if lost_alpha[row] else f"{new_alpha[row]:+.2%}"
                change = f"an alpha of {old_alpha[row]:+.2%} to {alpha}"
            else:
                change = "a loss to a win" if rows["won"][row].as_py() else "a win to a loss"
            lines.append(f"{rows['decision_id'][row]} from {change}")
        return lines
