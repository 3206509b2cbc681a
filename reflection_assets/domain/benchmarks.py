"""Which benchmark a listing is measured against, and whether that benchmark includes dividends."""

import re
from collections.abc import Mapping

from reflection_assets.domain.exchanges import BY_SUFFIX, currency_of, exchange_of, is_coin, suffix_of
from reflection_assets.domain.tickers import names_no_listing

COINS = "crypto"  # the key of `returns.benchmarks` for all of them
BITCOIN = "BTC-USD"
_HOME_INDEXES = {exchange.benchmark for exchange in BY_SUFFIX.values() if exchange.benchmark}
_CHINESE_INDEX = re.compile(r"000\d{3}\.SS|399\d{3}\.SZ")
# Most indexes that reinvest dividends end in TR (total return) or GI (gross index). The others are listed.
_TOTAL_RETURN_ENDINGS = ("TR", "GI")
_TOTAL_RETURN_INDEXES = {
    *("^GDAXI", "^MDAXI", "^SDAXI", "^TECDAX"),
    *("^BVSP", "^IBX50", "^NZ50", "^SSHI", "^AXJT", "^XNDX", "^XCMP"),
}


def benchmark_of(ticker: str, default: str, chosen: Mapping[str, str]) -> str:
    """Return the ticker's benchmark. `default` is `returns.benchmark`, and `chosen` `returns.benchmarks`."""
    if ticker in chosen:
        return chosen[ticker]
    if is_coin(ticker):
        return chosen.get(COINS, BITCOIN)
    return chosen.get(suffix_of(ticker)) or exchange_of(ticker).benchmark or default


def possible_benchmarks(default: str, chosen: Mapping[str, str]) -> set[str]:
    """Return every ticker that `benchmark_of` can give under these settings."""
    return {default, BITCOIN, *chosen.values(), *_HOME_INDEXES}


def has_alpha(ticker: str, default: str, chosen: Mapping[str, str]) -> bool:
    """Return whether the ticker's benchmark says anything about it. If not, its return judges it."""
    benchmark = benchmark_of(ticker, default, chosen)
    if ticker == benchmark or names_no_listing(ticker):
        return False
    if ticker in chosen:
        return True
    if benchmark == BITCOIN and is_coin(ticker):
        # The alpha of ETH-EUR would hold the move of the euro, and the price of ETH-BTC is relative already.
        return not ticker.startswith("BTC-") and "USD" in currency_of(ticker)
    is_currency_pair = ticker.endswith("=X")
    return not is_currency_pair


def priced_tickers(ticker: str, default: str, chosen: Mapping[str, str]) -> list[str]:
    """Return the tickers without whose prices a pick of this one cannot be measured."""
    return [ticker, benchmark_of(ticker, default, chosen)] if has_alpha(ticker, default, chosen) else [ticker]


def is_total_return_index(ticker: str) -> bool:
    """Return whether the ticker is an index that reinvests its members' dividends."""
    is_named_so = ticker.startswith("^") and ticker.endswith(_TOTAL_RETURN_ENDINGS)
    return is_named_so or ticker in _TOTAL_RETURN_INDEXES


def is_price_index(ticker: str) -> bool:
    """Return whether the ticker is an index that leaves dividends out, as most do."""
    is_index = ticker.startswith("^") or ticker in _HOME_INDEXES or bool(_CHINESE_INDEX.fullmatch(ticker))
    return is_index and not is_total_return_index(ticker)


def is_share(ticker: str) -> bool:
    """Return whether the ticker is a stock or a fund, which alone can split and pay dividends."""
    is_index = is_price_index(ticker) or is_total_return_index(ticker)
    return not (is_index or is_coin(ticker) or ticker.endswith(("=X", "=F")))
