"""The first page: where did the money go, what is there to change, and is it skill or luck?"""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl
import pyarrow.compute as pc
from polars import col

from reflection_assets.calls.frame import IS_SCORED, day_ended_by
from reflection_assets.decisions.rejections import SET_ASIDE, describe, open_rejections
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import NEVER, day_number, from_day_number, seconds
from reflection_assets.domain.wording import count, long_date
from reflection_assets.findings.history import Finding
from reflection_assets.findings.past_searches import FIRST_SEARCH, Searches
from reflection_assets.home import Home
from reflection_assets.lessons.step import gives_orders
from reflection_assets.reports.groups.summary import with_groups
from reflection_assets.reports.phrases import mean_percent, share
from reflection_assets.reports.prompts.measures import IS_CONFIDENT
from reflection_assets.reports.site import charts
from reflection_assets.reports.site.boards import Boards
from reflection_assets.reports.site.decisions import Decisions
from reflection_assets.reports.site.files import File, page
from reflection_assets.reports.site.inputs import last_busy_week
from reflection_assets.reports.site.money import Diagnoses
from reflection_assets.reports.site.verdicts import (
    Answer,
    board_verdict,
    edge_verdict,
    record_verdict,
)
from reflection_assets.reports.statements import statements_of
from reflection_assets.stats.means import means_by, with_wilson_interval
from reflection_assets.stats.significance import FEWEST_BLOCKS, FEWEST_CALLS, sign_of_gap
from reflection_assets.storage.schemas.replays import REPLAYS
from reflection_assets.storage.schemas.review import MEMORY_EVALUATIONS

_YEARS_FROM_DAYS = 730  # a shorter record is split by month
_MOST_PICKERS = 50
_MOST_REPLAYS = 20
_MOST_STATEMENTS = 20
_TRENDS = {1: "It is improving", -1: "It is getting worse", 0: "There is no sign that it is improving"}


def overview_page(
    home: Home,
    calls: pl.DataFrame,
    boards: Boards,
    diagnoses: Diagnoses,
    findings: Sequence[Finding],
    decisions: Decisions,
) -> File:
    """Return the site's first page, or one that says what it waits for while no call has a result."""
    shared = {
        **boards.small_print,
        "decisions": decisions.total,
        "pending": decisions.pending,
        "replays": _replays(home),
        "diagnosis": diagnoses.of_home,
        "set_aside": _set_aside(home),
        "last_week": last_busy_week(home),
        # As of an earlier date, they would count trades that were not made yet.
        "statements": [] if boards.small_print["clock"] else statements_of(home)[-_MOST_STATEMENTS:],
    }
    results = boards.results
    if results.is_empty() or not boards.overall or not boards.sources:
        return page("index.html", "waiting", **shared, sessions=home.settings.returns.holding_days)
    own = next(row for row in boards.overall if row["own_window"])
    verdict = record_verdict(boards.overall)
    of_home = diagnoses.of_home
    telling = [one for one in diagnoses.pickers if one.is_money or one.proven or one.void]
    return page(
        "index.html",
        "index",
        **shared,
        row=own,
        headline=of_home.headline if of_home and (of_home.void or of_home.is_money) else verdict.headline,
        diagnoses=diagnoses,
        pickers=telling[:_MOST_PICKERS] if calls["picker"].n_unique() > 1 else [],
        journal=of_home and diagnoses.journal(of_home),
        first_day=results["date"].min(),
        last_day=results.select(day_ended_by("known_at").max()).item(),
        moves=results["move"].n_unique(),
        verdict=verdict,
        totals=charts.running_totals(results, col(own["measure"])),
        findings=findings,
        search=Searches(home).last(NEVER),
        trend=_trend(results, own["measure"]),
        targets=calls.select(col("target").filter(IS_SCORED).count()).item(),
        periods=_periods(boards),
        horizons=boards.overall,
        edge=edge_verdict(boards.overall),
        sources=boards.sources,
        links=boards.links,
        who=board_verdict(boards.sources.dimension, boards.sources.rows, boards.sources.total),
        calibration=_calibration(results),
        memory=home.warehouse.table(MEMORY_EVALUATIONS).read().to_pylist(),
        lessons_give_orders=gives_orders(home),
        win_measure=home.settings.review_agent.win_measure,
    )


def _replays(home: Home) -> list[dict[str, Any]]:
    """Return the newest replays first, and none with a result that the home's clock does not know yet."""

    def known_at(row: dict[str, Any]) -> int:
        calendar = calendar_of(row["tickers"][0])
        exit_day = calendar.session_after(day_number(row["last_date"]), home.settings.returns.holding_days)
        return int(calendar.closes[exit_day])

    rows = (
        row | {"headline": _replay_headline(row)}
        for row in home.warehouse.table(REPLAYS).read().to_pylist()[::-1]
    )
    return [row for row in rows if not home.as_of or known_at(row) <= seconds(home.now())][:_MOST_REPLAYS]


def _replay_headline(replay: dict[str, Any]) -> str:
    """Say what came of a replay. One that changed no call says so, and why where that is plain."""
    if replay["changed"]:
        return replay["finding"].partition(". ")[0]
    if replay["prompt"]:
        return "The new prompt changed no call"
    if replay["against"]:
        return "The two pickers made the same calls"
    is_short = replay["calls_with"] < FIRST_SEARCH
    return f"Memory changed no call{': the run was too short for a finding' if is_short else ''}"


def _set_aside(home: Home) -> dict[str, Any] | None:
    """Count the rows of files that are in no figure, and describe the first."""
    rows = open_rejections(home)
    if not len(rows):
        return None
    faulty = rows.filter(~pc.field("cause").isin(SET_ASIDE))
    (first,) = (faulty or rows)[:1].to_pylist()
    return {"rows": len(rows), "first": describe(first | {"file": PurePath(first["file"]).name}).rstrip(".")}


def _trend(results: pl.DataFrame, measure: str) -> Answer:
    """Compare the later half of the calls with the earlier half."""
    middle = from_day_number(int(np.median(results["date"].to_physical())))
    means = means_by(results, col("date") > middle, col(measure))
    gap = sign_of_gap(means)
    if gap is None:
        needs = f"Each half of the record needs {FEWEST_CALLS} calls over {FEWEST_BLOCKS} holding periods."
        return Answer("It is too early to say whether it is improving", needs)
    before, after = (
        f"{mean_percent(mean)} over {count(int(calls), 'call')}"
        for mean, calls in zip(means["mean"], means["calls"], strict=True)
    )
    change = f"The mean {measure} was {before} up to {long_date(middle)}, and {after} since."
    chance = f"Chance {'is an unlikely cause of' if gap else 'could explain'} the gap."
    return Answer(_TRENDS[gap], f"{change} {chance}")


def _periods(boards: Boards) -> list[dict[str, Any]]:
    """Return a leaderboard's row for each year, or for each month of a short record."""
    days = boards.results["date"].unique()
    pattern = "%Y" if np.ptp(days.to_physical().to_numpy()) > _YEARS_FROM_DAYS else "%Y-%m"
    periods = boards.results["date"].replace_strict(days, days.dt.strftime(pattern).cast(pl.Categorical))
    return boards.rows_by("period", with_groups(boards.results, periods)).sort("value").to_dicts()


def _calibration(results: pl.DataFrame) -> dict[str, Any] | None:
    """Chart the hit rate at each stated conviction, and say whether it rises. None if no call states one."""
    if not results["conviction"].count():
        return None
    bands = with_wilson_interval(means_by(results, col("conviction").round(1), col("won")))
    rows = bands.select("calls", "low", "high", stated="group", won="mean").to_dicts()
    halves = means_by(results, IS_CONFIDENT, col("won"))
    headline = {
        1: "Confident calls win more often",
        -1: "Confident calls win less often",
        0: "There is no sign that confident calls win more often",
        None: "It is too early to say whether conviction means anything",
    }[sign_of_gap(halves)]
    rates = [
        f"Calls {'at 7/10 or more' if is_confident else 'below 7/10'} won {share(mean)} of {calls:,}."
        for is_confident, mean, calls in halves.select("group", "mean", "calls").reverse().iter_rows()
    ]
    return {"kind": "calibration", "rows": rows, "headline": headline, "detail": " ".join(rates)}
