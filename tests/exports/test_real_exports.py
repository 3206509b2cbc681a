"""Real brokers' files give the totals that they state, or that were computed from them apart."""

import pandas as pd
import pytest

from reflection_assets.decisions.imported_files import own_formats
from reflection_assets.decisions.imports.picks import read_picks
from reflection_assets.decisions.rejections import faulty_files
from reflection_assets.decisions.step import update_decisions
from tests.support.exports import trades
from tests.support.homes import make_home, table

# The closed trades, those without a result, and the P&L.
ANSWERS = {
    "mt4_statement.htm": (1761, 22, {"JPY": -348_604}),
    "webull.csv": (462, 30, {"USD": 1583.30}),
    "ibkr_activity.csv": (6, 0, {"SEK": 9254.23, "USD": -90.46}),
    "ibkr_flex.csv": (0, 8, {}),
    "ibkr_flex.xml": (0, 2, {}),
    "fidelity.csv": (0, 4, {}),
    "trading212.csv": (0, 3, {}),
    "tradovate_position_history.csv": (5, 0, {"USD": -218}),
    "tos_statement.csv": (5, 0, {"USD": 18.03}),
    "tradezero.csv": (5, 0, {"USD": 33.76}),
    "ninjatrader_executions.csv": (16, 0, {"USD": 5265}),
    "ninjatrader_performance.csv": (2, 0, {"USD": 78.40}),
    "topstep.csv": (2, 0, {"USD": 78.40}),
    "tradovate_performance.csv": (2, 0, {"USD": 82}),
    "ftmo.csv": (2, 0, {"USD": 30}),
    "coinbase_pro.csv": (1, 1, {"EUR": -1.24}),
    "tradingview.csv": (1807, 1, {"USD": 0.01}),
    "zerodha.csv": (0, 1, {}),
}


def run(root, path):
    update_decisions(home := make_home(root), [path])
    assert faulty_files(home) == []
    return trades(home)


@pytest.mark.parametrize("name", ANSWERS)
def test_the_totals(tmp_path, real_data, name):
    results = run(tmp_path, real_data / "exports" / name)
    closed = results["pnl"].count()
    pnl = results.groupby("currency")["pnl"].sum().round(2).to_dict()
    assert (closed, len(results) - closed, pnl) == ANSWERS[name]


def test_robinhoods_contracts_make_their_cash_flow(tmp_path, real_data):
    path = real_data / "exports/robinhood.csv"
    results = run(tmp_path, path)
    expired = table(tmp_path, "fills").query("effect == 'expiry'")["instrument"]
    ended_flat = results.groupby("instrument").filter(lambda own: own["pnl"].notna().all())
    traded_out = ended_flat[~ended_flat["instrument"].isin(expired)]
    by_contract = traded_out.groupby("instrument")["pnl"].sum()
    assert (len(by_contract), (by_contract > 0).sum(), round(by_contract.sum(), 2)) == (204, 99, -12_583.97)


def test_tastytrades_results_and_open_positions_make_its_cash_flow(tmp_path, real_data):
    results = run(tmp_path, real_data / "exports/tastytrade.csv")
    fills = table(tmp_path, "fills").query("status == 'open'")
    in_open_positions = fills["value"] * fills["side"].map({"Buy": -1, "Sell": 1}) - fills["fees"]
    assert round(results["pnl"].sum() + in_open_positions.sum(), 2) == -10_816.18


def test_degiros_flat_books_make_their_local_values_less_their_fees(tmp_path, real_data):
    path = real_data / "exports/degiro_transactions.csv"
    results = run(tmp_path, path)
    flat = pd.read_csv(path).groupby("ISIN").filter(lambda own: own["Quantity"].sum() == 0)
    fees = flat["Transaction and/or third"].fillna(0) * flat["Exchange rate"].fillna(1)
    theirs = (flat["Local value"] + fees).groupby(flat["ISIN"]).sum()
    assert results["pnl"].count() == 107
    assert results.groupby("ticker")["pnl"].sum()[theirs.index].tolist() == pytest.approx(theirs.tolist())


def test_every_row_of_every_export_is_accounted_for(tmp_path, real_data):
    home = make_home(tmp_path)
    for path in sorted((real_data / "exports").glob("*.csv")):
        read = read_picks(path, home.settings.imports, path.name, own_formats(home))
        taken = (read.rows if read.fills is None else read.fills)["origin_row"].to_pylist()
        rows = {*taken, *(row for skipped in read.skipped.values() for row in skipped)}
        assert not read.rejected
        lines = path.read_text("utf-8-sig").splitlines()
        # Between the first and the last, a line that is no row continues a cell, or is a title or a header.
        missing = [
            line
            for number, line in enumerate(lines[: max(rows)], 1)
            if number > min(rows) and number not in rows
        ]
        assert [line for line in missing if line[:1].isdigit() and line.count(",") > 5] == []
