"""Adds to the frame of calls the columns that the diagnosis reads. A home without trades gets few of them."""

from collections.abc import Sequence

import polars as pl
from polars import col

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.frame import CLOSES_AT, IS_OPTION, IS_SCORED
from reflection_assets.calls.marks import marks_of
from reflection_assets.calls.open_positions import currencies_of
from reflection_assets.calls.partial_sales import first_sales
from reflection_assets.calls.spreads import with_closed_spreads_joined
from reflection_assets.calls.stored import beside, with_stored
from reflection_assets.diagnosis.exits import ExitRule, benchmark_moves, walk
from reflection_assets.diagnosis.own_columns import OWN_COLUMNS, own_extremes
from reflection_assets.diagnosis.record import IS_TRADE
from reflection_assets.domain.terms import ALPHA, HELD_BACK
from reflection_assets.home import Home

# A stake in options, the worth of a future and a stake in shares are no stakes of one kind.
_LIKE_STAKES = ("picker", "unit", IS_OPTION.alias("is_option"), col("instrument").is_null())
_WEIGHT = pl.when(col("pnl").is_not_null() | col("is_open")).then("stake").otherwise(1.0)
HABIT_COLUMNS = ["follows_loss", "relative_size", "added_to"]


def has_trades(calls: pl.DataFrame) -> bool:
    """Return whether any call has a size or a real exit."""
    return bool(calls["stake"].count() or calls.select(IS_TRADE.any()).item())


def as_diagnosed(home: Home, calls: pl.DataFrame, rules: Sequence[ExitRule], moment: int) -> pl.DataFrame:
    """Return calls that have trades with each closed spread as one, and with all the columns below."""
    return with_trade_columns(home, with_habit_columns(with_closed_spreads_joined(calls)), rules, moment)


def with_habit_columns(calls: pl.DataFrame) -> pl.DataFrame:
    """Add the HABIT_COLUMNS, which say how each trade began, as `Behaviour` measures it."""
    if not calls["stake"].count():
        return calls
    behaviour = Behaviour(calls)
    if_trade = pl.when(col("stake").is_not_null(), col("direction") != 0)
    return calls.with_columns(
        follows_loss=if_trade.then(behaviour.losing_streak(calls) > 0),
        relative_size=if_trade.then(behaviour.relative_size(calls)),
        added_to=if_trade.then(behaviour.position_added_to(calls)),
    )


def with_trade_columns(
    home: Home, calls: pl.DataFrame, rules: Sequence[ExitRule], moment: int
) -> pl.DataFrame:
    """Add `stop` and these columns to a frame of calls as of a moment, if it has trades.

    is_open, marked_on   Whether it is an open position, and the day of its last close. It then has a `gain`
                         and a `unit` too, and its `known_at` is the moment.
    price_move           The move from its entry to its exit or its mark, in its direction.
    gross_return         Its gain before fees, over its stake.
    equal_stake          The mean stake of its picker's closed trades of that kind.
    lowest_today         The lowest that its picker's P&L of the day had been when it was opened.
    usual_sessions       The median time for which its picker holds a trade.
    usual_market         Its benchmark's move over that time.

    It also adds the columns of `walk`. There a rule's column then holds its change to the `gain`.
    """
    if not has_trades(calls):
        return calls
    behaviour = Behaviour(calls)
    calls = beside(calls, first_sales(home, moment))
    # Without a time of day, a sale on the day of the exit is that exit.
    is_the_exit = col("clock").is_null() & (col("first_sale_at") >= col("closed_on").dt.epoch("s"))
    calls = calls.with_columns(first_sale_at=pl.when(is_the_exit).then(None).otherwise("first_sale_at"))
    calls = _with_marks(home, calls, moment)
    sized = pl.when(col("stake") > 0, col("pnl").is_not_null())
    calls = calls.with_columns(
        gross_return=sized.then((col("pnl") + col("fees").fill_null(0)) / col("stake")).otherwise(
            "price_move"
        ),
        equal_stake=sized.then("stake").mean().over(_LIKE_STAKES),
        lowest_today=behaviour.lowest_pnl_today(calls),
        usual_sessions=pl.when(IS_TRADE).then("holding_days").quantile(0.5, "lower").over("picker"),
    )
    positions = calls.filter(IS_TRADE | col("is_open"), col("price_move").is_not_null())
    positions = with_stored(home, positions, OWN_COLUMNS)
    # What a file says of a trade's extremes was written at its exit.
    extremes = {name: pl.when(~col("is_open")).then(move) for name, move in own_extremes().items()}
    walked = walk(home, positions.with_columns(**extremes), rules, moment)
    weights = positions.select(_WEIGHT).to_series()
    walked = walked.with_columns(col(rule.column) * weights for rule in rules)
    windows = walked.hstack(positions.select("ticker", "direction"))
    market = benchmark_moves(home, windows, col("entry_day"), col("usual_day"), moment)
    return beside(calls, walked.with_columns(*positions.select("decision_id", "stop"), usual_market=market))


def walked_picks(home: Home, picks: pl.DataFrame, rule: ExitRule, moment: int) -> pl.Series:
    """Return the change that a rule makes to each closed pick's gain.

    For an alpha, the benchmark's window ends at the close of the day on which the rule acts.
    """
    entered = with_stored(home, picks, ["entry_date", "exit_date"])
    untold = dict.fromkeys(("worst", "best"), pl.lit(None, pl.Float64))
    untold |= dict.fromkeys(("clock", "first_sale_at", "usual_sessions"), pl.lit(None, pl.Int64))
    positions = entered.with_columns(
        date="entry_date", price_move=col("direction") * col("raw_return"), **untold
    )
    walked = positions.with_columns(walk(home, positions, [rule], moment, are_picks=True))
    entry_day, exit_day = col("entry_date").to_physical(), col("exit_date").to_physical()
    early, whole = (
        benchmark_moves(home, walked, entry_day, day, moment, "adj_close")
        for day in (pl.coalesce(rule.day_column, exit_day), exit_day)
    )
    of_benchmark = pl.when(unit=ALPHA).then(whole - early).otherwise(0)
    return walked.select(col(rule.column) + of_benchmark).to_series()


def _with_marks(home: Home, calls: pl.DataFrame, moment: int) -> pl.DataFrame:
    """Value the open positions at their last close, and any part that was sold at its exit."""
    # One that is held back for its exit was an open position until then.
    is_held_back = col("reason").is_in(list(map(str, HELD_BACK))).fill_null(False) & ~col("is_trade")
    is_open = (col("stake") > 0) & (col("direction") != 0) & (moment < CLOSES_AT) & ~is_held_back
    calls = calls.with_columns(is_open=is_open.fill_null(False))
    positions = calls.filter("is_open").with_columns(known_at=moment, priced_until="decided_at")
    positions = positions.hstack(marks_of(home, positions, moment))
    marks = positions.select(
        "decision_id",
        "marked_on",
        open_move="mark",
        open_unit=currencies_of(positions),
    )
    if_open = pl.when("is_open")
    calls = beside(calls, marks).with_columns(
        price_move=pl.when(IS_SCORED).then(col("direction") * col("raw_return")).otherwise("open_move"),
        gain=if_open.then(col("open_move") * col("stake")).otherwise("gain"),
        unit=if_open.then("open_unit").otherwise("unit"),
        known_at=if_open.then(moment).otherwise("known_at"),
    )
    return calls.drop("open_move", "open_unit")
