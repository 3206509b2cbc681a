"""The command's entry point. Each command imports what it needs, so that `--help` stays quick."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from reflection_assets.cli import picking, running, viewing
from reflection_assets.cli.terminal import show_error, show_progress
from reflection_assets.errors import ReflectionError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _register(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_register("Set up and run", running.demo, running.init, running.run, running.ui)
_register("Log and resolve", picking.add, picking.reflect, picking.picks, picking.remove)
_register("Read", viewing.context, viewing.status, viewing.lessons, viewing.export)


@app.callback()
def options(
    ctx: typer.Context,
    home: Annotated[
        Path | None,
        typer.Option(help="The home. Default: REFLECTION_HOME, or the current folder.", metavar="DIR"),
    ] = None,
) -> None:
    """Log stock picks, measure them, and hand the lessons to the next one."""
    ctx.obj = home


def main() -> None:
    show_progress()
    try:
        app(prog_name="reflection-assets")
    except (ReflectionError, OSError) as error:
        show_error(str(error))
        sys.exit(getattr(error, "exit_code", 1))
