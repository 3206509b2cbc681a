"""Single steps, run through the runner as a run would."""

from datetime import date

from reflection_assets.pipeline.due import weekly_steps
from reflection_assets.pipeline.steps import STEPS
from reflection_assets.reports.weeks import last_finished_week
from reflection_assets.runner import Options, run_step


def update(home, table, **asked):
    return run_step(home, next(step for step in STEPS if step.name == table), Options(**asked))


def _updater(table):
    return lambda home, **asked: update(home, table, **asked)


update_prices = _updater("price_histories")
update_returns = _updater("realized_returns")
update_contexts = _updater("market_contexts")
update_findings = _updater("findings")
update_reflections = _updater("reflections")
update_lesson_events = _updater("lesson_events")
update_lessons = _updater("lessons")
update_diagnoses = _updater("diagnoses")
update_scorecards = _updater("scorecards")
update_memory_evaluations = _updater("memory_evaluations")
update_leaderboards = _updater("leaderboards")
update_site = _updater("site")


def update_weekly_reports(home, weeks=None, **asked):
    return _with_files(home, weeks, update(home, "weekly_reports", weeks=weeks, **asked))


def update_prompt_evaluations(home, weeks=None):
    return _with_files(home, weeks, update(home, "prompt_evaluations", weeks=weeks))


def _with_files(home, weeks, summary):
    """Adds the markdown of the last week that is over, and the paths of its page and its patch."""
    last = max((week for week in weeks or () if week <= last_finished_week(home)), default=None)
    report, page, diff = (
        home.path(summary["folder"]) / f"{last}.{suffix}" for suffix in ("md", "html", "diff")
    )
    return summary | {
        "markdown": report.read_text() if report.exists() else "",
        "page": str(page),
        "diff": str(diff) if diff.exists() else "",
    }


def stale_weeks(home):
    """The weeks that the enabled weekly steps would write."""
    left = (update(home, step.name, weeks=[])["weeks_left"] for step in weekly_steps(home))
    return sorted({date.fromisoformat(week) for own in left for week in own})
