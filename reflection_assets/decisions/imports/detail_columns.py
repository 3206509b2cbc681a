"""Finds the columns of sizes, fees and contracts in a file of no known format."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.layout import Layout
from reflection_assets.decisions.imports.listings import COUNTED_SIZES
from reflection_assets.decisions.imports.own_figures import names_profit
from reflection_assets.domain.exchanges import SUFFIX_OF_CURRENCY
from reflection_assets.domain.instruments import read_contract
from reflection_assets.storage.arrays import flags
from reflection_assets.tabular.pick_headers import DETAIL_HEADERS
from reflection_assets.tabular.sheet import MISSING, trimmed

_COMMISSION = re.compile(r"(?:ib|entry|exit|buy|sell)?commissions?|comms?(?:fee)?|brokerage")
_ONE_KIND_OF_FEE = re.compile(
    r"(?:entry|exit|buy|sell|opening|closing|sec|taf|finra|nscc|nfa|orf|occ|sebi|dp|reg|regulatory|exchange|ecn"
    r"|routing|clearing|settlement|platform|other|misc|trading|activity|txn|transaction|currencyconversion)+"
    r"(?:fees?|costs?|charges?)|sec|taf|nscc|charges|costs|feespaid"
)
_IS_A_RATE = re.compile(r"\b(?:bps?|pct)\b", re.IGNORECASE)
_LEVY = re.compile(r"stampduty.*|stt|[csi]?gst|vat|swaps?|rollover|financing|印花税|过户费")
_INCLUDES_SALES_TAX = re.compile(r"\binc\w*\.? (?:gst|vat)", re.IGNORECASE)
_AMOUNT = re.compile(
    r"[-+( ]*(?:[$€£¥₹]|[A-Z]{3} |Rs\.? ?)?-?[\d.,' ]*\d(?:[eE]-\d+)?(?: ?[€$]| ?[A-Z]{3,4})?[-)]?"
)
_TAX = re.compile(r"tax(?:es)?")
_DESCRIPTION = re.compile(
    r"(?!hedge).*(?:desc|detail|contract|instrument|security|symbol|product|name$)|option"
)
_CURRENCIES = {*SUFFIX_OF_CURRENCY, "USD", "GBX", "NOK", "PLN"}
_CALL_OR_PUT = re.compile("call|put", re.IGNORECASE)
_LIKE_A_CONTRACT = r"(?i)\d ?(c|p|call|put)\b|(call|put) \$?\d|\d[cp]\d|^/?\w{2,4}\d$"
_CONTRACTS_TRIED = 100


def add_details(layout: Layout) -> None:
    """Add the columns that matter only beside a size: further fees, the status and the contract."""
    if not layout.has("size") or layout.is_export:
        return
    layout.locate(DETAIL_HEADERS)
    layout.columns |= {f"fees {place}": column for place, column in enumerate(_further_fees(layout))}
    # A column of currency codes belongs to the amount on its left.
    free = set(range(len(layout.sheet.headers))) - set(layout.columns.values())
    for name, amount in {"currency": "entry", "fee_currency": "fees"}.items():
        beside = layout.columns[amount] + 1 if layout.has(amount) else None
        if beside in free and layout.share(beside, _CURRENCIES.__contains__) == 1:
            layout.offer(name, [beside])
    if layout.key("size") in COUNTED_SIZES:
        layout.offer("multiplier", layout.headed(["lotsize"]))
    if not layout.has("right"):
        layout.offer("right", layout.holding(layout.headed(["type"]), _CALL_OR_PUT.fullmatch, more_than=0))
    if layout.has("ticker"):
        described = [column for key, column in layout.others().items() if _DESCRIPTION.match(key)]
        layout.offer("contract", [column for column in described if _names_contracts(layout, column)])


def _further_fees(layout: Layout) -> list[int]:
    """Return the columns whose costs that of `fees` does not hold.

    A column headed "Fees" holds all but commission and taxes.
    """
    headers = layout.sheet.headers
    own = layout.key("fees")
    if not layout.has("fees") or _COMMISSION.fullmatch(own) or _ONE_KIND_OF_FEE.fullmatch(own):
        kinds = [_COMMISSION, _ONE_KIND_OF_FEE, _LEVY]
    else:
        kinds = [_COMMISSION, _LEVY] if own in ("fee", "fees") else []
    if not layout.has_exits:
        kinds.append(_TAX)  # in a journal, that is on the gain
    keys = [key for key in layout.others() if any(kind.fullmatch(key) for kind in kinds)]
    if any(map(_INCLUDES_SALES_TAX.search, headers)):
        keys = [key for key in keys if key not in ("gst", "vat")]
    amounts = [column for column in layout.headed(keys) if not _IS_A_RATE.search(headers[column])]
    return holding_amounts(layout, amounts)


def holding_amounts(layout: Layout, columns: list[int]) -> list[int]:
    """Return those of the columns in which most cells are amounts of money, or missing."""
    return layout.holding(columns, lambda text: text in MISSING or _AMOUNT.fullmatch(text))


def add_traded_size(layout: Layout) -> None:
    """Add or change the column of sizes, where its header alone would not tell that it is one."""
    if layout.has("size"):
        for column in layout.headed(["filled", "executed"]):
            is_equal = flags(pc.equal(trimmed(layout.sheet.columns[column]), trimmed(layout["size"])))
            if 2 * is_equal.sum() > len(is_equal):
                layout.columns["size"] = column
                break
        return
    has_profits = any(map(names_profit, layout.others()))
    if has_profits or _tells_of_contracts(layout):
        layout.offer("size", layout.headed(COUNTED_SIZES))
    is_journal = layout.has_exits or layout.has("exit_price")
    if layout.has("fees") and (has_profits or not is_journal):  # otherwise it may be the market's volume
        layout.offer("size", layout.headed(["volume"]))


def _tells_of_contracts(layout: Layout) -> bool:
    """Return whether a file may show what a contract or a lot is worth."""
    if layout.has("multiplier") or layout.headed(DETAIL_HEADERS["strike"].split()):
        return True
    return layout.has("ticker") and layout.share(layout.columns["ticker"], read_contract) > 0


def _names_contracts(layout: Layout, column: int) -> bool:
    """Return whether some cell of a column names an option or a future on its own row's ticker."""
    cells = layout.sheet.columns[column]
    if cells.type != pa.string():
        return False
    likely = np.flatnonzero(flags(pc.match_substring_regex(cells, _LIKE_A_CONTRACT)))
    for row in layout.sheet.cells(likely[:_CONTRACTS_TRIED]):
        contract = read_contract(row[column])
        if contract and contract.root == row[layout.columns["ticker"]].upper().lstrip("/"):
            return True
    return False
