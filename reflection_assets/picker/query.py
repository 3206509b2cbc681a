"""Finds the tickers that a query names."""

import re

from reflection_assets.domain.exchanges import BY_SUFFIX, suffix_of
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError

_WORD = re.compile(r"[$^]?[A-Za-z0-9](?:[A-Za-z0-9&.:=/_-]*[A-Za-z0-9])?")
_US_SYMBOL = re.compile(r"[A-Z]{1,5}(?:-[A-Z])?")
_OTHER_SYMBOL = re.compile(r"\^.+|.+=[XF]|[A-Z0-9]+-USDT?")  # an index, a currency, a future, a coin
# Capitals that are usually words. Some are tickers too, and then need a `$`.
_JARGON = re.compile(
    r"A|I|AI|AND|OR|VS|THE|FOR|TO|IN|ON|IS|IT|MY|OF|OK|NOW|TOP|BEST|BUY|SELL|HOLD|LONG|SHORT|PICKS?|STOCK|WHAT"
    r"|ETFS?|IPO|REIT|ESG|EV|CEO|CFO|EPS|PE|RSI|MACD|SMA|EMA|ATH|YTD|GDP|CPI|FED|FOMC|SEC|FDA|NYSE|TSX"
    r"|US|USA|UK|EU|USD|EUR|GBP|CAD|TFSA|RRSP|IRA|ISA"
)


def tickers_in(query: str) -> list[str]:
    """Return the tickers that a query names, or raise `InputError` if it names none.

    In a sentence, a ticker is in capitals or follows a `$`. Alone or in a comma list, any case will do.
    """
    items = [item.strip() for item in query.split(",") if item.strip()]
    if all(_WORD.fullmatch(item) for item in items):
        named = [word if word[0] == "$" else word.upper() for word in items]
    else:
        words = _WORD.findall(query)
        named = [word for word in words if word[0] == "$" or (word.isupper() and not _JARGON.fullmatch(word))]
    tickers = list(dict.fromkeys(filter(None, map(_ticker, named))))
    if not tickers:
        raise InputError('The query names no ticker. Write one in capitals or after a $: "NVDA or $amd".')
    return tickers


def _ticker(word: str) -> str | None:
    """Return the word as a ticker if it looks like one, or if a `$` vouches for it and it is no amount."""
    try:
        ticker = normalize_ticker(word)
    except InputError:
        return None
    if suffix_of(ticker) in BY_SUFFIX or _US_SYMBOL.fullmatch(ticker) or _OTHER_SYMBOL.fullmatch(ticker):
        return ticker
    return ticker if word[0] == "$" and ticker[0].isalpha() else None
