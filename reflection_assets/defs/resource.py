"""The home as a Dagster resource."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg
from pydantic import Field

from reflection_assets.bucket.writer import open_writer, writing_to
from reflection_assets.errors import InputError, ReflectionError
from reflection_assets.home import Home, Place, find_home

_leases: dict[int, ExitStack] = defaultdict(ExitStack)  # by thread, the one that is held between ops


def existing_home(place: Place) -> Place:
    """Return a home's folder or URL. Raise InputError for a folder that is not there."""
    found = find_home(place)
    if isinstance(found, Path) and not found.exists():
        raise InputError(
            f"There is no home at {found}. Check the path, and that its disk is mounted, or write a "
            f"home there with `reflection-assets --home {found} init`."
        )
    return found


def as_failure(error: ReflectionError) -> dg.Failure:
    """Return a foreseen error as Dagster shows it best: as a plain message, without retries."""
    return dg.Failure(str(error), {"exit_code": error.exit_code}, allow_retries=False)


class HomeResource(dg.ConfigurableResource):
    """The folder or bucket with the settings, the log and the tables.

    Settings are read anew for each step.
    """

    path: str = Field(description="The home's folder or URL.")
    prices: str | None = Field(default=None, description="Replaces prices.source for this run.")
    as_of: str | None = Field(default=None, description="Runs as of this date or time.")

    def open(self) -> Home:
        """Open the home, with this run's date and prices."""
        return Home.open(existing_home(self.path), as_of=self.as_of, prices=self.prices)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["HomeResource"]:
        """Give a bucket's lease back when the run, or this process's share of it, ends."""
        try:
            yield self
        finally:
            _give_lease_back()

    @contextmanager
    def working(self, log: dg.DagsterLogManager) -> Iterator[Home]:
        """Open the home for an op. In a bucket, what the op has written is committed when the block ends.

        Progress goes to the run's log, and a foreseen error becomes a plain failure.
        """
        logger = logging.getLogger("reflection_assets")
        handler = _ToRunLog(log)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            place = existing_home(self.path)
            if isinstance(place, str) and not open_writer(place):
                _give_lease_back()  # two runs that each held one home and waited for another would never end
                _leases[threading.get_ident()].enter_context(writing_to(place))
            with Home.open_to_write(place, as_of=self.as_of, prices=self.prices) as home:
                yield home
        except ReflectionError as error:
            raise as_failure(error) from None
        finally:
            logger.removeHandler(handler)


def _give_lease_back() -> None:
    """Give back the lease that this thread has kept since an earlier op, if it has one."""
    with suppress(ReflectionError):  # the op that met it has reported it
        _leases.pop(threading.get_ident(), ExitStack()).close()


class _ToRunLog(logging.Handler):
    """Passes the product's log messages on to a run's log."""

    def __init__(self, log: dg.DagsterLogManager) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        """Pass one message on."""
        self._log.log(record.levelno, record.getMessage())
