"""Grades the picker's prompt each week, and writes suggestions for a person to apply."""

import logging
import shlex
from datetime import date
from pathlib import Path

from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.reports.jinja import render
from reflection_assets.reports.prompts.evaluation import Evaluation, evaluate
from reflection_assets.reports.prompts.patch import PROMPT_LABEL, Prompt
from reflection_assets.reports.timeline import Timeline
from reflection_assets.reports.week_update import WeekUpdate
from reflection_assets.runner import Run
from reflection_assets.storage.disk import publish
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.tables import Summary

logger = logging.getLogger(__name__)


def update_prompt_evaluations(run: Run) -> Summary:
    """Evaluate the weeks that are missing or changed. Nothing under `prompts/` is ever written.

    A week's files are its report, its patch, and the prompt as the patch would leave it.
    """
    home = run.home
    folder = home.settings.review_agent.prompt_optimization_dir
    if home.path(folder).resolve().is_relative_to((home.root / "prompts").resolve()):
        raise InputError(
            "review_agent.prompt_optimization_dir lies in prompts/, which is yours alone to edit. "
            "Choose another folder, such as logs/prompt_optimization."
        )
    prompt = Prompt.of(home)
    # The prompt is an input, so that every patch on disk applies to it as it is.
    prompt_version = fingerprint(prompt)

    def digest(timeline: Timeline, week: date) -> object:
        return timeline.digest(week), prompt_version

    update = WeekUpdate(run, PROMPT_EVALUATIONS, folder, ["md", "diff", "prompt.txt"], digest)
    evaluations = []
    if update.weeks:
        logger.info("Evaluating the prompt for %s", count(len(update.weeks), "week"))
        evaluations = evaluate(home, update.timeline, update.weeks)
    update.store(evaluation.row() for evaluation in evaluations)
    for evaluation in evaluations:
        report_path, patch_path, patched_path = update.files(evaluation.week_start)
        instructions = [
            suggestion.instruction for suggestion in evaluation.suggestions if evaluation.is_our_prompt
        ]
        patch = prompt.patch(instructions)
        publish(patch_path, patch)
        publish(patched_path, prompt.patched(instructions))
        report = _report(evaluation, prompt)
        if report and patch:
            report += _next_steps(home, patch_path, patched_path)
        publish(report_path, report)
        update.finish(evaluation.week_start)
    return update.summary()


def _report(evaluation: Evaluation, prompt: Prompt) -> str | None:
    """Return the week's report as markdown, or None for a week with nothing to measure."""
    week = evaluation.week.overall
    if not week.graded and not ((week.with_steps or week.had_lessons) and evaluation.grades_a_prompt):
        return None
    return render("prompt_evaluation.md.j2", evaluation=evaluation, prompt=prompt)


def _next_steps(home: Home, patch: Path, patched: Path) -> str:
    """Return the report's last paragraphs, which say how to test the patch and how to apply it."""
    return (
        "\nTo test these lines first, run this in the home. It states its cost. Choose `--start` and `--end` "
        "outside the weeks that the lines came from, or hindsight flatters them:\n\n"
        f"    reflection-assets replay --prompt {shlex.quote(home.label(patched))}\n"
        f"\nTo add them to `{PROMPT_LABEL}`:\n\n    git apply {shlex.quote(home.label(patch))}\n"
    )
