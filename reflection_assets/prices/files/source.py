"""Loads a folder of price files, or one long file, re-reading only what changed."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, NEVER, seconds
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import DataFeedError, InputError
from reflection_assets.home import Home
from reflection_assets.prices.bars import ticker_slices
from reflection_assets.prices.files.reader import price_files, read_price_file
from reflection_assets.prices.stitch import deliver, last_day, stitch
from reflection_assets.prices.store import PriceStore, as_price_rows
from reflection_assets.storage.arrays import factorize, integers
from reflection_assets.storage.disk import signature
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.tables import BUCKETS, bucket_of
from reflection_assets.storage.threads import in_threads

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _PriceFile:
    bars: pa.Table
    buckets: np.ndarray  # of each row
    saved_at: int


def changed_price_files(home: Home, store: PriceStore) -> list[Path]:
    seen, now = store.state.get("files", {}), seconds(home.now())
    return [
        path
        for path in price_files(home.path(home.settings.prices.source))
        if (notes := seen.get(str(path))) is None
        or notes["version"] != _version(home, path)
        or now >= notes["until"]
    ]


def load_price_files(home: Home, store: PriceStore, *, refresh: bool) -> int:
    """Returns how many files were read."""
    source, now = home.path(home.settings.prices.source), seconds(home.now())
    if refresh or store.state.get("source") != str(source):
        store.state["files"] = {}
    paths = changed_price_files(home, store)
    seen = store.state.setdefault("files", {})
    files = []
    if paths:
        logger.info("Reading prices from %s", home.label(source))
    for path in paths:
        notes = {"version": _version(home, path), "until": NEVER}
        try:
            file = _read(home, path, alone=path == source)
        except InputError as error:
            if path == source:
                raise
            notes["error"] = str(error)
        else:
            files.append(file)
            # Bars after an as-of date are left out for now. Bars in the real future are nonsense.
            if home.as_of and file.bars.num_rows and integers(file.bars["date"]).max() >= now // DAY:
                notes["until"] = now + 1
        seen[str(path)] = notes
    if files:
        in_threads(lambda bucket: _load_bucket(store, bucket, files, now, refresh), BUCKETS)
    store.state |= {"source": str(source), "errors": _errors(seen)}
    if not store.last_days() and not home.as_of:
        causes = [notes["error"] for notes in seen.values() if "error" in notes]
        store.state["files"] = {}
        raise InputError(causes[0]) if causes else DataFeedError(f"{source} holds no usable prices.")
    return len(paths)


def _version(home: Home, path: Path) -> str:
    return fingerprint(signature(path), home.settings.imports)


def _read(home: Home, path: Path, *, alone: bool) -> _PriceFile:
    read = read_price_file(path, home.settings.imports, alone=alone)
    for warning in read.warnings:
        logger.warning("%s", warning)
    bars = read.bars if alone and read.bars["ticker"].num_chunks == 1 else read.bars.unify_dictionaries()
    codes, tickers = factorize(bars["ticker"]) if bars.num_rows else (np.zeros(0, int), [])
    buckets = np.array([bucket_of(ticker) for ticker in tickers], np.int8)[codes]
    return _PriceFile(bars, buckets, int(path.stat().st_mtime))


def _load_bucket(store: PriceStore, bucket: int, files: list[_PriceFile], now: int, refresh: bool) -> None:
    delivered = [(file, mine) for file in files if (mine := file.buckets == bucket).any()]
    histories = store.histories(bucket) if delivered else {}
    to_forget = set(histories) if refresh else set()
    for file, mine in delivered:
        bars = file.bars.filter(mine)
        keys = factorize(bars["ticker"])[0].astype(np.int64) << 32 | integers(bars["date"]) + 2**31
        if (keys[1:] < keys[:-1]).any():
            bars = bars.take(np.argsort(keys, kind="stable"))
        rows = as_price_rows(dict(zip(bars.column_names, bars.columns, strict=True)))
        for ticker, span in ticker_slices(bars["ticker"]).items():
            history, stored = rows[span], histories.get(ticker)
            if delivery := deliver(history, _last_finished_day(ticker, history, file.saved_at, now, stored)):
                histories[ticker] = stitch(None if ticker in to_forget else stored, delivery)[0]
                to_forget.discard(ticker)
    store.write(bucket, histories)


def _last_finished_day(
    ticker: str, history: pa.Table, saved_at: int, now: int, stored: pa.Table | None
) -> int:
    """A file saved during a session holds that session's bar unfinished, however old the file grows."""
    last = last_day(history)
    day = last if last < now // DAY else max(calendar_of(ticker).last_closed_day(now), last_day(stored))
    return (
        min(day, calendar_of(ticker).last_closed_day(saved_at)) if 0 <= last - saved_at // DAY <= 1 else day
    )


def _errors(seen: dict[str, dict]) -> dict[str, str]:
    errors = {}
    for name, notes in seen.items():
        if "error" in notes and Path(name).exists():
            logger.warning("%s", notes["error"])
            with suppress(InputError):
                errors[normalize_ticker(Path(name.removesuffix(".gz")).stem)] = notes["error"]
    return errors
