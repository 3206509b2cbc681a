import pandas as pd
import pytest

from tests.support.homes import random_walk, sessions


@pytest.fixture(scope="session")
def prices(tmp_path_factory):
    """Random walks, in one long file."""
    days = [str(day) for day in sessions("2019-01-02", 1000)]
    tickers = ["SPY", *(f"T{number}" for number in range(30))]
    walks = (
        pd.DataFrame({"date": days, "ticker": name, "close": random_walk(seed, 1000)})
        for seed, name in enumerate(tickers)
    )
    path = tmp_path_factory.mktemp("walks") / "prices.parquet"
    pd.concat(walks).to_parquet(path)
    return path
