"""The command's entry point. Each command imports what it needs, so that `--help` stays quick."""

import atexit
import gc
import sys
from typing import Annotated, Any

from typer import Option, Typer

from reflection_assets.cli import advice, agents, decisions, diagnosis, reports, runs, views
from reflection_assets.cli.options import home_option
from reflection_assets.cli.terminal import say, show_progress
from reflection_assets.errors import ReflectionError

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_PANELS: dict[str, list[Any]] = {
    "Set up and run": [runs.demo, runs.init, runs.run, runs.ui],
    "Log and resolve": [decisions.add, decisions.close, decisions.reflect, decisions.picks, decisions.remove],
    "Before the next call": [advice.check, advice.findings],
    "Where the money went": [diagnosis.diagnose, diagnosis.what_if, diagnosis.compare],
    "For agents": [agents.replay, agents.mcp],
    "Read": [reports.site, reports.leaderboard, views.context, views.status, views.lessons, views.export],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


@app.callback()
def take_home(
    home: Annotated[
        str | None,
        Option(
            help="A folder or a bucket's URL. Default: REFLECTION_HOME, or the current folder.", metavar="DIR"
        ),
    ] = None,
) -> None:
    """Log stock picks, measure them, and hand the lessons to the next one."""
    home_option.set(home)


def collect_garbage_rarely() -> None:
    """Make the garbage collector run seldom, and not at all at exit.

    Most objects come from imports and live to the end, so searching them for cycles is wasted time.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # spares the search at exit


def main() -> None:
    """Run the command in `sys.argv`. A foreseeable error becomes a message and an exit code."""
    collect_garbage_rarely()
    show_progress()
    try:
        app(prog_name="reflection-assets")
    except (ReflectionError, OSError) as error:
        say(f"Error: {error}", "red", to_stderr=True)
        sys.exit(getattr(error, "exit_code", 1))
