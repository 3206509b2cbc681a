"""The exchange behind a ticker's suffix: its calendar, its timezone and its benchmark."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from reflection_assets.domain.tickers import is_isin

EVERY_DAY = "24/7"


@dataclass(frozen=True)
class Exchange:
    calendar: str | None  # None: only the bars tell which days are sessions
    timezone: str
    benchmark: str | None = None  # None: `returns.benchmark`


NEW_YORK = Exchange("XNYS", "America/New_York")
CRYPTO = Exchange(EVERY_DAY, "UTC")
UNKNOWN = Exchange(None, "UTC")
BY_SUFFIX = {
    ".AS": Exchange("XAMS", "Europe/Amsterdam", "^AEX"),
    ".AX": Exchange("XASX", "Australia/Sydney", "^AXJO"),
    ".BO": Exchange("XBOM", "Asia/Kolkata", "^BSESN"),
    ".BR": Exchange("XBRU", "Europe/Brussels", "^BFX"),
    ".CO": Exchange("XCSE", "Europe/Copenhagen", "^OMXC25"),
    ".DE": Exchange("XETR", "Europe/Berlin", "^GDAXI"),
    ".F": Exchange("XFRA", "Europe/Berlin", "^GDAXI"),
    ".HE": Exchange("XHEL", "Europe/Helsinki", "^OMXH25"),
    ".HK": Exchange("XHKG", "Asia/Hong_Kong", "^HSI"),
    ".JK": Exchange("XIDX", "Asia/Jakarta", "^JKSE"),
    ".KQ": Exchange("XKRX", "Asia/Seoul", "^KQ11"),
    ".KS": Exchange("XKRX", "Asia/Seoul", "^KS11"),
    ".L": Exchange("XLON", "Europe/London", "^FTSE"),
    ".MC": Exchange("XMAD", "Europe/Madrid", "^IBEX"),
    ".MI": Exchange("XMIL", "Europe/Rome", "FTSEMIB.MI"),
    ".MX": Exchange("XMEX", "America/Mexico_City", "^MXX"),
    ".NS": Exchange("XBOM", "Asia/Kolkata", "^NSEI"),
    ".NZ": Exchange("XNZE", "Pacific/Auckland", "^NZ50"),
    ".PA": Exchange("XPAR", "Europe/Paris", "^FCHI"),
    ".SA": Exchange("BVMF", "America/Sao_Paulo", "^BVSP"),
    ".SI": Exchange("XSES", "Asia/Singapore", "^STI"),
    ".SS": Exchange("XSHG", "Asia/Shanghai", "000001.SS"),
    ".ST": Exchange("XSTO", "Europe/Stockholm", "^OMX"),
    ".SW": Exchange("XSWX", "Europe/Zurich", "^SSMI"),
    ".SZ": Exchange("XSHG", "Asia/Shanghai", "399001.SZ"),
    ".T": Exchange("XTKS", "Asia/Tokyo", "^N225"),
    ".TO": Exchange("XTSE", "America/Toronto", "^GSPTSE"),
    ".TW": Exchange("XTAI", "Asia/Taipei", "^TWII"),
    ".V": Exchange("XTSE", "America/Toronto", "^GSPTSE"),
}
_SUFFIXES_BY_CURRENCY = {
    **{"EUR": ".AS .BR .DE .F .HE .MC .MI .PA", "INR": ".BO .NS", "CAD": ".TO .V", "CNY": ".SS .SZ"},
    **{"KRW": ".KQ .KS", "AUD": ".AX", "DKK": ".CO", "HKD": ".HK", "IDR": ".JK", "GBp": ".L", "MXN": ".MX"},
    **{"NZD": ".NZ", "BRL": ".SA", "SGD": ".SI", "SEK": ".ST", "CHF": ".SW", "JPY": ".T", "TWD": ".TW"},
}
_CURRENCIES = {suffix: name for name, listed in _SUFFIXES_BY_CURRENCY.items() for suffix in listed.split()}
# As brokers name each exchange.
_NAMES_BY_SUFFIX = {
    **{".NS": "NSE NSE_EQ XNSE", ".BO": "BSE BSE_EQ XBOM"},
    **{".L": "LSE LSEETF XLON", ".DE": "IBIS IBIS2 XETRA XETR", ".F": "FWB FWB2"},
    **{".PA": "SBF XPAR", ".AS": "AEB XAMS", ".MC": "BM XMAD", ".MI": "BVME XMIL", ".SW": "EBS XSWX"},
    **{".ST": "SFB XSTO", ".HE": "HEX XHEL", ".CO": "CPH XCSE", ".TO": "TSX XTSE", ".V": "VENTURE TSXV"},
    **{".AX": "ASX XASX", ".HK": "SEHK HKEX", ".T": "TSEJ XTKS", ".SI": "SGX", ".SA": "B3 BVMF"},
}
SUFFIX_OF_EXCHANGE = {name: suffix for suffix, names in _NAMES_BY_SUFFIX.items() for name in names.split()}
# The main exchange of each currency that has one.
SUFFIX_OF_CURRENCY = {
    **{currency: listed.split()[0] for currency, listed in _SUFFIXES_BY_CURRENCY.items()},
    **{"GBP": ".L", "INR": ".NS", "KRW": ".KS", "EUR": "", "CNY": ""},
}
_BY_INDEX = {exchange.benchmark: exchange for exchange in reversed(BY_SUFFIX.values())}
_US_INDEXES = {"^GSPC", "^SPX", "^SP500TR", "^DJI", "^IXIC", "^NDX", "^RUT", "^NYA", "^SOX", "^VIX"}
_CRYPTO_PAIR = re.compile(r"@?[A-Z0-9]+-(USD|USDT|USDC|EUR|GBP|JPY|BTC|ETH|BNB|TRY|AUD|CAD|CHF|BRL|KRW|DAI)")


def suffix_of(ticker: str) -> str:
    return ticker[ticker.rindex(".") :] if "." in ticker else ""


@lru_cache(maxsize=65_536)
def exchange_of(ticker: str) -> Exchange:
    if ticker.startswith("^"):
        return NEW_YORK if ticker in _US_INDEXES else _BY_INDEX.get(ticker, UNKNOWN)
    if _CRYPTO_PAIR.fullmatch(ticker):
        return CRYPTO
    if "=" in ticker or is_isin(ticker):
        return UNKNOWN
    return BY_SUFFIX.get(suffix_of(ticker), UNKNOWN) if "." in ticker else NEW_YORK


def is_coin(ticker: str) -> bool:
    return exchange_of(ticker) is CRYPTO or ticker.endswith(("USDT", "USDC"))


def currency_of(ticker: str) -> str:
    """Of its quotes. If it is not known, a name that no other listing shares, so that nothing is added."""
    if pair := _CRYPTO_PAIR.fullmatch(ticker):
        return pair[1]
    if ticker.endswith("=X"):
        return ticker.removesuffix("=X")[-3:]
    if exchange_of(ticker) is NEW_YORK:
        return "USD"
    return _CURRENCIES.get(suffix_of(ticker)) or f"({suffix_of(ticker) or ticker} quotes)"


def has_unknown_suffix(ticker: str, chosen: Mapping[str, str]) -> bool:
    suffix = suffix_of(ticker)
    return bool(suffix) and suffix not in BY_SUFFIX and suffix not in chosen and ticker not in chosen
