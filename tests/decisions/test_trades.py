"""Trades from journals, the API and the command line: from the import to the report."""

import json
import zipfile

import pandas as pd
import pytest

from reflection_assets import DecisionLog, InputError, ReviewAgent
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import column, command, rising_home
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables, make_home, stored_bytes, table, write_picks, write_prices


def trade(opened="2024-03-05 10:00", closed="2024-03-05 11:00", entry=100, exit=102, **columns):
    row = {"Entry Time": opened, "Exit Time": closed, "Symbol": "NVDA", "Side": "Long"}
    return row | {"Entry Price": entry, "Exit Price": exit, "Quantity": 10, "Fees": 1} | columns


def imported(home, rows, name="trades.csv"):
    run_core(home, [write_picks(home.root / name, rows)])
    return table(home.root, "realized_returns")


DAY = [
    trade(Stop=99),
    trade("2024-03-05 12:00", "2024-03-05 12:30", 102, 102.05),
    trade("2024-03-05 13:00", "2024-03-05 14:00", 103, 101, Side="Short"),
]


def test_each_trade_of_a_day_gets_its_own_result_without_prices(tmp_path):
    results = imported(make_home(tmp_path), DAY)

    assert results["pnl"].tolist() == pytest.approx([19, -0.5, 19])
    assert results["won"].tolist() == [True, False, True]
    assert results["r_multiple"][0] == pytest.approx(1.9)
    assert results["alpha"].isna().all()
    assert results["known_at"][0] == pd.Timestamp("2024-03-05 16:00", tz="UTC")
    texts = table(tmp_path, "reflections")["text"]
    assert "+2.0% within one session, for a P&L of +19.00 USD (+1.9R)" in texts[0]
    assert "lost after fees" in texts[1]
    assert not texts.str.contains("alpha|nan|None").any()


def test_overlapping_exports_in_another_order_store_each_trade_once(tmp_path):
    whole, cut = make_home(tmp_path / "whole"), make_home(tmp_path / "cut")
    imported(whole, DAY)
    imported(cut, DAY[:0:-1], "later.csv")
    imported(cut, DAY[:2], "earlier.csv")

    assert_same_tables(whole.root, cut.root, "decision_entries", "realized_returns", "reflections")


def test_setting_the_time_zone_afterwards_stores_no_trade_twice(tmp_path):
    imported(make_home(tmp_path), DAY)
    results = imported(make_home(tmp_path, imports={"timezone": "UTC"}), DAY)
    assert results["known_at"].dt.strftime("%H:%M").tolist() == ["11:00", "12:30", "14:00"]


def test_the_open_rest_of_a_part_exit_is_not_dropped_in_silence(tmp_path):
    imported(make_home(tmp_path), [trade(Quantity=4), trade(closed=None, exit=None, Quantity=6)])
    assert "another size" in table(tmp_path, "rejected_rows")["cause"].item()


def test_a_typed_exit_follows_a_corrected_entry_and_a_listed_split(tmp_path):
    home = make_home(tmp_path)
    write_prices(tmp_path, "NVDA", [100, 101, 102], stock_splits=[0, 10, 0])
    write_prices(tmp_path, "SPY", [100] * 3)
    add = ["add", "NVDA", "Buy", "Why.", "--date", "2024-03-04", "--size", 1, "--trade-id", 7, "--entry"]
    command(tmp_path, *add, 1000)
    assert "P&L +20.00" in command(tmp_path, "close", "NVDA", 102, "--exit-date", "2024-03-06").out
    command(tmp_path, *add, 1010, "--replace")
    assert list(column(home, "pnl", "realized_returns").values()) == [pytest.approx(10)]


@pytest.mark.parametrize(("exit_price", "warns"), [(102, True), (1020, False)])
def test_a_typed_exit_that_may_be_a_split_says_that_prices_are_missing(tmp_path, exit_price, warns):
    make_home(tmp_path)
    command(tmp_path, "add", "GE", "Buy", "A pick.", "--date", "2024-03-04")
    command(tmp_path, "add", "NVDA", "Buy", "Why.", "--date", "2024-03-04", "--size", 1, "--entry", 1000)
    done = command(tmp_path, "close", "NVDA", exit_price, "--exit-date", "2024-03-06")
    assert f"P&L {exit_price - 1000:+.2f}" in done.out
    assert ("cannot be told from a split" in done.out + done.err) == warns


def test_a_trade_inside_one_session_has_no_alpha_even_with_prices(tmp_path):
    rows = [trade(), trade("2024-03-05 12:00", "2024-03-08 12:00", 102, 108)]
    results = imported(rising_home(tmp_path), rows)

    assert results["alpha"].isna().tolist() == [True, False]
    assert results["alpha"][1] == pytest.approx(108 / 102 - 104 / 101)


def test_an_alpha_is_not_shown_before_the_benchmark_has_closed(tmp_path):
    home = rising_home(tmp_path)
    imported(home, [trade("2024-03-05 12:00", "2024-03-08 12:00", 102, 108)])
    log = DecisionLog(home)

    assert log.get_past_context("NVDA", as_of="2024-03-08T16:59Z") == ""
    assert "+5.9% | n/a" in log.get_past_context("NVDA", as_of="2024-03-08T17:00Z")
    assert "+2.9%" not in log.get_past_context("NVDA", as_of="2024-03-08T17:00Z")
    assert "+5.9% | +2.9%" in log.get_past_context("NVDA", as_of="2024-03-09")


def test_best_and_worst_moves_follow_the_side(tmp_path):
    home = rising_home(tmp_path)
    closes = [100] * 8
    write_prices(tmp_path, "GE", closes, high=[100, 101, 107, *closes[3:]], low=[100, 96, 99, *closes[3:]])
    rows = [
        {"date": "2024-03-04", "ticker": "GE", "rating": side, "source": side} for side in ("Buy", "Sell")
    ]
    results = imported(home, rows)

    assert results["worst_move"].tolist() == pytest.approx([-0.04, -0.07])
    assert results["best_move"].tolist() == pytest.approx([0.07, 0.04])


def test_an_open_trade_waits_until_a_later_export_closes_it(tmp_path):
    home = rising_home(tmp_path)
    waiting = imported(home, [trade(closed=None, exit=None)], "monday.csv")
    closed = imported(home, [trade()], "tuesday.csv")

    assert waiting["reason"].tolist() == ["trade still open"]
    assert closed["decision_id"].tolist() == waiting["decision_id"].tolist()
    assert closed["pnl"].tolist() == [19]


@pytest.mark.slow
def test_currencies_are_never_added_and_a_coin_is_no_stock(tmp_path):
    make_home(tmp_path, review_agent={"weekly_reflection_enabled": True})
    rows = [trade(), trade(Symbol="ETH/USDT", exit=97), trade(Symbol="SAP.DE")]
    done = command(tmp_path, "run", write_picks(tmp_path / "trades.csv", rows), "--as-of", "2024-03-12")

    totals = "+19.00 EUR and +19.00 USD and -31.00 USDT"
    report = (tmp_path / "logs/weekly_reflection/2024-03-04.md").read_text()
    assert totals in done.out
    assert f"a P&L of {totals}" in report
    assert "the coin moved -3.0%" in report
    assert "alpha" not in report.lower()


def test_a_faulty_row_is_named_and_the_others_go_on(tmp_path):
    results = imported(make_home(tmp_path), [DAY[0], trade("2024-03-05 12:00", "2024-03-04 09:00"), DAY[2]])

    (rejected,) = table(tmp_path, "rejected_rows").to_dict("records")
    assert (rejected["file"], rejected["row"]) == ("trades.csv", 3)
    assert "before" in rejected["cause"]
    assert len(results) == 2


@pytest.mark.slow
def test_add_and_close_on_the_command_line(tmp_path):
    make_home(tmp_path)
    for number, entry in (("7", 100), ("8", 101)):
        words = (
            f"add BTC-USD Buy --date 2024-03-05T10:00Z --entry {entry} --size 2 --stop 95 --trade-id {number}"
        )
        command(tmp_path, *words.split(), "--field", "setup=breakout")

    unclear = command(tmp_path, "close", "BTC-USD", "110", expect=None)
    words = "close BTC-USD 110 --trade-id 7 --fees 1 --exit-date 2024-03-05T15:00Z"
    done = command(tmp_path, *words.split())
    command(tmp_path, "run")

    assert unclear.code
    assert "trade" in unclear.err
    assert "P&L +19.00 USD, +1.9R" in done.out
    assert table(tmp_path, "realized_returns")["status"].tolist() == ["resolved", "pending"]
    assert json.loads(table(tmp_path, "decision_entries")["extra"][0]) == {"setup": "breakout"}
    assert "| +10.0% | n/a |" in (tmp_path / "data/reflections/decision_log.md").read_text()


def test_a_pick_logs_once_a_day_and_a_trade_once_per_id(tmp_path):
    home = rising_home(tmp_path)
    log = DecisionLog(home)
    for _ in range(2):
        log.store_decision("NVDA", "2024-03-05", "Rating: Buy")
        for number in (1, 2):
            log.store_decision("NVDA", "2024-03-05", "Rating: Buy", trade_id=number, entry=100, size=5)
    ReviewAgent(home).record_close("NVDA", "2024-03-05", "2024-03-06", 100, 90, trade_id=2, fees=2)
    run_core(home)

    profits = column(home, "pnl", "realized_returns")
    assert list(profits) == ["2024-03-05:NVDA", "2024-03-05:NVDA#1", "2024-03-05:NVDA#2"]
    assert profits["2024-03-05:NVDA#2"] == -52
    with pytest.raises(InputError):
        ReviewAgent(home).record_close("NVDA", "2024-03-05", "2024-03-06", 100, 90, trade_id=3)


def test_an_export_of_trades_reads_back_the_same(tmp_path):
    first, second = make_home(tmp_path / "first"), make_home(tmp_path / "second")
    imported(first, [row | {"Mood": "calm"} for row in DAY])
    command(first.root, "export", tmp_path / "all.csv")
    run_core(second, [tmp_path / "all.csv"])

    assert_same_tables(first.root, second.root, "decision_entries", "realized_returns")


@pytest.mark.slow
def test_removed_trades_come_back_from_their_backup(tmp_path):
    home = make_home(tmp_path)
    before = imported(home, DAY)
    backup = command(tmp_path, "remove", "NVDA").out.split()[-1]
    assert table(tmp_path, "decision_entries").empty
    command(tmp_path, "run", backup)

    pd.testing.assert_frame_equal(table(tmp_path, "realized_returns"), before)


def test_a_zipped_backtest_keeps_freqtrades_own_profit(tmp_path):
    short = {"pair": "ETH/USDT:USDT", "is_short": True, "amount": 2, "open_rate": 100, "close_rate": 90}
    times = {"open_date": "2024-03-05 10:00:00+00:00", "close_date": "2024-03-05 12:00:00+00:00"}
    backtest = {"strategy": {"Dips": {"trades": [short | times | {"profit_abs": 19.25, "enter_tag": "dip"}]}}}
    with zipfile.ZipFile(tmp_path / "result.zip", "w") as archive:
        archive.writestr("result_config.json", "{}")
        archive.writestr("result.json", json.dumps(backtest))
    run_core(make_home(tmp_path), [tmp_path / "result.zip"])

    (result,) = table(tmp_path, "realized_returns").to_dict("records")
    assert (result["rating"], result["source"], result["pnl"], result["currency"]) == (
        "Sell",
        "Dips",
        19.25,
        "USDT",
    )


def test_the_real_backtest_and_database(tmp_path, real_data):
    backtest, bot = make_home(tmp_path / "backtest"), make_home(tmp_path / "bot")
    run_core(backtest, [real_data / "trades/freqtrade_backtest.json"])
    run_core(bot, [real_data / "trades/freqtrade_dryrun.sqlite"])
    stored = stored_bytes(bot.root)
    run_core(bot, [real_data / "trades/freqtrade_dryrun.sqlite"])

    results = table(backtest.root, "realized_returns")
    assert (results["won"].count(), results["won"].sum(), round(results["pnl"].sum(), 2)) == (
        4067,
        2346,
        313.51,
    )
    results = table(bot.root, "realized_returns")
    assert (len(results), results["won"].count(), round(results["pnl"].sum(), 4)) == (77, 76, -0.2532)
    assert stored_bytes(bot.root) == stored


def test_a_model_reflects_once_on_a_trade_that_has_no_alpha(tmp_path, monkeypatch):
    home = make_home(tmp_path)
    with serving(monkeypatch) as claude:
        for _ in range(2):
            imported(home, [trade(Notes="Breakout on volume.", Stop=99)])
    (request,) = claude.requests
    prompt = request["messages"][0]["content"]
    assert all(fact in prompt for fact in ("+2.0%", "+19.00 USD", "Breakout on volume."))
    assert table(tmp_path, "reflections")["author"].tolist() == ["claude-haiku-4-5"]
