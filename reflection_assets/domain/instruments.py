"""Options and futures: one name for each contract, its underlying, and the usual size of a contract."""

import re
from contextlib import suppress
from datetime import date, datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

OPTION_MULTIPLIER = 100.0
# What a move of 1 in the quoted price is worth on one contract, in US dollars.
FUTURES_MULTIPLIERS = {
    **{"ES": 50, "MES": 5, "NQ": 20, "MNQ": 2, "YM": 5, "MYM": 0.5, "RTY": 50, "M2K": 5},
    **{"CL": 1000, "MCL": 100, "QM": 500, "NG": 10_000, "GC": 100, "MGC": 10, "SI": 5000, "SIL": 1000},
    **{"ZB": 1000, "ZN": 1000, "ZF": 1000, "ZT": 2000, "6E": 125_000, "M6E": 12_500, "6B": 62_500},
    **{"6A": 100_000, "6C": 100_000, "BTC": 5, "MBT": 0.1, "MET": 0.1},
}
# No stock of these names costs as much as DEAREST_NAMESAKE, and each future costs more.
DEAR_FUTURES = ("ES", "MES", "NQ", "MNQ", "YM", "MYM", "RTY", "M2K", "GC", "MGC")
DEAREST_NAMESAKE = 800
# Only the rest of a file tells the other roots of futures from the stocks of those names. The first are more
# often meant as stocks.
ROOTS_LIKE_STOCKS = {"MET", "SIL", "PL", "ZM", "ZS", "HE", "LE", "KC", "CC", "SB"}
DOUBTFUL_ROOTS = {
    *FUTURES_MULTIPLIERS.keys() - {*DEAR_FUTURES, "BTC"},
    *("HG", "MHG", "PA", "RB", "HO", "ZC", "ZW", "ZL", "UB", "TN", "VX", "NKD", "CT", "6J", "6S", "6N"),
    *ROOTS_LIKE_STOCKS,
}
INDIAN_INDEXES = {"NIFTY": "^NSEI", "BANKNIFTY": "^NSEBANK", "SENSEX": "^BSESN"}
_INDEX_ROOTS = {
    **{"SPX": "^GSPC", "SPXW": "^GSPC", "XSP": "^XSP", "NDX": "^NDX", "NDXP": "^NDX"},
    **{"RUT": "^RUT", "RUTW": "^RUT", "VIX": "^VIX", "VIXW": "^VIX"},
    **INDIAN_INDEXES,
}
_MONTH_CODES = "FGHJKMNQUVXZ"
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_EXPIRY_SPELLINGS = (
    *("%y%m%d", "%Y%m%d", "%Y-%m-%d", "%m/%d/%Y", "%m/%d/%y", "%d%b%y", "%d %b %y", "%d-%b-%y"),
    *("%b %d %Y", "%b %d, %Y", "%b %d '%y"),
)

_ROOT = r"(?P<root>[A-Z][A-Z./-]{0,5}\d?)"
_STRIKE = r"\$?(?P<strike>\d[\d,]*(?:\.\d+)?)"
_RIGHT = r"(?P<right>[CP])(?:ALL|UT)?"
_EXPIRY = r"(?P<expiry>[\d/-]{6,10}|\d\d?[ -]?[A-Z]{3}[ -]?\d\d|[A-Z]{3} \d\d?,? (?:'|20)\d\d)"
_OPTION_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?:[-.]|O:)?{_ROOT} ?(?P<expiry>\d{{6}}){_RIGHT}{_STRIKE}",  # SOFI250417P00011000, -SOFI250417P11
        rf"{_ROOT} {_EXPIRY} {_STRIKE} ?{_RIGHT}",  # SOFI 04/17/2025 11.00 P, SOFI 17APR25 11 P
        rf"(?P<root>[A-Z]+)(?P<expiry>\d\d?[A-Z]{{3}}\d\d){_RIGHT}{_STRIKE}",  # SOFI17APR25P11.00
        # SOFI 4/17/2025 Put $11.00
        rf"(?:[A-Z ]+ FOR )?{_ROOT} {_EXPIRY}(?: 00:00:00 E[DS]T)? {_RIGHT} {_STRIKE}",
    )
]
# These markets count a position in units of the underlying, so their multiplier is 1.
_COIN_OPTION = re.compile(r"(?P<root>[A-Z0-9]+)-\d\d?[A-Z]{3}\d\d-[\d.]+-[CP](?:-USD[TC])?")
_INDIAN_CONTRACT = re.compile(r"(?P<root>[A-Z][A-Z&-]+)\d\d(?:[A-Z]{3}|[1-9OND]\d\d)(?:[\d.]+[CP]E|FUT)")
# The roots of four letters are those of Eurex, as FDAX is.
_FUTURE = re.compile(
    rf"[/@]?(?P<root>[A-Z0-9]{{2,3}}|F[A-Z]{{3}})(?P<month>[{_MONTH_CODES}])(?:20\d|\d)?(?P<year>\d)"
    r"(?::[A-Z]+|_FUT_[A-Z]+|[.-](?:CME|CBO?T|NYM(?:EX)?|CMX|COMEX))?"
)
_FUTURE_BY_MONTH = re.compile(
    rf"(?P<root>[A-Z0-9]{{1,4}}) (?P<month>0[1-9]|1[0-2]|{'|'.join(_MONTHS)})(?:[- ]|\d\d')?\d(?P<year>\d)"
)
_CONTINUOUS_FUTURE = re.compile(r"(?:\w+:)?(?P<root>[A-Z0-9]{1,4})[12]!|[/@](?P<bare>[A-Z0-9]{1,3})")
_YAHOOS_FUTURE = re.compile(r"(?P<root>[A-Z0-9]{1,4})=F")
# How the name of a stored instrument ends, for a put and for any option.
PUT_NAME = r"\d{6}P\d{8}$|\dPE$|-P(-USD[TC])?$| put$"
OPTION_NAME = rf"{PUT_NAME}|\d{{6}}C\d{{8}}$|\dCE$|-C(-USD[TC])?$| call$"


class Kind(StrEnum):
    """The kinds of contract."""

    OPTION = "option"
    FUTURE = "future"


class Contract(NamedTuple):
    """An option or a future. Its `root` is the symbol that its name begins with."""

    name: str  # an option by its OCC symbol, as SOFI250417P00011000, and a future as ESM5
    root: str
    underlying: str  # as a ticker
    kind: Kind
    multiplier: float | None  # the usual one, if it is known
    currency: str | None = None


@lru_cache(maxsize=65_536)
def read_contract(typed: str) -> Contract | None:
    """Return the option or future that this text names, in any broker's spelling."""
    text = " ".join(typed[:100].upper().split())
    for spelling in _OPTION_SPELLINGS:
        if parts := spelling.fullmatch(text):
            return _option(parts)
    if parts := _COIN_OPTION.fullmatch(text):
        return Contract(text, parts["root"], f"{parts['root']}-USD", Kind.OPTION, 1.0)
    if parts := _INDIAN_CONTRACT.fullmatch(text):
        root = parts["root"]
        kind = Kind.FUTURE if text.endswith("FUT") else Kind.OPTION
        return Contract(text, root, _INDEX_ROOTS.get(root, f"{root}.NS"), kind, 1.0, "INR")
    if parts := _FUTURE.fullmatch(text):
        return future_of(parts["root"], parts["month"] + parts["year"])
    if parts := _FUTURE_BY_MONTH.fullmatch(text):
        month = int(parts["month"]) - 1 if parts["month"].isdigit() else _MONTHS.index(parts["month"])
        return future_of(parts["root"], _MONTH_CODES[month] + parts["year"])
    if parts := _CONTINUOUS_FUTURE.fullmatch(text):
        return future_of(parts["root"] or parts["bare"], "1!")
    if parts := _YAHOOS_FUTURE.fullmatch(text):
        return future_of(parts["root"], "=F")
    return None


def _option(parts: re.Match[str]) -> Contract | None:
    """Return the option that one of `_OPTION_SPELLINGS` matched, or None if its expiry is no date."""
    expiry = _read_expiry(parts["expiry"])
    if expiry is None:
        return None
    strike = parts["strike"].replace(",", "")
    is_in_thousandths = len(strike) == 8 and strike.isdigit()
    thousandths = int(strike) if is_in_thousandths else round(float(strike) * 1000)
    root = parts["root"]
    name = f"{re.sub(r'[./-]', '', root)}{expiry:%y%m%d}{parts['right']}{thousandths:08d}"
    listing = root.rstrip("0123456789")  # USO1 is an option on USO whose terms were adjusted
    return Contract(name, root, _INDEX_ROOTS.get(listing, listing), Kind.OPTION, OPTION_MULTIPLIER, "USD")


def _read_expiry(text: str) -> date | None:
    """Read an option's expiry in any of the usual spellings, or return None."""
    for spelling in _EXPIRY_SPELLINGS:
        with suppress(ValueError):
            return datetime.strptime(text, spelling).date()
    return None


def future_of(root: str, delivery: str = "") -> Contract | None:
    """Return the future on this root, or None if the root is a number."""
    if root.isdigit():
        return None
    multiplier = FUTURES_MULTIPLIERS.get(root)
    currency = "USD" if multiplier else None
    return Contract(root + delivery, root, f"{root}=F", Kind.FUTURE, multiplier, currency)


def put_signs(instruments: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return -1 for each put, which gains when its underlying falls, and 1 for anything else."""
    if instruments.null_count == len(instruments):
        return np.ones(len(instruments))
    is_put = pc.match_substring_regex(instruments, PUT_NAME).fill_null(False)
    return np.where(is_put.to_numpy(zero_copy_only=False), -1.0, 1.0)
