"""Keeps the weekly reports up to date: the table, the markdown, and the page and prose where wanted."""

import logging
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

from reflection_assets.domain.wording import count
from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.ask import BudgetSpent, NoAnswer, model_available
from reflection_assets.review.prompts.step import evaluation_table
from reflection_assets.review.rendering import render
from reflection_assets.review.timeline import ALL_HISTORY, Timeline, end_day, load_timeline
from reflection_assets.review.weekly.facts import WeekFacts, gather_facts
from reflection_assets.review.weekly.prose import ask_for_prose, saved_prose
from reflection_assets.review.weekly_table import WeeklyTable, publish
from reflection_assets.review.weeks import last_finished_week
from reflection_assets.storage.schemas.review import WEEKLY_REPORTS
from reflection_assets.storage.tables import Summary

logger = logging.getLogger(__name__)

REPORT_FOLDER = "logs/weekly_reflection"


def stale_weeks(home: Home) -> list[date]:
    """The finished weeks that an enabled weekly table lacks, or holds from inputs that have changed."""
    review, stale = home.settings.review_agent, set()
    tables = [evaluation_table(home)] if review.prompt_meta_reflection_enabled else []
    if review.weekly_reflection_enabled:
        tables.append(_report_table(home))
        stale.update(_awaiting_prose(tables[-1]))
    for table in tables:
        stale.update(table.stale())
    if not stale:
        # Any update drops misplaced rows, so one week is named to bring an update about.
        stale.update(
            max(table.finished(table.notes()), default=table.newest) for table in tables if table.misplaced()
        )
    return sorted(stale)


def update_weekly_reports(home: Home, weeks: Sequence[date], *, full: bool = False) -> Summary:
    """Reports on those of `weeks` that are over. With `full`, each gets the page and the model's prose."""
    with home.warehouse.lock(WEEKLY_REPORTS.name):
        table = _report_table(home)
        asked = table.finished(weeks)
        redo = (
            asked
            if full
            else sorted({*table.to_redo(asked), *set(asked).intersection(_awaiting_prose(table))})
        )
        if redo:
            _write_reports(table, redo, full=full)
        else:
            table.save_notes(table.upsert([]))
        pages = [path for week in asked if (path := _path(home, week, "html")).exists()]
        return {
            "weeks": len(asked),
            "written": len(redo),
            "rows": table.table.row_count(),
            "markdown": _path(home, asked[-1], "md").read_text("utf-8", "replace") if asked else "",
            "page": str(pages[-1]) if pages else "",
        }


def _write_reports(table: WeeklyTable, weeks: Sequence[date], *, full: bool) -> None:
    home, timeline = table.home, load_timeline(table.home)
    logger.info("Writing the reports of %s", count(len(weeks), "week"))
    reports = gather_facts(home, timeline, weeks)
    notes = table.upsert([facts.row() for facts in reports])
    plain = {facts.week_start: _markdown(facts, None) for facts in reports}
    saved = {facts.week_start: _publish_markdown(home, facts, plain[facts.week_start]) for facts in reports}

    may_ask, failure = model_available(home), None
    for facts in reversed(reports):  # the newest has the first claim on the budget
        week, prose, declined = facts.week_start, saved[facts.week_start], False
        if facts.week.closed and not prose and may_ask and (full or week == table.newest):
            try:
                prose = ask_for_prose(home, plain[week])
            except NoAnswer as error:
                logger.warning("The report of %s goes without the model's prose: %s", week, error)
                declined = True
            except ModelError as error:
                logger.warning("The report of %s goes without the model's prose: %s", week, error)
                may_ask, failure = False, error
            else:
                publish(_path(home, week, "md"), _markdown(facts, prose))
        if full or _has_page(home, table.newest, timeline, week):
            from reflection_assets.review.weekly.page import render_page  # matplotlib is slow to import

            publish(_path(home, week, "html"), render_page(timeline, facts, prose))
        notes[week] = table.note(
            timeline, week, lacks_prose=bool(facts.week.closed and not prose and not declined)
        )
    table.save_notes(notes)
    if failure and not isinstance(failure, BudgetSpent):
        raise failure


def _publish_markdown(home: Home, facts: WeekFacts, plain: str) -> str | None:
    """Writes the report with the prose that is saved for it, if any, and gives that prose."""
    prose = saved_prose(home, plain)
    publish(_path(home, facts.week_start, "md"), _markdown(facts, prose) if prose else plain)
    return prose


def _markdown(facts: WeekFacts, prose: str | None) -> str:
    return render("weekly.md.j2", facts=facts, prose=prose)


def _path(home: Home, week: date, suffix: str) -> Path:
    return home.path(REPORT_FOLDER) / f"{week}.{suffix}"


def _has_page(home: Home, newest: date, timeline: Timeline, week: date) -> bool:
    """A page that was made once is kept true, whichever week it is for."""
    return week in (newest, timeline.last_week_with_trades(newest)) or _path(home, week, "html").exists()


def _awaiting_prose(table: WeeklyTable) -> list[date]:
    lacks_prose = table.notes().get(table.newest, {}).get("lacks_prose")
    return [table.newest] if lacks_prose and model_available(table.home) else []


def _digest(home: Home, newest: date, timeline: Timeline, week: date) -> object:
    return (
        timeline.digest(week),
        timeline.lessons.changes(end_day(week) - 7, end_day(week)),
        home.settings.review_agent.win_measure,
        # A page draws the whole record, not only the trailing weeks.
        _has_page(home, newest, timeline, week) and timeline.digest(week, ALL_HISTORY),
    )


def _report_table(home: Home) -> WeeklyTable:
    newest = last_finished_week(home)
    return WeeklyTable(
        home,
        WEEKLY_REPORTS,
        newest,
        digest=partial(_digest, home, newest),
        files=lambda week: [_path(home, week, suffix) for suffix in ("md", "html")],
    )
