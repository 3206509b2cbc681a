"""Each declared format gives its broker's own result with no settings, and a home can add its own."""

import re

import openpyxl
import pytest

from reflection_assets import InputError
from reflection_assets.decisions.imports.formats.catalog import shipped_formats
from reflection_assets.decisions.rejections import faulty_files, open_rejections
from reflection_assets.decisions.step import update_decisions
from reflection_assets.domain import limits
from tests.exports.samples import SAMPLES, mt4_statement
from tests.support.exports import imported, profits, totals, trades
from tests.support.homes import ROOT, make_home, stored_bytes


@pytest.mark.parametrize("key", shipped_formats())
def test_a_format_needs_no_settings_and_is_stored_once(tmp_path, key):
    sample = SAMPLES[key]
    home = make_home(tmp_path)
    results = imported(home, sample.text, name=sample.name)
    before = stored_bytes(tmp_path)
    imported(home, sample.text, name=sample.name)

    assert set(results["origin_format"]) == {key}
    assert (results["pnl"].count(), totals(results)) == (sample.closed, sample.pnl)
    assert set(results["reason"].dropna()) <= {"trade still open"}
    assert faulty_files(home) == []
    assert stored_bytes(tmp_path) == before


def test_a_statement_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for line in SAMPLES["metatrader5"].text.splitlines():
        book.active.append(re.findall(r'"[^"]*"|[^,]+|(?<=,)(?=,)', line))
    book.save(tmp_path / "report.xlsx")
    update_decisions(home := make_home(tmp_path), [tmp_path / "report.xlsx"])
    assert totals(trades(home)) == {"EUR": 41.61}


def test_a_statements_stop_is_as_of_the_close_and_so_no_part_of_the_decision(tmp_path):
    first = imported(make_home(tmp_path), mt4_statement(), name="statement.htm").iloc[0]
    assert first[["stop", "r_multiple"]].isna().all()
    assert '"stop at close": "1.08100"' in first["extra"]
    assert (first["ticker"], first["multiplier"]) == ("EURUSD=X", 15_000_000)


def test_columns_that_the_user_adds_to_an_export_are_read(tmp_path):
    lines = SAMPLES["webull"].text.splitlines()
    added = [f"{lines[0]},Notes,Setup", *(f"{line},Too high.,fade" for line in lines[1:])]
    (trade,) = imported(make_home(tmp_path), "\n".join(added)).to_dict("records")
    assert (trade["text"], '"Setup": "fade"' in trade["extra"]) == ("Too high.", True)


def test_a_backtest_with_no_ticker_has_no_alpha_and_takes_the_setting_later(tmp_path, caplog):
    text = "Trade #,Type,Date/Time,Signal,Price USD,Contracts,Profit USD\n"
    text += "1,Entry Long,2024-03-04 10:00,In,20,10,10\n1,Exit Long,2024-03-05 10:00,Out,21,10,10"
    results = imported(make_home(tmp_path), text, name="list.csv")
    assert results[["ticker", "no_alpha"]].values.tolist() == [["UNNAMED", "its return judges it"]]
    assert "set imports.default_ticker" in caplog.text
    results = imported(make_home(tmp_path, imports={"default_ticker": "ACME"}), text, name="list.csv")
    assert results[["ticker", "pnl"]].values.tolist() == [["ACME", 10]]


def test_a_total_row_and_a_retyped_currency_leave_an_export_as_it_was(tmp_path):
    text = """
Account,T/D,Currency,Side,Symbol,Qty,Price,Exec Time,Comm,Net Proceeds
A1,03/14/2024,USD.,B,ACME,50,20,09:47:59,1,1001-
A1,03/14/2024,USD,S,ACME,50,21,09:48:22,1,1049
Total,,,,,100,41,,2,48
"""
    assert totals(imported(home := make_home(tmp_path), text)) == {"USD": 48}
    assert not len(open_rejections(home))


def test_an_export_with_only_a_header_has_no_rows(tmp_path, caplog):
    assert imported(make_home(tmp_path), SAMPLES["hyperliquid"].text.splitlines()[0]).empty
    assert "has no rows" in caplog.text


def test_a_format_can_be_forced_or_turned_off(tmp_path):
    text = SAMPLES["schwab"].text.replace("Description", "Name")
    assert totals(imported(make_home(tmp_path / "a", imports={"format": "Schwab"}), text)) == {"USD": 88.68}
    results = imported(
        make_home(tmp_path / "b", imports={"format": "guess"}),
        SAMPLES["kucoin"].text.replace("tradeCreatedAt", "time"),
    )
    assert results["origin_format"].tolist() == ["guessed"]
    with pytest.raises(InputError, match="one of alpaca_activities"):
        imported(make_home(tmp_path / "c", imports={"format": "swab"}), text)


def test_the_manuals_own_format_reads_the_manuals_file(tmp_path):
    page = (ROOT / "docs/formats.md").read_text("utf-8")
    (tmp_path / "formats").mkdir()
    (tmp_path / "formats/my_bank.yaml").write_text(re.search(r"(?s)```yaml\n(name:.*?)```", page)[1])
    results = imported(make_home(tmp_path), re.search(r"(?s)```csv\n(.*?)```", page)[1])
    assert (totals(results), results["checked_by"].tolist()) == ({"EUR": 90.2}, ["cash"])


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ("", "valid dictionary"),
        ("name: A\nrecognised_by: [a, b]\ncolums: {}", "colums"),
        ("name: A\nrecognised_by: [a, b]\ncolumns: {datum: a}", "datum is not one of our columns"),
        ("name: A\nrecognised_by: [a, b]\nwords: {buy: '('}", "words: buy: not a regular expression"),
        ("name: A\nrecognised_by: [a, b]\nreshape: os.system", "reshape is not one of"),
        ("name: !!python/object/apply:os.getcwd []", "tag"),
    ],
)
def test_a_faulty_format_is_named_with_its_cause(tmp_path, declared, cause):
    (tmp_path / "formats").mkdir()
    (tmp_path / "formats/mine.yaml").write_text(declared)
    with pytest.raises(InputError, match=rf"mine\.yaml.*{cause}"):
        imported(make_home(tmp_path), SAMPLES["kucoin"].text)


def test_xml_loads_no_entity_and_markup_has_a_size_limit(tmp_path, monkeypatch):
    (tmp_path / "secret.txt").write_text("SAP")
    text = SAMPLES["ibkr_flex"].text
    entity = f'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY s SYSTEM "{(tmp_path / "secret.txt").as_uri()}">]>'
    with pytest.raises(InputError, match="DOCTYPE"):
        imported(make_home(tmp_path), entity + text.replace("<Trades>", "<Trades>&s;"), name="flex.xml")
    with pytest.raises(InputError, match="damaged or incomplete XML"):
        imported(make_home(tmp_path), text[:-30], name="flex.xml")
    monkeypatch.setattr(limits, "MAX_MARKUP_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        imported(make_home(tmp_path), mt4_statement(), name="statement.htm")


def test_an_open_trade_of_a_statement_is_closed_by_the_next(tmp_path):
    later = (
        mt4_statement(total="6 370")
        .replace(
            "<tr><td></td><td>Closed",
            "<tr>"
            + "".join(
                f"<td>{cell}</td>"
                for cell in [
                    "5",
                    "2024.03.07 10:00:00",
                    "buy",
                    "0.10",
                    "eurusd.",
                    "1.09000",
                    "0",
                    "0",
                    "2024.03.08 10:00:00",
                    "1.09300",
                    "0",
                    "0",
                    "-50",
                    "4 450",
                ]
            )
            + "</tr><tr><td></td><td>Closed",
        )
        .partition("<tr><td>Open Trades")[0]
    )
    home = make_home(tmp_path)
    assert profits(imported(home, mt4_statement(), name="march.htm")) == [2920, -950, "trade still open"]
    assert profits(imported(home, later, name="april.htm")) == [2920, -950, 4400]
