"""Which tickers' prices the stored decisions need, and for which days."""

from dataclasses import dataclass

from reflection_assets.decisions.closes import closes_journal, recorded_closes, with_closes
from reflection_assets.decisions.lookup import rows_in_scope
from reflection_assets.decisions.trades import TELLING_COLUMNS, is_open_trade
from reflection_assets.domain.benchmarks import benchmark_of
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, day_number, seconds
from reflection_assets.domain.terms import HELD_BACK, Reason
from reflection_assets.domain.tickers import names_no_listing
from reflection_assets.home import Home, Scope
from reflection_assets.reference.actions import actions_of
from reflection_assets.reference.benchmarks import settings_with_benchmarks
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS

_LOOKBACK_DAYS = 270  # holds the sessions that a market context needs


@dataclass
class Need:
    """The first and the last day on which a ticker's prices are needed, as day numbers."""

    first_day: int
    last_day: int
    is_benchmark: bool = False


def needed_prices(home: Home, scope: Scope, now: int) -> dict[str, Need]:
    """Return the days for which each picked ticker and each benchmark needs prices.

    They run from the look-back before its first decision to its last exit that has closed by `now`.
    """
    returns = settings_with_benchmarks(home).returns
    names_of = actions_of(home).names_of
    needs: dict[str, Need] = {}
    for ticker, held in _days_held(home, scope, today=now // DAY).items():
        if names_no_listing(ticker):  # a price source would take it for some listing of its own choice
            continue
        first_day = max(min(held.first_day, now // DAY) - _LOOKBACK_DAYS, 1)
        benchmark = benchmark_of(ticker, returns.benchmark, returns.benchmarks)
        for name in (*names_of(ticker), *names_of(benchmark)):
            last_day = min(held.last_day, calendar_of(name).last_closed(now))
            need = needs.setdefault(name, Need(first_day, last_day))
            need.first_day = min(need.first_day, first_day)
            need.last_day = max(need.last_day, last_day)
        needs[benchmark].is_benchmark = True
    return needs


def _days_held(home: Home, scope: Scope, today: int) -> dict[str, Need]:
    """Return, for each ticker, the days from its first decision to the last on which one may exit."""
    usual = max([home.settings.returns.holding_days, *home.settings.returns.extra_horizons])
    columns = ["date", "exit_date", "holding_days", "logged_days"]
    rows = rows_in_scope(home.warehouse.table(DECISION_ENTRIES), scope, ["ticker", *columns])
    extremes = rows.group_by("ticker").aggregate([("date", "min"), *((name, "max") for name in columns)])
    held = {}
    for row in extremes.to_pylist():
        longest = max(usual, row["holding_days_max"] or 0, row["logged_days_max"] or 0)
        counted_exit = calendar_of(row["ticker"]).session_after(day_number(row["date_max"]), longest + 1)
        stated_exit = day_number(row["exit_date_max"] or row["date_max"])
        held[row["ticker"]] = Need(day_number(row["date_min"]), max(counted_exit, stated_exit))
    for ticker in _with_open_trades(home, scope):  # findings count those at their last close
        held[ticker].last_day = max(held[ticker].last_day, today)
    if scope.first_day is None:  # a ticker asked for by name is wanted up to today, picked or not
        for ticker in scope.tickers:
            first_day = held[ticker].first_day if ticker in held else today
            held[ticker] = Need(min(first_day, scope.history_from or today), today)
    for ticker, delisting in actions_of(home).delisted_by(today * DAY).items():
        if need := held.get(ticker):  # the benchmark is needed up to the payout
            need.last_day = max(need.last_day, calendar_of(ticker).session_after(delisting.day, 1))
    for close in closes_journal(home).read():
        if need := held.get(close["ticker"]):
            need.last_day = max(need.last_day, close["exit_date"])
    return held


def _with_open_trades(home: Home, scope: Scope) -> list[str]:
    """Return the tickers in scope that have a trade with neither a stated nor a recorded exit."""
    columns = ["decision_id", "ticker", "date", *TELLING_COLUMNS, "fees", "exit_time"]
    rows = with_closes(
        rows_in_scope(home.warehouse.table(DECISION_ENTRIES), scope, columns), recorded_closes(home)
    )
    return rows["ticker"].filter(is_open_trade(rows)).unique().to_pylist()


def lagging_tickers(home: Home, scope: Scope, last_days: dict[str, int]) -> set[str]:
    """Return the tickers whose stored bars stop before the end of a pending window that has closed.

    `last_days` gives the day of each ticker's last bar.
    """
    columns = ["ticker", "date", "benchmark", "reason", "due_at"]
    pending = rows_in_scope(home.warehouse.table(REALIZED_RETURNS), scope, columns).drop_null()
    return {
        ticker
        for row in pending.to_pylist()
        if row["reason"] not in (Reason.WINDOW_OPEN, Reason.SUSPECT, Reason.UNMATCHED_DIVIDENDS, *HELD_BACK)
        for ticker in (row["ticker"], row["benchmark"])
        if last_days.get(ticker, 0) < calendar_of(ticker).last_closed(seconds(row["due_at"]))
    }
