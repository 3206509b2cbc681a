"""Keeps the weekly reports up to date: the table, the markdown, and the page and prose where wanted."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from reflection_assets.domain.wording import count
from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.ask import NoAnswer
from reflection_assets.llm.budget import BudgetSpent
from reflection_assets.llm.provider import model_available
from reflection_assets.reports.jinja import render
from reflection_assets.reports.prompts.patch import Prompt
from reflection_assets.reports.prompts.step import evaluation_table
from reflection_assets.reports.weekly.prose import ask_for_prose, saved_prose
from reflection_assets.reports.weekly_table import WeeklyTable, WrittenWeek, publish
from reflection_assets.reports.weeks import last_finished_week
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS
from reflection_assets.storage.stamps import Stamps, updating
from reflection_assets.storage.tables import Summary

if TYPE_CHECKING:
    from reflection_assets.reports.timeline import Timeline
    from reflection_assets.reports.weekly.facts import WeekReport

logger = logging.getLogger(__name__)

REPORT_FOLDER = "logs/weekly_reflection"


def stale_weeks(home: Home) -> list[date]:
    """The finished weeks that an enabled weekly table lacks, or holds from inputs that have changed."""
    tables = []
    stale: set[date] = set()
    if home.settings.review_agent.prompt_meta_reflection_enabled:
        freshness = Stamps(home.warehouse, PROMPT_EVALUATIONS, WrittenWeek)
        tables.append(evaluation_table(home, freshness, Prompt.of(home)))
    if home.settings.review_agent.weekly_reflection_enabled:
        reports = _report_table(home, Stamps(home.warehouse, WEEKLY_REPORTS, WrittenWeek))
        tables.append(reports)
        stale.update(_awaiting_prose(reports))
    for table in tables:
        stale.update(table.stale())
    if not stale:
        # Any update drops misplaced rows, so one week is named to bring an update about.
        untidy = [table for table in tables if table.misplaced()]
        stale.update(max(table.finished(table.written()), default=table.newest) for table in untidy)
    return sorted(stale)


def update_weekly_reports(home: Home, weeks: Sequence[date], *, full: bool = False) -> Summary:
    """Reports on those of `weeks` that are over. With `full`, each gets the page and the model's prose."""
    failure = None
    with updating(home.warehouse, WEEKLY_REPORTS, WrittenWeek) as freshness:
        table = _report_table(home, freshness)
        asked = table.finished(weeks)
        wanted = asked if full else [*table.to_redo(asked), *_awaiting_prose(table)]
        redo = sorted(set(asked).intersection(wanted))
        if redo:
            failure = _write_reports(table, redo, full=full)
        else:
            table.upsert([])
        table.finish()
        pages = [_path(home, week, "html") for week in reversed(asked)]
        summary = {
            "weeks": len(asked),
            "written": len(redo),
            "rows": table.stored.row_count(),
            "markdown": _path(home, asked[-1], "md").read_text("utf-8", "replace") if asked else "",
            "page": next((str(page) for page in pages if page.exists()), ""),
        }
    # Only now, so that the reports that went without prose still count as written.
    if failure and not isinstance(failure, BudgetSpent):
        raise failure
    return summary


def _write_reports(table: WeeklyTable, weeks: Sequence[date], *, full: bool) -> ModelError | None:
    """Gives the failure, if any, after which the model was asked no more."""
    from reflection_assets.reports.weekly.gather import gather_facts
    from reflection_assets.reports.weekly.page import render_page

    home = table.home
    timeline = table.timeline()
    logger.info("Writing the reports of %s", count(len(weeks), "week"))
    reports = gather_facts(home, timeline, weeks)
    table.upsert([facts.row() for facts in reports])
    # Every report is on disk before the model, which may be slow, is asked about any.
    saved = {facts.week_start: _publish_markdown(home, facts) for facts in reports}

    has_model = model_available(home)
    failure = None
    for facts in reversed(reports):  # the newest has the first claim on the budget
        week = facts.week_start
        prose = saved[week]
        lacks_prose = facts.week.closed > 0 and not prose
        if lacks_prose and has_model and not failure and (full or week == table.newest):
            try:
                prose = ask_for_prose(home, _markdown(facts, None))
            except (NoAnswer, ModelError) as error:
                logger.warning("The report of %s goes without the model's prose: %s", week, error)
                if isinstance(error, NoAnswer):
                    lacks_prose = False  # the model declined, and is not asked again
                else:
                    failure = error
            else:
                publish(_path(home, week, "md"), _markdown(facts, prose))
                lacks_prose = not prose
        if full or _has_page(home, timeline, week, table.newest):
            publish(_path(home, week, "html"), render_page(timeline, facts, prose))
        table.record(timeline, week, lacks_prose=lacks_prose)
    return failure


def _publish_markdown(home: Home, facts: WeekReport) -> str | None:
    """Writes the report with the prose that is saved for it, if any, and gives that prose."""
    plain = _markdown(facts, None)
    prose = saved_prose(home, plain, _path(home, facts.week_start, "md"))
    publish(_path(home, facts.week_start, "md"), _markdown(facts, prose) if prose else plain)
    return prose


def _markdown(facts: WeekReport, prose: str | None) -> str:
    return render("weekly.md.j2", facts=facts, prose=prose)


def _path(home: Home, week: date, suffix: str) -> Path:
    return home.path(REPORT_FOLDER) / f"{week}.{suffix}"


def _has_page(home: Home, timeline: Timeline, week: date, newest: date) -> bool:
    """A page that was made once is kept true, whichever week it is for."""
    return week in (newest, timeline.last_week_with_trades(newest)) or _path(home, week, "html").exists()


def _awaiting_prose(table: WeeklyTable) -> list[date]:
    newest = table.written().get(table.newest)
    return [table.newest] if newest and newest.lacks_prose and model_available(table.home) else []


def _report_table(home: Home, freshness: Stamps[WrittenWeek]) -> WeeklyTable:
    newest = last_finished_week(home)

    def digest(timeline: Timeline, week: date) -> object:
        # A page draws the whole record, not only the trailing weeks.
        page = timeline.digest(week, whole_record=True) if _has_page(home, timeline, week, newest) else None
        win_measure = home.settings.review_agent.win_measure
        return (
            timeline.digest(week),
            timeline.lesson_changes(week),
            timeline.findings(week),
            win_measure,
            page,
        )

    def files(week: date) -> list[Path]:
        return [_path(home, week, "md"), _path(home, week, "html")]

    return WeeklyTable(home, WEEKLY_REPORTS, freshness, newest, digest, files)
