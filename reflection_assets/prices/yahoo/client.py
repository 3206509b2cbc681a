"""Asks Yahoo for one ticker's daily bars."""

import logging
import time
from datetime import date
from pathlib import Path

import pyarrow as pa
import yfinance
from yfinance.data import YfData
from yfinance.exceptions import YFPricesMissingError, YFRateLimitError, YFTzMissingError

from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import DataFeedError
from reflection_assets.prices.store import as_price_rows
from reflection_assets.storage.disk import writing

RETRY_PAUSES = (1.0, 3.0, 9.0)
_COLUMNS = {
    "Close": "close",
    "Adj Close": "adj_close",
    "Open": "open",
    "High": "high",
    "Low": "low",
    "Volume": "volume",
    "Dividends": "dividends",
    "Stock Splits": "splits",
}


def configure(cache_folder: Path) -> None:
    yfinance.config.debug.hide_exceptions = False
    logging.getLogger("yfinance").setLevel(logging.CRITICAL)  # its errors reach the user through ours
    with writing(cache_folder):
        cache_folder.mkdir(exist_ok=True)
    yfinance.set_tz_cache_location(str(cache_folder))


def fetch(ticker: str, start: date) -> pa.Table | None:
    """Bars from `start` on, in date order. None if Yahoo says it has none; DataFeedError if it failed."""
    symbol = normalize_ticker(ticker)  # it goes into the URL unescaped
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return _history(symbol, start)
        except Exception as error:  # yfinance lets through whatever its transport and parsers raise
            YfData().cache_get.cache_clear()  # or the next attempt would replay this reply
            if _says_no_data(error):
                return None
            pause = next(pauses, None) if isinstance(error, YFRateLimitError) else None
            if pause is None:
                raise DataFeedError(f"Yahoo failed for {ticker}: {_describe(error)}") from error
            time.sleep(pause)


def _history(symbol: str, start: date) -> pa.Table | None:
    listing = yfinance.Ticker(symbol)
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


def _says_no_data(error: Exception) -> bool:
    if isinstance(error, YFPricesMissingError):  # also raised for a 401 or 500 with a JSON body
        reason = (getattr(error, "yahoo_reason", None) or "").lower()
        return "no data" in reason or "doesn't exist" in reason
    return (
        isinstance(error, YFTzMissingError)
        or getattr(getattr(error, "response", None), "status_code", 0) == 404
    )


def _describe(error: Exception) -> str:
    if isinstance(error, YFRateLimitError):
        return "too many requests"
    if isinstance(error, YFPricesMissingError):
        return "its reply held no prices"
    if isinstance(error, ValueError):
        return "its reply was not price data"
    return str(error).split(". See ")[0][:200]
