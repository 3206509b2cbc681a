"""One spelling for each ticker: Yahoo's."""

import re
import unicodedata
from functools import lru_cache

from reflection_assets.errors import InputError

_PREFIX_SUFFIXES = {
    **dict.fromkeys(["NASDAQ", "NYSE", "AMEX", "NYSEARCA", "NYSEAMERICAN", "ARCA", "BATS", "OTC"], ""),
    **dict.fromkeys(["BINANCE", "COINBASE", "CRYPTO"], ""),
    **{"NSE": ".NS", "BSE": ".BO", "LSE": ".L", "LON": ".L", "TYO": ".T", "HKEX": ".HK", "HKG": ".HK"},
    **{"TSX": ".TO", "ASX": ".AX", "XETR": ".DE", "ETR": ".DE", "EPA": ".PA", "SSE": ".SS", "SZSE": ".SZ"},
}
_COINS = "BTC|ETH|SOL|XRP|ADA|DOGE|LTC|BNB|DOT|AVAX|LINK|BCH|XLM|TRX"
_COIN_PAIR = re.compile(rf"({_COINS})[-/]?USDT?")
_SHARE_CLASS = re.compile(r"([A-Z]{1,5})[./ ]([ABC])((?:\.[A-Z]{1,2})?)")
_US_LISTING = re.compile(r"(?<=\w)(?:\.US| US(?: EQUITY)?)$")  # as Stooq and Bloomberg write it
_TYPOGRAPHY = str.maketrans("‐‑–−", "----", "\u200b\ufeff")
_HONG_KONG = re.compile(r"([0-9]{1,5})\.HK")
_VALID = re.compile(r"\^?[A-Z0-9][A-Z0-9&_-]{0,19}(\.[A-Z0-9]{1,4}){0,2}(=[XF])?")
_ISIN = re.compile(r"[A-Z]{2}[A-Z0-9]{9}\d")


@lru_cache(maxsize=65_536)
def normalize_ticker(typed: str) -> str:
    """`$nvda` as NVDA, `BRK.B` as BRK-B. What comes back is safe in a URL and a file name."""
    ticker = unicodedata.normalize("NFKC", str(typed)).strip().upper().removeprefix("$")
    if ticker == "N/A":  # not class A of N
        raise InputError(f"{typed!r} is not a ticker")
    ticker = _US_LISTING.sub("", ticker.translate(_TYPOGRAPHY))
    exchange, _, rest = (part.strip() for part in ticker.partition(":"))
    if rest and exchange in _PREFIX_SUFFIXES:
        suffix = _PREFIX_SUFFIXES[exchange]
        ticker = rest.removesuffix(suffix) + suffix
    if match := _COIN_PAIR.fullmatch(ticker):
        ticker = f"{match[1]}-USD"
    elif match := _SHARE_CLASS.fullmatch(ticker):
        ticker = f"{match[1]}-{match[2]}{match[3]}"
    elif match := _HONG_KONG.fullmatch(ticker):
        ticker = f"{int(match[1]):04d}.HK"
    elif ticker.endswith(".SH"):
        ticker = ticker.removesuffix(".SH") + ".SS"
    if _ISIN.fullmatch(ticker):
        raise InputError(f"{typed!r} is an ISIN, not a ticker")
    if not _VALID.fullmatch(ticker):
        raise InputError(f"{str(typed)[:40]!r} is not a ticker such as NVDA, BRK-B or VOD.L")
    return ticker
