"""What a row cost, from however many columns and with whatever sign a broker writes it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.reading import Columns, Reading
from reflection_assets.storage.arrays import flags, numbers
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.sheet import trimmed

FEE_CURRENCIES = ("feecurrency", "feecoin", "feeasset", "commissionasset")
_COMMISSION = re.compile(r"(?:ib|entry|exit|buy|sell)?commissions?|commfee")
_ONE_KIND_OF_FEE = re.compile(
    r"(?:entry|exit|buy|sell|sec|taf|finra|nscc|reg|regulatory|exchange|ecn|clearing|other|misc)fees?"
)
_ALL_FEES = ("fee", "fees")


def total_fees(reading: Reading, fees: np.ndarray, decimal: str | None) -> np.ndarray:
    """`fees` are those of our own column."""
    own = header_key(reading.header("fees"))
    columns = _further_columns(reading, own)
    read = read_numbers(reading.sheet, columns, decimal) if columns else {}
    parts = [fees, *(numbers(read[column].values) for column in columns)]
    if columns or _COMMISSION.fullmatch(own):
        # Some brokers write cash that left the account, and so a rebate without a sign.
        costs = np.array([-part if np.nansum(part) < 0 else part for part in parts]) + 0.0
        return np.where(np.isnan(costs).all(axis=0), np.nan, np.nansum(costs, axis=0))
    if np.nansum(fees) < 0:
        place = reading.sheet.describe(reading.columns["fees"], np.flatnonzero(fees < 0))
        reading.warnings.append(f"{place} is negative, and counts as a rebate. Write a cost without a sign.")
    return fees


def _further_columns(reading: Reading, own: str) -> list[int]:
    """Those whose costs our own column does not hold. "Fees" is all but the commission."""
    is_part = _COMMISSION.fullmatch(own) or _ONE_KIND_OF_FEE.fullmatch(own)
    if reading.is_export or not (is_part or own in _ALL_FEES):
        return []
    kinds = (_COMMISSION, _ONE_KIND_OF_FEE) if is_part else (_COMMISSION,)
    return [
        column
        for column, key in enumerate(map(header_key, reading.sheet.headers))
        if column not in reading.columns.values() and any(kind.fullmatch(key) for kind in kinds)
    ]


def convert_fees(reading: Reading, columns: Columns) -> Columns:
    """A fee that was paid in the coin itself has the entry's price. One in a third coin has none."""
    column = reading.other_column(FEE_CURRENCIES)
    if column is None or not columns.keys() >= {"entry", "size"}:
        return {}
    paid_in = pc.utf8_upper(trimmed(reading.sheet.columns[column]))
    base = pc.replace_substring_regex(columns["ticker"], "-.*", "")
    in_base = flags(pc.equal(paid_in, base))
    in_third = flags(pc.not_equal(paid_in, columns["currency"])) & ~in_base & flags(pc.not_equal(paid_in, ""))
    reading.leave_empty("fees", np.flatnonzero(in_third), "in another currency, so the P&L is before it")
    return {
        "fees": np.select([in_base, in_third], [columns["fees"] * columns["entry"], np.nan], columns["fees"]),
        "fee_units": pa.array(columns["fees"], mask=~in_base | np.isnan(columns["fees"])),
    }
