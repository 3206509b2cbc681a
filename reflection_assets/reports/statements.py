"""What each imported export came to, and whether that is what the file itself says."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.stored import read_calls
from reflection_assets.decisions.imported_files import imported_files
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.domain.terms import HELD_BACK, Reason
from reflection_assets.domain.wording import amounts, count
from reflection_assets.home import Home
from reflection_assets.storage.arrays import Values
from reflection_assets.storage.schemas.fills import FILLS

_AFTER_FEES = "after fees"


@dataclass(frozen=True)
class Statement:
    """The trades that one file opened. Those of rows that an earlier export held too count there."""

    file: str
    format_name: str
    closed: int
    checked: int  # of the closed ones, against the file's own profit or cash
    fee_words: str
    pnl: dict[str, float]  # by currency
    open: int
    held_back: Counter[str]  # by reason
    first_fault: tuple[Reason, str]  # of those, with its detail
    other_pending: int
    set_aside: int  # rows

    @property
    def file_name(self) -> str:
        return PurePath(self.file).name

    def line(self) -> str:
        return f"{self.file_name}: {self.result()}"

    def result(self) -> str:
        """For example: 1,761 trades, -348,604 JPY: equal to the statement. 22 still open."""
        rest = [
            *(f"{number:,} held back ({reason})" for reason, number in self.held_back.items()),
            *([f"{self.open:,} still open"] if self.open else []),
            *([f"{self.other_pending:,} pending"] if self.other_pending else []),
            *([f"{count(self.set_aside, 'row')} set aside"] if self.set_aside else []),
        ]
        return self._closed_trades() + (f" {', '.join(rest)}." if rest else "")

    def _closed_trades(self) -> str:
        if not self.closed:
            return "none of the trades that it opened has a result."
        total = amounts(self.pnl)
        if self.fee_words != _AFTER_FEES:
            total += f" {self.fee_words}"
        if self.checked == self.closed:
            verdict = "equal to the statement" + (" in these trades" if self.held_back else "")
        elif self.checked:
            verdict = f"{self.checked:,} of them equal to the statement, which has no figure for the others"
        else:
            verdict = "the file has nothing to check against"
        return f"{count(self.closed, 'trade')}, {total}: {verdict}."


def statements_of(home: Home) -> list[Statement]:
    """Return one for each export that has a stored trade or a row that is set aside, oldest import first."""
    formats = {file: noted["layout"] for file, noted in imported_files(home).items() if "layout" in noted}
    if not formats:
        return []
    columns = [
        "origin_file",
        "origin_fills",
        "decision_id",
        "reason",
        "detail",
        "pnl",
        "currency",
        "fees_known",
        "checked_by",
    ]
    trades = read_calls(home, [*columns, "size"]).filter(pc.field("size").is_valid()).to_pandas()
    trades["origin_file"] = _files_of_logged_trades(home, trades, formats)
    by_file = dict(list(trades.groupby("origin_file")))
    set_aside = Counter(open_rejections(home)["file"].to_pylist())
    return [
        _statement(file, name, by_file.get(file, trades[:0]), set_aside[file])
        for file, name in formats.items()
        if file in by_file or set_aside[file]
    ]


def _files_of_logged_trades(home: Home, trades: pd.DataFrame, formats: dict[str, str]) -> pd.Series:
    """Return each trade's file. One that was logged by hand and is in a ledger counts for the ledger."""
    is_logged = trades["origin_fills"].notna() & ~trades["origin_file"].isin(formats)
    if not is_logged.any():
        return trades["origin_file"]
    fills = home.warehouse.table(FILLS).read(["decision_id", "origin_file"]).to_pandas()
    ledger_of = fills.drop_duplicates("decision_id").set_index("decision_id")["origin_file"]
    return trades["origin_file"].mask(is_logged, trades["decision_id"].map(ledger_of))


def _statement(file: str, format_name: str, trades: pd.DataFrame, set_aside: int) -> Statement:
    closed = trades.dropna(subset="pnl")
    held_back = trades[trades["reason"].isin(HELD_BACK)]
    still_open = int(trades["reason"].isin([Reason.TRADE_OPEN, Reason.WINDOW_OPEN]).sum())
    faults = ((Reason(fault.reason), fault.detail) for fault in held_back.itertuples())
    return Statement(
        file=file,
        format_name=format_name,
        closed=len(closed),
        checked=int(closed["checked_by"].count()),
        fee_words=fee_words(pa.array(closed["fees_known"], pa.bool_())),
        pnl=closed.groupby("currency")["pnl"].sum().to_dict(),
        open=still_open,
        held_back=Counter(held_back["reason"]),
        first_fault=next(faults, (Reason.UNRECONCILED, "")),
        other_pending=int(trades["reason"].count()) - len(held_back) - still_open,
        set_aside=set_aside,
    )


def fee_words(fees_known: Values) -> str:
    """Say what a total of trades is after, from their column `fees_known`."""
    if pc.all(fees_known, min_count=0).as_py():
        return _AFTER_FEES
    return "after the fees that are known" if pc.any(fees_known).as_py() else "before fees"
