"""Renames, delistings and sector benchmarks, against calculations by hand. SPY gains 1 a session from 100."""

import pytest

from reflection_assets import DecisionLog, InputError
from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.frame import load_calls
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import refresh_site, run_core
from reflection_assets.reference.actions import actions_of
from tests.support.commands import drop, pick
from tests.support.homes import make_home, random_walk, sessions, table, write_prices

DAYS = sessions("2024-03-04", 200)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def home_with(root, actions, picks, **settings):
    home = make_home(root, reference={"actions": "actions.csv", **settings.pop("reference", {})}, **settings)
    (root / "actions.csv").write_text("ticker,date,action,value\n" + actions)
    write_prices(root, "SPY", [100 + day for day in range(200)])
    drop(home, "picks.csv", picks)
    return home


def results(home):
    run_core(home)
    return table(home.root, "realized_returns").sort_values(["date", "ticker"]).reset_index()


CLOSES = [50 + 2 * day for day in range(20)]
LAYOUTS = {
    "each ticker has its own days": {"FB": CLOSES[:3], "META": [None] * 3 + CLOSES[3:]},
    "the new ticker has them all": {"META": CLOSES},
    "the old ticker has them all": {"FB": CLOSES},
    "a fund had the new ticker before": {"FB": CLOSES[:3], "META": [9, 14, 11, *CLOSES[3:]]},
    "a fund has the old ticker since": {"FB": [None] * 5 + [7] * 15, "META": CLOSES},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_window_across_a_rename_is_one_companys(tmp_path, layout):
    picks = [pick("FB", "Hold", DAYS[0], text="Old name."), pick("META", "Buy", DAYS[4])]
    home = home_with(tmp_path, f"FB,{DAYS[3]},rename,META\n", picks)
    for ticker, closes in LAYOUTS[layout].items():
        write_prices(tmp_path, ticker, closes)
    rows = results(home)
    assert rows.raw_return.tolist() == pytest.approx([60 / 50 - 1, 68 / 58 - 1])
    assert rows.alpha[0] == pytest.approx(0.2 - 0.05)
    assert (
        f"[{DAYS[0]} | FB | Hold | +20.0%"
        in DecisionLog(home).get_past_context("META").partition("cross-ticker")[0]
    )
    calls = load_calls(home).sort("date")
    assert Behaviour(calls).rating_change(calls).to_list() == [None, "upgrade"]


def test_later_splits_and_dividends_of_the_new_ticker_do_not_break_the_join(tmp_path):
    home = home_with(tmp_path, f"FB,{DAYS[3]},rename,META\n", [pick("FB", date=DAYS[0])])
    write_prices(tmp_path, "FB", CLOSES[:3])
    halved = [None] * 3 + [close / 2 for close in CLOSES[3:]]
    adjusted = [close and close * (0.9 if day < 15 else 1) for day, close in enumerate(halved)]
    write_prices(
        tmp_path, "META", halved, adj_close=adjusted, stock_splits=[2 * (day == 12) for day in range(20)]
    )
    assert results(home).raw_return[0] == pytest.approx(0.2)


def test_the_market_at_a_pick_is_read_across_a_rename_that_is_added_later(tmp_path):
    closes = random_walk(1, 200)
    home = home_with(tmp_path, "", [pick("META", date=DAYS[150]), pick("WHOLE", date=DAYS[150])])
    for ticker, own in {"FB": closes[:145], "META": [None] * 145 + closes[145:], "WHOLE": closes}.items():
        write_prices(tmp_path, ticker, own)
    run_core(home)
    assert table(tmp_path, "market_contexts").rsi.isna().sum() == 1
    (tmp_path / "actions.csv").write_text(
        f"Symbol;Effective date;Action;Value\nfb;{DAYS[145]};Renamed;$meta\n"
    )
    run_core(home)
    joined, whole = table(tmp_path, "market_contexts").rsi
    assert joined == pytest.approx(whole)


@pytest.mark.parametrize("payout", [0, 54.2])
def test_a_delisting_ends_open_windows_and_trades_at_the_payout(tmp_path, payout):
    """Its last bar is on day 9, and it is delisted on day 12."""
    picks = [pick("GONE", "Buy", DAYS[0]), pick("GONE", "Sell", DAYS[6]), pick("GONE", "Buy", DAYS[8])]
    home = home_with(tmp_path, f"GONE,{DAYS[12]},delisted,{payout}\n", picks)
    write_prices(tmp_path, "GONE", [50 - day for day in range(10)])
    DecisionLog(home).store_decision("GONE", DAYS[9], "Rating: Buy", entry=41, size=10)

    before = results(Home.open(tmp_path, as_of=DAYS[12]))  # that morning, nobody knew
    assert before.status.tolist() == ["resolved", "pending", "pending", "pending"]
    rows = results(home)
    returns = [45 / 50 - 1, payout / 44 - 1, payout / 42 - 1, payout / 41 - 1]
    assert rows.raw_return.tolist() == pytest.approx(returns)
    assert rows.alpha.tolist() == pytest.approx(
        [
            own - (112 / start - 1 if start > 100 else 0.05)
            for own, start in zip(returns, [100, 106, 108, 109], strict=True)
        ]
    )
    assert rows.exit_date.tolist() == [DAYS[5], *[DAYS[12]] * 3]
    assert rows.won.tolist() == [False, payout == 0, payout > 0, payout > 0]
    assert rows.pnl[3] == pytest.approx(10 * (payout - 41))
    assert rows.return_21d[0] == pytest.approx(payout / 50 - 1)
    refresh_site(home)
    assert len(table(tmp_path, "reflections")) == 4


def test_a_source_whose_stocks_vanish_gets_no_verdict_until_their_ends_are_known(tmp_path):
    picks = [pick("UP", date=day, source="Ann") for day in DAYS[:150:5]]
    picks += [pick("GONE", date=day, source="Ann") for day in DAYS[5:10]]
    home = home_with(tmp_path, "", picks)
    write_prices(tmp_path, "UP", [close * 1.02**day for day, close in enumerate(random_walk(3, 200))])
    write_prices(tmp_path, "GONE", [10] * 10)

    def row():
        run_core(home)
        refresh_site(home)
        return table(tmp_path, "leaderboards").query("dimension == 'source' and own_window").iloc[0]

    assert row()[["leaves_open", "verdict", "calls"]].tolist() == [True, "could be luck", 30]
    with (tmp_path / "actions.csv").open("a") as file:
        file.write(f"GONE,{DAYS[10]},delisted,0\n")
    assert row()[["leaves_open", "calls"]].tolist() == [False, 35]


def test_the_file_of_tickers_gives_each_stock_its_benchmark(tmp_path):
    picks = [pick(ticker) for ticker in ("AAA", "BBB", "CCC")]
    home = home_with(
        tmp_path, "", picks, reference={"tickers": "tickers.csv"}, returns={"benchmarks": {"CCC": "SPY"}}
    )
    for ticker in ("AAA", "BBB", "CCC"):
        write_prices(tmp_path, ticker, CLOSES)
    write_prices(tmp_path, "XLK", [10 + day for day in range(20)])
    (tmp_path / "tickers.csv").write_text("ticker,sector\nAAA,Tech\n")
    assert results(home).benchmark.tolist() == ["SPY"] * 3
    (tmp_path / "tickers.csv").write_text("ticker,sector,Benchmark\nAAA,Tech,xlk\nBBB,Food,\nCCC,Tech,XLK\n")
    rows = results(home)
    assert rows.benchmark.tolist() == ["XLK", "SPY", "SPY"]
    assert rows.alpha.tolist() == pytest.approx([0.2 - 0.5, 0.15, 0.15])


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("SIVB,2023-03-28,delisted,\n", "row 2: a delisting's value"),
        ("SIVB,2023-03-28,delisted,-1\n", "row 2: a delisting's value"),
        ("FB,2022-06-09,rename,\n", "row 2: a rename needs"),
        ("FB,soon,rename,META\n", "row 2: 'soon' is not"),
        ("FB,2022-06-09,split,2\n", "row 2: the action 'split'"),
        ("FB,2022-06-09,rename,META\nMETA,2023-06-09,rename,FB\n", "row 3: the renames lead back"),
        ("FB,2022-06-09,rename,META\nIG,2023-06-09,rename,META\n", "row 3: another ticker becomes META"),
        (
            "FB,2022-06-09,rename,META\nFB,2023-06-09,delisted,0\n",
            "row 3: FB is renamed or delisted in another",
        ),
    ],
)
def test_a_faulty_action_is_refused_by_its_row(tmp_path, rows, fault):
    with pytest.raises(InputError, match=f"actions.csv, {fault}"):
        actions_of(home_with(tmp_path, rows, [pick()]))
