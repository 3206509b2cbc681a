"""A team's own function as the source of prices."""

import sys
from datetime import date

import pytest

from reflection_assets import DataFeedError, InputError
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import pick
from tests.support.homes import make_home, table, write_picks

MODULE = """
import pandas as pd
asked = []

def bars(tickers, start, end):
    asked.append((sorted(tickers), start, end))
    days = pd.bdate_range("2024-03-04", "2024-03-22")
    frame = pd.DataFrame(
        {{"ticker": ticker, "date": day, "close": 100 + place * (1 if ticker == "SPY" else 2)}}
        for place, day in enumerate(days) for ticker in tickers if ticker != "GONE"
    )
    return {result}
"""


@pytest.fixture(autouse=True)
def forget_the_module(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("our_prices", None)


def run(root, result="frame", source="python:our_prices:bars"):
    home = make_home(root, "2024-03-13", prices={"source": source}, returns={"extra_horizons": []})
    (root / "our_prices.py").write_text(MODULE.format(result=result))
    sys.modules.pop("our_prices", None)
    run_core(home, [write_picks(root / "picks.csv", [pick(), pick("GONE")])])
    return table(root, "realized_returns").set_index("ticker")


@pytest.mark.parametrize(
    "result",
    [
        "frame",
        "frame.set_index(['date', 'ticker'])",
        "frame.set_index('date', drop=False)[::-1]",
        "frame.set_axis(['Symbol', 'Date', 'Adj Close'], axis=1)",
        "frame.assign(date=frame.date.dt.tz_localize('America/New_York'))",
        "frame.assign(date=frame.date.dt.date, ticker=frame.ticker.str.lower().astype('category'))",
        "frame.astype(str)",
        "frame.set_index(['date', 'ticker']).assign(ticker=frame.ticker.to_numpy())",
        "frame.assign(date=frame.date.dt.to_period('D'))",
        "frame.assign(note=[1, 'halted', None, *[2.5] * (len(frame) - 3)])",
    ],
)
@pytest.mark.slow
def test_any_usual_frame_gives_the_same_returns_and_no_later_bar(tmp_path, result):
    returns = run(tmp_path, result)
    assert (returns.raw_return["NVDA"], returns.alpha["NVDA"]) == pytest.approx((0.1, 0.05))
    assert returns.reason["GONE"] == "no prices"
    assert table(tmp_path, "price_histories").date.max() == date(2024, 3, 12)
    assert sys.modules["our_prices"].asked == [(["GONE", "NVDA", "SPY"], date(2023, 6, 8), date(2024, 3, 13))]


def test_a_function_that_raises_leaves_picks_pending_until_it_works(tmp_path):
    with pytest.raises(
        DataFeedError, match=r"our_prices:bars raised ZeroDivisionError.*our_prices.py, line \d+"
    ):
        run(tmp_path, "1 / 0")
    assert set(table(tmp_path, "realized_returns").reason) == {"feed error"}
    assert run(tmp_path).status["NVDA"] == "resolved"


@pytest.mark.parametrize(
    ("result", "source", "cause"),
    [
        ("None", "bars", "returned NoneType. It must return a DataFrame"),
        ("frame.drop(columns='ticker')", "bars", "our_prices:bars has no ticker column"),
        ("frame.drop(columns='close')", "bars", "our_prices:bars .*close"),
        ("frame", "quotes", "no attribute 'quotes'"),
        ("frame)", "bars", "SyntaxError"),
    ],
)
def test_a_mistake_is_named(tmp_path, result, source, cause):
    with pytest.raises(InputError, match=cause):
        run(tmp_path, result, f"python:our_prices:{source}")
