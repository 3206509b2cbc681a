"""How the picker was behaving when it made a call. Each measure looks only at what was known by then."""

import math
from functools import cached_property

import polars as pl
from polars import col

from reflection_assets.calls.frame import CLOSES_AT, HELD_SIDE, PICKER, as_name
from reflection_assets.domain.clock import DAY, NEVER
from reflection_assets.domain.ratings import RATINGS

BEHAVIOUR_COLUMNS = [
    *("decision_id", "picker", "source", "account", "ticker", "rating", "direction", "date", "decided_at"),
    *("clock", "size", "entry", "multiplier", "known_at", "won"),
    *("instrument", "is_trade", "due_at", "pnl", "currency", "company"),
]
# As `stake`, but a call that states only its size still has one.
BET = col("size") * col("entry").fill_null(1) * col("multiplier").fill_null(1)
# The day at its exchange on which a trade closed. Without a time of day, it is the UTC day.
CLOSING_DAY = (
    (col("known_at") - 1 + (col("date").dt.epoch("s") + col("clock") - col("decided_at")).fill_null(0)) // DAY
).cast(pl.Date)

_LOOK_BACK = 20  # calls that make a usual size, and the longest streak that is counted
# A drawdown from the peak of a whole record lasts so long that chance would pass for a finding on it.
PEAK_OF_TRADES = 50
_DIGITS = 8  # of a sum of floats. Beyond them lies the noise of adding.
_CROWD_SECONDS = 30 * DAY
_NOW = col("decided_at")
# A trade that closes in the second that it opens must not meet its own result.
_RESULT_AT = pl.max_horizontal("known_at", _NOW + 1)
_MIDNIGHT = _NOW - col("clock")  # at the call's exchange
_RANK = col("rating").to_physical().cast(pl.Int8)  # from Buy down to Sell
_INSTRUMENT = col("instrument").cast(pl.String)
_POSITION = pl.struct("picker", "direction", col("ticker").cast(pl.String), _INSTRUMENT.fill_null("")).hash()
# In thousandths, since whole numbers add up to the same total wherever a sum starts.
_LOG_BET = pl.when(BET > 0).then((BET.log() * 1000).round().cast(pl.Int64))


class Behaviour:
    """Measures calls against a `history`, which has the BEHAVIOUR_COLUMNS of every decision in a home.

    Each measure takes some calls, which need not be in the history, and returns a value for each. A measure
    that needs the time of day is null for a call without one.
    """

    def __init__(self, history: pl.DataFrame) -> None:
        self._history = history

    def hour(self, calls: pl.DataFrame) -> pl.Series:
        """Return the hour of the day at the call's exchange."""
        return calls["clock"] // 3600

    def losing_streak(self, calls: pl.DataFrame) -> pl.Series:
        """Return how many of the picker's calls in a row had closed at a loss."""
        streak = _latest(self._closes, "streak", calls, ["picker"], _NOW)
        return streak.fill_null(0).clip(upper_bound=_LOOK_BACK)

    def winning_streak(self, calls: pl.DataFrame) -> pl.Series:
        """Return how many of the picker's calls in a row had closed with a win."""
        streak = _latest(self._closes, "wins_in_a_row", calls, ["picker"], _NOW)
        return streak.fill_null(0).clip(upper_bound=_LOOK_BACK)

    def minutes_after_loss(self, calls: pl.DataFrame) -> pl.Series:
        """Return the minutes since the picker's last close if that was a loss, and otherwise infinity."""
        return _if_timed(calls, self._minutes_after_loss(calls, ["picker"]))

    def minutes_after_loss_on_ticker(self, calls: pl.DataFrame) -> pl.Series:
        """Return the same for the picker's last close on the call's ticker. It needs no time of day."""
        return self._minutes_after_loss(calls, ["picker", "ticker"])

    def losses_today(self, calls: pl.DataFrame) -> pl.Series:
        """Return how many of the picker's calls had closed at a loss since midnight."""
        return _if_timed(calls, _total(self._closes, "losses", calls, ["picker"], _MIDNIGHT, _NOW))

    def nth_of_day(self, calls: pl.DataFrame) -> pl.Series:
        """Return 1 for the picker's first long or short call of the day, 2 for the second, and so on."""
        earlier = _total(self._timed_calls, "calls", calls, ["picker"], _MIDNIGHT, _NOW - 1)
        return _if_timed(calls, earlier + 1)

    def relative_size(self, calls: pl.DataFrame) -> pl.Series:
        """Return the bet over the picker's usual one, which is the geometric mean of the last twenty."""
        usual = _latest(self._bets, "usual", calls, ["picker"], _NOW - 1)
        return calls.select(((_LOG_BET - usual) / 1000).exp().round(2)).to_series()

    def size_after_loss(self, calls: pl.DataFrame) -> pl.Series:
        """Return the `relative_size` if it is above 1 and follows a loss, and otherwise 0."""
        ratio = self.relative_size(calls)
        raised = pl.when(ratio > 1, self.losing_streak(calls) > 0).then(ratio).otherwise(0)
        return calls.select(pl.when(BET > 0).then(raised)).to_series()

    def open_positions(self, calls: pl.DataFrame) -> pl.Series:
        """Return how many of the picker's trades were open."""
        return _latest(self._holdings, "open_trades", calls, ["picker"], _NOW).fill_null(0)

    def position_added_to(self, calls: pl.DataFrame) -> pl.Series:
        """Return `losing` or `winning` for a call that adds to a position, by its entry and the mean cost.

        It is `none` for any other call, and null for one that adds at that very cost, or has no entry.
        """
        cost = _latest(self._holdings, "mean_cost", calls.with_columns(held=_POSITION), ["held"], _NOW)
        gain = (HELD_SIDE * (col("entry") / cost - 1)).round(_DIGITS)
        state = gain.sign().replace_strict({1: "winning", -1: "losing"}, default=None)
        return calls.select(pl.when(cost.is_null()).then(pl.lit("none")).otherwise(state)).to_series()

    def pnl_today(self, calls: pl.DataFrame) -> pl.Series:
        """Return what the picker's trades had made that day, in the currency of the last one to close."""
        is_today = _latest(self._trade_closes, "day", calls, ["picker"], _NOW) == calls["date"]
        total = _latest(self._trade_closes, "pnl_today", calls, ["picker"], _NOW)
        return _if_timed(calls, (total * is_today).fill_null(0) + 0.0)

    def lowest_pnl_today(self, calls: pl.DataFrame) -> pl.Series:
        """Return the lowest that the picker's P&L of the day had been, in the call's own `unit`."""
        closes = self._trade_closes.rename({"currency": "unit", "day": "date"})
        lowest = _latest(closes, "lowest_today", calls, ["picker", "unit", "date"], _NOW)
        return _if_timed(calls, lowest.fill_null(0))

    def drawdown_so_far(self, calls: pl.DataFrame) -> pl.Series:
        """Return how far the picker's P&L stood below its peak of the last PEAK_OF_TRADES closed trades."""
        return _latest(self._trade_closes, "drawdown", calls, ["picker"], _NOW).fill_null(0)

    def minutes_after_exit_on_ticker(self, calls: pl.DataFrame) -> pl.Series:
        """Return the minutes since the picker last closed a trade on the call's ticker, or infinity."""
        return _minutes_since(
            calls, _latest(self._trade_closes, "exit_at", calls, ["picker", "ticker"], _NOW)
        )

    def rating_change(self, calls: pl.DataFrame) -> pl.Series:
        """Return `upgrade`, `downgrade` or `repeat`, against the source's last rating of the ticker."""
        last_rank = _latest(self._ratings, "rank", calls, ["source", "company"], _NOW - 1)
        step = last_rank - calls.select(_RANK).to_series()
        return step.sign().replace_strict({1: "upgrade", -1: "downgrade", 0: "repeat"}, default=None)

    def crowd(self, calls: pl.DataFrame) -> pl.Series:
        """Return `with` or `against`: how the call stands to most others' calls on the ticker in 30 days."""
        period = (_NOW - _CROWD_SECONDS, _NOW - 1)
        everyone = _total(self._net_calls, "by_all", calls, ["ticker"], *period)
        own = _total(self._net_calls, "by_source", calls, ["source", "ticker"], *period)
        agreement = (everyone - own) * calls["direction"]
        return agreement.sign().replace_strict({1: "with", -1: "against"}, default=None)

    def completed(self, draft: pl.DataFrame) -> pl.DataFrame:
        """Fill in what a draft leaves unsaid from the latest calls: its source, its account and its price.

        The source is only filled in where the history has but one.
        """
        (given,) = draft.select("source", "account", "size", "entry").to_dicts()
        if not given["source"] and len(self.sources) == 1:
            draft = draft.with_columns(source=as_name(self.sources[0]))
        implied = {"multiplier": "ticker"} if given["size"] else {}
        if not given["account"]:
            implied["account"] = "source"
        names = [name for name in implied if name in self._stated]
        draft = draft.with_columns(_latest(self._made, name, draft, [implied[name]], _NOW) for name in names)
        if given["size"] and not given["entry"] and "entry" in self._stated:
            # The last price only sizes the bet. As an entry, it would say that a position gains or loses.
            price = _latest(self._made, "entry", draft, ["ticker"], _NOW).fill_null(1)
            draft = draft.with_columns(multiplier=col("multiplier").fill_null(1) * price)
        return draft.with_columns(col("account").fill_null("")).with_columns(picker=PICKER)

    @cached_property
    def sources(self) -> list[str]:
        """The name of each source in the history."""
        return self._history["source"].unique().to_list()

    def _minutes_after_loss(self, calls: pl.DataFrame, keys: list[str]) -> pl.Series:
        """Return the minutes since the last close with the call's `keys` if it was a loss, or infinity."""
        return _minutes_since(calls, _latest(self._closes, "lost_at", calls, keys, _NOW))

    @cached_property
    def _stated(self) -> set[str]:
        """The columns that a draft can take over, of those that some call has."""
        counts = self._history.select(col("multiplier", "entry").count(), (col("account") != "").sum())
        return {column.name for column in counts if column.item()}

    @cached_property
    def _made(self) -> pl.DataFrame:
        """The decisions in the order in which they were made."""
        stated = ["picker", "source", "account", "ticker", "rating", "direction", "clock", "size", "entry"]
        return self._history.select(*stated, "multiplier", "company", at=_NOW).sort("at", maintain_order=True)

    @cached_property
    def _closes(self) -> pl.DataFrame:
        """The scored calls in order of closing, with each picker's `losses` and streaks so far."""
        closes = self._history.select("picker", "ticker", "won", at=_RESULT_AT)
        closes = closes.drop_nulls("won").sort("at", maintain_order=True)
        closes = closes.with_columns(
            losses=(~col("won")).cast(pl.Int32).cum_sum().over("picker"),
            wins=col("won").cast(pl.Int32).cum_sum().over("picker"),
            lost_at=pl.when(~col("won")).then("at"),
        )
        losses_at_last_win = pl.when("won").then("losses").forward_fill().over("picker").fill_null(0)
        wins_at_last_loss = pl.when(~col("won")).then("wins").forward_fill().over("picker").fill_null(0)
        return closes.with_columns(
            streak=col("losses") - losses_at_last_win, wins_in_a_row=col("wins") - wins_at_last_loss
        )

    @cached_property
    def _trade_closes(self) -> pl.DataFrame:
        """The trades with a P&L in order of closing, with the day's P&L and the drawdown after each."""
        trades = self._history.select(BEHAVIOUR_COLUMNS).drop_nulls("pnl")
        closes = trades.with_columns(at=_RESULT_AT, day=CLOSING_DAY)
        closes = closes.sort("at", maintain_order=True).with_columns(
            pnl_today=col("pnl").cum_sum().over("picker", "currency", "day").round(_DIGITS),
            total=col("pnl").cum_sum().over("picker", "currency"),
        )
        before = col("total") - col("pnl")
        peak = before.rolling_max(PEAK_OF_TRADES, min_samples=1).over("picker", "currency")
        return closes.select(
            *("at", "picker", "ticker", "currency", "day", "pnl_today"),
            exit_at="at",
            lowest_today=col("pnl_today").cum_min().over("picker", "currency", "day"),
            drawdown=(peak - col("total")).clip(lower_bound=0).round(_DIGITS),
        )

    @cached_property
    def _holdings(self) -> pl.DataFrame:
        """Each entry and exit, with its picker's `open_trades` and its position's `mean_cost` after it.

        A position, which `held` stands for, is a picker's open trades on one side of one instrument.
        """
        trades = self._history.select(BEHAVIOUR_COLUMNS).filter(col("size") > 0, col("entry") > 0)
        trades = trades.filter(col("direction") != 0).with_columns(held=_POSITION)
        # A trade is no part of the position that it meets itself.
        opens = trades.with_columns(at=_NOW + 1, change=1)
        closes = trades.with_columns(at=pl.max_horizontal(CLOSES_AT, _NOW + 1), change=-1)
        changes = pl.concat([opens, closes.filter(col("at") < NEVER)]).sort("at", maintain_order=True)
        units = col("change") * col("size")
        mean_cost = (units * col("entry")).cum_sum() / units.cum_sum()
        return changes.select(
            *("at", "picker", "held"),
            open_trades=col("change").cum_sum().over("picker"),
            mean_cost=pl.when(col("change").cum_sum() > 0).then(mean_cost).over("held"),
        )

    @cached_property
    def _timed_calls(self) -> pl.DataFrame:
        """The long and short calls that have a time, with the number of each picker's `calls` so far."""
        timed = self._made.filter(col("direction") != 0, col("clock").is_not_null())
        return timed.select("at", "picker", calls=pl.int_range(1, pl.len() + 1).over("picker"))

    @cached_property
    def _bets(self) -> pl.DataFrame:
        """The calls that have a size, with the logarithm of the picker's `usual` bet after each."""
        total = _LOG_BET.rolling_sum(_LOOK_BACK, min_samples=1)
        calls = pl.int_range(1, pl.len() + 1).clip(upper_bound=_LOOK_BACK)
        return self._made.filter(BET > 0).select("at", "picker", usual=(total / calls).over("picker"))

    @cached_property
    def _ratings(self) -> pl.DataFrame:
        """The decisions whose rating could be read, with its `rank`."""
        return self._made.select("at", "source", "company", rank=_RANK).filter(col("rank") < len(RATINGS))

    @cached_property
    def _net_calls(self) -> pl.DataFrame:
        """The long and short calls, with the longs less the shorts on the ticker so far."""
        calls = self._made.select("at", "source", "ticker", "direction").filter(col("direction") != 0)
        net = col("direction").cast(pl.Int32).cum_sum()
        return calls.with_columns(by_all=net.over("ticker"), by_source=net.over("source", "ticker"))


def _latest(
    events: pl.DataFrame, column: str, calls: pl.DataFrame, keys: list[str], until: pl.Expr
) -> pl.Series:
    """Return, for each call, `column` of the last event with the call's `keys` at or before `until`.

    `events` are sorted by their time, `at`. The value is null where there is no such event.
    """
    asked = calls.select(*keys, at=until)
    if len(asked) == 1:  # as in a check, which must not wait for a join
        (call,) = asked.to_dicts()
        if call["at"] is None:  # as midnight is for a call without a time of day
            return events[column].clear(1)
        is_match = events["at"] <= call["at"]
        for key in keys:
            is_match &= events[key] == call[key]
        return events[column].filter(is_match).tail(1).extend_constant(None, 1).head(1)
    in_order = asked.with_row_index().sort("at")
    found = in_order.join_asof(events.select(*keys, "at", column), on="at", by=keys, check_sortedness=False)
    return found.sort("index")[column]


def _total(
    events: pl.DataFrame, column: str, calls: pl.DataFrame, keys: list[str], since: pl.Expr, until: pl.Expr
) -> pl.Series:
    """Return, for each call, how much the running total in `column` grew from `since` through `until`."""
    before = _latest(events, column, calls, keys, since - 1).fill_null(0)
    after = _latest(events, column, calls, keys, until).fill_null(0)
    return after - before


def _minutes_since(calls: pl.DataFrame, moments: pl.Series) -> pl.Series:
    """Return the whole minutes from each moment to its call, or infinity where there is no moment."""
    return ((calls["decided_at"] - moments) // 60).cast(pl.Float64).fill_null(math.inf)


def _if_timed(calls: pl.DataFrame, values: pl.Series) -> pl.Series:
    """Return the values, but null for the calls without a time of day."""
    return calls.select(pl.when(col("clock").is_not_null()).then(values)).to_series()
