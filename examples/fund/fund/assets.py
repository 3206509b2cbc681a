"""The fund's own assets. A real fund would load these tables from its vendors, and not generate them."""

import dagster as dg
import numpy as np
import pandas as pd

from fund.database import engine

DESKS = {"tech": ["CHIP", "CLOUD"], "value": ["BANK", "RAIL"]}


def weekdays() -> pd.DatetimeIndex:
    return pd.bdate_range(end=pd.Timestamp.today().normalize() - pd.Timedelta(days=1), periods=250)


@dg.asset(key=["fund", "prices"], group_name="fund", kinds={"sql"})
def prices() -> None:
    """A year of closes for each stock and for the benchmark."""
    random, days = np.random.default_rng(1), weekdays()
    histories = [
        pd.DataFrame(
            {"ticker": ticker, "date": days.date, "close": 100 * random.normal(1, 0.01, len(days)).cumprod()}
        )
        for ticker in ["SPY", *DESKS["tech"], *DESKS["value"]]
    ]
    pd.concat(histories).to_sql("prices", engine(), if_exists="replace", index=False)


@dg.asset(key=["fund", "ratings"], group_name="fund", kinds={"sql"})
def ratings() -> None:
    """The analysts' ratings of the last few months, for all desks."""
    random = np.random.default_rng(2)
    rows = [
        {"desk": desk, "date": day.date(), "ticker": ticker, "rating": random.choice(["Buy", "Hold", "Sell"])}
        for desk, tickers in DESKS.items()
        for ticker in tickers
        for day in weekdays()[-60::5]
    ]
    pd.DataFrame(rows).to_sql("ratings", engine(), if_exists="replace", index_label="rating_id")
