"""Results go to standard output, and progress to standard error. A user's text is never markup."""

import json
import logging
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from reflection_assets.home import Home

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsOf = Annotated[
    str | None, typer.Option(help="Use only what was known by this date or time.", metavar="DATE")
]
Prices = Annotated[
    str | None, typer.Option(help="This time only: a folder or file of prices, or yahoo.", metavar="PATH")
]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def open_home(ctx: typer.Context, **overrides: Any) -> "Home":
    from reflection_assets.home import Home

    return Home.open(ctx.obj, **overrides)


def open_to_read(ctx: typer.Context, **overrides: Any) -> "Home":
    """A mistyped --home must not pass for a home in which nothing has happened."""
    home = open_home(ctx, **overrides)
    if not home.root.exists():
        say(f"Warning: {home.root} does not exist. Check --home, or run `init`.", "yellow", to_stderr=True)
    return home


def price_source(typed: str | None) -> str | None:
    """--prices, checked, and with a path made absolute: in settings it would be relative to the home."""
    from reflection_assets.prices.files.reader import price_files

    if not typed or typed.lower() == "yahoo":
        return typed and "yahoo"
    path = Path(typed).expanduser().resolve()
    price_files(path)
    return str(path)


def say(text: str = "", style: str = "", *, to_stderr: bool = False) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    if stream.isatty():
        Console(file=stream).print(Text(_CONTROL.sub("", text), style), soft_wrap=True)
    else:
        print(text, file=stream, flush=True)


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2, default=str))


def show_error(message: str) -> None:
    say(f"Error: {message}", "red", to_stderr=True)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        say("Warning: " * is_warning + record.getMessage(), "yellow" if is_warning else "dim", to_stderr=True)


def show_progress() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # a legacy console cannot show every thesis
    logger = logging.getLogger("reflection_assets")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [_Progress()]


def program() -> str:
    """The command as this user can type it: its folder may not be on PATH."""
    started_as = Path(sys.argv[0])
    if shutil.which("reflection-assets") or started_as.stem != "reflection-assets":
        return "reflection-assets"
    return shlex.quote(
        os.path.relpath(started_as) if started_as.absolute().is_relative_to(Path.cwd()) else str(started_as)
    )


def command_line(ctx: typer.Context) -> str:
    """How a suggested command starts, for the home of this one."""
    return program() + (f" --home {shlex.quote(str(ctx.obj))}" if ctx.obj else "")
