"""Every step, in order. The assets, the Celery fan-out, the dry run and the sensor all follow this list."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path

from reflection_assets.decisions.step import decisions_due, follow_listed_splits, update_decisions
from reflection_assets.errors import DataFeedError, ModelError, ReflectionError
from reflection_assets.findings.step import findings_due, update_findings
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.lessons.step import lessons_due, update_lesson_events, update_lessons
from reflection_assets.llm.budget import spent_total
from reflection_assets.outcomes.contexts.step import update_contexts
from reflection_assets.outcomes.returns.step import returns_due, update_returns
from reflection_assets.pipeline import checks
from reflection_assets.pipeline.surroundings import noting_surroundings, surroundings_due
from reflection_assets.prices.step import update_prices
from reflection_assets.reflection.log_sync import sync_log
from reflection_assets.reflection.step import estimate_reflections, reflections_due, update_reflections
from reflection_assets.reports.groups.scorecards import update_scorecards
from reflection_assets.reports.groups.step import update_leaderboards
from reflection_assets.reports.memory_evaluation import update_memory_evaluations
from reflection_assets.reports.prompts.step import update_prompt_evaluations
from reflection_assets.reports.site.step import update_site, update_week_pages
from reflection_assets.reports.weekly.step import REPORT_FOLDER, update_weekly_reports
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.findings import FINDINGS
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS, SITE
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, PRICE_HISTORIES, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.review import (
    MEMORY_EVALUATIONS,
    PROMPT_EVALUATIONS,
    SCORECARDS,
    WEEKLY_REPORTS,
)
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.stamps import Due
from reflection_assets.storage.tables import Summary


class Group(StrEnum):
    INPUTS = "inputs"
    OUTCOMES = "outcomes"
    MEMORY = "memory"
    REVIEW = "review"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a run was asked for. Each step takes what concerns it."""

    files: Sequence[Path] = ()
    replace: bool = False
    scope: Scope = EVERYTHING
    refresh: bool = False
    upgrade: bool = False
    call_model: bool = True
    weeks: Sequence[date] = ()
    full: bool = False


@dataclass(frozen=True)
class Weekly:
    """Marks a step that works week by week."""

    switch: str  # the setting under `review_agent` that turns it on
    folder: Callable[[Home], str]  # where it writes each week's files


@dataclass(frozen=True)
class Step:
    """How one table is brought up to date."""

    table: TableSpec
    group: Group
    run: Callable[[Home, Options], Summary]
    after: Sequence[TableSpec] = ()
    run_bucket: Callable[[Home, Options, int], Summary] | None = None  # a share of `run`, for one worker
    estimate: Callable[[Home, Options], Summary] | None = None  # of the cost, for a step that pays a model
    outage: type[ReflectionError] | tuple[()] = ()  # raised when the step's service fails
    despite_outage: Sequence[TableSpec] = ()  # the run then stops, but these are updated first
    due: Callable[[Home], Iterable[Due]] | None = None  # why the sensor should start a run
    checks: Sequence[checks.Check] = ()
    weekly: Weekly | None = None


def _take_in(home: Home, options: Options) -> Summary:
    with noting_surroundings(home):
        return update_decisions(home, options.files, replace=options.replace)


def _fetch_prices(home: Home, options: Options) -> Summary:
    summary = update_prices(home, scope=options.scope, refresh=options.refresh)
    follow_listed_splits(home)
    return summary


def _reflect(home: Home, options: Options) -> Summary:
    try:
        summary = update_reflections(
            home, scope=options.scope, upgrade=options.upgrade, call_model=options.call_model
        )
    except ModelError:
        sync_log(home)  # the entries that were answered do not wait for the others
        raise
    sync_log(home)
    return summary | {"total_spend_usd": spent_total(home)}


def _reflect_bucket(home: Home, options: Options, bucket: int) -> Summary:
    """Only the whole step asks the model, so that a run keeps to one budget and one pace."""
    return update_reflections(home, scope=options.scope, buckets=[bucket], call_model=False)


def _report_weeks(home: Home, options: Options) -> Summary:
    try:
        return update_weekly_reports(home, options.weeks, full=options.full)
    finally:  # also of the reports that went without the model's prose
        update_week_pages(home)


def _evaluate_weeks(home: Home, options: Options) -> Summary:
    summary = update_prompt_evaluations(home, options.weeks)
    update_week_pages(home)
    return summary


STEPS = (
    Step(
        DECISION_ENTRIES,
        Group.INPUTS,
        run=_take_in,
        due=lambda home: [*decisions_due(home), *surroundings_due(home)],
        checks=[checks.duplicate_keys, checks.rejected_rows, checks.unknown_ratings],
    ),
    Step(
        PRICE_HISTORIES,
        Group.INPUTS,
        after=[DECISION_ENTRIES],
        run=_fetch_prices,
        outage=DataFeedError,
        despite_outage=[REALIZED_RETURNS],  # each pick must still say why it is pending
        checks=[checks.suspect_prices],
    ),
    Step(
        REALIZED_RETURNS,
        Group.OUTCOMES,
        after=[DECISION_ENTRIES, PRICE_HISTORIES],
        run=lambda home, _: update_returns(home),
        run_bucket=lambda home, _, bucket: update_returns(home, buckets=[bucket]),
        due=returns_due,
        checks=[checks.overdue_picks, checks.disagreeing_tags, checks.reconciliation],
    ),
    Step(
        MARKET_CONTEXTS,
        Group.OUTCOMES,
        after=[DECISION_ENTRIES, PRICE_HISTORIES],
        run=lambda home, _: update_contexts(home),
        run_bucket=lambda home, _, bucket: update_contexts(home, buckets=[bucket]),
    ),
    Step(
        FINDINGS,
        Group.MEMORY,
        after=[REALIZED_RETURNS, MARKET_CONTEXTS],
        run=lambda home, _: update_findings(home),
        due=findings_due,
    ),
    Step(
        REFLECTIONS,
        Group.MEMORY,
        after=[REALIZED_RETURNS, MARKET_CONTEXTS, FINDINGS],
        run=_reflect,
        run_bucket=_reflect_bucket,
        estimate=lambda home, options: estimate_reflections(home, upgrade=options.upgrade),
        outage=ModelError,
        despite_outage=[LESSON_EVENTS, LESSONS],
        due=reflections_due,
    ),
    Step(LESSON_EVENTS, Group.MEMORY, after=[REFLECTIONS], run=lambda home, _: update_lesson_events(home)),
    Step(
        LESSONS,
        Group.MEMORY,
        after=[LESSON_EVENTS, FINDINGS],
        run=lambda home, _: update_lessons(home),
        due=lessons_due,
        checks=[checks.too_few_trades],
    ),
    Step(
        SCORECARDS,
        Group.REVIEW,
        after=[REALIZED_RETURNS, MARKET_CONTEXTS],
        run=lambda home, _: update_scorecards(home),
    ),
    Step(
        MEMORY_EVALUATIONS, Group.REVIEW, after=[LESSONS], run=lambda home, _: update_memory_evaluations(home)
    ),
    Step(LEADERBOARDS, Group.REVIEW, after=[FINDINGS], run=lambda home, _: update_leaderboards(home)),
    Step(
        SITE,
        Group.REVIEW,
        after=[LEADERBOARDS, SCORECARDS, MEMORY_EVALUATIONS],
        run=lambda home, _: update_site(home),
    ),
    Step(
        WEEKLY_REPORTS,
        Group.REVIEW,
        after=[LESSONS],
        run=_report_weeks,
        weekly=Weekly("weekly_reflection_enabled", folder=lambda _: REPORT_FOLDER),
    ),
    Step(
        PROMPT_EVALUATIONS,
        Group.REVIEW,
        after=[WEEKLY_REPORTS],
        run=_evaluate_weeks,
        weekly=Weekly(
            "prompt_meta_reflection_enabled",
            folder=lambda home: home.settings.review_agent.prompt_optimization_dir,
        ),
    ),
)
