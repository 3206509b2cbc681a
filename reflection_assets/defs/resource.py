"""The home as a Dagster resource."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from pydantic import Field

from reflection_assets.errors import ReflectionError
from reflection_assets.home import Home


class HomeResource(dg.ConfigurableResource):
    """The folder with the settings, the log and the tables. Settings are read anew for each step."""

    path: str = Field(description="The home's folder.")
    prices: str | None = Field(default=None, description="Replaces prices.source for this run.")
    as_of: str | None = Field(default=None, description="Runs as of this date or time.")

    def open(self) -> Home:
        """Open the home, with this run's date and prices."""
        return Home.open(self.path, as_of=self.as_of, prices=self.prices)

    @contextmanager
    def working(self, log: dg.DagsterLogManager) -> Iterator[Home]:
        """Open the home for an op.

        Progress goes to the run's log, and a foreseen error becomes a plain failure.
        """
        logger = logging.getLogger("reflection_assets")
        handler = _ToRunLog(log)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            yield self.open()
        except ReflectionError as error:
            raise dg.Failure(str(error), {"exit_code": error.exit_code}, allow_retries=False) from None
        finally:
            logger.removeHandler(handler)


class _ToRunLog(logging.Handler):
    """Passes the product's log messages on to a run's log."""

    def __init__(self, log: dg.DagsterLogManager) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        """Pass one message on."""
        self._log.log(record.levelno, record.getMessage())
