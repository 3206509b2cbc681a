"""Runs the command line in this process, and sets up the small home that its tests share."""

import gc
import io
import json
import logging
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

from reflection_assets.cli.main import main
from reflection_assets.home import Home
from tests.support.homes import make_home, table, write_picks, write_prices

TICKERS = ("NVDA", "AAPL", "MSFT")


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def command(root, *words, stdin=b"", expect=0):
    """An error that the command does not foresee reaches the test as an exception."""
    out, err = io.StringIO(), io.StringIO()
    logger = logging.getLogger("reflection_assets")
    level, handlers, propagate = logger.level, logger.handlers, logger.propagate
    thresholds = gc.get_threshold()
    with (
        patch.object(sys, "argv", ["reflection-assets", "--home", str(root), *map(str, words)]),
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            done = Done(stop.code or 0, out.getvalue(), err.getvalue())
        finally:
            gc.set_threshold(*thresholds)
            logger.setLevel(level)
            logger.handlers, logger.propagate = handlers, propagate
    assert expect in (None, done.code), done
    return done


def rising_home(root, as_of=None, **settings):
    """From 2024-03-04 each stock gains 2 a session from 100, and SPY 1: a first pick makes +10% and +5%."""
    for ticker in TICKERS:
        write_prices(root, ticker, [100 + 2 * day for day in range(40)])
    write_prices(root, "SPY", [100 + day for day in range(40)])
    return stop_clock(make_home(root, **settings), as_of) if as_of else make_home(root, **settings)


def stop_clock(home, day):
    """In the settings, so that it holds for commands too."""
    with (home.root / "config.yaml").open("a") as config:
        config.write(f"as_of: {day}\n")
    return Home.open(home.root)


def pick(ticker="NVDA", rating="Buy", date="2024-03-04", **columns):
    return {"date": date, "ticker": ticker, "rating": rating, **columns}


def entry(tag="2024-03-04 | NVDA | Buy | pending", text="Demand is strong.", reflection=None):
    """A log entry as another program writes it."""
    reflected = "" if reflection is None else f"REFLECTION:\n{reflection}\n\n"
    return f"[{tag}]\n\nDECISION:\n{text}\n\n{reflected}<!-- ENTRY_END -->\n\n"


def write_log(home, content):
    home.log_path.parent.mkdir(parents=True, exist_ok=True)
    home.log_path.write_bytes(content if isinstance(content, bytes) else content.encode())


def settled(path):
    """Dates a file back, so that no run waits for its copy to end."""
    os.utime(path, (path.stat().st_mtime - 60,) * 2)
    return path


def drop(home, name, rows):
    return settled(write_picks(home.inbox / name, rows))


def column(home, name, of="decision_entries"):
    """One column of a table, by decision."""
    return dict(table(home.root, of)[["decision_id", name]].itertuples(index=False))
