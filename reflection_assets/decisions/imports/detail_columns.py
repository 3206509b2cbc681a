"""Finds the columns of fees and contracts in a file of no known format."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.located import (
    Found,
    locate,
    other_columns,
    share_of_cells,
)
from reflection_assets.decisions.imports.own_figures import names_profit
from reflection_assets.domain.instruments import read_contract
from reflection_assets.storage.arrays import flags
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.pick_headers import (
    DETAIL_HEADERS,
)
from reflection_assets.tabular.sheet import MISSING, Sheet

_COMMISSION = re.compile(r"(?:ib|entry|exit|buy|sell)?commissions?|comms?(?:fee)?|brokerage")
_ONE_KIND_OF_FEE = re.compile(
    r"(?:entry|exit|buy|sell|opening|closing|sec|taf|finra|nscc|nfa|orf|occ|sebi|dp|reg|regulatory|exchange|ecn"
    r"|routing|clearing|settlement|platform|other|misc|trading|activity|txn|transaction|currencyconversion)+"
    r"(?:fees?|costs?|charges?)|sec|taf|nscc|charges|feespaid"
)
_IS_A_RATE = re.compile(r"\b(?:bps?|pct)\b", re.IGNORECASE)
_LEVY = re.compile(r"stampduty.*|stt|[csi]?gst|vat|swaps?|rollover|印花税|过户费")
_TAX = re.compile(r"tax(?:es)?")
_DESCRIPTION = re.compile(r"desc|detail|contract|instrument|security|symbol|product|^option|name$")
_CONTRACTS_TRIED = 100


def with_details(sheet: Sheet, settings: ImportSettings, found: Found) -> Found:
    """Add the columns that matter only beside a size: further fees, the status and the contract."""
    if "size" not in found or "rating_as_typed" in found:
        return found
    found = found | locate(sheet, settings, DETAIL_HEADERS, besides=found)
    found |= {f"fees {place}": column for place, column in enumerate(_further_fees(sheet, found))}
    others = other_columns(sheet, found)
    if "right" not in found and "type" in others and share_of_cells(sheet, others["type"], _is_call_or_put):
        found["right"] = others["type"]
    described = [column for key, column in others.items() if _DESCRIPTION.search(key) and "ticker" in found]
    if contracts := [column for column in described if _names_contracts(sheet, column, found)]:
        found["contract"] = contracts[0]
    return found


def _further_fees(sheet: Sheet, found: Found) -> list[int]:
    """Return the columns whose costs that of `fees` does not hold. "Fees" is all but commission and taxes."""
    own = header_key(sheet.headers[found["fees"]]) if "fees" in found else None
    if own is None or _COMMISSION.fullmatch(own) or _ONE_KIND_OF_FEE.fullmatch(own):
        kinds = [_COMMISSION, _ONE_KIND_OF_FEE, _LEVY]
    else:
        kinds = [_COMMISSION, _LEVY] if own in ("fee", "fees") else []
    if not found.keys() & {"exit_date", "exit_time"}:
        kinds.append(_TAX)  # in a journal, that is on the gain
    named = [
        column
        for key, column in other_columns(sheet, found).items()
        if any(kind.fullmatch(key) for kind in kinds)
    ]
    amounts = [column for column in named if not _IS_A_RATE.search(sheet.headers[column])]
    return [column for column in amounts if share_of_cells(sheet, column, _has_no_word) > 0.5]


def is_a_commission(sheet: Sheet, column: int | None) -> bool:
    """`Brokerage` names a firm, or holds what it charged."""
    if column is None or header_key(sheet.headers[column]) != "brokerage":
        return False
    return (
        share_of_cells(sheet, column, lambda text: not re.search("[A-Za-z]{4}", text) and _has_no_word(text))
        == 1
    )


def _has_no_word(text: str) -> bool:
    return text in MISSING or any(map(str.isdigit, text))


def _is_call_or_put(text: str) -> bool:
    return text.lower() in ("call", "put")


def tells_of_contracts(sheet: Sheet, found: Found, others: dict[str, int]) -> bool:
    """Return whether a file may show what a contract or a lot is worth."""
    has_strikes = others.keys() & DETAIL_HEADERS["strike"].split()
    if "multiplier" in found or has_strikes or any(map(names_profit, others)):
        return True
    return (
        "ticker" in found
        and share_of_cells(sheet, found["ticker"], lambda text: bool(read_contract(text))) > 0
    )


def _names_contracts(sheet: Sheet, column: int, found: Found) -> bool:
    """Return whether some cell of a column names an option or a future on its own row's ticker."""
    cells = sheet.columns[column]
    if cells.type != pa.string():
        return False
    is_likely = pc.match_substring_regex(
        cells, r"(?i)\d ?(c|p|call|put)\b|(call|put) \$?\d|\d[cp]\d|^/?\w{2,4}\d$"
    )
    places = np.flatnonzero(flags(is_likely))[:_CONTRACTS_TRIED]
    for row in sheet.cells(places) if len(places) else []:
        contract = read_contract(row[column])
        if contract and contract.root == row[found["ticker"]].upper().lstrip("/"):
            return True
    return False
