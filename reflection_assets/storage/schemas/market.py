"""The tables of prices, and of what is measured from them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from reflection_assets.storage.schemas.decisions import DECISION_HEAD, DECISION_ID, TICKER
from reflection_assets.storage.schemas.spec import COUNT, DATE, FLAG, INSTANT, NUMBER, TEXT, Column, TableSpec

PRICE_HISTORIES = TableSpec(
    "price_histories",
    "One row per ticker and finished session.",
    ("ticker", "date"),
    (
        TICKER,
        Column("date", DATE, "The session's date at its exchange."),
        Column("close", NUMBER, "The close, adjusted for splits."),
        Column("adj_close", NUMBER, "The close, adjusted for splits and dividends. Returns use this."),
        Column("open", NUMBER, "The open, on the scale of `close`."),
        Column("high", NUMBER, "The high, on the scale of `close`."),
        Column("low", NUMBER, "The low, on the scale of `close`."),
        Column("volume", NUMBER, "Shares traded."),
        Column("dividends", NUMBER, "The dividend that went ex that day. Null if the source lists none."),
        Column("splits", NUMBER, "New shares per old share, or 0. Null if the source lists no splits."),
        Column("currency", TEXT, "The quote's currency, where known."),
        Column("unchecked_join", FLAG, "True where two deliveries meet with no overlap to check the scale."),
        Column(
            "contradictory", FLAG, "True where the move from the bar before is at odds with other columns."
        ),
        Column(
            "only_adjusted",
            FLAG,
            "True if a file gives only the adjusted close, and false if it gives both. Otherwise null.",
        ),
    ),
)

MARKET_CONTEXTS = TableSpec(
    "market_contexts",
    "One row per decision: the market as it was known when the decision was made.",
    ("decision_id",),
    (
        DECISION_ID,
        Column("decided_at", INSTANT, "The decision's cutoff: its time, or 00:00 UTC of its date."),
        Column("bar_date", DATE, "The last session it knew. Null if no recent one is stored."),
        Column("regime", TEXT, "trending, ranging, volatile or unknown."),
        Column("rsi", NUMBER, "Wilder's RSI(14), from 0 to 100."),
        Column("macd_sign", COUNT, "The sign of MACD(12, 26): 1, 0 or -1."),
        Column("trend", COUNT, "1 at or above the 50-session average, -1 below it."),
        Column("bollinger", NUMBER, "Place in the 20-session band: 0 at the lower edge, 1 at the upper."),
        Column("relative_volatility", NUMBER, "20-session volatility over 120-session volatility."),
        Column("relative_volume", NUMBER, "The last session's volume over its 20-session average."),
        Column("thesis_basis", TEXT, "factual, subjective or mixed, by the thesis's words."),
        Column("thesis_horizon", COUNT, "The shortest horizon that the thesis states, in sessions."),
        Column("run_up_1", NUMBER, "The return over the last session."),
        Column("run_up_5", NUMBER, "The return over the last 5 sessions."),
        Column("run_up_20", NUMBER, "The return over the last 20 sessions."),
        Column(
            "fall_from_high", NUMBER, "How far the close lies below the highest of 120 sessions: 0 or more."
        ),
        Column("beta", NUMBER, "The slope of its last 120 daily returns on its benchmark's."),
    ),
)

ALPHA_KNOWN_AT = Column(
    "alpha_known_at", INSTANT, "For a trade closed before the bell, the close that its alpha waited for."
)
REALIZED_RETURNS = TableSpec(
    "realized_returns",
    "One row per decision: its return and alpha, or why it is still pending.",
    ("decision_id",),
    (
        *DECISION_HEAD,
        Column("status", TEXT, "resolved or pending. A pending row has no numbers."),
        Column("reason", TEXT, "Why it is pending."),
        Column("detail", TEXT, "The ticker and date behind that reason."),
        Column("due_at", INSTANT, "When a pending row's window closes, or closed."),
        Column("entry_date", DATE, "The entry session."),
        Column("exit_date", DATE, "The exit session."),
        Column("known_at", INSTANT, "A trade's exit time, or else when both legs' exit sessions had closed."),
        Column("holding_days", COUNT, "Sessions from entry to exit."),
        Column(
            "raw_return", NUMBER, "Exit over entry, minus 1. Not flipped for a Sell, but flipped for a put."
        ),
        Column("benchmark", TEXT, "The benchmark's ticker."),
        Column("benchmark_return", NUMBER, "The benchmark's return between the same dates."),
        Column(
            "alpha",
            NUMBER,
            "The return over the benchmark's, with dividends in both or neither. Not flipped for a Sell.",
        ),
        Column("won", FLAG, "Whether `pnl`, or else `win_measure`, went its way. Null for Hold and REVIEW."),
        Column("entry_price", NUMBER, "The adjusted close or the fill used for the entry."),
        Column("exit_price", NUMBER, "The adjusted close or the fill used for the exit."),
        Column(
            "benchmark_entry_price", NUMBER, "The benchmark's close at the entry, adjusted as alpha needs."
        ),
        Column("benchmark_exit_price", NUMBER, "The benchmark's close at the exit, on the same scale."),
        Column("first_hit", TEXT, "target, stop, both (in one bar) or neither. Null if it cannot be told."),
        Column("is_trade", FLAG, "True if real fills measure it."),
        Column("pnl", NUMBER, "What a trade with a size made, after its known fees. Negative for a loss."),
        Column("currency", TEXT, "The currency of `pnl`."),
        Column("r_multiple", NUMBER, "The result, after fees, over the risk from the entry to the stop."),
        Column("worst_move", NUMBER, "The furthest move against the call in its window: 0 or less."),
        Column("best_move", NUMBER, "The furthest move for the call in its window: 0 or more."),
        ALPHA_KNOWN_AT,
        Column(
            "target_reached", FLAG, "Within the longest of its windows that has closed, whatever the stop."
        ),
        Column("sessions_to_target", COUNT, "From the entry to the first session that reached the target."),
        Column("no_alpha", TEXT, "Why a resolved row has no alpha."),
        Column("instrument", TEXT, "The option or future, if it is one."),
        Column("multiplier", NUMBER, "What a move of 1 in the price is worth for a size of 1."),
        Column("fees_known", FLAG, "False if `pnl` is before fees, because none were stated."),
    ),
    shown_first=("date", "ticker", "rating", "raw_return", "alpha", "won", "pnl", "status", "reason"),
)


AT_EACH_HORIZON = {"return": "return", "alpha": "alpha", "benchmark_return": "benchmark's return"}


def realized_returns_with(horizons: Sequence[int]) -> TableSpec:
    """Return the declaration of `realized_returns` with the columns of these extra horizons."""
    return _with_horizons(tuple(horizons))


@cache
def _with_horizons(horizons: tuple[int, ...]) -> TableSpec:
    """Make that declaration once, so that the same horizons always give the same object."""
    extra = [
        Column(f"{name}_{days}d", NUMBER, f"The {what} over {days} sessions. Null until they have closed.")
        for days in horizons
        for name, what in AT_EACH_HORIZON.items()
    ]
    return replace(REALIZED_RETURNS, columns=(*REALIZED_RETURNS.columns, *extra))
