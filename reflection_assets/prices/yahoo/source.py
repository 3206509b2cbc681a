"""Yahoo as a source of prices: a few tickers at a time, until it keeps failing."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

from reflection_assets.errors import DataFeedError
from reflection_assets.prices.feed import Feed, Reply

_GIVE_UP_AFTER = 8  # failures in a row


class Yahoo(Feed):
    """The feed of Yahoo Finance."""

    name = "Yahoo"
    bar_delay = 60 * 60  # its quotes run 20 minutes late, and some closing auctions end well after the bell
    _failures_in_a_row = 0

    @staticmethod
    def checked(typed: str) -> str:
        """Return the source's name in lower case."""
        return typed.lower()

    def fetch(self, starts: dict[str, date]) -> dict[str, Reply]:
        """Ask for each ticker, a few at a time. After eight failures in a row, ask for no more."""
        from reflection_assets.prices.yahoo import client  # yfinance is slow to import

        def ask(ticker: str) -> Reply:
            if self._failures_in_a_row >= _GIVE_UP_AFTER:
                return DataFeedError(f"Yahoo kept failing, so {ticker} was left for a later run")
            try:
                rows = client.fetch(ticker, starts[ticker])
            except DataFeedError as error:
                self._failures_in_a_row += 1
                return error
            self._failures_in_a_row = 0
            return rows

        client.configure(self.home.warehouse.state_folder / "yfinance")
        with ThreadPoolExecutor(self.home.settings.prices.max_concurrency) as pool:
            return dict(zip(starts, pool.map(ask, starts), strict=True))
