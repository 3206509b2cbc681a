import pytest

from benchmarks.trades import random_bars, write_bars


@pytest.fixture(scope="session")
def bars():
    return random_bars(tickers=8, sessions=700)


@pytest.fixture(scope="session")
def prices(bars, tmp_path_factory):
    return write_bars(tmp_path_factory.mktemp("prices") / "bars.parquet", bars)
