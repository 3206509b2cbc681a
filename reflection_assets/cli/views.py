"""The commands that show what a home holds: `context`, `status`, `lessons` and `export`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from reflection_assets.cli.options import AsOf, Json, open_to_read
from reflection_assets.cli.summaries import show_status
from reflection_assets.cli.terminal import exit_with_json, say
from reflection_assets.domain.wording import count

if TYPE_CHECKING:
    from reflection_assets.home import Home
    from reflection_assets.lessons.history import Lesson

Limit = Annotated[int, Option(help="How many to list.", min=0)]


def context(
    ticker: str,
    as_of: AsOf = None,
    source: Annotated[str | None, Option(help="Only this source's own past.")] = None,
    json: Json = False,
) -> None:
    """Print the block for the next prompt: past analyses, then the findings and lessons."""
    from reflection_assets.api import DecisionLog, ReviewAgent

    home = open_to_read(as_of)
    past_context = DecisionLog(home).get_past_context(ticker, source=source)
    vft_section = ReviewAgent(home).vft_section(ticker, source=source)
    if json:
        exit_with_json({"past_context": past_context, "vft_section": vft_section})
    if past_context or vft_section:
        say("\n\n".join(filter(None, [past_context, vft_section])))
    else:
        say("No resolved decision is known yet, so the block is empty.", "dim", to_stderr=True)


def status(limit: Limit = 3, json: Json = False) -> None:
    """Show what is pending and why, what was rejected, and what was spent."""
    from reflection_assets.api.status import status_of

    show = exit_with_json if json else show_status
    show(status_of(open_to_read(), limit))


def lessons(
    lesson_id: Annotated[
        str | None, Argument(help="Explain this lesson's confidence, with the decisions behind it.")
    ] = None,
    as_of: AsOf = None,
    all_: Annotated[
        bool, Option("--all", help="Also those that are retired, or refuted by their evidence.")
    ] = False,
    limit: Annotated[int, Option(help="How many lines to print. JSON holds them all.", min=1)] = 20,
    json: Json = False,
) -> None:
    """List the lessons with their evidence, or explain one."""
    from reflection_assets.api.review_agent import list_lessons

    home = open_to_read(as_of)
    if lesson_id:
        _explain(home, lesson_id, limit, json)
        return
    found = list_lessons(home, everything=all_)
    if json:
        exit_with_json([vars(lesson) for lesson in found])
    if found:
        for lesson in found[:limit]:
            say(_with_confidence(lesson, home) + ("" if lesson.active else " Retired."))
        which = "" if all_ else " that can reach a prompt; --all lists the rest"
        say(f"\n{min(limit, len(found))} of {count(len(found), 'lesson')}{which}.", "dim")
        say("Confidence is a ranking weight, not a probability; `lessons ID` explains it.", "dim")
    else:
        say("No lessons yet. They come from resolved decisions.")


def _with_confidence(lesson: "Lesson", home: "Home") -> str:
    """Return a lesson's line for a prompt, with its confidence added where that line lacks it.

    A prompt gets an unproven lesson without its confidence, which would pass for evidence.
    """
    from reflection_assets.memory.section import lesson_line

    settings = home.settings.review_agent
    line = lesson_line(lesson, settings)
    has_it = lesson.proven or settings.offer_unproven_lessons
    return line if has_it else f"{line.removesuffix(')')}; confidence {lesson.confidence:.2f})"


def _explain(home: "Home", lesson_id: str, limit: int, json: bool) -> None:
    """Print how a lesson came by its confidence, with the last decisions that moved it."""
    from reflection_assets.domain.clock import seconds
    from reflection_assets.lessons.explain import explain_lesson
    from reflection_assets.lessons.updates import HIGHEST, LOWER, LOWEST, RAISE, START

    lesson, calls = explain_lesson(home, lesson_id, seconds(home.now()))
    if json:
        exit_with_json({"lesson": vars(lesson), "decisions": [vars(call) for call in calls]})
    say(_with_confidence(lesson, home), "bold")
    factors = [call.factor for call in calls]
    say(
        f"\nIt started at {START} on {lesson.first_seen}. "
        f"Since then {count(factors.count(RAISE), 'matched call')} "
        f"raised it (x{RAISE}) and {factors.count(LOWER):,} lowered it (x{LOWER}), "
        f"within {LOWEST} to {HIGHEST}."
    )
    if not home.settings.review_agent.instant_reflection_enabled:
        say("No call moves it while review_agent.instant_reflection_enabled is off.")
    say(f"\nThe last {min(limit, len(calls))} of {count(len(calls), 'decision')} behind it:")
    say(f"{'closed':<11} {'evidence':<15} {'factor':<7} {'confidence':<11} decision", "bold")
    for call in calls[-limit:]:
        evidence = {True: "bore it out", False: "went against it", None: "similar market"}[call.borne_out]
        weights = f"{call.factor:<7.2f} {call.confidence_after:<11.3f}"
        say(f"{call.exit_date!s:<11} {evidence:<15} {weights} {call.decision_id}")


def export(
    file: Annotated[Path | None, Argument(help="A new .md or .csv file. Default: standard output.")] = None,
    format_: Annotated[
        Literal["log", "csv"] | None, Option("--format", help="Default: by the file's ending, or log.")
    ] = None,
    ticker: Annotated[list[str] | None, Option(help="Only this ticker. May be repeated.")] = None,
) -> None:
    """Write the stored decisions as a markdown log or as CSV."""
    from reflection_assets.api.export import export_to_file, export_to_stream
    from reflection_assets.decisions.lookup import scope_of

    home = open_to_read()
    scope = scope_of(ticker or [])
    if file:
        written = export_to_file(home, scope, file, format_)
        say(f"Wrote {count(written, 'decision')} to {file}")
    elif sys.stdout.isatty():
        export_to_stream(home, scope, shown := io.StringIO(), format_ or "log")
        say(shown.getvalue())
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # the same bytes on every system
        export_to_stream(home, scope, sys.stdout, format_ or "log")
