"""Where the money went in a week's trailing weeks: the points of the diagnosis that need no prices."""

from datetime import date

from polars import col

from reflection_assets.calls.spreads import with_closed_spreads_joined
from reflection_assets.config.settings import Settings
from reflection_assets.diagnosis.catalog import FEWEST_DECISIONS, Row, rows_of
from reflection_assets.diagnosis.record import IS_TRADE, Record
from reflection_assets.reports.by_week import window
from reflection_assets.reports.timeline import Timeline

_OF_PICKS = ("bridge", "payoff")
_OF_TRADES = ("payoff", "costs", "holds_losers", "sizes_up_after_loss", "adds_to_losers", "overconfident")
_FALSE_ALARM_RATE = 0.01  # of the habits, which are tested anew each week, on top of the findings


def trailing_points(timeline: Timeline, week: date, settings: Settings) -> list[Row]:
    """Return the points that are worth telling about the trades, or else the picks, of the trailing weeks."""
    closed = window(timeline.closed, week, trailing=True)
    trades = closed.filter(IS_TRADE)
    if len(trades) >= FEWEST_DECISIONS:
        rows = rows_of(Record(with_closed_spreads_joined(trades), settings), _OF_TRADES)
    else:
        alpha = col("signed_alpha") * col("direction")
        picks = closed.select(
            "won", "unit", "gain", "direction", "raw_return", "is_trade", "pnl", alpha=alpha
        )
        rows = rows_of(Record(picks.filter(~col("is_trade"), col("pnl").is_null()), settings), _OF_PICKS)
    return [row for row in rows if row["shown"] and (row["p_value"] or 0) <= _FALSE_ALARM_RATE]
