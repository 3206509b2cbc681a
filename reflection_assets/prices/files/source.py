"""A folder of price files, or one long file, as a source of prices. Only what changed is read again."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from reflection_assets.bucket.address import is_url
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, NEVER, seconds
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import DataFeedError, InputError
from reflection_assets.home import Home, Scope
from reflection_assets.prices.files.reader import price_files, read_price_file, stem_of
from reflection_assets.prices.files.sessions import histories_in
from reflection_assets.prices.source import PriceSource
from reflection_assets.prices.stitch import last_day, stitch
from reflection_assets.prices.store import PriceStore
from reflection_assets.storage.arrays import factorize, integers
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.stamps import Due, Stamps, fingerprint, updating
from reflection_assets.storage.tables import BUCKETS, Summary, bucket_of
from reflection_assets.storage.threads import in_threads
from reflection_assets.tabular.columns.symbols import ticker_fault

logger = logging.getLogger(__name__)

_STAMPS = "price_files"


@dataclass(frozen=True)
class _PriceFile:
    """A file that was read, and whose bars are still to be stored."""

    bars: pa.Table
    buckets: np.ndarray  # of each bar
    saved_at: int  # in seconds


class PriceFiles(PriceSource):
    """The user's own price files as a source."""

    is_remote = False

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._source = home.path(home.settings.prices.source)
        self._now = seconds(home.now())

    @staticmethod
    def checked(typed: str) -> str:
        """Return the typed path in full. Raise InputError if it has no price files."""
        if is_url(typed):
            return typed  # for the home to find or refuse
        path = Path(typed).expanduser().resolve()  # or it would be taken as relative to the home
        price_files(path)
        return str(path)

    def due(self, last_overdue: int | None, *, has_failed: bool) -> Due | None:
        """Return a reason to run if a file has changed, or holds bars that a waiting pick may now use."""
        stamps = Stamps(self.home.warehouse, _STAMPS, [PRICE_HISTORIES])
        now = self._now if last_overdue else 0  # bars that were left out so far matter only to a waiting pick
        with suppress(InputError):  # a missing folder is for a run to report
            if changed := self._changed(price_files(self._source), stamps, now):
                return Due("price files changed", list(map(self.home.stamp, changed)))
        return None

    def update(self, store: PriceStore, scope: Scope, *, refresh: bool) -> Summary:
        """Store the bars of the files that changed, or of all with `refresh`, and count those files."""
        paths = price_files(self._source)
        with updating(self.home.warehouse, _STAMPS, [PRICE_HISTORIES]) as stamps:
            for gone in stamps.notes.keys() - map(self._name, paths):
                stamps.forget(gone)
            changed = paths if refresh else self._changed(paths, stamps, self._now)
            if changed:
                logger.info("Reading prices from %s", self.home.label(self._source))
                files = list(filter(None, (self._read(path, stamps) for path in changed)))
                in_threads(lambda bucket: self._load_bucket(store, bucket, files, refresh), BUCKETS)
            errors = {Path(name): error for name, error in stamps.notes.items() if error}
            store.errors.clear()
            for path, error in errors.items():
                logger.warning("%s", error)
                stem = stem_of(path)
                store.errors[stem if ticker_fault(stem) else normalize_ticker(stem)] = error
            if not store.last_days() and not self.home.as_of:
                if errors:
                    raise InputError(errors[min(errors)])
                raise DataFeedError(f"{self._source} holds no usable prices.")
        return {"files_read": len(changed)}

    def _changed(self, paths: list[Path], stamps: Stamps, now: int) -> list[Path]:
        """Return the files whose stamps no longer hold at the second `now`."""
        return [path for path in paths if not stamps.is_fresh(self._name(path), self._version(path), now)]

    def _name(self, path: Path) -> str:
        """Return what the stamps call a file. It is the same wherever the home lies."""
        return str(path).removeprefix(f"{self.home.root}{os.sep}")

    def _version(self, path: Path) -> str:
        """Fingerprint a file with the settings by which it is read."""
        return fingerprint(self.home.stamp(path), self._name(self._source), self.home.settings.imports)

    def _read(self, path: Path, stamps: Stamps) -> _PriceFile | None:
        """Read and stamp one file. In a folder, a faulty file gives None and stops no other."""
        version = self._version(path)
        try:
            read = read_price_file(path, self.home.settings.imports, alone=path == self._source)
        except InputError as error:
            if path == self._source:
                raise
            stamps.record(self._name(path), version, str(error))
            return None
        for warning in read.warnings:
            logger.warning("%s", warning)
        # Bars after an as-of date are left out for now. Bars in the real future are nonsense.
        holds_later_bars = self.home.as_of and (integers(read.bars["date"]) >= self._now // DAY).any()
        stamps.record(self._name(path), version, until=self._now + 1 if holds_later_bars else NEVER)
        codes, tickers = factorize(read.bars["ticker"])
        buckets = np.array([bucket_of(ticker) for ticker in tickers], np.int8)[codes]
        return _PriceFile(read.bars, buckets, saved_at=int(path.stat().st_mtime))

    def _load_bucket(self, store: PriceStore, bucket: int, files: list[_PriceFile], refresh: bool) -> None:
        """Join the files' bars to one bucket's histories. With `refresh`, they replace the stored ones."""
        files = [file for file in files if bucket in file.buckets]
        if not files:
            return
        with store.editing(bucket) as histories:
            to_replace = set(histories) if refresh else set()
            for file in files:
                for ticker, rows in histories_in(file.bars.filter(file.buckets == bucket)).items():
                    stored = histories.get(ticker)
                    through = self._last_finished_day(ticker, rows, file, stored)
                    stitched = stitch(None if ticker in to_replace else stored, rows, through)
                    if stitched and (stitched.history or not stored):  # unusable bars replace nothing
                        histories[ticker] = stitched.history
                        to_replace.discard(ticker)

    def _last_finished_day(self, ticker: str, rows: pa.Table, file: _PriceFile, stored: pa.Table) -> int:
        """Return the last day whose bar was final, both by the home's clock and when the file was saved."""
        last = last_day(rows)
        finished = last
        if last >= self._now // DAY:
            finished = max(calendar_of(ticker).last_closed_day(self._now), last_day(stored))
        # A file saved during a session holds that session's bar unfinished, however old the file grows.
        if 0 <= last - file.saved_at // DAY <= 1:
            finished = min(finished, calendar_of(ticker).last_closed_day(file.saved_at))
        return finished
