"""Keeps the weekly reports up to date: the table, the markdown and the page, with the model's prose."""

import logging
from contextlib import suppress
from datetime import date

from reflection_assets.domain.wording import count
from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.ask import NoAnswer
from reflection_assets.llm.budget import BudgetSpent
from reflection_assets.llm.provider import model_available
from reflection_assets.reports.jinja import render
from reflection_assets.reports.timeline import Timeline
from reflection_assets.reports.week_update import WeekUpdate
from reflection_assets.reports.weekly.figures import week_reports
from reflection_assets.reports.weekly.page import week_page
from reflection_assets.reports.weekly.prose import ask_for_prose, saved_prose
from reflection_assets.reports.weekly.report import WeekReport
from reflection_assets.reports.weeks import REPORT_FOLDER, last_finished_week
from reflection_assets.runner import Run
from reflection_assets.storage.disk import publish
from reflection_assets.storage.schemas.review import WEEKLY_REPORTS
from reflection_assets.storage.tables import Summary

logger = logging.getLogger(__name__)


def update_weekly_reports(run: Run) -> Summary:
    """Report on the weeks that are missing or changed.

    A model writes on the newest, or on all with `full`.
    """
    home = run.home
    prose_week = last_finished_week(home) if model_available(home) else None

    def digest(timeline: Timeline, week: date) -> object:
        memory = (timeline.lesson_changes(week), timeline.findings(week))
        return timeline.digest(week), memory, week == prose_week

    update = WeekUpdate(run, WEEKLY_REPORTS, REPORT_FOLDER, ["md", "html"], digest)
    reports = []
    if update.weeks:
        logger.info("Writing the reports of %s", count(len(update.weeks), "week"))
        reports = week_reports(home, update.timeline, update.weeks)
    update.store(report.row() for report in reports)
    # Every report is on disk before the model, which may be slow, is asked about any.
    unwritten = []
    for report in reports:
        has_prose = _publish(home, update, report)
        is_asked_for = run.options.full or report.week_start == prose_week
        if prose_week and is_asked_for and report.week.closed and not has_prose:
            unwritten.append(report)
        else:
            update.finish(report.week_start)
    with suppress(BudgetSpent):
        for report in reversed(unwritten):  # the newest has the first claim on the budget
            _add_prose(home, update, report)
    return update.summary()


def _publish(home: Home, update: WeekUpdate, report: WeekReport) -> bool:
    """Write the week's markdown and page, with the prose that is saved for it.

    Return whether there is any.
    """
    markdown_path, page_path = update.files(report.week_start)
    markdown = _markdown(report, None)
    if prose := saved_prose(home, markdown, markdown_path):
        markdown = _markdown(report, prose)
    publish(markdown_path, markdown)
    call_ids = [call.decision_id for call in (*report.best, *report.worst)]
    publish(page_path, week_page(report.week_start, markdown, report.chart, call_ids))
    return bool(prose)


def _add_prose(home: Home, update: WeekUpdate, report: WeekReport) -> None:
    """Ask the model for its reading of the week, and publish the report with it."""
    try:
        ask_for_prose(home, _markdown(report, None))
    except (NoAnswer, ModelError) as error:
        logger.warning("The report of %s goes without the model's prose: %s", report.week_start, error)
        if not isinstance(error, NoAnswer):  # a model that declined is not asked again
            raise
    _publish(home, update, report)
    update.finish(report.week_start)


def _markdown(report: WeekReport, prose: str | None) -> str:
    """Return the week's report as markdown, with the model's prose if there is any."""
    return render("weekly.md.j2", report=report, prose=prose)
