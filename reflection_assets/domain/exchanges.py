"""The exchange behind a ticker's suffix: its calendar, timezone, benchmark and currency."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from reflection_assets.domain.tickers import is_isin

EVERY_DAY = "24/7"


@dataclass(frozen=True)
class Exchange:
    """What is known of one exchange. `calendar` is its code in the package exchange_calendars."""

    calendar: str | None  # None: only the bars tell which days are sessions
    timezone: str
    benchmark: str | None = None  # None: `returns.benchmark`
    currency: str = ""  # of the quotes of tickers with its suffix
    broker_names: str = ""  # what brokers' exports call it, with spaces between


NEW_YORK = Exchange("XNYS", "America/New_York")
CRYPTO = Exchange(EVERY_DAY, "UTC")
UNKNOWN = Exchange(None, "UTC")
BY_SUFFIX = {
    ".AS": Exchange("XAMS", "Europe/Amsterdam", "^AEX", "EUR", "AEB XAMS"),
    ".AX": Exchange("XASX", "Australia/Sydney", "^AXJO", "AUD", "ASX XASX"),
    ".BO": Exchange("XBOM", "Asia/Kolkata", "^BSESN", "INR", "BSE BSE_EQ XBOM"),
    ".BR": Exchange("XBRU", "Europe/Brussels", "^BFX", "EUR"),
    ".CO": Exchange("XCSE", "Europe/Copenhagen", "^OMXC25", "DKK", "CPH XCSE"),
    ".DE": Exchange("XETR", "Europe/Berlin", "^GDAXI", "EUR", "IBIS IBIS2 XETRA XETR"),
    ".F": Exchange("XFRA", "Europe/Berlin", "^GDAXI", "EUR", "FWB FWB2"),
    ".HE": Exchange("XHEL", "Europe/Helsinki", "^OMXH25", "EUR", "HEX XHEL"),
    ".HK": Exchange("XHKG", "Asia/Hong_Kong", "^HSI", "HKD", "SEHK HKEX"),
    ".JK": Exchange("XIDX", "Asia/Jakarta", "^JKSE", "IDR"),
    ".KQ": Exchange("XKRX", "Asia/Seoul", "^KQ11", "KRW"),
    ".KS": Exchange("XKRX", "Asia/Seoul", "^KS11", "KRW"),
    ".L": Exchange("XLON", "Europe/London", "^FTSE", "GBp", "LSE LSEETF XLON"),
    ".MC": Exchange("XMAD", "Europe/Madrid", "^IBEX", "EUR", "BM XMAD"),
    ".MI": Exchange("XMIL", "Europe/Rome", "FTSEMIB.MI", "EUR", "BVME XMIL"),
    ".MX": Exchange("XMEX", "America/Mexico_City", "^MXX", "MXN"),
    ".NS": Exchange("XBOM", "Asia/Kolkata", "^NSEI", "INR", "NSE NSE_EQ XNSE"),
    ".NZ": Exchange("XNZE", "Pacific/Auckland", "^NZ50", "NZD"),
    ".PA": Exchange("XPAR", "Europe/Paris", "^FCHI", "EUR", "SBF XPAR"),
    ".SA": Exchange("BVMF", "America/Sao_Paulo", "^BVSP", "BRL", "B3 BVMF"),
    ".SI": Exchange("XSES", "Asia/Singapore", "^STI", "SGD", "SGX"),
    ".SS": Exchange("XSHG", "Asia/Shanghai", "000001.SS", "CNY"),
    ".ST": Exchange("XSTO", "Europe/Stockholm", "^OMX", "SEK", "SFB XSTO"),
    ".SW": Exchange("XSWX", "Europe/Zurich", "^SSMI", "CHF", "EBS XSWX"),
    ".SZ": Exchange("XSHG", "Asia/Shanghai", "399001.SZ", "CNY"),
    ".T": Exchange("XTKS", "Asia/Tokyo", "^N225", "JPY", "TSEJ XTKS"),
    ".TO": Exchange("XTSE", "America/Toronto", "^GSPTSE", "CAD", "TSX XTSE"),
    ".TW": Exchange("XTAI", "Asia/Taipei", "^TWII", "TWD"),
    ".V": Exchange("XTSE", "America/Toronto", "^GSPTSE", "CAD", "VENTURE TSXV"),
}
SUFFIX_OF_EXCHANGE = {name: suffix for suffix, one in BY_SUFFIX.items() for name in one.broker_names.split()}
# The main exchange of each currency that has one: the first above, unless it is named here.
SUFFIX_OF_CURRENCY = {
    **{exchange.currency: suffix for suffix, exchange in reversed(BY_SUFFIX.items())},
    **{"GBP": ".L", "INR": ".NS", "KRW": ".KS", "EUR": "", "CNY": ""},
}
_BY_INDEX = {exchange.benchmark: exchange for exchange in reversed(BY_SUFFIX.values())}
_US_INDEXES = {"^GSPC", "^SPX", "^SP500TR", "^DJI", "^IXIC", "^NDX", "^RUT", "^NYA", "^SOX", "^VIX"}
_CRYPTO_PAIR = re.compile(r"@?[A-Z0-9]+-(USD|USDT|USDC|EUR|GBP|JPY|BTC|ETH|BNB|TRY|AUD|CAD|CHF|BRL|KRW|DAI)")


def suffix_of(ticker: str) -> str:
    """Return the suffix that names a ticker's exchange, such as `.L`, or nothing if it has none."""
    return ticker[ticker.rindex(".") :] if "." in ticker else ""


@lru_cache(maxsize=65_536)
def exchange_of(ticker: str) -> Exchange:
    """Return the exchange on which a ticker trades, or UNKNOWN."""
    if ticker.startswith("^"):
        return NEW_YORK if ticker in _US_INDEXES else _BY_INDEX.get(ticker, UNKNOWN)
    if _CRYPTO_PAIR.fullmatch(ticker):
        return CRYPTO
    if "=" in ticker or is_isin(ticker):
        return UNKNOWN
    return BY_SUFFIX.get(suffix_of(ticker), UNKNOWN) if "." in ticker else NEW_YORK


def is_coin(ticker: str) -> bool:
    """Return whether the ticker is a pair of a cryptocurrency."""
    return exchange_of(ticker) is CRYPTO or ticker.endswith(("USDT", "USDC"))


def currency_of(ticker: str) -> str:
    """Return the currency of the ticker's quotes.

    If it is not known, return a name that no other exchange shares, so that unlike amounts are never added.
    """
    if pair := _CRYPTO_PAIR.fullmatch(ticker):
        return pair[1]
    if ticker.endswith("=X"):
        return ticker.removesuffix("=X")[-3:]
    if exchange_of(ticker) is NEW_YORK:
        return "USD"
    suffix = suffix_of(ticker)
    return BY_SUFFIX.get(suffix, UNKNOWN).currency or f"({suffix or ticker} quotes)"


def has_unknown_suffix(ticker: str, chosen: Mapping[str, str]) -> bool:
    """Return whether the ticker has a suffix for which no benchmark is known or `chosen`."""
    suffix = suffix_of(ticker)
    return bool(suffix) and suffix not in BY_SUFFIX and suffix not in chosen and ticker not in chosen
