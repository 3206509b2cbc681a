"""The first page: is this picker any good, what are its costliest mistakes, and is it improving?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy.special import stdtrit

from reflection_assets.calls.statistics import Clusters, copies_of, wilson_interval
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, NEVER, day_number, from_day_number, seconds
from reflection_assets.domain.wording import count
from reflection_assets.findings.history import Finding, Searches
from reflection_assets.home import Home
from reflection_assets.lessons.step import lessons_give_orders
from reflection_assets.reports.frame import HIGH_CONVICTION
from reflection_assets.reports.groups.dimensions import Dimension
from reflection_assets.reports.groups.figures import board_of
from reflection_assets.reports.groups.luck import Means
from reflection_assets.reports.groups.record import Record
from reflection_assets.reports.groups.step import FEWEST_BLOCKS, FEWEST_CALLS
from reflection_assets.reports.phrases import long_date, mean_percent, measured, share
from reflection_assets.reports.site import charts
from reflection_assets.reports.site.boards import Boards
from reflection_assets.reports.site.files import File, page
from reflection_assets.reports.site.verdicts import (
    Answer,
    board_verdict,
    edge_verdict,
    leads_with_money,
    record_verdict,
)
from reflection_assets.reports.statements import statements_of
from reflection_assets.storage.arrays import numbers
from reflection_assets.storage.schemas.replays import REPLAYS
from reflection_assets.storage.schemas.review import MEMORY_EVALUATIONS, SCORECARDS

_YEARS_FROM_DAYS = 730  # a shorter record is split by month
_MOST_REPLAYS = 20
_MOST_STATEMENTS = 20
_TRENDS = {1: "It is improving", -1: "It is getting worse", 0: "There is no sign that it is improving"}


def overview_page(
    home: Home, record: Record, boards: Boards, findings: Sequence[Finding], pending: dict[str, int]
) -> File:
    cards = home.warehouse.table(SCORECARDS).read().filter(pc.field("group_by") == "all").to_pylist()
    shared = {
        **boards.small_print,
        "decisions": cards[0]["decisions"] if cards else 0,
        "pending": pending,
        "replays": _replays(home),
        # As of an earlier date, they would count trades that were not made yet.
        "statements": [] if boards.small_print["clock"] else statements_of(home)[-_MOST_STATEMENTS:],
    }
    if not len(record) or not boards.overall or not boards.sources:
        return page("index.html", "waiting", **shared, sessions=home.settings.returns.holding_days)
    own = next(row for row in boards.overall if row["own_window"])
    results = record.own_window.by(own["measure"])
    return page(
        "index.html",
        "index",
        **shared,
        row=own,
        is_money=leads_with_money(own),
        first_day=from_day_number(record.facts.days.min()),
        last_day=from_day_number((record.known_at.max() - 1) // DAY),
        moves=int(record.move.max()) + 1,
        verdict=record_verdict(boards.overall),
        totals=charts.running_totals(record.known_at, results, record.pnl, record.currency),
        findings=findings,
        search=Searches(home).last(NEVER),
        trend=_trend(record, own["measure"]),
        targets=len(record) - record.calls["target"].null_count,
        periods=_periods(record),
        horizons=boards.overall,
        edge=edge_verdict(boards.overall),
        sources=boards.sources,
        links=boards.links,
        who=board_verdict(boards.sources.dimension, boards.sources.rows, boards.sources.total),
        calibration=_calibration(record),
        memory=home.warehouse.table(MEMORY_EVALUATIONS).read().to_pylist(),
        lessons_give_orders=lessons_give_orders(home),
        win_measure=home.settings.review_agent.win_measure,
    )


def _replays(home: Home) -> list[dict[str, Any]]:
    """The newest first, and none with a result that the home's clock does not know yet."""

    def known_at(row: dict[str, Any]) -> int:
        calendar = calendar_of(row["tickers"][0])
        exit_day = calendar.session_after(day_number(row["last_date"]), home.settings.returns.holding_days)
        return int(calendar.closes[exit_day])

    rows = reversed(home.warehouse.table(REPLAYS).read().to_pylist())
    return [row for row in rows if not home.as_of or known_at(row) <= seconds(home.now())][:_MOST_REPLAYS]


def _means(record: Record, group: np.ndarray, values: np.ndarray) -> Means:
    clusters = Clusters(group, record.own_window.block, int(group.max()) + 1)
    return clusters.means(values, copies_of(group, record.move))


def _gap(means: Means) -> int | None:
    """The sign of the second mean less the first, 0 if chance explains it, and None with too few calls."""
    if len(means["calls"]) < 2 or means["calls"].min() < FEWEST_CALLS:
        return None
    blocks = means["effective_blocks"].min()
    if blocks < FEWEST_BLOCKS:
        return None
    gap = means["mean"][1] - means["mean"][0]
    return (
        int(np.sign(gap)) if abs(gap) > stdtrit(blocks - 1, 0.975) * np.sqrt(means["variance"].sum()) else 0
    )


def _trend(record: Record, measure: str) -> Answer:
    """Sets the later half of the calls against the earlier."""
    days = record.facts.days
    middle = int(np.median(days))
    means = _means(record, (days > middle).astype(int), record.own_window.by(measure))
    gap = _gap(means)
    if gap is None:
        needs = f"{FEWEST_CALLS} calls over {FEWEST_BLOCKS} holding periods"
        return Answer(
            "It is too early to say whether it is improving", f"Each half of the record needs {needs}."
        )
    before, after = (
        f"{mean_percent(mean)} over {count(int(calls), 'call')}"
        for mean, calls in zip(means["mean"], means["calls"], strict=True)
    )
    return Answer(
        _TRENDS[gap],
        f"The mean {measure} was {before} up to {long_date(from_day_number(middle))}, "
        f"and {after} since. "
        f"Chance {'is an unlikely cause of' if gap else 'could explain'} the gap.",
    )


def _periods(record: Record) -> list[dict[str, Any]]:
    days = record.facts.days
    unit = "Y" if np.ptp(days) > _YEARS_FROM_DAYS else "M"
    codes, starts = pd.factorize(days.astype("M8[D]").astype(f"M8[{unit}]").astype(int), sort=True)
    names = np.datetime_as_string(starts.astype(f"M8[{unit}]")).tolist()
    board = board_of(record, Dimension("period", names, np.arange(len(days)), codes), [record.own_window])
    return board.sort_by("value").to_pylist()


def _calibration(record: Record) -> dict[str, Any] | None:
    """None if no call states a conviction."""
    conviction = numbers(record.calls["conviction"])
    is_stated = ~np.isnan(conviction)
    if not is_stated.any():
        return None
    won = np.where(is_stated, record.own_window.won, np.nan)
    bands = pd.DataFrame(_means(record, np.rint(np.nan_to_num(conviction) * 10).astype(int), won))
    bands["low"], bands["high"] = wilson_interval(bands)
    rows = [
        {"stated": band.Index / 10, "calls": band.calls, "won": band.mean}
        | {"low": measured(band.low), "high": measured(band.high)}
        for band in bands[bands["calls"] > 0].itertuples()
    ]
    halves = _means(record, (conviction >= HIGH_CONVICTION).astype(int), won)
    headline = {
        1: "Confident calls win more often",
        -1: "Confident calls win less often",
        0: "There is no sign that confident calls win more often",
        None: "It is too early to say whether conviction means anything",
    }[_gap(halves)]
    rates = [
        f"Calls {which} won {share(mean)} of {calls:,}."
        for which, mean, calls in zip(
            ("below 7/10", "at 7/10 or more"), halves["mean"], halves["calls"], strict=False
        )
        if calls
    ]
    return {"kind": "calibration", "rows": rows, "headline": headline, "detail": " ".join(reversed(rates))}
