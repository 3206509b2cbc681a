"""context, status, lessons and export."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from reflection_assets.cli.summaries import show_status
from reflection_assets.cli.terminal import AsOf, Json, open_to_read, say, say_json
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError

if TYPE_CHECKING:
    from reflection_assets.home import Home

Limit = Annotated[int, typer.Option(help="How many to list.", min=0)]


def prompt_block(
    home: "Home", ticker: str, n_same: int | None = None, n_cross: int | None = None
) -> dict[str, str]:
    from reflection_assets.api.log import DecisionLog, ReviewAgent

    return {
        "past_context": DecisionLog(home).get_past_context(ticker, n_same, n_cross),
        "vft_section": ReviewAgent(home).vft_section(ticker),
    }


def context(ctx: typer.Context, ticker: str, as_of: AsOf = None, json: Json = False) -> None:
    """Print the block for the next prompt: past analyses, then the lessons."""
    block = prompt_block(open_to_read(ctx, as_of=as_of), ticker)
    if json:
        say_json(block)
    elif any(block.values()):
        say("\n\n".join(filter(None, block.values())))
    else:
        say("No resolved decision is known yet, so the block is empty.", "dim", to_stderr=True)


def status(ctx: typer.Context, limit: Limit = 3, json: Json = False) -> None:
    """Show what is pending and why, what was rejected, and what was spent."""
    from reflection_assets.operations.status import status_of

    (say_json if json else show_status)(status_of(open_to_read(ctx), limit))


def lessons(
    ctx: typer.Context,
    lesson_id: Annotated[
        str | None, typer.Argument(help="Explain this lesson's confidence, with the decisions behind it.")
    ] = None,
    as_of: AsOf = None,
    all_: Annotated[
        bool, typer.Option("--all", help="Also those that are retired, or refuted by their evidence.")
    ] = False,
    limit: Annotated[int, typer.Option(help="How many lines to print. JSON holds them all.", min=1)] = 20,
    json: Json = False,
) -> None:
    """List the lessons with their evidence, or explain one."""
    from reflection_assets.decisions.log.logbook import Logbook
    from reflection_assets.domain.clock import seconds
    from reflection_assets.lessons.memory import Memory
    from reflection_assets.lessons.vft import lesson_line

    home = open_to_read(ctx, as_of=as_of)
    if lesson_id:
        return _explain(home, lesson_id, limit, json)
    found = Memory(home, Logbook(home)).lessons(seconds(home.now()), everything=all_)
    if json:
        return say_json([vars(lesson) for lesson in found])
    for lesson in found[:limit]:
        say(lesson_line(lesson, home.settings.review_agent) + ("" if lesson.active else " Retired."))
    if not found:
        return say("No lessons yet. They come from resolved decisions.")
    return say(
        f"\n{min(limit, len(found))} of {count(len(found), 'lesson')}"
        f"{'' if all_ else ' that can reach a prompt; --all lists the rest'}.\n"
        "Confidence is a ranking weight, not a probability; `lessons ID` explains it.",
        "dim",
    )


def _explain(home: "Home", lesson_id: str, limit: int, json: bool) -> None:
    from reflection_assets.domain.clock import seconds
    from reflection_assets.lessons.explain import explain_lesson
    from reflection_assets.lessons.learning import HIGHEST, LOWER, LOWEST, RAISE, START
    from reflection_assets.lessons.vft import lesson_line

    lesson, calls = explain_lesson(home, lesson_id, seconds(home.now()))
    if json:
        return say_json({"lesson": vars(lesson), "decisions": [vars(call) for call in calls]})
    say(lesson_line(lesson, home.settings.review_agent), "bold")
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
        say(
            f"{call.exit_date!s:<11} {evidence:<15} {call.factor:<7.2f} "
            f"{call.confidence_after:<11.3f} {call.decision_id}"
        )
    return None


def export(
    ctx: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="A new .md or .csv file. Default: standard output.")
    ] = None,
    format_: Annotated[
        Literal["log", "csv"] | None, typer.Option("--format", help="Default: by the file's ending, or log.")
    ] = None,
    ticker: Annotated[list[str] | None, typer.Option(help="Only this ticker. May be repeated.")] = None,
) -> None:
    """Write the stored decisions as a markdown log or as CSV."""
    from reflection_assets.decisions.log.logbook import Logbook
    from reflection_assets.decisions.lookup import scope_of
    from reflection_assets.decisions.step import update_decisions
    from reflection_assets.operations.export import export_csv, export_log
    from reflection_assets.storage.disk import replace_file

    home, scope = open_to_read(ctx), scope_of(ticker or [])
    chosen = format_ or ({".md": "log", ".csv": "csv"}.get(file.suffix.lower()) if file else "log")
    if chosen is None:
        raise InputError(f"{file} ends neither in .md nor in .csv. Rename it, or give --format.")
    if file and file.exists():
        raise InputError(f"{file} exists, and an export overwrites nothing. Choose another name.")
    if Logbook(home).unimported():
        update_decisions(home)
    write = export_csv if chosen == "csv" else export_log
    if file is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # the same bytes on every system
        write(home, scope, sys.stdout)
        return
    content = io.BytesIO()
    # Without the byte-order mark, Excel takes a CSV for the local code page.
    with io.TextIOWrapper(content, "utf-8-sig" if chosen == "csv" else "utf-8", newline="") as out:
        written = write(home, scope, out)
        out.flush()
        replace_file(file, content.getvalue())
    say(f"Wrote {count(written, 'decision')} to {file}")
