"""A new source of prices is one class and one entry in the table."""

from datetime import date
from typing import ClassVar

import pytest
from pytest import approx

from reflection_assets import DataFeedError, InputError
from reflection_assets.home import Home
from reflection_assets.outcomes.returns.step import returns_due
from reflection_assets.prices import source
from reflection_assets.prices.feed import Feed
from reflection_assets.prices.source import checked_source, is_remote
from reflection_assets.prices.store import as_price_rows
from tests.support.homes import sessions, write_prices
from tests.support.loop import measured, rerun

CLOSES = {"AAA": [100.0, 101, 102, 103, 104, 110], "SPY": [100.0] * 6}


class Desk(Feed):
    name = "the desk"
    asked: ClassVar[list[str]] = []

    def fetch(self, starts):
        self.asked.extend(starts)
        return {ticker: self._reply(ticker) for ticker in starts}

    def _reply(self, ticker):
        if ticker not in CLOSES:
            return DataFeedError(f"The desk has lost {ticker}")
        closes = CLOSES[ticker]
        days = sessions("2024-03-04", len(closes))
        return as_price_rows({"ticker": [ticker] * 6, "date": days, "close": closes, "adj_close": closes})


@pytest.fixture
def desk(monkeypatch):
    monkeypatch.setattr(source, "SOURCES", {"desk:.+": f"{__name__}:Desk", **source.SOURCES})
    monkeypatch.setattr(Desk, "asked", [])
    return {"prices": {"source": "desk:london"}}


def test_a_source_of_ones_own_gives_returns_and_is_asked_once(tmp_path, desk):
    row = measured(tmp_path, **desk).iloc[0]
    assert (row.exit_date, row.alpha) == (date(2024, 3, 11), approx(0.10))
    assert rerun(tmp_path)["price_histories"]["tickers_fetched"] == 0
    assert Desk.asked == ["SPY", "AAA"]
    assert not list(returns_due(Home.open(tmp_path)))


def test_its_failures_explain_a_pending_pick_and_make_work_due(tmp_path, desk):
    rows = measured(tmp_path, {}, {"ticker": "BBB"}, **desk)
    assert (rows.reason[1], rows.detail[1]) == ("feed error", "The desk has lost BBB")
    assert [due.reason for due in returns_due(Home.open(tmp_path))] == ["prices are still missing"]


def test_files_are_read_again_after_another_source_changed_the_table(tmp_path, desk):
    write_prices(tmp_path, "AAA", [100] * 5 + [90])
    write_prices(tmp_path, "SPY", [100] * 6)
    returns = [measured(tmp_path, **settings).raw_return[0] for settings in ({}, desk, {})]
    assert returns == approx([-0.10, 0.10, -0.10])


def test_each_source_checks_what_is_typed(tmp_path, desk, monkeypatch):
    write_prices(tmp_path, "AAA", [100])
    monkeypatch.chdir(tmp_path)
    settings = [checked_source(typed) for typed in ("Yahoo", "desk:london", "prices")]
    assert settings == ["yahoo", "desk:london", str(tmp_path.resolve() / "prices")]
    assert [is_remote(setting) for setting in settings] == [True, True, False]
    with pytest.raises(InputError, match="does not exist"):
        checked_source("nowhere")
