"""Grades the picker's prompt each week, and writes suggestions for a person to apply."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.reports.jinja import render
from reflection_assets.reports.prompts.patch import PROMPT_LABEL, Prompt
from reflection_assets.reports.weekly_table import WeeklyTable, WrittenWeek, publish
from reflection_assets.reports.weeks import last_finished_week
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS
from reflection_assets.storage.stamps import Stamps, fingerprint, updating
from reflection_assets.storage.tables import Summary

if TYPE_CHECKING:
    from reflection_assets.reports.prompts.evaluation import Evaluation

logger = logging.getLogger(__name__)


def update_prompt_evaluations(home: Home, weeks: Sequence[date]) -> Summary:
    """Evaluates those of `weeks` that are over. It never writes under `prompts/`."""
    with updating(home.warehouse, PROMPT_EVALUATIONS, WrittenWeek) as freshness:
        prompt = Prompt.of(home)
        table = evaluation_table(home, freshness, prompt)
        asked = table.finished(weeks)
        redo = table.to_redo(asked)
        if redo:
            _write_evaluations(table, prompt, redo)
        else:
            table.upsert([])
        table.finish()
        report, patch, _ = table.files(asked[-1]) if asked else (None, None, None)
        return {
            "weeks": len(asked),
            "written": len(redo),
            "rows": table.stored.row_count(),
            "markdown": report.read_text("utf-8", "replace") if report and report.exists() else "",
            "diff": str(patch) if patch and patch.exists() else "",
        }


def evaluation_table(home: Home, freshness: Stamps[WrittenWeek], prompt: Prompt) -> WeeklyTable:
    """A week's files are its report, its patch, and the prompt as the patch would leave it."""
    review = home.settings.review_agent
    folder = home.path(review.prompt_optimization_dir)
    if folder.resolve().is_relative_to((home.root / "prompts").resolve()):
        raise InputError(
            "review_agent.prompt_optimization_dir lies in prompts/, which is yours alone to edit. "
            "Choose another folder, such as logs/prompt_optimization."
        )
    # The prompt is an input, so that every patch on disk applies to the prompt as it is now.
    settings = fingerprint(review.fincot_steps, review.prompt_optimization_dir, prompt)
    return WeeklyTable(
        home,
        PROMPT_EVALUATIONS,
        freshness,
        last_finished_week(home),
        digest=lambda timeline, week: (timeline.digest(week), timeline.findings(week).standing, settings),
        files=lambda week: [folder / f"{week}.md", folder / f"{week}.diff", folder / f"{week}.prompt.txt"],
        other_inputs=settings,
    )


def _write_evaluations(table: WeeklyTable, prompt: Prompt, weeks: Sequence[date]) -> None:
    from reflection_assets.reports.prompts.evaluation import evaluate

    timeline = table.timeline()
    logger.info("Evaluating the prompt for %s", count(len(weeks), "week"))
    evaluations = evaluate(table.home, timeline, weeks)
    table.upsert([evaluation.row() for evaluation in evaluations])
    for evaluation in evaluations:
        report_path, patch_path, patched_path = table.files(evaluation.week_start)
        instructions = [suggestion.instruction for suggestion in evaluation.suggestions]
        patch = prompt.patch(instructions)
        publish(patch_path, patch)
        publish(patched_path, prompt.patched(instructions))
        report = _report(evaluation, prompt)
        if report and patch:
            report += _next_steps(table.home, patch_path, patched_path)
        publish(report_path, report)
        table.record(timeline, evaluation.week_start)


def _report(evaluation: Evaluation, prompt: Prompt) -> str | None:
    """None for a week with nothing to measure."""
    week = evaluation.week.overall
    if not week.graded and not (week.theses and evaluation.grades_a_prompt):
        return None
    return render("prompt_evaluation.md.j2", evaluation=evaluation, prompt=prompt)


def _next_steps(home: Home, patch: Path, patched: Path) -> str:
    return (
        "\nTo test these lines first, run this in the home. It states its cost. Choose `--start` and `--end` "
        "outside the weeks that the lines came from, or hindsight flatters them:\n\n"
        f"    reflection-assets replay --prompt {shlex.quote(home.label(patched))}\n"
        f"\nTo add them to `{PROMPT_LABEL}`:\n\n    git apply {shlex.quote(home.label(patch))}\n"
    )
