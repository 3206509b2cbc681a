"""What each imported export came to, and whether that is what the file itself says."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl
from polars import col

from reflection_assets.calls.frame import AFTER_FEES, fee_words
from reflection_assets.calls.stored import beside, read_calls
from reflection_assets.decisions.imported_files import imported_files
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.domain.terms import HELD_BACK, Reason
from reflection_assets.domain.wording import amounts, count
from reflection_assets.home import Home
from reflection_assets.storage.schemas.fills import FILLS

_COLUMNS = [
    *("decision_id", "origin_file", "origin_fills", "size"),
    *("reason", "detail", "pnl", "currency", "fees_known", "checked_by"),
]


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
        """The file's name without its folder."""
        return PurePath(self.file).name

    def line(self) -> str:
        """Return the file's name with its `result`."""
        return f"{self.file_name}: {self.result()}"

    def result(self) -> str:
        """Word what the file came to.

        For example: 1,761 trades, -348,604 JPY: equal to the statement. 22 still open.
        """
        rest = [
            *(f"{number:,} held back ({reason})" for reason, number in self.held_back.items()),
            *([f"{self.open:,} still open"] if self.open else []),
            *([f"{self.other_pending:,} pending"] if self.other_pending else []),
            *([f"{count(self.set_aside, 'row')} set aside"] if self.set_aside else []),
        ]
        return self._closed_trades() + (f" {', '.join(rest)}." if rest else "")

    def _closed_trades(self) -> str:
        """Word the total of the closed trades, and how it compares with the file's own figures."""
        if not self.closed:
            return "none of the trades that it opened has a result."
        total = amounts(self.pnl)
        if self.fee_words != AFTER_FEES:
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
    trades = read_calls(home, _COLUMNS).drop_nulls("size")
    # A trade that was logged by hand, and is in a ledger too, counts for the ledger.
    is_logged = col("origin_fills").is_not_null() & ~col("origin_file").is_in(list(formats)).fill_null(False)
    if trades.select(is_logged.any()).item():
        fills = pl.DataFrame(home.warehouse.table(FILLS).read(["decision_id", "origin_file"]))
        ledgers = fills.unique("decision_id", keep="first").rename({"origin_file": "ledger"})
        trades = beside(trades, ledgers)
        trades = trades.with_columns(origin_file=pl.when(is_logged).then("ledger").otherwise("origin_file"))
    by_file = {file: own for (file,), own in trades.group_by("origin_file")}
    set_aside = Counter(open_rejections(home)["file"].to_pylist())
    return [
        _statement(file, name, by_file.get(file, trades.clear()), set_aside[file])
        for file, name in formats.items()
        if file in by_file or set_aside[file]
    ]


def _statement(file: str, format_name: str, trades: pl.DataFrame, set_aside: int) -> Statement:
    """Add up the trades of one file."""
    closed = trades.drop_nulls("pnl")
    reasons = Counter(trades["reason"].drop_nulls())
    held_back = Counter({reason: number for reason, number in reasons.items() if reason in HELD_BACK})
    still_open = reasons[Reason.TRADE_OPEN] + reasons[Reason.WINDOW_OPEN]
    faults = trades.filter(col("reason").is_in(list(held_back))).select("reason", "detail").iter_rows()
    pnl = closed.group_by("currency").agg(col("pnl").sum()).drop_nulls().sort("currency")
    return Statement(
        file=file,
        format_name=format_name,
        closed=len(closed),
        checked=closed["checked_by"].count(),
        fee_words=fee_words(closed["fees_known"]),
        pnl=dict(pnl.iter_rows()),
        open=still_open,
        held_back=held_back,
        first_fault=next(((Reason(reason), detail) for reason, detail in faults), (Reason.UNRECONCILED, "")),
        other_pending=reasons.total() - held_back.total() - still_open,
        set_aside=set_aside,
    )
