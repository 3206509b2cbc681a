"""Walks each position along its real prices, to find where another rule would have closed it.

Capping each final loss would always seem to save money, since it spares the winners that dipped first. So a
rule acts only on prices that are known to have come while the position was open:

- A session that it was open through counts with its high and low. A level fills at the level, or at the open
  if the price jumped over it.
- The session of the entry counts only by its close, and that of the exit only by its open. So does any
  session without a high and a low. A level then fills at that price.
- The worst and the best price that the trade's own file states come last, and fill at the level.

All moves are fractions of the entry, in the position's direction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import polars as pl
from polars import col

from reflection_assets.calls.price_paths import FAR_FROM_CLOSE, LONGEST_GAP_DAYS, PricePaths, over_paths
from reflection_assets.domain.benchmarks import benchmark_of, has_alpha
from reflection_assets.home import Home
from reflection_assets.reference.benchmarks import settings_with_benchmarks

_STEPS_AT_A_TIME = 1_000_000
_AT_THE_CLOSE = 0.001  # an exit with no time that is this near the close is taken to have been at it
# How far an entry may lie outside its session's prices. Further off, the bars are adjusted or another's.
_OUTSIDE_RANGE = 1.005
_OUTSIDE_CLOSES = 1.02
_OTHER_SCALE = 1.1  # a close this far outside its own bar's range is adjusted, and the range is not
_WALKED = [
    *("ticker", "instrument", "direction", "date", "decided_at", "clock", "entry", "holding_days"),
    *("known_at", "first_sale_at", "price_move", "worst", "best", "usual_sessions"),
]


class Exit(StrEnum):
    """The kinds of rule that close a position early."""

    STOP = "stop"
    TAKE_PROFIT = "take_profit"
    MAX_DAYS = "max_days"


@dataclass(frozen=True)
class ExitRule:
    """A rule that closes a position at a loss or a gain of `level`, or after `level` sessions."""

    kind: Exit
    level: float

    @property
    def column(self) -> str:
        """The name of the column that holds what it changes."""
        return f"{self.kind}_{self.level!r}"

    @property
    def day_column(self) -> str:
        """The name of the column that holds the day on which it acts."""
        return f"{self.column}_day"

    def trigger(self) -> pl.Expr:
        """Return whether the rule acts at a step."""
        if self.kind == Exit.STOP:
            return col("worst") <= -self.level
        return col("best") >= self.level if self.kind == Exit.TAKE_PROFIT else col("sessions") >= self.level

    def fill(self) -> pl.Expr:
        """Return the move at which it closes the position at such a step."""
        if self.kind == Exit.STOP:
            return pl.min_horizontal("opening", -self.level)
        return pl.max_horizontal("opening", self.level) if self.kind == Exit.TAKE_PROFIT else col("closing")


def walk(
    home: Home, positions: pl.DataFrame, rules: Sequence[ExitRule], moment: int, *, are_picks: bool = False
) -> pl.DataFrame:
    """Return, for each position, these columns. Each is null where the prices cannot tell.

    (each rule's column)   By how much the rule changes the position's `price_move`.
    (each rule's day)      For picks alone, the day on which the rule closes it.
    closes_seen            The number of daily closes between its entry and its exit.
    closes_under_water     Those at which it stood at a loss.
    entry_day, usual_day   The days of its entry and of the end of its `usual_sessions`.
    usual_move             Its move if it had been held until then.

    A position's `known_at` is when it ended. Picks start at a close, and count dividends.
    """
    return over_paths(home, positions.select(_WALKED), moment, partial(_walk, rules, are_picks))


def benchmark_moves(
    home: Home, calls: pl.DataFrame, first_day: pl.Expr, last_day: pl.Expr, moment: int, close: str = "close"
) -> pl.Series:
    """Return the move of each call's benchmark between two days' `close`, in the call's direction."""
    returns = settings_with_benchmarks(home).returns
    benchmarks = {
        ticker: benchmark_of(ticker, returns.benchmark, returns.benchmarks)
        for ticker in calls["ticker"].unique()
        if has_alpha(ticker, returns.benchmark, returns.benchmarks)
    }
    benchmark = col("ticker").cast(pl.String).replace_strict(benchmarks, default=None, return_dtype=pl.String)
    windows = calls.select("direction", ticker=benchmark.cast(pl.Categorical), first=first_day, last=last_day)
    markets = PricePaths(home, set(benchmarks.values()), moment)
    windows = windows.with_columns(
        entry_bar=markets.find(windows, "day", col("first"), "backward"),
        last_bar=markets.find(windows, "day", col("last"), "backward"),
    )
    is_recent = col("last") - markets.at("day", "last_bar") <= LONGEST_GAP_DAYS
    move = markets.at(close, "last_bar") / markets.at(close, "entry_bar") - 1
    return windows.select(
        pl.when(is_recent, markets.is_sound_through("last_bar")).then(col("direction") * move)
    ).to_series()


def _walk(
    rules: Sequence[ExitRule], are_picks: bool, paths: PricePaths, positions: pl.DataFrame
) -> pl.DataFrame:
    """Walk the positions whose bars are among `paths`."""
    paths.bars = _with_sound_ranges(paths.bars, with_dividends=are_picks)
    if are_picks:
        entry_bar = paths.find(positions, "day", col("date").to_physical(), "forward")
        positions = positions.with_columns(entry=paths.at("close", pl.lit(entry_bar)))
    placed = _placed(paths, positions)
    lengths = (col("end_bar").cast(pl.Int64) - col("entry_bar") + 1).fill_null(1)
    batches = placed.with_columns(batch=lengths.cum_sum() // _STEPS_AT_A_TIME).partition_by("batch") or [
        placed
    ]
    changes = pl.concat(_changes(paths, batch, rules, with_days=are_picks) for batch in batches)

    last_session = paths.at("session", "entry_bar") + col("usual_sessions")
    placed = placed.with_columns(usual_bar=paths.find(placed, "session", last_session, "forward"))
    is_near = paths.at("session", "usual_bar") - last_session <= LONGEST_GAP_DAYS
    is_held_until_then = paths.at("closed_at", "usual_bar") >= col("entered_at")
    if_told = pl.when(
        col("start").is_not_null(), is_near, is_held_until_then, paths.is_sound_through("usual_bar")
    )
    usual = placed.select(
        entry_day=if_told.then(paths.at("day", "entry_bar")),
        usual_day=if_told.then(paths.at("day", "usual_bar")),
        usual_move=if_told.then(_move(paths.at("close", "usual_bar"))),
    )
    return usual.with_columns(changes)


def _with_sound_ranges(bars: pl.DataFrame, *, with_dividends: bool) -> pl.DataFrame:
    """Blank the opens, highs and lows that do not fit their closes, and add two columns.

    `close_before` is the last bar's close. `first_price` is the open, or else as near to that close as can
    be.
    """
    close = col("close")
    has_range = (col("low") > 0) & close.is_between(col("low") / _OTHER_SCALE, col("high") * _OTHER_SCALE)
    bars = bars.with_columns(
        open=pl.when(has_range, col("open").is_between("low", "high")).then("open"),
        low=pl.when(has_range).then(pl.min_horizontal("low", close)),
        high=pl.when(has_range).then(pl.max_horizontal("high", close)),
    )
    if with_dividends:
        bars = bars.with_columns(col("open", "high", "low", "close") * (col("adj_close") / close))
    before = pl.when(col("ticker") == col("ticker").shift()).then(close.shift())
    return bars.with_columns(close_before=before, first_price=pl.coalesce("open", before.clip("low", "high")))


def _placed(paths: PricePaths, positions: pl.DataFrame) -> pl.DataFrame:
    """Place the positions on the bars, and add when each was whole: from `entered_at` to `left_at`.

    `end_bar` is the last bar that had opened by then. It is null for a position without a path.
    """
    placed = paths.place(positions).with_columns(left_at=pl.min_horizontal("known_at", "first_sale_at"))
    placed = placed.with_columns(end_bar=paths.find(placed, "opened_at", col("left_at") - 1, "backward"))
    prices = [paths.at(name, "entry_bar") for name in ("low", "high", "close", "close_before")]
    slack = pl.when(paths.at("low", "entry_bar").is_null()).then(_OUTSIDE_CLOSES).otherwise(_OUTSIDE_RANGE)
    entry_fits = col("start").is_between(pl.min_horizontal(prices) / slack, pl.max_horizontal(prices) * slack)
    placed = placed.with_columns(start=pl.when(entry_fits, col("instrument").is_null()).then("start"))

    exit_price = col("start") * (1 + col("direction") * col("price_move"))
    exit_gap = (exit_price / paths.at("close", "end_bar")).log().abs()
    exit_fits = (exit_gap <= FAR_FROM_CLOSE) | (col("left_at") < col("known_at"))
    # An exit with no time is dated at its session's close, and may have come before it.
    left_at_a_close = paths.at("closed_at", "end_bar") == col("left_at")
    return placed.with_columns(
        entered_at=pl.when(col("clock").is_null())
        .then(paths.at("closed_at", "entry_bar"))
        .otherwise("decided_at"),
        left_at=col("left_at") - (left_at_a_close & (exit_gap > _AT_THE_CLOSE)).fill_null(False),
        end_bar=pl.when(col("start").is_not_null(), exit_fits, paths.is_sound_through("end_bar")).then(
            "end_bar"
        ),
    )


def _changes(
    paths: PricePaths, placed: pl.DataFrame, rules: Sequence[ExitRule], *, with_days: bool
) -> pl.DataFrame:
    """Return, for each placed position, each rule's change to its move, and the closes that it saw."""
    placed = placed.with_row_index("walker")
    on_bars = _steps(paths, placed)
    by_own_file = placed.drop_nulls(["worst", "best"]).select(
        "walker",
        opening=0.0,
        worst=pl.min_horizontal("worst", "price_move"),
        best=pl.max_horizontal("best", "price_move"),
    )

    def by_walker(rows: pl.DataFrame, column: str) -> pl.Series:
        unknown = pl.repeat(None, len(placed), dtype=rows[column].dtype, eager=True)
        return unknown.scatter(rows["walker"], rows[column])

    def at_first_hit(steps: pl.DataFrame, rule: ExitRule, value: pl.Expr) -> pl.Series:
        hits = steps.select("walker", value=value).filter(steps.select(rule.trigger()).to_series())
        return by_walker(hits.filter(col("walker").ne_missing(col("walker").shift())), "value")

    is_later_close = col("sessions") > 0
    seen = on_bars.group_by("walker").agg(
        closes_seen=is_later_close.sum(), closes_under_water=(is_later_close & (col("closing") < 0)).sum()
    )
    seen = seen.sort("walker")
    columns = {name: pl.lit(by_walker(seen, name)) for name in ("closes_seen", "closes_under_water")}
    # What was left after a first sale is not walked, so a rule that has not acted by then cannot be judged.
    is_walked_whole = columns["closes_seen"].is_not_null() & (
        paths.at("closed_at", "last_bar") <= col("left_at") + 1
    ).fill_null(True)
    has_extremes = col("worst").is_not_null() & col("best").is_not_null()
    for rule in rules:
        fill = at_first_hit(on_bars, rule, rule.fill())
        if rule.kind == Exit.MAX_DAYS:  # a trade that was closed in time needs no prices
            unchanged = pl.when(is_walked_whole).then(0.0)
            change = pl.when(col("holding_days") <= rule.level).then(0.0).otherwise(fill - col("price_move"))
        else:
            unchanged = pl.when(is_walked_whole | has_extremes).then(0.0)
            change = pl.coalesce(fill, at_first_hit(by_own_file, rule, rule.fill())) - col("price_move")
        columns[rule.column] = pl.coalesce(change, unchanged)
        if with_days:
            columns[rule.day_column] = pl.lit(at_first_hit(on_bars, rule, paths.at("day", "bar")))
    return placed.select(**columns)


def _steps(paths: PricePaths, placed: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each `walker` and each bar of which it saw a price, in that order.

    `opening`, `worst` and `best` are the moves that it saw there. If it saw the close, `closing` is the move
    at it, and `sessions` the number of them since the entry.
    """
    walkers = placed.drop_nulls("end_bar").select(
        *("walker", "direction", "start", "entered_at", "left_at"),
        entry_session=paths.at("session", "entry_bar"),
        bar=pl.int_ranges("entry_bar", col("end_bar") + 1, dtype=pl.UInt32),
    )
    steps = walkers.explode("bar")
    sees_open = paths.at("opened_at", "bar") >= col("entered_at")
    sees_close = paths.at("closed_at", "bar").is_between("entered_at", "left_at")
    steps = steps.with_columns(
        sees_open=sees_open, sees_close=sees_close, low=paths.at("low", "bar"), close=paths.at("close", "bar")
    )
    steps = steps.with_columns(
        is_whole=col("sees_open") & col("sees_close") & col("low").is_not_null(),
        one_price=pl.when("sees_close").then("close").when("sees_open").then(paths.at("open", "bar")),
    )
    seen = {"opening": paths.at("first_price", "bar"), "low": col("low"), "high": paths.at("high", "bar")}
    steps = steps.with_columns(
        _move(pl.when("is_whole").then(price).otherwise("one_price")).alias(name)
        for name, price in seen.items()
    )
    moves = steps.select(
        *("walker", "bar", "opening"),
        worst=pl.min_horizontal("low", "high"),
        best=pl.max_horizontal("low", "high"),
        closing=_move(col("close")),
        sessions=pl.when("sees_close").then(paths.at("session", "bar") - col("entry_session")),
    )
    return moves.drop_nulls("opening")


def _move(price: pl.Expr) -> pl.Expr:
    """Return the move from a placed position's start to a price, in its direction."""
    return col("direction") * (price / col("start") - 1)
