"""The rows of `leaderboards`: how each group did at each horizon, and whether that is more than luck."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_SCORED, load_calls
from reflection_assets.calls.stored import as_table
from reflection_assets.config.settings import Settings
from reflection_assets.domain.clock import DAY, NEVER
from reflection_assets.domain.terms import ALPHA, RETURN, Reason
from reflection_assets.findings.past_searches import Searches
from reflection_assets.reports.groups.dimensions import dimensions_of
from reflection_assets.reports.groups.horizons import at_horizon
from reflection_assets.reports.groups.lookup import SkillVerdict, horizons_of
from reflection_assets.reports.groups.summary import Groups, estimate, with_groups
from reflection_assets.runner import Run
from reflection_assets.stats.shrinkage import shrunk_means
from reflection_assets.stats.significance import FEWEST_CALLS, bonferroni, p_values_against_zero
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS
from reflection_assets.storage.tables import WHOLE, Summary
from reflection_assets.storage.threads import in_threads

_SIDES = {"long": 1, "short": -1}
_WITH_ALPHA = 0.8  # of a group's calls. With fewer, a verdict on their alpha would pass for one on all.
_MOST_OVERDUE = 0.1  # overdue trades and ended histories for each closed call
_USUAL = 0.95  # the share of closed calls that a trade must have outlasted to be overdue

_SKILL = pl.lit(SkillVerdict.SKILL.value)
_HARM = pl.lit(SkillVerdict.HARM.value)
_LUCK = pl.lit(SkillVerdict.LUCK.value)
_IN_ONE_CURRENCY = col("pnl").list.len() == 1
_FIGURES = {
    "leaves_open": col("overdue").sum() > _MOST_OVERDUE * pl.len(),
    "beta_calls": col("alpha_after_beta").count(),
    "alpha_after_beta": col("alpha_after_beta").mean(),
    "alpha_after_costs": col("alpha_after_costs").mean(),
    "targets": col("reached_target").count(),
    "target_rate": col("reached_target").mean(),
    "sessions_to_target": col("sessions_to_target").mean(),
}
_MONEY = {
    "trades": col("pnl").count(),
    "expectancy": col("pnl").mean(),
    "gains": col("pnl").clip(lower_bound=0).sum(),
    "losses": -col("pnl").clip(upper_bound=0).sum(),
}


def update_leaderboards(run: Run) -> Summary:
    """Write a leaderboard for each dimension, and return the number of rows and of verdicts."""
    home, settings = run.home, run.home.settings
    calls = load_calls(home)
    horizons = {sessions: results_at(calls, settings, sessions) for sessions in horizons_of(settings)}

    def board_by(dimension: pl.Series) -> pl.DataFrame:
        grouped = {sessions: with_groups(results, dimension) for sessions, results in horizons.items()}
        return board_of(dimension.name, grouped, settings)

    set_aside = Searches(home).last(NEVER).set_aside
    rows = pl.concat(map(board_by, dimensions_of(home, set_aside)))
    home.warehouse.table(LEADERBOARDS).write({WHOLE: as_table(LEADERBOARDS, rows)})
    verdicts = Counter(rows["verdict"])
    return {
        "rows": len(rows),
        "dimensions": rows["dimension"].n_unique(),
        "skill": verdicts["skill"],
        "harm": verdicts["harm"],
    }


def results_at(calls: pl.DataFrame, settings: Settings, sessions: int | None = None) -> pl.DataFrame:
    """Return `at_horizon` for the scored ones among a frame of calls, with the column `overdue`.

    That is, for each closed call of the source, its overdue trades and its picks whose history ended. Whoever
    leaves losers open, or picks stocks that vanish, has a flattering closed record. Ages are taken at the
    last result, so that they do not move with the clock.
    """
    results = at_horizon(calls.filter(IS_SCORED), settings, sessions)
    # As of an earlier day, a trade's exit may be stored and still to come.
    exits_later = col("is_trade") & (col("reason") == Reason.WINDOW_OPEN.value)
    is_open = exits_later | (col("reason") == Reason.TRADE_OPEN.value)
    has_ended = (col("reason") == Reason.HISTORY_ENDED.value) & (col("direction") != 0)
    still_open = calls.select("source", "date", "direction", "is_trade", "reason").filter(is_open | has_ended)
    if still_open.is_empty() or results.is_empty():
        return results.with_columns(overdue=0.0)
    closed_on = (results["known_at"] // DAY).to_numpy()
    days_open = closed_on - results["date"].to_physical().to_numpy()
    usual_days = np.quantile(days_open, _USUAL, method="inverted_cdf")
    overdue = still_open.filter(has_ended | (col("date").to_physical() + usual_days < closed_on.max()))
    by_source = overdue.group_by("source").len("overdue")
    results = results.join(by_source, on="source", how="left", maintain_order="left")
    return results.with_columns(col("overdue").fill_null(0) / pl.len().over("source"))


def board_of(dimension: str, horizons: Mapping[int, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    """Return one dimension's rows, by horizon and then by rank. Each horizon has `results_at`, with groups.

    Every row that could be tested counts in the correction of the p-values.
    """
    own_window = settings.returns.holding_days

    def board_at(sessions: int) -> pl.DataFrame:
        rows = _ranked(horizons[sessions], has_money=sessions == own_window)
        return rows.with_columns(horizon=sessions, own_window=sessions == own_window)

    rows = pl.concat(in_threads(board_at, horizons), how="diagonal_relaxed")
    rows = rows.with_columns(bonferroni(col("p_value")), dimension=pl.lit(dimension))
    is_sure = col("p_value") <= settings.findings.false_alarm_rate
    by_sign = pl.when(col("mean") > 0).then(_SKILL).otherwise(_HARM)
    return rows.with_columns(verdict=pl.when(is_sure).then(by_sign).otherwise(_LUCK))


def _ranked(calls: pl.DataFrame, *, has_money: bool) -> pl.DataFrame:
    """Return the groups that have a result at one horizon, best first, with uncorrected p-values."""
    groups = Groups(calls, ["won", ALPHA, RETURN])
    alphas, returns = groups.means(ALPHA), groups.means(RETURN)
    is_by_alpha = alphas["calls"] >= _WITH_ALPHA * returns["calls"]
    by_its_measure = (pl.when(is_by_alpha).then(name).otherwise(returns[name]) for name in alphas.columns)
    judged = alphas.select(by_its_measure)
    figures = [
        groups.summary().rename({"group": "value"}),
        estimate(alphas, "mean_alpha", ALPHA),
        estimate(returns, "mean_return", RETURN),
        groups.figures(**_FIGURES, **(_MONEY if has_money else {})),
        judged.select("mean", measure=pl.when(is_by_alpha).then(pl.lit(ALPHA)).otherwise(pl.lit(RETURN))),
    ]
    for side, direction in _SIDES.items():
        own = groups.means(ALPHA, direction)
        figures.append(own.select(col("calls").alias(f"{side}_calls")))
        figures.append(estimate(own, f"{side}_alpha", f"{side}_alpha"))
    rows = pl.concat(figures, how="horizontal").filter(judged["calls"] > 0)
    judged = judged.filter(col("calls") > 0)

    can_judge = ~col("leaves_open")
    rows = rows.with_columns(
        merit=pl.when(can_judge).then(shrunk_means(judged)),
        p_value=pl.when(can_judge).then(p_values_against_zero(judged)),
    )
    has_rank = can_judge & (col("calls") >= FEWEST_CALLS)
    rows = rows.sort(
        has_rank, "merit", "value", descending=[True, True, False], nulls_last=True
    ).with_columns(
        rank=pl.when(has_rank).then(pl.int_range(1, pl.len() + 1)),
        shrunk_alpha=pl.when(measure=ALPHA).then("merit"),
        shrunk_return=pl.when(measure=RETURN).then("merit"),
    )
    if not has_money:
        return rows.drop("pnl")
    return rows.with_columns(
        expectancy=pl.when(_IN_ONE_CURRENCY).then("expectancy"),
        profit_factor=pl.when(_IN_ONE_CURRENCY, col("losses") > 0).then(col("gains") / col("losses")),
    )
