"""Reads the two optional reference files: columns for each ticker, such as its sector, and earnings dates."""

import logging
from collections import defaultdict
from functools import cached_property

import numpy as np

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.manifest import content_hash
from reflection_assets.storage.schemas.decisions import DECISION_DATE, TICKER
from reflection_assets.tabular.columns.dates import read_dates
from reflection_assets.tabular.columns.symbols import Tickers, read_tickers
from reflection_assets.tabular.formats.any_file import read_sheet, single_columns
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.sheet import Sheet, trimmed

logger = logging.getLogger(__name__)

SESSIONS_BEFORE_EARNINGS = 5
_HEADERS = {
    "ticker": TICKER.headers,
    "date": f"earningsdate reportdate reporteddate announcementdate {DECISION_DATE.headers}",
}


class Reference:
    """A home's reference files. Each is read when it is first needed."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._files = home.settings.reference

    def versions(self) -> list[str]:
        """Return a hash of each file, which changes when the file does."""
        return [content_hash(self._home.path(file)) if file else "" for _, file in self._files]

    def stamps(self) -> list[str]:
        """Return something that changes with either file, without reading them."""
        return [file_stamp(self._home.path(file)) for _, file in self._files if file]

    def verify(self) -> None:
        """Raise InputError for a file that cannot be used, however few calls there are yet."""
        _ = self.by_ticker, self._earnings

    @cached_property
    def by_ticker(self) -> dict[str, dict[str, str]]:
        """The cells of the file of tickers, by header and then by ticker."""
        if not self._files.tickers:
            return {}
        sheet, columns, tickers = self._read("tickers", self._files.tickers, ["ticker"])
        names = [[*tickers.names, ""][code] for code in tickers.codes]
        return {
            header: dict(zip(names, trimmed(sheet.columns[column]).to_pylist(), strict=True))
            for column, header in enumerate(sheet.headers)
            if header and column != columns["ticker"]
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
        sheet, columns, tickers = self._read("earnings", self._files.earnings, ["ticker", "date"])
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

    def _read(self, setting: str, file: str, needed: list[str]) -> tuple[Sheet, dict[str, int], Tickers]:
        """Read one of the files. Return its sheet, the places of the `needed` columns, and its tickers.

        `setting` is the key under `reference` that names the file, for the messages.
        """
        path = self._home.path(file)
        label = self._home.label(path)
        if not path.is_file():
            raise InputError(f"reference.{setting} names {label}, which is no file.")
        vocabulary = Vocabulary({name: _HEADERS[name] for name in needed}, {})
        sheet = read_sheet(path, label, vocabulary, None, self._home.settings.imports.encoding)
        columns = single_columns(sheet, vocabulary.locate(sheet.headers))
        for name in needed:
            if name not in columns:
                raise InputError(f"{label} (reference.{setting}) has no {name} column. Head one `{name}`.")
        tickers = read_tickers(sheet.columns[columns["ticker"]])
        if len(unread := np.flatnonzero(tickers.codes < 0)):
            logger.warning("%s is not a ticker, and is left out.", sheet.describe(columns["ticker"], unread))
        return sheet, columns, tickers
