"""Opens one of the reference files."""

import logging
from typing import NamedTuple

import numpy as np

from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_DATE, TICKER
from reflection_assets.tabular.columns.symbols import Tickers, read_tickers
from reflection_assets.tabular.formats.any_file import read_sheet, single_columns
from reflection_assets.tabular.headers import Vocabulary
from reflection_assets.tabular.sheet import Sheet

logger = logging.getLogger(__name__)

_HEADERS = {
    "ticker": TICKER.headers,
    "date": f"earningsdate reportdate reporteddate announcementdate effectivedate {DECISION_DATE.headers}",
    "action": "action corporateaction event type",
    "value": "value",
}


class ReferenceSheet(NamedTuple):
    """A reference file's table, with the places of the columns that were asked for, and its tickers."""

    sheet: Sheet
    columns: dict[str, int]
    tickers: Tickers

    def warn_of_unread_tickers(self) -> None:
        """Warn of the rows whose ticker cannot be read."""
        if len(unread := np.flatnonzero(self.tickers.codes < 0)):
            logger.warning(
                "%s is not a ticker, and is left out.", self.sheet.describe(self.columns["ticker"], unread)
            )

    def row_tickers(self) -> list[str]:
        """Return each row's ticker, or an empty text where it cannot be read."""
        names = [*self.tickers.names, ""]
        return [names[code] for code in self.tickers.codes]


def read_reference(home: Home, setting: str, needed: list[str]) -> ReferenceSheet:
    """Read the file that a key under `reference` names. Raise InputError if it lacks a `needed` column."""
    path = home.path(getattr(home.settings.reference, setting))
    label = home.label(path)
    if not path.is_file():
        raise InputError(f"reference.{setting} names {label}, which is no file.")
    vocabulary = Vocabulary({name: _HEADERS[name] for name in needed}, {})
    sheet = read_sheet(path, label, vocabulary, None, home.settings.imports.encoding)
    columns = single_columns(sheet, vocabulary.locate(sheet.headers))
    for name in needed:
        if name not in columns:
            raise InputError(f"{label} (reference.{setting}) has no {name} column. Head one `{name}`.")
    return ReferenceSheet(sheet, columns, read_tickers(sheet.columns[columns["ticker"]]))
