"""Asks Yahoo for one ticker's daily bars."""

import logging
from datetime import date
from pathlib import Path

import pyarrow as pa
import yfinance
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed
from yfinance.data import YfData
from yfinance.exceptions import YFPricesMissingError, YFRateLimitError, YFTzMissingError

from reflection_assets.domain.tickers import normalize_ticker, refuse_isin
from reflection_assets.errors import DataFeedError
from reflection_assets.prices.store import as_price_rows
from reflection_assets.prices.yahoo.coins import yahoos_symbol
from reflection_assets.storage.disk import writing

RETRY_PAUSES = (1.0, 3.0, 9.0)
_CHART = "https://query2.finance.yahoo.com/v8/finance/chart/"
_HEADERS = ("Close", "Adj Close", "Open", "High", "Low", "Volume", "Dividends")
_COLUMNS = {header: header.lower().replace(" ", "_") for header in _HEADERS} | {"Stock Splits": "splits"}


def configure(cache_folder: Path) -> None:
    """Make yfinance raise its errors, and keep its cache in the home."""
    yfinance.config.debug.hide_exceptions = False
    logging.getLogger("yfinance").setLevel(logging.CRITICAL)  # its errors reach the user through ours
    with writing(cache_folder):
        cache_folder.mkdir(exist_ok=True)
    yfinance.set_tz_cache_location(str(cache_folder))


def fetch(ticker: str, start: date) -> pa.Table | None:
    """Return the ticker's bars from `start` on, in date order, or None if Yahoo says that it has none.

    A rate limit is waited out a few times. Any failure raises DataFeedError.
    """
    symbol = normalize_ticker(ticker)  # it goes into the URL unescaped
    refuse_isin(symbol)  # yfinance would search for it, and take any listing
    retrying = Retrying(
        retry=retry_if_exception_type(YFRateLimitError),
        wait=wait_chain(*map(wait_fixed, RETRY_PAUSES)),
        stop=stop_after_attempt(len(RETRY_PAUSES) + 1),
        before_sleep=lambda _: YfData().cache_get.cache_clear(),  # or the next attempt replays this reply
        reraise=True,
    )
    try:
        return retrying(_history, symbol, start)
    except Exception as error:  # yfinance lets through whatever its transport and parsers raise
        YfData().cache_get.cache_clear()
        if _says_no_data(error, yahoos_symbol(symbol)):
            return None
        raise DataFeedError(f"Yahoo failed for {ticker}: {_describe(error)}") from error


def _history(symbol: str, start: date) -> pa.Table | None:
    """Ask yfinance once, and return its reply as rows of the table, or None if it is empty."""
    listing = yfinance.Ticker(yahoos_symbol(symbol))
    # No `end`: yfinance caches replies, failed ones too, for windows that end in the past.
    frame = listing.history(start=start.isoformat(), auto_adjust=False, keepna=True)
    if frame.empty:
        return None
    frame = frame[~frame.index.normalize().duplicated()].sort_index()
    # The public `history_metadata` may send a second request, for intraday trading periods.
    currency = getattr(getattr(listing, "_price_history", None), "_history_metadata", {}).get("currency")
    return as_price_rows(
        {
            "ticker": [symbol] * len(frame),
            "date": list(frame.index.date),  # the exchange's date; going through UTC would move Tokyo's
            "currency": [currency] * len(frame),
            **{ours: frame[theirs].to_numpy(float) for theirs, ours in _COLUMNS.items() if theirs in frame},
        }
    )


def _says_no_data(error: Exception, symbol: str) -> bool:
    """Return whether the error means that Yahoo has no such prices, and not that the request failed."""
    if isinstance(error, YFPricesMissingError):  # also raised for a 401 or 500 with a JSON body
        reason = (getattr(error, "yahoo_reason", None) or "").lower()
        return "no data" in reason or "doesn't exist" in reason
    status = getattr(getattr(error, "response", None), "status_code", None)
    return _is_unknown(symbol) if isinstance(error, YFTzMissingError) or status == 404 else False


def _is_unknown(symbol: str) -> bool:
    """Ask Yahoo once more, and return whether it does not know the symbol.

    yfinance reports an unknown symbol and a failed look-up alike.
    """
    try:
        reply = YfData().get(url=_CHART + symbol, params={"range": "1d", "interval": "1d"})
        return reply.status_code == 404 or (reply.ok and not reply.json()["chart"]["result"])
    except Exception:
        return False


def _describe(error: Exception) -> str:
    """Return the cause of a failure in a few words, for the user."""
    if isinstance(error, YFRateLimitError):
        return "too many requests"
    if isinstance(error, YFPricesMissingError):
        return "its reply held no prices"
    if isinstance(error, YFTzMissingError):
        return "its look-up of the symbol failed"
    if isinstance(error, ValueError):
        return "its reply was not price data"
    return str(error).split(". See ")[0][:200]
