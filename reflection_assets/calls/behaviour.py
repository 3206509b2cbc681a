"""How the picker was behaving when it made a call. Each measure looks only at what was known by then."""

import math
from functools import cached_property

import polars as pl
from polars import col

from reflection_assets.calls.frame import PICKER, as_name
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.ratings import RATINGS

BEHAVIOUR_COLUMNS = [
    *("decision_id", "picker", "source", "account", "ticker", "rating", "direction", "decided_at", "clock"),
    *("size", "entry", "multiplier", "known_at", "won"),
]
# As `stake`, but a call that states only its size still has one.
BET = col("size") * col("entry").fill_null(1) * col("multiplier").fill_null(1)

_LOOK_BACK = 20  # calls that make a usual size, and the longest streak that is counted
_CROWD_SECONDS = 30 * DAY
_NOW = col("decided_at")
_MIDNIGHT = _NOW - col("clock")  # at the call's exchange
_RANK = col("rating").to_physical().cast(pl.Int8)  # from Buy down to Sell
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

    def size_after_loss(self, calls: pl.DataFrame) -> pl.Series:
        """Return the bet over the picker's usual one if it is larger and follows a loss, and otherwise 0.

        The usual bet is the geometric mean of the last twenty.
        """
        usual = _latest(self._bets, "usual", calls, ["picker"], _NOW - 1)
        ratio = ((_LOG_BET - usual) / 1000).exp().round(2)
        raised = pl.when(ratio > 1, self.losing_streak(calls) > 0).then(ratio).otherwise(0)
        return calls.select(pl.when(BET > 0).then(raised)).to_series()

    def rating_change(self, calls: pl.DataFrame) -> pl.Series:
        """Return `upgrade`, `downgrade` or `repeat`, against the source's last rating of the ticker."""
        last_rank = _latest(self._ratings, "rank", calls, ["source", "ticker"], _NOW - 1)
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
        if given["size"] and not given["entry"]:
            implied["entry"] = "ticker"
        if not given["account"]:
            implied["account"] = "source"
        names = [name for name in implied if name in self._stated]
        draft = draft.with_columns(_latest(self._made, name, draft, [implied[name]], _NOW) for name in names)
        return draft.with_columns(col("account").fill_null("")).with_columns(picker=PICKER)

    @cached_property
    def sources(self) -> list[str]:
        """The name of each source in the history."""
        return self._history["source"].unique().to_list()

    def _minutes_after_loss(self, calls: pl.DataFrame, keys: list[str]) -> pl.Series:
        """Return the minutes since the last close with the call's `keys` if it was a loss, or infinity."""
        lost_at = _latest(self._closes, "lost_at", calls, keys, _NOW)
        return ((calls["decided_at"] - lost_at) // 60).cast(pl.Float64).fill_null(math.inf)

    @cached_property
    def _stated(self) -> set[str]:
        """The columns that a draft can take over, of those that some call has."""
        counts = self._history.select(col("multiplier", "entry").count(), (col("account") != "").sum())
        return {column.name for column in counts if column.item()}

    @cached_property
    def _made(self) -> pl.DataFrame:
        """The decisions in the order in which they were made."""
        made = self._history.select(BEHAVIOUR_COLUMNS).drop("decision_id", "known_at", "won")
        return made.rename({"decided_at": "at"}).sort("at", maintain_order=True)

    @cached_property
    def _closes(self) -> pl.DataFrame:
        """The scored calls in order of closing, with each picker's `losses` and `streak` so far."""
        # A trade that closes in the second that it opens must not meet its own result.
        closes = self._history.select("picker", "ticker", "won", at=pl.max_horizontal("known_at", _NOW + 1))
        closes = closes.drop_nulls("won").sort("at", maintain_order=True)
        closes = closes.with_columns(
            losses=(~col("won")).cast(pl.Int32).cum_sum().over("picker"),
            lost_at=pl.when(~col("won")).then("at"),
        )
        losses_at_last_win = pl.when("won").then("losses").forward_fill().over("picker").fill_null(0)
        return closes.with_columns(streak=col("losses") - losses_at_last_win)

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
        return self._made.select("at", "source", "ticker", rank=_RANK).filter(col("rank") < len(RATINGS))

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


def _if_timed(calls: pl.DataFrame, values: pl.Series) -> pl.Series:
    """Return the values, but null for the calls without a time of day."""
    return calls.select(pl.when(col("clock").is_not_null()).then(values)).to_series()
