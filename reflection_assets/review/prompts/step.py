"""Grades the picker's prompt each week, and writes suggestions for a person to apply."""

import logging
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.review.calls import Calls
from reflection_assets.review.prompts.measures import (
    Measures,
    Reliability,
    graded,
    measures,
    reliability,
    tally,
)
from reflection_assets.review.prompts.patch import PROMPT_LABEL, Prompt
from reflection_assets.review.prompts.suggestions import Suggestion, suggest
from reflection_assets.review.rendering import render
from reflection_assets.review.theses import quote_theses
from reflection_assets.review.timeline import PendingCounter, Timeline, load_timeline
from reflection_assets.review.weekly_table import WeeklyTable, publish
from reflection_assets.review.weeks import TRAILING_WEEKS, WEEK, last_finished_week
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS
from reflection_assets.storage.tables import Summary

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    week_start: date
    week: Measures
    trailing: Measures
    by_version: dict[str, Measures]
    trailing_by_version: dict[str, Measures]
    reliability: list[Reliability]
    suggestions: list[Suggestion]

    def row(self, calls: Calls) -> dict[str, Any]:
        return {
            "week_start": self.week_start,
            **vars(self.week),
            "reliability": list(map(vars, self.reliability)),
            "by_prompt_version": [
                {"prompt_version": name, **vars(own)} for name, own in self.by_version.items()
            ],
            "suggestions": [
                {**vars(suggestion), "examples": list(map(calls.decision_id, suggestion.examples))}
                for suggestion in self.suggestions
            ],
        }


def update_prompt_evaluations(home: Home, weeks: Sequence[date]) -> Summary:
    """Evaluates those of `weeks` that are over. It never writes under `prompts/`."""
    with home.warehouse.lock(PROMPT_EVALUATIONS.name):
        prompt = Prompt.of(home)
        table = evaluation_table(home, prompt)
        asked = table.finished(weeks)
        if redo := table.to_redo(asked):
            _write_evaluations(table, prompt, redo)
        else:
            table.save_notes(table.upsert([]))
        report, patch = table.files(asked[-1]) if asked else (None, None)
        return {
            "weeks": len(asked),
            "written": len(redo),
            "rows": table.table.row_count(),
            "markdown": report.read_text("utf-8", "replace") if report and report.exists() else "",
            "diff": str(patch) if patch and patch.exists() else "",
        }


def evaluation_table(home: Home, prompt: Prompt | None = None) -> WeeklyTable:
    review, current = home.settings.review_agent, prompt or Prompt.of(home)
    folder = home.path(review.prompt_optimization_dir)
    if folder.resolve().is_relative_to((home.root / "prompts").resolve()):
        raise InputError(
            "review_agent.prompt_optimization_dir lies in prompts/, which is yours alone to edit. "
            "Choose another folder, such as logs/prompt_optimization."
        )
    # The prompt is an input, so that every patch on disk applies to the prompt as it is now.
    settings = fingerprint(review.fincot_steps, review.prompt_optimization_dir, current)
    return WeeklyTable(
        home,
        PROMPT_EVALUATIONS,
        last_finished_week(home),
        digest=lambda timeline, week: (timeline.digest(week), settings),
        files=lambda week: [folder / f"{week}.md", folder / f"{week}.diff"],
        other_inputs=settings,
    )


def _write_evaluations(table: WeeklyTable, prompt: Prompt, weeks: Sequence[date]) -> None:
    home, timeline = table.home, load_timeline(table.home)
    logger.info("Evaluating the prompt for %s", count(len(weeks), "week"))
    evaluations = list(_evaluate(timeline, weeks))
    examples = (row for each in evaluations for suggestion in each.suggestions for row in suggestion.examples)
    quotes = quote_theses(home, timeline.calls, examples)
    notes = table.upsert([evaluation.row(timeline.calls) for evaluation in evaluations])
    for evaluation in evaluations:
        report_path, patch_path = table.files(evaluation.week_start)
        patch = prompt.patch([suggestion.instruction for suggestion in evaluation.suggestions])
        publish(patch_path, patch)
        publish(
            report_path,
            _report(home, evaluation, timeline.calls, quotes, prompt, patch_path if patch else None),
        )
        notes[evaluation.week_start] = table.note(timeline, evaluation.week_start)
    table.save_notes(notes)


def _report(
    home: Home,
    evaluation: Evaluation,
    calls: Calls,
    quotes: dict[str, str],
    prompt: Prompt,
    patch: Path | None,
) -> str | None:
    """None for a week with nothing to measure."""
    if not evaluation.week.theses and not evaluation.week.graded:
        return None
    report = render(
        "prompt_evaluation.md.j2", evaluation=evaluation, calls=calls, quotes=quotes, prompt=prompt
    )
    if patch:
        command = f"git apply {shlex.quote(home.label(patch))}"
        report += f"\nTo add these lines to `{PROMPT_LABEL}`, run this in the home:\n\n    {command}\n"
    return report


def _evaluate(timeline: Timeline, weeks: Sequence[date]) -> Iterator[Evaluation]:
    calls, versions = timeline.calls, timeline.calls.groups["prompt_version"]
    counter = PendingCounter(timeline, versions)

    @cache
    def tally_of(week: date) -> dict[int, np.ndarray]:
        return tally(timeline, timeline.made.rows(week), timeline.closed.rows(week))

    def measure(week: date, length: int, pending: np.ndarray) -> tuple[Measures, dict[str, Measures]]:
        tallies = defaultdict(list)
        for back in range(length):
            for version, sums in tally_of(week - back * WEEK).items():
                tallies[version].append(sums)
        whole = measures([sums for own in tallies.values() for sums in own], pending.sum())
        return whole, {
            versions.names[code]: measures(tallies[code], pending[code]) for code in sorted(tallies)
        }

    for week in weeks:
        made, closed, pending = timeline.made.rows(week), timeline.closed.rows(week), counter.at_end_of(week)
        own, by_version = measure(week, 1, pending)
        trailing, trailing_by_version = measure(week, TRAILING_WEEKS, pending)
        bands = reliability(calls, graded(calls, closed))
        suggestions = suggest(timeline, made, closed, own, trailing)
        yield Evaluation(week, own, trailing, by_version, trailing_by_version, bands, suggestions)
