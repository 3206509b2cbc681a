"""Finds the columns of sizes, fees and contracts in a file of no known format."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.listings import COUNTED_SIZES
from reflection_assets.decisions.imports.located import (
    Found,
    locate,
    other_columns,
    share_of_cells,
)
from reflection_assets.decisions.imports.own_figures import names_profit
from reflection_assets.domain.exchanges import SUFFIX_OF_CURRENCY
from reflection_assets.domain.instruments import read_contract
from reflection_assets.storage.arrays import flags
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.pick_headers import DETAIL_HEADERS
from reflection_assets.tabular.sheet import MISSING, Sheet, trimmed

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
_CONTRACTS_TRIED = 100


def with_details(sheet: Sheet, settings: ImportSettings, found: Found) -> Found:
    """Add the columns that matter only beside a size: further fees, the status and the contract."""
    if "size" not in found or "rating_as_typed" in found:
        return found
    found = found | locate(sheet, settings, DETAIL_HEADERS, besides=found)
    found |= {f"fees {place}": column for place, column in enumerate(_further_fees(sheet, found))}
    found = _currencies_beside_amounts(sheet, found) | found
    others = other_columns(sheet, found)
    if "lotsize" in others and header_key(sheet.headers[found["size"]]) in COUNTED_SIZES:
        found.setdefault("multiplier", others["lotsize"])
    if "right" not in found and "type" in others and share_of_cells(sheet, others["type"], _is_call_or_put):
        found["right"] = others["type"]
    described = [column for key, column in others.items() if _DESCRIPTION.match(key) and "ticker" in found]
    if contracts := [column for column in described if _names_contracts(sheet, column, found)]:
        found["contract"] = contracts[0]
    return found


def _currencies_beside_amounts(sheet: Sheet, found: Found) -> Found:
    """Return the columns of currency codes that stand to the right of the price and of the fees."""
    free = set(range(len(sheet.headers))) - set(found.values())
    beside = {
        name: found[of] + 1 for name, of in (("currency", "entry"), ("fee_currency", "fees")) if of in found
    }
    return {
        name: column
        for name, column in beside.items()
        if column in free and share_of_cells(sheet, column, _CURRENCIES.__contains__) == 1
    }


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
    if any(map(_INCLUDES_SALES_TAX.search, sheet.headers)):
        named = [column for column in named if header_key(sheet.headers[column]) not in ("gst", "vat")]
    amounts = [column for column in named if not _IS_A_RATE.search(sheet.headers[column])]
    return [column for column in amounts if share_of_cells(sheet, column, _is_an_amount) > 0.5]


def is_a_commission(sheet: Sheet, column: int | None) -> bool:
    """`Brokerage` names a firm, or holds what it charged."""
    if column is None or header_key(sheet.headers[column]) != "brokerage":
        return False
    return share_of_cells(sheet, column, _is_an_amount) > 0.5


def _is_an_amount(text: str) -> bool:
    return text in MISSING or bool(_AMOUNT.fullmatch(text))


def _is_call_or_put(text: str) -> bool:
    return text.lower() in ("call", "put")


def with_traded_size(sheet: Sheet, found: Found) -> Found:
    """Add or change the column of sizes, where its header alone would not tell that it is one."""
    others = other_columns(sheet, found)
    if "size" in found:
        filled = (others[key] for key in ("filled", "executed") if key in others)
        alike = [column for column in filled if _are_mostly_equal(sheet, column, found["size"])]
        return found | {"size": alike[0]} if alike else found
    has_profits = any(map(names_profit, others))
    is_charged_ledger = "fees" in found and not found.keys() & {"exit_date", "exit_time", "exit_price"}
    keys: list[str] = []
    if has_profits or _tells_of_contracts(sheet, found, others):
        keys += COUNTED_SIZES
    if is_charged_ledger or (has_profits and "fees" in found):  # otherwise it may be the market's
        keys.append("volume")
    sizes = [others[key] for key in keys if key in others]
    return found | {"size": sizes[0]} if sizes else found


def _are_mostly_equal(sheet: Sheet, first: int, second: int) -> bool:
    is_equal = flags(pc.equal(trimmed(sheet.columns[first]), trimmed(sheet.columns[second])))
    return 2 * is_equal.sum() > len(is_equal)


def _tells_of_contracts(sheet: Sheet, found: Found, others: dict[str, int]) -> bool:
    """Return whether a file may show what a contract or a lot is worth."""
    if "multiplier" in found or others.keys() & DETAIL_HEADERS["strike"].split():
        return True
    return "ticker" in found and share_of_cells(sheet, found["ticker"], _is_a_contract) > 0


def _is_a_contract(text: str) -> bool:
    return read_contract(text) is not None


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
