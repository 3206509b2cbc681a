"""Ledgers of fills become trades, first in first out."""

import numpy as np
import pandas as pd
import pytest

from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.decisions.step import update_decisions
from tests.support.commands import command
from tests.support.homes import assert_same_tables, make_home, table, write_picks
from tests.support.steps import update_returns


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
    trades = trades_of(make_home(tmp_path, imports={"shorts": True}), ledger)

    assert trades["text"].tolist() == ["first", "second", "reverse"]
    assert trades["exit_note"].tolist()[:2] == ["trim\n\nreverse", "reverse"]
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


DAY = 24 * 60
OLDER = [fill(0, "sell", 10, 110), fill(DAY, "buy", 5, 100), fill(2 * DAY, "sell", 5, 104)]


@pytest.mark.parametrize(
    ("ledger", "shorts", "pnl", "set_aside"),
    [
        ([fill(0, "sell", 10, 110), fill(DAY, "buy", 10, 100)], None, [100], 0),
        ([fill(0, "sell", 10, 110), fill(DAY, "buy", 10, 100)], False, [], 1),
        ([fill(0, "sell short", 10, 110), fill(DAY, "buy", 10, 100)], False, [100], 0),
        ([fill(0, "sell", 10, 110), fill(1, "buy", 12, 100)], None, [100], 0),
        ([fill(0, "sell", 10, 110), fill(DAY, "buy", 12, 100)], None, [], 1),
        (OLDER, None, [20], 1),
        ([*OLDER[:2], fill(2 * DAY, "buy", 6, 100)], True, [100], 0),
    ],
    ids=["flat", "forbidden", "marked", "the same day", "another day", "an older position", "allowed"],
)
def test_when_a_sale_from_flat_opens_a_short(tmp_path, ledger, shorts, pnl, set_aside):
    trades = trades_of(make_home(tmp_path, imports={"shorts": shorts}), ledger)
    assert trades["pnl"].dropna().tolist() == pnl
    assert (table(tmp_path, "fills")["status"] == "set aside").sum() == set_aside


def test_a_short_that_one_export_showed_outlasts_the_next(tmp_path):
    exports = [[fill(0, "sell", 10, 110), fill(DAY, "buy", 10, 100)], [fill(2 * DAY, "buy", 3, 100)]]
    assert trades_of(make_home(tmp_path), *exports)["pnl"].dropna().tolist() == [100]


def test_the_setting_for_shorts_needs_no_new_import(tmp_path):
    trades_of(make_home(tmp_path), [fill(0, "sell", 10, 110)])
    update_decisions(home := make_home(tmp_path, imports={"shorts": True}))
    assert (measured(home)["rating"].tolist(), len(open_rejections(home))) == (["Sell"], 0)


@pytest.mark.slow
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


ROUND_TRIP = [fill(0, "buy", 10, 100), fill(1, "sell", 10, 110)]


def imported_again(home, rows, **options):
    """Under one name, as a user who edits or overwrites the file."""
    update_decisions(home, [write_picks(home.root / "fills.csv", rows)], **options)
    return measured(home)["pnl"].astype(object).fillna("open").tolist()


@pytest.mark.parametrize("typo", [{"price": 11}, {"quantity": 100}, {"side": "buy"}, {"account": "b"}])
@pytest.mark.slow
def test_a_corrected_fill_waits_and_then_replaces_its_old_self(tmp_path, typo):
    home = make_home(tmp_path)
    mended = [row | {"account": "a"} for row in ROUND_TRIP]
    before = imported_again(home, [mended[0], mended[1] | typo])
    assert imported_again(home, mended) == before
    (waiting,) = [row for row in open_rejections(home).to_pylist() if "--replace" in row["cause"]]
    assert (waiting["row"], f"another {next(iter(typo))};" in waiting["cause"]) == (3, True)
    assert imported_again(home, mended, replace=True) == [100]
    assert (len(open_rejections(home)), len(table(tmp_path, "fills"))) == (0, 2)


@pytest.mark.parametrize("later", [7, 24 * 60])
def test_a_file_that_is_overwritten_with_like_fills_loses_none(tmp_path, later):
    home = make_home(tmp_path)
    imported_again(home, ROUND_TRIP)
    assert imported_again(home, [fill(later, "buy", 10, 100), fill(later + 1, "sell", 10, 110)]) == [100, 100]


def test_setting_the_time_zone_afterwards_moves_the_trades(tmp_path):
    ledger = [row | {"time": row["time"].tz_localize(None)} for row in ROUND_TRIP]
    imported_again(make_home(tmp_path), ledger)
    assert imported_again(make_home(tmp_path, imports={"timezone": "UTC"}), ledger) == [100]
    assert table(tmp_path, "decision_entries")["time"].item() == ROUND_TRIP[0]["time"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_export_with_more_columns_holds_the_same_fills(tmp_path, order):
    richer = [
        row | {"order id": place, "commission": 60, "notes": "Why."} for place, row in enumerate(ROUND_TRIP)
    ]
    trades = trades_of(make_home(tmp_path), *[ROUND_TRIP, richer][::order])
    assert trades[["pnl", "text"]].values.tolist() == [[-20, "Why."]]


@pytest.mark.parametrize(
    "costs",
    [
        {"Comm/Fee": [-3.5, 0.5]},
        {"Commission": [-1, -1], "Fees": [0, 1]},
        {"Fees & Comm": ["$1.50", "$1.50"]},
        {"Commission": [0.5, 0.5], "SEC Fee": [None, 1], "Exchange Fees": [0.5, 0.5]},
        {"Total Fees": [1, 2], "Commission": [1, 1]},
    ],
)
def test_costs_come_to_the_same_however_they_are_written(tmp_path, costs):
    ledger = pd.DataFrame(ROUND_TRIP).assign(**costs).to_dict("records")
    assert trades_of(make_home(tmp_path), ledger)["pnl"].tolist() == [97]


@pytest.mark.parametrize(
    "columns",
    [
        {"status": ["Filled", "Cancelled", "Filled"]},
        {"quantity": [50, 10, 10], "Filled Qty": [10, 0, 10], "status": ["Cancelled", "Cancelled", "Filled"]},
    ],
)
def test_only_what_was_filled_counts(tmp_path, columns, caplog):
    caplog.set_level("INFO")
    ledger = pd.DataFrame([ROUND_TRIP[0], fill(0.5, "sell", 10, 150), ROUND_TRIP[1]]).assign(**columns)
    assert trades_of(make_home(tmp_path), ledger.to_dict("records"))["pnl"].tolist() == [100]
    assert "Skipped 1 row of orders that were not filled" in caplog.text


def test_long_beside_buy_and_sell_is_the_positions_side(tmp_path):
    ledger = pd.DataFrame(ROUND_TRIP).rename(columns={"side": "Buy/Sell"}).assign(Direction="Long")
    assert trades_of(make_home(tmp_path), ledger.to_dict("records"))["pnl"].tolist() == [100]


@pytest.mark.parametrize(("sold", "pnl"), [(9.99, 98.9), (10, 99)])
def test_a_fee_in_the_coin_leaves_less_to_sell_unless_the_file_sells_it_all(tmp_path, sold, pnl):
    ledger = pd.DataFrame(ROUND_TRIP).assign(ticker="ETH/USDT", quantity=[10, sold], fee=[0.01, 0])
    ledger = ledger.assign(**{"Fee Coin": ["ETH", "USDT"]}).to_dict("records")
    assert trades_of(make_home(tmp_path), ledger)["pnl"].tolist() == [pytest.approx(pnl)]


def test_the_ledgers_exit_wins_over_a_typed_one_and_a_part_exit_needs_the_ledger(tmp_path):
    home = make_home(tmp_path)
    trades_of(
        home,
        [
            fill(0, "buy", 10, 100),
            fill(0, "buy", 10, 100, ticker="AMD"),
            fill(1, "sell", 6, 90, ticker="AMD"),
        ],
    )
    assert "partly closed" in command(tmp_path, "close", "AMD", 110, expect=2).err
    assert "+100.00" in command(tmp_path, "close", "NVDA", 110, "--exit-date", "2024-03-06").out
    assert trades_of(home, [fill(2, "sell", 10, 105)])["pnl"].dropna().tolist() == [50]


def test_a_fill_that_closes_a_removed_trade_is_named(tmp_path, caplog):
    home = make_home(tmp_path)
    trades_of(home, [fill(0, "sell short", 10, 110)])
    command(tmp_path, "remove", "NVDA")
    trades_of(home, [fill(1, "buy", 10, 100)])
    assert "1 fill closed a trade that was removed" in caplog.text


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
@pytest.mark.slow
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
