"""Picks that their file no longer holds, and the checks whose advice must work."""

import pytest

from reflection_assets import DecisionLog, InputError
from reflection_assets.decisions.step import update_decisions
from reflection_assets.home import Home, Scope
from reflection_assets.pipeline import checks
from reflection_assets.pipeline.preview import preview_rows
from reflection_assets.pipeline.runs import run_core
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from tests.support import fake_yahoo
from tests.support.commands import column, command, drop, pick, rising_home
from tests.support.homes import make_home, table

OTHERS = [pick("AAPL"), pick("AAPL", date="2024-03-08")]
TYPO = pick("COKE", date="2024-03-11", text="Fizzy.")
MENDED = pick("MSFT", date="2024-03-11", text="Fizzy.")


def tickers(home):
    run_core(home)
    return sorted(set(column(home, "ticker").values()))


@pytest.mark.parametrize(
    ("others", "name", "rows"),
    [
        (OTHERS, "picks.csv", [MENDED]),
        (OTHERS, "picks.csv", []),
        (OTHERS, "picks.csv", [MENDED | {"text": "Cloudy.", "date": "2024-03-06"}]),
        (OTHERS, "renamed.csv", [MENDED | {"text": "Cloudy."}]),
        ([], "picks.csv", [MENDED | {"text": "Cloudy."}]),
        ([], "renamed.csv", [MENDED]),
    ],
)
def test_a_pick_that_never_had_prices_leaves_with_its_row(tmp_path, others, name, rows):
    home = rising_home(tmp_path)
    file = drop(home, "picks.csv", [*others, TYPO])
    assert "COKE" in tickers(home)
    file.unlink()
    drop(home, name, [*rows, *others])
    assert tickers(home) == sorted({row["ticker"] for row in (*others, *rows)})
    assert not checks.overdue_picks(home).faults and not checks.vanished_picks(home).faults


def test_it_stays_when_its_file_is_archived_or_holds_another_days_picks(tmp_path):
    home = rising_home(tmp_path)
    file = drop(home, "today.csv", [pick("AAPL", date="2024-03-11"), TYPO])
    run_core(home)
    drop(home, "today.csv", [pick("NVDA", date="2024-03-12")])
    assert "COKE" in tickers(home)
    file.unlink()
    assert "COKE" in tickers(home)
    assert "is gone" in checks.overdue_picks(home).message


@pytest.mark.parametrize("choice", ["remove", "keep", "put back"])
def test_a_priced_pick_that_vanishes_is_named_and_waits_for_the_user(tmp_path, choice):
    home = rising_home(tmp_path)
    rows = [pick("NVDA", date="2024-03-05"), *OTHERS]
    drop(home, "picks.csv", rows)
    run_core(home)
    drop(home, "picks.csv", OTHERS)
    assert "NVDA" in tickers(home)
    assert "2024-03-05:NVDA, from data/inbox/picks.csv" in checks.vanished_picks(home).message
    if choice == "put back":
        drop(home, "picks.csv", rows)
    else:
        update_decisions(home, vanished=choice)
    assert ("NVDA" in tickers(home)) == (choice != "remove")
    assert not checks.vanished_picks(home).faults
    assert bool(list(tmp_path.glob("data/removed/*/picks.parquet"))) == (choice == "remove")


@pytest.mark.parametrize(
    "stated", [{}, {"entry": 100, "size": 1, "exit_date": "2024-03-11", "exit_price": 110}]
)
def test_a_benchmark_without_prices_is_blamed_and_not_the_pick(tmp_path, stated):
    home = rising_home(tmp_path, returns={"benchmark": "QQQ"})
    drop(home, "picks.csv", [pick(**stated), pick("AAPL", **stated)])
    run_core(home)
    assert "QQQ has no prices, which leaves 2 calls" in (said := checks.benchmark_prices(home).message)
    assert "set returns.benchmark in" in said and not checks.overdue_picks(home).faults
    home = rising_home(tmp_path)
    run_core(home)
    assert not checks.benchmark_prices(home).faults


def test_a_ticker_that_a_narrowed_run_left_out_is_not_fetched_yet(tmp_path, monkeypatch):
    yahoo = fake_yahoo.serving(monkeypatch)
    yahoo.bodies = {name: fake_yahoo.chart(name, [100] * 20) for name in ("NVDA", "SPY")}
    home = make_home(tmp_path, prices={"source": "yahoo"})
    drop(home, "picks.csv", [pick("NVDA"), pick("NKE")])
    run_core(home, scope=Scope(("NVDA",)))
    assert column(home, "reason", "realized_returns")["2024-03-04:NKE"] == "not fetched yet"
    run_core(home)
    assert column(home, "reason", "realized_returns")["2024-03-04:NKE"] == "no prices"


@pytest.mark.parametrize("headers", ["Date,Close", "date,ticker,close"])
def test_a_price_file_in_the_inbox_is_sent_to_its_setting(tmp_path, headers):
    home = make_home(tmp_path)
    cells = {"date": "2024-03-04", "ticker": "NVDA", "close": 100}
    drop(home, "NVDA.csv", [{name: cells[name.lower()] for name in headers.split(",")}])
    update_decisions(home)
    assert "prices.source" in checks.rejected_rows(home).message


def test_a_preview_reaches_back_over_the_years_and_spells_lists_out(tmp_path):
    home = make_home(tmp_path)
    for year in (2021, 2022, 2024):
        DecisionLog(home).store_decision("NVDA", f"{year}-03-04", "Rating: Buy", lessons_shown=["L-1", "L-2"])
    update_decisions(home)
    rows = preview_rows(home, DECISION_ENTRIES)
    assert [(row["date"][:4], row["lessons_shown"]) for row in rows] == [
        (year, "L-1; L-2") for year in ("2024", "2022", "2021")
    ]


@pytest.mark.parametrize(
    ("place", "fault"),
    [
        ("https://fund.example/tech", "not https://"),
        ("s3://key:hunter2@fund/tech", "Credentials belong in the environment"),
        ("az://fund/tech?sig=hunter2", "Credentials belong in the environment"),
        ("s3://", "s3://bucket/path"),
    ],
)
def test_a_url_is_never_taken_for_a_folder(tmp_path, monkeypatch, place, fault):
    monkeypatch.chdir(tmp_path)
    said = command(place, "init", expect=2).err
    assert fault in said and "hunter2" not in said and not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="named by a URL outside the home"):
        Home.open(tmp_path).path("s3://elsewhere/prices")


def test_removing_the_vanished_spares_a_pick_that_moved_or_came_back_beside_a_faulty_row(tmp_path):
    home = rising_home(tmp_path)
    moved, returned = pick("NVDA", date="2024-03-05"), pick("NVDA", date="2024-03-05", source="Ann")
    drop(home, "a.csv", [moved, returned, *OTHERS])
    run_core(home)
    drop(home, "a.csv", OTHERS)
    drop(home, "b.csv", [moved])
    run_core(home)
    drop(home, "a.csv", [returned, *OTHERS, pick(date="soon")])
    update_decisions(home, vanished="remove")
    assert len(table(tmp_path, "decision_entries")) == 2 + len(OTHERS)
    assert not checks.vanished_picks(home).faults
