"""Real processes that are quick to start, and the mishaps that they can be given."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress

import pytest

from reflection_assets import DecisionLog
from tests.support.commands import command

resource = pytest.importorskip("resource", reason="these faults need a POSIX system")

_NOBODY = 65534
_PATIENCE_SECONDS = 600
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.faults.warm", __name__])


class Child:
    def __init__(self, work, *arguments):
        self._results, theirs = _forks.Pipe(duplex=False)
        self.process = _forks.Process(target=_main, args=(theirs, dict(os.environ), work, arguments))
        self.process.start()
        theirs.close()

    def result(self):
        """None if it died first."""
        result = None
        with suppress(EOFError):
            if self._results.poll(_PATIENCE_SECONDS):
                result = self._results.recv()
            else:
                self.process.kill()
        self.process.join()
        return result


def _main(results, environment, work, arguments):
    os.environ.clear()
    os.environ.update(environment)
    results.send(work(*arguments))


def run_counting_steps(root, die_at=None, pause=0.0):
    """A step writes, renames or connects. Counting them spreads moments evenly on a machine of any speed."""
    steps = itertools.count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "sqlite3.connect", "socket.connect")) and next(steps) == die_at:
            killer = threading.Timer(pause, os.kill, (os.getpid(), signal.SIGKILL))
            killer.start()

    sys.addaudithook(watch)
    command(root, "run")
    if die_at is not None:
        os.kill(os.getpid(), signal.SIGKILL)
    return next(steps)


def commands_as_another_user(root, *commands):
    if os.geteuid() == 0:  # root may write anywhere
        os.setgroups([])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)
    return [command(root, *words, expect=None) for words in commands]


def command_with_files_up_to(size, root, *words):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    return command(root, *words, expect=None)


def store_and_resolve(root, ticker, days, resolve_every, start):
    log, stored = DecisionLog(root), 0
    start.wait()
    for number, day in enumerate(days, 1):
        stored += log.store_decision(ticker, day, "Buy")
        if number % resolve_every == 0:
            log.resolve(ticker)
    return stored


def barrier(parties):
    return _forks.Barrier(parties)
