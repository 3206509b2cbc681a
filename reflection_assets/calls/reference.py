"""Gives calls what the reference files say of a ticker: columns such as its sector, and earnings dates."""

import logging
from collections import defaultdict
from functools import cached_property

import numpy as np

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.home import Home
from reflection_assets.reference.benchmarks import BENCHMARK_HEADER
from reflection_assets.reference.sheets import read_reference
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.manifest import content_hash
from reflection_assets.tabular.columns.dates import read_dates
from reflection_assets.tabular.sheet import trimmed

logger = logging.getLogger(__name__)

SESSIONS_BEFORE_EARNINGS = 5


class Reference:
    """A home's reference files. Each is read when it is first needed."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._files = home.settings.reference

    def versions(self) -> list[str]:
        """Return a hash of each file, which changes when the file does."""
        return [content_hash(self._home.path(file)) if file else "" for _, file in self._files]

    def stamps(self) -> list[str]:
        """Return something that changes with any of the files, without reading them."""
        return [file_stamp(self._home.path(file)) for _, file in self._files if file]

    def verify(self) -> None:
        """Raise InputError for a file that cannot be used, however few calls there are yet."""
        _ = self.by_ticker, self._earnings

    @cached_property
    def by_ticker(self) -> dict[str, dict[str, str]]:
        """The cells of the file of tickers, by header and then by ticker."""
        if not self._files.tickers:
            return {}
        file = read_reference(self._home, "tickers", ["ticker"])
        file.warn_of_unread_tickers()
        sheet, names = file.sheet, file.row_tickers()
        return {
            header: dict(zip(names, trimmed(sheet.columns[column]).to_pylist(), strict=True))
            for column, header in enumerate(sheet.headers)
            if header.casefold() not in ("", BENCHMARK_HEADER) and column != file.columns["ticker"]
        }

    def column(self, header: str, tickers: TextColumn) -> TextColumn:
        """Return each call's cell under one header of the file of tickers. It is empty for other tickers."""
        cells = self.by_ticker.get(header, {})
        return TextColumn(tickers.codes, [cells.get(ticker, "") for ticker in tickers.texts])

    def before_earnings(self, tickers: TextColumn, days: np.ndarray) -> TextColumn:
        """Return "yes" for each call that was made shortly before an earnings date, and otherwise "no".

        It is empty where the file lists no later date for the ticker. `days` are the calls' dates, in days
        since 1970.
        """
        sessions = np.full(len(days), np.nan)
        order = np.argsort(tickers.codes, kind="stable")
        groups = np.split(order, np.bincount(tickers.codes).cumsum()[:-1]) if self._earnings else []
        for ticker, rows in zip(tickers.texts, groups, strict=False):
            if ticker in self._earnings:
                calendar = calendar_of(ticker).sessions
                reports = np.append(calendar.searchsorted(self._earnings[ticker]), np.nan)
                upcoming = reports[self._earnings[ticker].searchsorted(days[rows], "right")]
                sessions[rows] = upcoming - calendar.searchsorted(days[rows])
        return TextColumn.choice({"yes": sessions <= SESSIONS_BEFORE_EARNINGS, "no": sessions > 0})

    @cached_property
    def _earnings(self) -> dict[str, np.ndarray]:
        """Each ticker's earnings dates, sorted, in days since 1970."""
        if not self._files.earnings:
            return {}
        file = read_reference(self._home, "earnings", ["ticker", "date"])
        file.warn_of_unread_tickers()
        sheet, columns, tickers = file
        column = columns["date"]
        dates = read_dates(sheet, [column], self._home.settings.imports.day_first, [])[column]
        is_dated = dates.valid[dates.codes]
        if not is_dated.all():
            cells = sheet.describe(column, np.flatnonzero(~is_dated))
            logger.warning("%s is not a date, and is left out.", cells)
        listed = defaultdict(list)
        days = dates.days[dates.codes]
        for code, day in zip(tickers.codes[is_dated].tolist(), days[is_dated], strict=True):
            if code >= 0:
                listed[tickers.names[code]].append(day)
        return {ticker: np.unique(reports) for ticker, reports in listed.items()}
