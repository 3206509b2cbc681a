"""Every step, in order. The assets, the Celery fan-out, the dry run and the sensor all follow this list."""

from reflection_assets.decisions.closes import closes_journal
from reflection_assets.decisions.step import decisions_due
from reflection_assets.errors import DataFeedError, ModelError, UpstreamError
from reflection_assets.home import Home
from reflection_assets.llm.provider import model_available
from reflection_assets.notices.step import notices_due
from reflection_assets.outcomes.returns.step import returns_due
from reflection_assets.pipeline import checks
from reflection_assets.reflection.step import reflections_due
from reflection_assets.reports.prompts.patch import Prompt
from reflection_assets.reports.replay_results import replays_journal
from reflection_assets.reports.site.inputs import SHOWN_TABLES, page_inputs, week_file_versions
from reflection_assets.reports.weeks import last_finished_week
from reflection_assets.runner import Group, Step
from reflection_assets.storage.manifest import content_hash
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES, REJECTED_ROWS
from reflection_assets.storage.schemas.diagnoses import DIAGNOSES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.findings import (
    FINDING_CALLS,
    FINDING_EVENTS,
    FINDING_SEARCHES,
    FINDINGS,
)
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS, SITE
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, PRICE_HISTORIES, REALIZED_RETURNS
from reflection_assets.storage.schemas.notices import NOTICES
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.replays import REPLAYS
from reflection_assets.storage.schemas.review import (
    MEMORY_EVALUATIONS,
    PROMPT_EVALUATIONS,
    SCORECARDS,
    WEEKLY_REPORTS,
)

_MEASURED = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS)  # the tables behind the frame of calls
_JUDGED = (*_MEASURED, FINDING_CALLS, LESSON_EVENTS)  # and what the memory said of each call
_WEEKLY = (*_MEASURED, LESSON_EVENTS, FINDING_EVENTS, FINDING_SEARCHES)


def _reference_files(home: Home) -> list[str]:
    """Return the content hash of each reference file that the settings name."""
    return [content_hash(home.path(file)) for _, file in home.settings.reference if file]


DECISIONS = Step(
    writes=[DECISION_ENTRIES, FILLS, REJECTED_ROWS],
    group=Group.INPUTS,
    build="reflection_assets.decisions.step:import_decisions",
    due=decisions_due,
    outage=UpstreamError,
    checks=[checks.duplicate_keys, checks.rejected_rows, checks.unknown_ratings, checks.vanished_picks],
)
PRICES = Step(
    writes=[PRICE_HISTORIES],
    group=Group.INPUTS,
    build="reflection_assets.prices.step:update_prices",
    reads=[DECISION_ENTRIES],
    outage=DataFeedError,
    checks=[checks.suspect_prices],
)
STEPS = (
    DECISIONS,
    PRICES,
    Step(
        writes=[REALIZED_RETURNS],
        group=Group.OUTCOMES,
        build="reflection_assets.outcomes.returns.step:update_returns",
        reads=[DECISION_ENTRIES, PRICE_HISTORIES],
        by_part=True,
        due=returns_due,
        checks=[
            checks.overdue_picks,
            checks.benchmark_prices,
            checks.disagreeing_tags,
            checks.reconciliation,
        ],
    ),
    Step(
        writes=[MARKET_CONTEXTS],
        group=Group.OUTCOMES,
        build="reflection_assets.outcomes.contexts.step:update_contexts",
        reads=[DECISION_ENTRIES, PRICE_HISTORIES],
        by_part=True,
    ),
    Step(
        writes=[FINDINGS, FINDING_EVENTS, FINDING_SEARCHES, FINDING_CALLS],
        group=Group.MEMORY,
        build="reflection_assets.findings.step:update_findings",
        version=3,
        reads=[*_MEASURED, FILLS, PRICE_HISTORIES],
        also_reads=_reference_files,
    ),
    Step(
        writes=[REFLECTIONS],
        group=Group.MEMORY,
        build="reflection_assets.reflection.step:update_reflections",
        reads=[*_MEASURED, FINDING_CALLS],
        by_part=True,
        due=reflections_due,
        outage=ModelError,
    ),
    Step(
        writes=[LESSON_EVENTS],
        group=Group.MEMORY,
        build="reflection_assets.lessons.step:update_lesson_events",
        reads=[*_MEASURED, REFLECTIONS],
        also_reads=lambda home: content_hash(closes_journal(home).path),
    ),
    Step(
        writes=[LESSONS],
        group=Group.MEMORY,
        build="reflection_assets.lessons.step:update_lessons",
        reads=[LESSON_EVENTS, FINDING_EVENTS],
        checks=[checks.too_few_trades],
    ),
    Step(
        writes=[DIAGNOSES],
        group=Group.REVIEW,
        build="reflection_assets.diagnosis.step:update_diagnoses",
        reads=[*_MEASURED, FILLS, PRICE_HISTORIES],
        also_reads=lambda home: (home.as_of, _reference_files(home)),  # open trades are valued up to `as_of`
    ),
    Step(
        writes=[SCORECARDS],
        group=Group.REVIEW,
        build="reflection_assets.reports.groups.scorecards:update_scorecards",
        reads=_MEASURED,
    ),
    Step(
        writes=[MEMORY_EVALUATIONS],
        group=Group.REVIEW,
        build="reflection_assets.reports.memory_evaluation:update_memory_evaluations",
        reads=_JUDGED,
    ),
    Step(
        writes=[LEADERBOARDS],
        group=Group.REVIEW,
        build="reflection_assets.reports.groups.leaderboards:update_leaderboards",
        reads=[*_MEASURED, FINDING_SEARCHES],
        also_reads=_reference_files,
    ),
    Step(
        writes=[REPLAYS],
        group=Group.REVIEW,
        build="reflection_assets.reports.replay_results:update_replays",
        also_reads=lambda home: content_hash(replays_journal(home).path),
    ),
    Step(
        writes=[WEEKLY_REPORTS],
        group=Group.REVIEW,
        build="reflection_assets.reports.weekly.step:update_weekly_reports",
        reads=_WEEKLY,
        also_reads=lambda home: (last_finished_week(home), model_available(home)),
        outage=ModelError,
        weekly_switch="weekly_reflection_enabled",
    ),
    Step(
        writes=[PROMPT_EVALUATIONS],
        group=Group.REVIEW,
        build="reflection_assets.reports.prompts.step:update_prompt_evaluations",
        reads=_WEEKLY,
        also_reads=lambda home: (last_finished_week(home), Prompt.of(home)),
        weekly_switch="prompt_meta_reflection_enabled",
    ),
    Step(
        writes=[SITE],
        group=Group.REVIEW,
        build="reflection_assets.reports.site.step:update_site",
        reads=[*SHOWN_TABLES, WEEKLY_REPORTS, PROMPT_EVALUATIONS],
        also_reads=lambda home: (page_inputs(home), _reference_files(home), week_file_versions(home)),
    ),
    Step(
        writes=[NOTICES],
        group=Group.DELIVERY,
        build="reflection_assets.notices.step:update_notices",
        reads=[FINDINGS, WEEKLY_REPORTS],
        due=notices_due,
        checks=[checks.undelivered_notices],
    ),
)


def steps_before(step: Step) -> list[str]:
    """Return the names of the steps whose tables a step reads, less those that another of them comes after.

    These are the edges of the asset graph, which would be unreadable with one for every table that is read.
    """
    writer_of = {table: one.name for one in STEPS for table in one.writes}
    upstream: dict[str, set[str]] = {}
    for one in STEPS:
        writers = {writer_of[table] for table in one.reads}
        upstream[one.name] = writers.union(*(upstream[name] for name in writers))
    return sorted(upstream[step.name].difference(*(upstream[name] for name in upstream[step.name])))
