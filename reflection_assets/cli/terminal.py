"""Prints to the terminal: results to standard output, and progress to standard error.

A user's text is never read as markup.
"""

import json
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from rich.console import Console
from rich.text import Text
from typer import Exit

from reflection_assets.domain.wording import printable

if TYPE_CHECKING:
    from reflection_assets.memory.check import Check


def say(text: str = "", style: str = "", *, to_stderr: bool = False) -> None:
    """Print a line, in a Rich style if it goes to a terminal."""
    stream = sys.stderr if to_stderr else sys.stdout
    if stream.isatty():
        Console(file=stream).print(Text(printable(text), style), soft_wrap=True)
    else:
        print(printable(text), file=stream, flush=True)


def exit_with_json(value: Any) -> NoReturn:
    """Print a command's whole answer as JSON, and end the command with exit code 0."""
    say(json.dumps(value, indent=2, default=str))
    raise Exit


def warn(message: str) -> None:
    """Print a warning to standard error."""
    say(f"Warning: {message}", "yellow", to_stderr=True)


def show_check(check: "Check") -> None:
    """Print the answer of a check, with its heading in the colour of its verdict."""
    heading, *lines = check.text.splitlines()
    say(heading, {"avoid": "bold red", "favour": "bold green"}.get(check.verdict, "bold"))
    for line in lines:
        say(line)


class _Progress(logging.Handler):
    """A logging handler that prints to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print the record as a warning, or dimmed if it only tells of progress."""
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            say(record.getMessage(), "dim", to_stderr=True)


def show_progress() -> None:
    """Send what the steps log to the terminal, and let both streams take any character."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A legacy console cannot show every thesis. A pipe is UTF-8 on every system.
            stream.reconfigure(errors="replace", encoding=None if stream.isatty() else "utf-8")
    logger = logging.getLogger("reflection_assets")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [_Progress()]


def shortest(path: Path) -> str:
    """Return the path as a relative one if it lies in the current folder, and else as it is."""
    return os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else str(path)
