"""The table of who does well, and the list of the site's pages."""

from reflection_assets.storage.schemas.spec import COUNT, FLAG, NUMBER, TEXT, Column, TableSpec, list_of


def _side(side: str) -> tuple[Column, ...]:
    """Return the columns on the long calls, or on the short ones."""
    return (
        Column(f"{side}_calls", COUNT, f"The {side} calls that have an alpha."),
        Column(f"{side}_alpha", NUMBER, "Their mean alpha, in their direction."),
        Column(f"{side}_alpha_low", NUMBER, "The lower end of its 95% interval."),
        Column(f"{side}_alpha_high", NUMBER, "The upper end."),
    )


LEADERBOARDS = TableSpec(
    "leaderboards",
    "One row per dimension, value and horizon: how its calls did, and whether that is more than luck.",
    ("dimension", "value", "horizon"),
    (
        Column(
            "dimension", TEXT, "all, source, rating_change, or a column of yours or of `reference.tickers`."
        ),
        Column("value", TEXT, "The value that the calls share. Empty for calls without a source."),
        Column("horizon", COUNT, "`returns.holding_days`, or one of `returns.extra_horizons`."),
        Column("own_window", FLAG, "True at `returns.holding_days`, where each call counts as it was held."),
        Column(
            "rank",
            COUNT,
            "Within the dimension and horizon, from 1, by the shrunk `measure`. It needs 20 calls.",
        ),
        Column("verdict", TEXT, "skill, harm or could be luck."),
        Column("p_value", NUMBER, "Corrected for the dimension's rows. Null with too few calls or weeks."),
        Column(
            "measure", TEXT, "What it is judged by: alpha, or return if over a fifth of its calls have none."
        ),
        Column(
            "leaves_open",
            FLAG,
            "True if too many overdue trades or ended histories forbid a rank and a p-value.",
        ),
        Column("calls", COUNT, "Long and short calls with a result at this horizon."),
        Column("wins", COUNT, "Those that won."),
        Column("hit_rate", NUMBER, "`wins` over `calls`."),
        Column("mean_alpha", NUMBER, "Mean alpha, with the sign flipped for short calls."),
        Column("alpha_low", NUMBER, "The lower end of its 95% interval. Null under three holding periods."),
        Column("alpha_high", NUMBER, "The upper end."),
        Column("shrunk_alpha", NUMBER, "`mean_alpha`, pulled toward the others' as its noise deserves."),
        *_side("long"),
        *_side("short"),
        Column("beta_calls", COUNT, "The calls that have an alpha and a beta."),
        Column("alpha_after_beta", NUMBER, "Their mean return beyond beta times the benchmark's."),
        Column(
            "alpha_after_costs", NUMBER, "`mean_alpha` less each call's fees, or else `returns.cost_bps`."
        ),
        Column("mean_return", NUMBER, "Mean return in the calls' direction, after the same costs."),
        Column("return_low", NUMBER, "The lower end of its 95% interval."),
        Column("return_high", NUMBER, "The upper end."),
        Column("shrunk_return", NUMBER, "As `shrunk_alpha`, where the `measure` is return."),
        Column("targets", COUNT, "The calls with a target of which the bars can tell."),
        Column("target_rate", NUMBER, "The share of those that reached it within the horizon."),
        Column("sessions_to_target", NUMBER, "The mean number of sessions that they took."),
        Column("pnl", list_of(currency=TEXT, amount=NUMBER), "What the trades made, in the own window only."),
        Column("trades", COUNT, "The calls that have a P&L."),
        Column("profit_factor", NUMBER, "Their gains over their losses. Null with several currencies."),
        Column("expectancy", NUMBER, "Their mean P&L. Null with several currencies."),
    ),
)

SITE = TableSpec(
    "site",
    "Static pages under `logs/site/`: who is good, what is going wrong and what to change. One row per file.",
    ("path",),
    (
        Column("path", TEXT, "Within the site's folder."),
        Column("bytes", COUNT, "Its size."),
    ),
)
