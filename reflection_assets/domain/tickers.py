"""One spelling for each ticker: Yahoo's."""

import re
import unicodedata
from functools import lru_cache

from reflection_assets.errors import InputError

_PREFIX_SUFFIXES = {
    **dict.fromkeys(["NASDAQ", "NYSE", "AMEX", "NYSEARCA", "NYSEAMERICAN", "ARCA", "BATS", "OTC"], ""),
    **dict.fromkeys(["BINANCE", "COINBASE", "CRYPTO", "FX", "FX_IDC", "OANDA", "FOREXCOM"], ""),
    **{"NSE": ".NS", "BSE": ".BO", "LSE": ".L", "LON": ".L", "TYO": ".T", "HKEX": ".HK", "HKG": ".HK"},
    **{"TSX": ".TO", "ASX": ".AX", "XETR": ".DE", "ETR": ".DE", "EPA": ".PA", "SSE": ".SS", "SZSE": ".SZ"},
}
_COINS = "BTC|ETH|SOL|XRP|ADA|DOGE|LTC|BNB|DOT|AVAX|LINK|BCH|XLM|TRX"
_COIN_PAIR = re.compile(rf"({_COINS})[-/]?USD[TC]?")
_FIAT = {"USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "NZD"}
_MONEY = "|".join(sorted(_FIAT)) + "|XAU|XAG|SEK|NOK|DKK|PLN|MXN|ZAR|TRY|SGD|HKD|CNH|CNY|INR"
_CURRENCY_PAIR = re.compile(rf"({_MONEY})[/_.]?({_MONEY})")
# As CFD brokers name them.
_INDEXES = {
    **{"SPX500": "^GSPC", "US500": "^GSPC", "US30": "^DJI", "US2000": "^RUT"},
    **{"NAS100": "^NDX", "US100": "^NDX", "USTEC": "^NDX"},
    **{"GER40": "^GDAXI", "DE40": "^GDAXI", "UK100": "^FTSE", "JP225": "^N225", "HK50": "^HSI"},
}
_CANADIAN_UNIT = re.compile(r"\.(UN|U|WT|PR\.?[A-Z])(?=\.(?:TO|V)$)")
_QUOTES = "USDT|USDC|BUSD|FDUSD|USD|EUR|GBP|JPY|BTC|ETH|BNB|TRY|AUD|CAD|CHF|BRL|KRW|DAI"
# As CCXT has it. Without the slash, DOTUSD would be DO in TUSD.
_SLASHED_PAIR = re.compile(rf"(?P<base>[A-Z0-9]{{1,15}})/(?P<quote>{_QUOTES}|TUSD|USDP)(?::[A-Z]+)?")
_ANY_PAIR = re.compile(
    rf"(?P<base>[A-Z0-9]{{2,15}}?)[-/_]?(?P<quote>{_QUOTES}|(?<=BTC|ETH)TUSD|(?<=[-/_])(?:TUSD|USDP))"
    r"(?::[A-Z]+|[-_]?PERP|-SWAP|\.P)?"
)
_SHARE_CLASS = re.compile(r"([A-Z]{1,5})[./ ]([ABC])((?:\.[A-Z]{1,2})?)")
_US_LISTING = re.compile(r"(?<=\w)(?:\.US| US(?: EQUITY)?)$")  # as Stooq and Bloomberg write it
_TYPOGRAPHY = str.maketrans("‐‑–−", "----", "\u200b\ufeff")
_HONG_KONG = re.compile(r"([0-9]{1,5})\.HK")
_VALID = re.compile(r"\^?[A-Z0-9][A-Z0-9&_-]{0,19}(\.[A-Z0-9]{1,4}){0,2}(=[XF])?|@\d{1,6}-USD")
UNNAMED = "UNNAMED"  # the ticker of a backtest that names none
_ISIN = re.compile(r"[A-Z]{2}[A-Z0-9]{9}\d")


@lru_cache(maxsize=65_536)
def normalize_ticker(typed: str) -> str:
    """Return a ticker in Yahoo's spelling, such as NVDA for `$nvda` and BRK-B for `BRK.B`.

    What comes back is safe in a URL and a file name. A text that is no ticker raises InputError.
    """
    ticker = unicodedata.normalize("NFKC", str(typed)).strip().upper().removeprefix("$")
    if ticker == "N/A":  # not class A of N
        raise InputError(f"{typed!r} is not a ticker")
    ticker = _US_LISTING.sub("", ticker.translate(_TYPOGRAPHY))
    exchange, _, rest = (part.strip() for part in ticker.partition(":"))
    if rest and exchange in _PREFIX_SUFFIXES:
        suffix = _PREFIX_SUFFIXES[exchange]
        ticker = rest.removesuffix(suffix).removesuffix(".") + suffix  # London writes RR. for RR
    if (
        (bare := ticker.removesuffix("+")) in _INDEXES
        or _CURRENCY_PAIR.fullmatch(bare)
        or _COIN_PAIR.fullmatch(bare)
    ):
        ticker = bare  # a CFD broker's mark on its accounts with raw spreads
    ticker = _INDEXES.get(ticker) or _CANADIAN_UNIT.sub(lambda unit: "-" + unit[1].replace("R.", ""), ticker)
    if match := _COIN_PAIR.fullmatch(ticker):
        ticker = f"{match[1]}-USD"
    elif match := _CURRENCY_PAIR.fullmatch(ticker):
        ticker = f"{match[1]}{match[2]}=X"
    elif match := _SLASHED_PAIR.fullmatch(ticker):
        ticker = _pair(match["base"], match["quote"])
    elif match := _SHARE_CLASS.fullmatch(ticker):
        ticker = f"{match[1]}-{match[2]}{match[3]}"
    elif match := _HONG_KONG.fullmatch(ticker):
        ticker = f"{int(match[1]):04d}.HK"
    elif ticker.endswith(".SH"):
        ticker = ticker.removesuffix(".SH") + ".SS"
    if not _VALID.fullmatch(ticker):
        raise InputError(f"{str(typed)[:40]!r} is not a ticker such as NVDA, BRK-B or VOD.L")
    return ticker


def is_isin(ticker: str) -> bool:
    """Return whether this is an ISIN, which may stand in for a trade's ticker."""
    return bool(_ISIN.fullmatch(ticker))


def names_no_listing(ticker: str) -> bool:
    """Return whether this only stands in for a ticker, so that it has neither prices nor a benchmark."""
    return ticker == UNNAMED or is_isin(ticker)


def refuse_isin(ticker: str) -> None:
    """Raise InputError for the ISIN of a pick, which only prices could measure."""
    if is_isin(ticker):
        raise InputError(f"{ticker!r} is an ISIN, not a ticker")


def as_pair(typed: str) -> str:
    """Spell a cell that is known to name a coin or a pair: `HYPE` as HYPE-USD, `PEPEUSDT` as PEPE-USD."""
    name = typed.strip().upper()
    if name in _INDEXES or _CURRENCY_PAIR.fullmatch(name):
        return name
    if match := _ANY_PAIR.fullmatch(name):
        return _pair(match["base"], match["quote"])
    return f"{name}-USD" if name.removeprefix("@").isalnum() else typed


def with_quote_last(typed: str) -> str:
    """Return a pair as BTC-KRW that Korean exchanges write as KRW-BTC."""
    return re.sub(r"^KRW-(\w+)$", r"\1-KRW", typed)


def is_known_pair(typed: str) -> bool:
    """Return whether this is a pair of a well-known coin, such as ETHBTC, whatever column it stands in."""
    return bool(re.fullmatch(rf"(?:{_COINS})(?:{_QUOTES})", typed.upper()))


def quote_of(typed: str) -> str | None:
    """Return the currency that a pair such as `BTC/USDT` is quoted in, which Yahoo's spelling may lose."""
    match = _ANY_PAIR.fullmatch(typed.strip().upper())
    return match["quote"] if match else None


def currency_pair_in(typed: str) -> str | None:
    """Return the pair that a broker's symbol begins with: EURUSD for `eurusd.pro` or `EURUSDm`."""
    pair = _CURRENCY_PAIR.match(typed.upper())
    return pair[1] + pair[2] if pair else None


def _pair(base: str, quote: str) -> str:
    """Spell a pair of currencies or coins as Yahoo does. A dollar stablecoin as the quote becomes USD."""
    if base in _FIAT and quote in _FIAT:
        return f"{base}{quote}=X"
    return f"{base}-{'USD' if 'USD' in quote else quote}"
