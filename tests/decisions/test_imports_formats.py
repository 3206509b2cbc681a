"""However a table of picks is saved, it gives the rows of the clean file, or says why not."""

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.picks import read_picks
from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.formulas import guard_formula

CLEAN = (
    "date,ticker,rating,source,target,thesis\n"
    '2024-03-04,NVDA,Buy,Société Générale,1180.5,"Strong demand, wide moat"\n'
    "2024-03-25,NA,Sell,Müller,1.234,Weak loans\n"
)
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
EXPECTED = [
    ("2024-03-04:NVDA:Société Générale", "Buy", 1180.5, "Strong demand, wide moat", None, None),
    ("2024-03-25:NA:Müller", "Sell", 1.234, "Weak loans", None, None),
]
GERMAN = (
    "Datum;Symbol;Rating;Broker;Target (EUR);Notes\n"
    "04.03.2024;nvda;BUY;Société  Générale;1.180,50 €;Strong demand, wide moat\n"
    "25.03.2024;NA;short;Müller;1,234;Weak loans\n"
)
SAVED = {
    "clean": CLEAN.encode(),
    **{encoding: CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]},
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "german": GERMAN.encode("cp1252"),
    "tabs": GERMAN.replace(";", "\t").encode("utf-16"),
    "sep line": f"sep=;\n{GERMAN}".encode(),
    "titles": f"My picks, 2024\nDate:,2024-12-31\n\n{CLEAN}".encode(),
    "stray rows": f"{HEADER},,,,USD,\n{FIRST}\n  \n,,,,,\n{HEADER}{SECOND}Total,,,,9,\nDraft\n".encode(),
    "spaces": CLEAN.replace(",", ", ").replace(",  ", ", ").encode(),
    "capitals": (HEADER.upper() + FIRST + SECOND).encode(),
    "trailing separator": (HEADER + (FIRST + SECOND).replace("\n", ",\n")).encode(),
    "dollars": CLEAN.replace("1180.5", '"$1,180.50"').encode(),
    "other dates": CLEAN.replace("2024-03-04", "45355").replace("2024-03-25", "25 March 2024").encode(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


def read(path, **chosen):
    return read_picks(path, ImportSettings(**chosen), path.name)


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def essentials(picks):
    assert picks.rows.schema == DECISION_ENTRIES.schema
    assert picks.rejected == []
    rows = picks.rows.select(["decision_id", "rating", "target", "text", "time", "extra"]).to_pylist()
    return [tuple(row.values()) for row in rows]


def frame():
    return pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, parse_dates=["date"])


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("way", SAVED)
def test_text_files(tmp_path, way):
    assert essentials(read(saved(tmp_path, "picks.csv", SAVED[way]))) == EXPECTED


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    text = frame().to_json(orient=orient, date_format="iso")
    assert essentials(read(saved(tmp_path, "picks.json", text))) == EXPECTED


def test_json_rows_are_lines(tmp_path):
    records = json.loads(frame().to_json(orient="records", date_format="iso"))
    picks = read(saved(tmp_path, "picks.json", json.dumps({"count": 2, "picks": records}, indent=2)))
    assert essentials(picks) == EXPECTED
    assert picks.rows["origin_row"].to_pylist() == [4, 12]


@pytest.mark.parametrize("name", ["picks.jsonl", "picks.json"])
def test_a_bad_json_line_is_rejected_alone(tmp_path, name):
    first, second = frame().to_json(orient="records", lines=True, date_format="iso").splitlines()
    picks = read(saved(tmp_path, name, f'{first}\n\n{{"date": \n[1]\n{{"a": 1, "a": 2}}\n{second}'))
    assert picks.rows["origin_row"].to_pylist() == [1, 6]
    assert [rejection.row for rejection in picks.rejected] == [3, 4, 5]


def test_parquet_with_an_index_and_categories(tmp_path):
    frame().astype({"ticker": "category"}).set_index("date").to_parquet(tmp_path / "picks.parquet")
    assert essentials(read(tmp_path / "picks.parquet")) == EXPECTED


def test_a_workbook_with_a_cover_a_title_and_a_total(tmp_path):
    table = [list(frame().columns), *frame().to_numpy().tolist()]
    table[1][4] = "1.180,50"  # typed as text, which must not turn the true 1.234 into a thousand
    rows = [["My picks"], [], *([None, *row] for row in table), [None, "Total", None, None, None, 9]]
    picks = read(workbook(tmp_path / "picks.xlsx", Cover=[["Read me"]], Picks=rows))
    assert essentials(picks) == EXPECTED
    assert picks.rows["origin_row"].to_pylist() == [4, 5]
    assert picks.warnings == ["picks.xlsx: skipped 1 total row, from row 6."]


def test_several_worksheets_need_the_setting(tmp_path):
    sheets = {name: [["date", "ticker", "rating"], [date(2024, 3, 4), name, "Buy"]] for name in ["AMD", "MU"]}
    path = workbook(tmp_path / "picks.xlsx", **sheets)
    for chosen in [None, "other"]:
        with pytest.raises(InputError, match=r"imports\.sheet to one of: AMD, MU"):
            read(path, sheet=chosen)
    assert read(path, sheet="mu").rows["ticker"].to_pylist() == ["MU"]


def test_rows_are_counted_in_lines(tmp_path):
    text = f'Title\r\n{HEADER}2024-03-01,A,Buy,,,"one\r\ntwo"\r\n\r\n{SECOND}'
    rows = read(saved(tmp_path, "picks.csv", text)).rows
    assert rows["origin_row"].to_pylist() == [3, 6]
    assert rows["text"][0].as_py() == "one\ntwo"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [('2024-03-01,A,Buy,,,"never closed\n', "quote"), ("2024-03-01,A,Buy,,12,5,text\n", "7 cells under 6")],
)
def test_a_broken_row_does_not_take_its_neighbours(tmp_path, broken, cause):
    picks = read(saved(tmp_path, "picks.csv", HEADER + broken + SECOND + FIRST))
    assert picks.rows["ticker"].to_pylist() == ["NA", "NVDA"]
    [rejection] = picks.rejected
    assert (rejection.row, rejection.content) == (2, broken.strip())
    assert cause in rejection.cause


def test_a_row_that_was_cut_short_is_rejected(tmp_path):
    picks = read(saved(tmp_path, "picks.csv", CLEAN + "2024-04-01,AMD,Buy,Mor"))
    assert len(picks.rows) == 2
    assert "cut short" in picks.rejected[0].cause


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("picks.csv", b"", "is empty"),
        ("picks.csv", b"\xef\xbb\xbf\r\n", "is empty"),
        ("picks.csv", bytes(range(256)), "no ticker column"),
        ("picks.csv", b"\x1f\x8b\x08", "damaged"),
        ("picks.csv", b"<!DOCTYPE html>", "a web page"),
        ("picks.xlsx", b"\xd0\xcf\x11\xe0", r"an \.xls"),
        ("picks.xlsx", b"PK\x03\x04half", "damaged"),
        ("picks.parquet", b"PAR1half", "damaged"),
        ("picks.json", b'[{"date": ', "line 1: not valid JSON"),
        ("picks.json", b"7", "no list of records"),
        pytest.param("picks.json", b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_file_that_is_no_table(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(saved(tmp_path, name, content))


def test_limits_on_size(tmp_path, monkeypatch):
    for name in ["MAX_FILE_BYTES", "MAX_WORKBOOK_UNPACKED_BYTES"]:
        monkeypatch.setattr(limits, name, 20_000)
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 100)
    too_large = {
        saved(tmp_path, "a.csv", CLEAN * 500): "is larger",
        saved(tmp_path, "a.csv.gz", gzip.compress(CLEAN.encode() * 500)): "unpacked",
        workbook(tmp_path / "a.xlsx", Picks=[["x" * 30_000]]): "unpacked",
        saved(tmp_path, "a.json", "[" + " " * 100 + "]"): "JSON Lines",
    }
    for path, cause in too_large.items():
        with pytest.raises(InputError, match=cause):
            read(path)


def test_a_very_long_thesis_is_stored_whole_up_to_the_limit(tmp_path):
    longest = "é" * limits.MAX_ENTRY_CHARS
    text = f"{HEADER}2024-03-04,A,Buy,,,{longest}\n2024-03-04,B,Buy,,,{longest}!\n"
    picks = read(saved(tmp_path, "picks.csv", text))
    assert picks.rows["text"].to_pylist() == [longest]
    [rejection] = picks.rejected
    assert "1,000,000 characters" in rejection.cause and len(rejection.content) <= 2000


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.sampled_from(list('",;\n\r\0 -/9é'))), max_size=5))
def test_a_mangled_file_never_crashes(tmp_path_factory, edits):
    text = CLEAN
    for place, character in edits:
        text = text[:place] + character + text[place + 1 :]
    try:
        picks = read(saved(tmp_path_factory.getbasetemp(), "mangled.csv", text))
    except InputError as error:
        assert "mangled.csv" in str(error)
    else:
        assert picks.rows.schema == DECISION_ENTRIES.schema


awkward_text = st.text("=+-@'\",\t\r\n é\u0301买a", max_size=12)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(awkward_text, awkward_text.filter(bool), st.sampled_from([None, [], ["L-1a", "L-2b"]]))
def test_an_export_loads_back_without_loss(tmp_path_factory, text, reflection, lessons):
    bare = {"date": date(2024, 3, 4), "ticker": "AMD", "source": "", "rating": "REVIEW", "text": ""}
    full = {
        **{"date": date(2024, 3, 4), "ticker": "NVDA", "source": "@desk", "rating": "Buy", "text": text},
        **{"conviction": 0.85, "rating_as_typed": "Strong Buy", "time": datetime(2024, 3, 5, tzinfo=UTC)},
        **{"account": "-TFSA", "entry": 1.234, "target": 1180.0, "stop": 850.0, "holding_days": 10},
        **{"exit_date": date(2024, 3, 8), "exit_price": 999.0, "regime": "ranging", "prompt_version": "007"},
        **{"lessons_shown": lessons, "extra": '{"score": "=1"}', "logged_return": -0.0, "logged_alpha": -1.0},
        **{"logged_days": 5, "logged_resolved_on": date(2024, 3, 11), "logged_reflection": reflection},
    }
    stored = DECISION_ENTRIES.from_rows(
        [
            {**bare, "decision_id": "2024-03-04:AMD", "trade_key": ""},
            {
                **full,
                "decision_id": "2024-03-04:NVDA#7:@desk",
                "trade_key": "7",
                "trade_id": "7",
                "size": 2.5,
            },
        ]
    ).drop_columns(["origin_file", "origin_row", "origin_fills"])

    def cell(value):
        if isinstance(value, list):
            return " ".join(value) or "[]"
        return guard_formula(value) if isinstance(value, str) else value

    file = io.StringIO(newline="")
    csv.writer(file).writerows(
        [stored.column_names, *(map(cell, row.values()) for row in stored.to_pylist())]
    )
    picks = read(saved(tmp_path_factory.getbasetemp(), "export.csv", file.getvalue()), decimal=",")
    assert picks.rows.select(stored.column_names).to_pylist() == stored.to_pylist()
    assert picks.warnings == []
