"""A team's own function as a source of prices: `python:package.module:function`."""

import logging
from datetime import date

from reflection_assets.config.own_code import described, load_function
from reflection_assets.errors import DataFeedError, InputError
from reflection_assets.prices.feed import Feed, Reply
from reflection_assets.prices.files.reader import read_price_table
from reflection_assets.prices.files.sessions import histories_in
from reflection_assets.tabular.frames import sheet_of_frame

logger = logging.getLogger(__name__)


class PriceFunction(Feed):
    """A feed that calls a team's `function(tickers, start, end)`."""

    name = "your price function"

    def fetch(self, starts: dict[str, date]) -> dict[str, Reply]:
        """Call the function once for all tickers, and read its DataFrame like a price file."""
        import pandas as pd

        label = self.home.settings.prices.source.partition(":")[2].strip()
        function = load_function(label, self.home.root)
        try:
            frame = function(list(starts), min(starts.values()), self.home.now().date())
        except Exception as error:  # a team's code can raise anything
            return dict.fromkeys(starts, DataFeedError(f"{label} raised {described(error)}"))
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"{label} returned {type(frame).__name__}. It must return a DataFrame with a row for "
                "each ticker and day, and the columns ticker, date and close."
            )
        if frame.empty:
            return {}
        read = read_price_table(sheet_of_frame(label, frame))
        for warning in read.warnings:
            logger.warning("%s", warning)
        return histories_in(read.bars)
