"""Ledgers of fills become trades, first in first out."""

import numpy as np
import pandas as pd
import pytest

from reflection_assets.decisions.step import update_decisions
from reflection_assets.outcomes.returns.step import update_returns
from tests.support.commands import command
from tests.support.homes import assert_same_tables, make_home, table, write_picks


def fill(minute, side, quantity, price, **columns):
    time = pd.Timestamp("2024-03-05 15:00Z") + pd.Timedelta(minutes=minute)
    return {"time": time, "ticker": "NVDA", "side": side, "quantity": quantity, "price": price} | columns


def trades_of(home, *ledgers):
    for rows in ledgers:
        update_decisions(home, [write_picks(home.root / f"fills-{len(list(home.root.iterdir()))}.csv", rows)])
    return measured(home)


def measured(home):
    update_returns(home)
    results = table(home.root, "realized_returns")[["decision_id", "pnl", "status"]]
    return table(home.root, "decision_entries").merge(results).sort_values("time", ignore_index=True)


def test_each_opening_order_keeps_its_text_and_exits_at_the_mean_of_its_closes(tmp_path):
    ledger = [
        fill(0, "buy", 10, 100, notes="first"),
        fill(1, "buy", 10, 110, notes="second"),
        fill(2, "sell", 5, 120, notes="trim"),
        fill(3, "sell", 25, 130, notes="reverse"),
    ]
    trades = trades_of(make_home(tmp_path), ledger)

    assert trades["text"].tolist() == ["first", "second", "reverse"]
    assert trades["rating"].tolist() == ["Buy", "Buy", "Sell"]
    assert trades["size"].tolist() == [10, 10, 10]
    assert trades["exit_price"].tolist()[:2] == [125, 130]
    assert trades["status"].tolist() == ["resolved", "resolved", "pending"]


def test_part_fills_of_one_order_are_one_trade_and_accounts_do_not_mix(tmp_path):
    ledger = [
        fill(0, "buy", 4, 100, order_id=1, account="a"),
        fill(1, "buy", 6, 105, order_id=1, account="a"),
        fill(2, "buy", 10, 90, order_id=2, account="b"),
        fill(3, "sell", 10, 110, order_id=3, account="b"),
    ]
    trades = trades_of(make_home(tmp_path), ledger)

    assert trades[["entry", "size", "status"]].values.tolist() == [[103, 10, "pending"], [90, 10, "resolved"]]


def test_a_close_without_its_opening_is_set_aside_until_the_earlier_export_comes(tmp_path):
    home = make_home(tmp_path)
    trades_of(home, [fill(5, "sell to close", 10, 110), fill(6, "buy to open", 1, 100)])
    (aside,) = table(tmp_path, "rejected_rows").to_dict("records")
    trades = trades_of(home, [fill(0, "buy to open", 10, 100)])

    assert aside["row"] == 2
    assert "opening fills are missing" in aside["cause"]
    assert trades["pnl"][0] == 100
    assert set(table(tmp_path, "fills")["status"]) == {"trade", "open"}


def test_a_sale_from_flat_opens_a_short_and_the_run_says_so(tmp_path):
    make_home(tmp_path)
    ledger = write_picks(tmp_path / "fills.csv", [fill(0, "sell", 10, 110), fill(1, "buy", 10, 100)])
    done = command(tmp_path, "run", ledger)

    assert "1 sale opened a short" in done.err
    assert "+100.00 USD" in done.out


def test_a_removed_ledger_comes_back_from_its_backup(tmp_path):
    home = make_home(tmp_path)
    ledger = [fill(0, "buy", 10, 100, mood="calm"), fill(1, "sell", 10, 110), fill(2, "buy", 1, 100)]
    before = trades_of(home, ledger)
    (file,) = tmp_path.glob("fills-*.csv")
    backup = command(tmp_path, "remove", "--file", file).out.split()[-1]
    assert table(tmp_path, "decision_entries").empty
    command(tmp_path, "run", backup)

    same = ["decision_id", "size", "extra", "pnl"]
    pd.testing.assert_frame_equal(measured(home)[same], before[same])


def test_removing_one_trade_moves_no_other(tmp_path):
    home = make_home(tmp_path)
    day = 24 * 60
    ledger = [
        fill(0, "buy", 1, 100),
        fill(day, "buy", 1, 110),
        fill(day + 1, "sell", 1, 120),
        fill(day + 2, "sell", 1, 140),
    ]
    trades_of(home, ledger)
    command(tmp_path, "remove", "NVDA", "--date", "2024-03-05")

    assert trades_of(home, [fill(day + 3, "buy", 1, 100)])["pnl"].dropna().tolist() == [30]


def flat_ledger(random):
    """Scales in and out, reverses, and has fills that share a moment."""
    fills = []
    for ticker in ("NVDA", "BTC-USD"):
        units = np.round(random.choice([-1, 1], 12) * random.uniform(0.1, 9, 12), int(random.integers(1, 5)))
        units = np.append(units, -round(units.sum(), 6))
        minutes = np.cumsum(random.choice([0, 1, 700], len(units)))
        for minute, size in zip(minutes, units[units != 0], strict=False):
            price, fee = round(random.uniform(90, 110), 2), round(random.uniform(0, 2), 2)
            fills.append(
                fill(minute, "buy" if size > 0 else "sell", abs(size), price, fee=fee, ticker=ticker)
            )
    return sorted(fills, key=lambda row: row["time"])


def cash_flow(fills):
    fills = pd.DataFrame(fills)
    received = fills["quantity"] * fills["price"] * np.where(fills["side"] == "sell", 1, -1)
    return (received - fills["fee"]).sum()


@pytest.mark.parametrize("seed", range(12))
def test_a_flat_ledger_makes_its_cash_flow_in_any_order_and_any_overlapping_cuts(tmp_path, seed):
    random = np.random.default_rng(seed)
    ledger = flat_ledger(random)
    first, second = sorted(random.integers(1, len(ledger), 2))
    exports = [ledger[: first + 3], ledger[first : second + 3], ledger[second:]]
    shuffled = [list(random.permutation(exports[place])) for place in random.permutation(3)]
    whole = make_home(tmp_path / "whole")
    cut = make_home(tmp_path / "cut", imports={"kind": "fills"})
    trades_of(whole, ledger)
    trades = trades_of(cut, *shuffled)

    assert set(trades["status"]) == {"resolved"}
    assert trades["pnl"].sum() == pytest.approx(cash_flow(ledger), abs=1e-6)
    assert_same_tables(whole.root, cut.root, "decision_entries", "realized_returns")


def real_ledger(root, path, **imports):
    home = make_home(root, imports=imports)
    update_decisions(home, [path])
    trades = measured(home)
    own = pd.read_csv(path).rename(lambda place: place + 2)
    fills = table(root, "fills").join(own.add_prefix("own "), on="origin_row")
    assert len(fills) == len(own)
    assert (fills["decision_id"].notna() | (fills["status"] == "set aside")).all()
    return trades, fills


def ended_flat(fills, book):
    return fills.groupby(book).filter(lambda own: (own["status"] == "trade").all())


def test_hyperliquid_agrees_with_its_own_profits(tmp_path, real_data):
    settings = {"columns": {"time": "Timestamp IST"}, "timezone": "Asia/Kolkata"}
    trades, fills = real_ledger(tmp_path, real_data / "trades/hyperliquid_fills.csv", **settings)

    book = ["account", "ticker"]
    flat = ended_flat(fills, book)
    theirs = (flat["own Closed PnL"] - flat["own Fee"]).groupby([flat[name] for name in book]).sum()
    ours = trades.groupby(book)["pnl"].sum()[theirs.index]
    assert len(theirs) == 29
    assert ours.tolist() == pytest.approx(theirs.tolist(), rel=0.0003, abs=0.05)


def test_the_llm_lab_agrees_with_its_cash_flow(tmp_path, real_data):
    trades, fills = real_ledger(tmp_path, real_data / "trades/llm_lab_fills.csv")

    book = ["source", "ticker"]
    flat = ended_flat(fills, book)
    received = flat["own shares"] * flat["own fill_price"] * np.where(flat["own side"] == "SELL", 1, -1)
    theirs = received.groupby([flat[name] for name in book]).sum()
    assert len(theirs) >= 50
    assert trades.groupby(book)["pnl"].sum()[theirs.index].tolist() == pytest.approx(
        theirs.tolist(), abs=1e-4
    )
