"""The options that several commands share, and the home that `--home` names."""

import shlex
import shutil
import sys
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from reflection_assets.cli.terminal import shortest, warn

if TYPE_CHECKING:
    from reflection_assets.home import Home

home_option: ContextVar[str | None] = ContextVar("home_option")  # what --home names, for every command

Json = Annotated[bool, Option("--json", help="Print JSON.")]
AsOf = Annotated[str | None, Option(help="Use only what was known by this date or time.", metavar="DATE")]
Prices = Annotated[
    str | None, Option(help="This time only: a folder or file of prices, or yahoo.", metavar="PATH")
]
Upgrade = Annotated[bool, Option("--upgrade", help="Have the model redo rule-based reflections.")]


def open_home(as_of: str | None = None, prices: str | None = None) -> "Home":
    """Open the home that `--home` names, with `--as-of` and `--prices` applied."""
    from reflection_assets.home import Home

    return Home.open(home_option.get(), as_of=as_of, prices=_checked(prices))


def open_to_write(as_of: str | None = None, prices: str | None = None) -> AbstractContextManager["Home"]:
    """Open the home as `open_home` does, for a block that runs steps."""
    from reflection_assets.home import Home

    return Home.open_to_write(home_option.get(), as_of=as_of, prices=_checked(prices))


def _checked(prices: str | None) -> str | None:
    """Return the source that `--prices` names, if any. Raise InputError if it holds no prices."""
    from reflection_assets.prices.source import checked_source

    return checked_source(prices) if prices else None


def open_to_read(as_of: str | None = None) -> "Home":
    """Open the home, and warn if it does not exist or its last run was as of an earlier day.

    A mistyped `--home` must not pass for a home in which nothing has happened.
    """
    from reflection_assets.outcomes.rewind import rewind_notice

    home = open_home(as_of)
    if not home.root.exists():
        warn(f"{home.root} does not exist. Check --home, or run `init`.")
    if notice := rewind_notice(home):
        warn(notice)
    return home


def command_line(home: Path | str | None) -> str:
    """Return how a suggested command for this home starts, as the user can type it.

    The program's folder may not be on PATH. It is then named by the path that started it.
    """
    started_as = Path(sys.argv[0])
    program = "reflection-assets"
    if started_as.stem == program and not shutil.which(program):
        program = shlex.quote(shortest(started_as))
    return f"{program} --home {shlex.quote(str(home))}" if home else program
