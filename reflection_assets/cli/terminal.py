"""Results go to standard output, and progress to standard error. A user's text is never markup."""

import json
import logging
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from reflection_assets.domain.wording import printable

if TYPE_CHECKING:
    from reflection_assets.home import Home
    from reflection_assets.memory.check import Check

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsOf = Annotated[
    str | None, typer.Option(help="Use only what was known by this date or time.", metavar="DATE")
]
Prices = Annotated[
    str | None, typer.Option(help="This time only: a folder or file of prices, or yahoo.", metavar="PATH")
]
Upgrade = Annotated[bool, typer.Option("--upgrade", help="Have the model redo rule-based reflections.")]


def open_home(ctx: typer.Context, as_of: str | None = None, prices: str | None = None) -> "Home":
    """The home that --home names, with --as-of and --prices applied."""
    from reflection_assets.home import Home
    from reflection_assets.prices.source import checked_source

    return Home.open(ctx.obj, as_of=as_of, prices=checked_source(prices) if prices else None)


def open_to_read(ctx: typer.Context, as_of: str | None = None) -> "Home":
    """A mistyped --home must not pass for a home in which nothing has happened."""
    from reflection_assets.outcomes.rewind import rewind_notice

    home = open_home(ctx, as_of)
    if not home.root.exists():
        warn(f"{home.root} does not exist. Check --home, or run `init`.")
    if notice := rewind_notice(home):
        warn(notice)
    return home


def say(text: str = "", style: str = "", *, to_stderr: bool = False) -> None:
    """Prints a line, in a Rich style if it goes to a terminal."""
    stream = sys.stderr if to_stderr else sys.stdout
    if stream.isatty():
        Console(file=stream).print(Text(printable(text), style), soft_wrap=True)
    else:
        print(printable(text), file=stream, flush=True)


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2, default=str))


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow", to_stderr=True)


def show_check(check: "Check") -> None:
    heading, *lines = check.text.splitlines()
    say(heading, {"avoid": "bold red", "favour": "bold green"}.get(check.verdict, "bold"))
    for line in lines:
        say(line)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            say(record.getMessage(), "dim", to_stderr=True)


def show_progress() -> None:
    """Sends what the steps log to the terminal."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A legacy console cannot show every thesis. A pipe is UTF-8 on every system.
            stream.reconfigure(errors="replace", encoding=None if stream.isatty() else "utf-8")
    logger = logging.getLogger("reflection_assets")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [_Progress()]


def shortest(path: Path) -> str:
    """Relative, if it lies in the current folder."""
    return os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else str(path)


def program() -> str:
    """The command as this user can type it: its folder may not be on PATH."""
    started_as = Path(sys.argv[0])
    if shutil.which("reflection-assets") or started_as.stem != "reflection-assets":
        return "reflection-assets"
    return shlex.quote(shortest(started_as))


def command_line(ctx: typer.Context) -> str:
    """How a suggested command starts, for the home of this one."""
    return program() + (f" --home {shlex.quote(str(ctx.obj))}" if ctx.obj else "")
