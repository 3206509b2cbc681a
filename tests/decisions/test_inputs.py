"""Inputs that are followed: the stored rows mirror a query, a function or a file."""

import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reflection_assets import DecisionLog, InputError
from reflection_assets.api.removal import remove_import
from reflection_assets.decisions.step import update_decisions
from reflection_assets.errors import UpstreamError
from reflection_assets.pipeline import checks
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import TICKERS, column, command, drop, pick, rising_home, settled
from tests.support.fake_anthropic import serving
from tests.support.homes import make_home, sessions, stored_bytes, table, tables, write_picks
from tests.support.steps import update

DAYS = [str(day) for day in sessions("2024-03-04", 30)]
RATINGS = {
    "sql": "SELECT * FROM ratings WHERE thesis NOT LIKE '%:never%' ORDER BY rating_id",
    "url_env": "FUND_DB",
    "id": "rating_id",
}


@pytest.fixture
def sql(tmp_path, monkeypatch):
    monkeypatch.setenv("FUND_DB", f"sqlite:///{tmp_path}/fund.db")
    with closing(sqlite3.connect(tmp_path / "fund.db", isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute(
            "CREATE TABLE ratings (rating_id INTEGER PRIMARY KEY, date, ticker, rating, thesis DEFAULT "
            "'', target)"
        )
        yield database.execute


def fill(sql, count):
    for number in range(count):
        row = (number, DAYS[number // 3], TICKERS[number % 3], "Buy", f"Thesis {number}.", 150.5)
        sql("INSERT INTO ratings VALUES (?, ?, ?, ?, ?, ?)", row)


def following(root, **inputs):
    return make_home(root, inputs=inputs or {"ratings": RATINGS})


def follow(home, **asked):
    return update(home, "decision_entries", **asked)


def test_inserts_edits_and_deletes_arrive_and_what_goes_is_saved(tmp_path, sql):
    home = following(tmp_path)
    fill(sql, 6)
    assert follow(home)["stored"] == 6
    sql("UPDATE ratings SET rating = 'Sell', thesis = '', target = NULL WHERE rating_id = 0")
    sql("UPDATE ratings SET ticker = 'KO' WHERE rating_id = 1")
    sql("DELETE FROM ratings WHERE rating_id = 2")
    sql("INSERT INTO ratings (rating_id, date, ticker, rating) VALUES (9, ?, 'GE', 'Hold')", [DAYS[5]])
    counts = follow(home)
    assert (counts["rows"], counts["restated"], counts["removed"]) == (6, 2, 1)
    rows = table(tmp_path, "decision_entries").set_index("input_id")
    assert rows.loc["0", ["rating", "text"]].tolist() == ["Sell", ""] and rows.target.isna()["0"]
    assert rows.ticker.to_dict() == {"0": "NVDA", "1": "KO", "3": "NVDA", "4": "AAPL", "5": "MSFT", "9": "GE"}
    assert rows.extra.isna().all()

    (saved,) = tmp_path.glob("data/removed/*/picks.parquet")
    other = make_home(tmp_path / "other")
    update_decisions(other, [saved])
    assert sorted(column(other, "text").values()) == ["Thesis 1.", "Thesis 2."]
    before = stored_bytes(tmp_path)
    assert follow(home)["read"] == 0
    assert stored_bytes(tmp_path) == before


@pytest.mark.parametrize("has_id", [True, False])
def test_after_any_changes_it_equals_a_new_home(tmp_path, sql, has_id):
    inputs = {"ratings": RATINGS if has_id else RATINGS | {"id": None}}
    home, rng = following(tmp_path / "live", **inputs), random.Random(3)
    fill(sql, 12)
    for _ in range(6):
        changes = {
            "rating": ["Buy", "Sell", "Byu"],
            "ticker": [*TICKERS, "KO"],
            "date": DAYS[:4],
            "thesis": ["", "New."],
        }
        for name in rng.choices(list(changes), k=3):
            sql(
                f"UPDATE ratings SET {name} = ? WHERE rating_id = ?",
                [rng.choice(changes[name]), rng.randrange(12)],
            )
        sql("DELETE FROM ratings WHERE rating_id = ?", [rng.randrange(12)])
        follow(home)
    follow(following(tmp_path / "new", **inputs))
    assert tables(tmp_path / "live", "decision_entries") == tables(tmp_path / "new", "decision_entries")


@pytest.mark.parametrize(
    ("rows", "deleted", "is_refused"), [(60, 12, False), (60, 13, True), (12, 10, False), (3, 3, True)]
)
def test_a_query_that_would_remove_too_much_changes_nothing_until_it_is_let_through(
    tmp_path, sql, rows, deleted, is_refused
):
    home = following(tmp_path)
    fill(sql, rows)
    follow(home)
    sql("DELETE FROM ratings WHERE rating_id < ?", [deleted])
    sql("UPDATE ratings SET rating = 'Sell'")
    if is_refused:
        with pytest.raises(UpstreamError, match=f"lose {deleted} of its {rows} rows.*--replace"):
            follow(home)
        assert list(column(home, "rating").values()) == ["Buy"] * rows
    assert follow(home, replace=is_refused)["rows"] == rows - deleted


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "FUND_DB is not set"),
        ("hunter2secret", "holds no SQLAlchemy URL"),
        ("postgresql+psycopg2://fund:hunter2secret@127.0.0.1:9/db", "The query failed: connection to server"),
        ("postgresql+psycopg2://fund:p@hunter2secret@127.0.0.1:9/db", "Write that as %40"),
        ("oracle://fund:hunter2secret@127.0.0.1:9/db", "driver is not installed"),
        ("sqlite://", "no such table: ratings"),
    ],
)
def test_a_database_that_fails_changes_nothing_stops_no_other_step_and_shows_no_password(
    tmp_path, sql, monkeypatch, url, cause
):
    home = rising_home(tmp_path, inputs={"ratings": RATINGS})
    fill(sql, 2)
    follow(home)
    monkeypatch.setenv("FUND_DB", url)
    DecisionLog(home).store_decision("MSFT", DAYS[0], "Rating: Buy")
    with pytest.raises(UpstreamError, match=f"The input ratings was left as it is.*{cause}") as failure:
        run_core(home)
    assert len(table(tmp_path, "reflections")) == 3
    written = b"".join(path.read_bytes() for path in (tmp_path / "data").rglob("*.*") if path.is_file())
    assert b"hunter2" not in written + str(failure.value).encode()
    assert DecisionLog(home).resolve("MSFT") == []  # a picker needs no database


def test_a_row_that_returns_costs_nothing(tmp_path, sql, monkeypatch):
    home = rising_home(tmp_path, inputs={"ratings": RATINGS})
    fill(sql, 3)
    with serving(monkeypatch) as claude:
        run_core(home)
        sql("UPDATE ratings SET thesis = thesis || ':never' WHERE rating_id = 1")
        run_core(home)
        assert len(table(tmp_path, "reflections")) == 2
        sql("UPDATE ratings SET thesis = 'Thesis 1.' WHERE rating_id = 1")
        run_core(home)
    assert len(table(tmp_path, "reflections")) == len(claude.requests) == 3


def test_a_row_that_turns_unreadable_keeps_its_pick_and_is_named_by_its_id(tmp_path, sql):
    home = following(tmp_path)
    fill(sql, 3)
    follow(home)
    sql("UPDATE ratings SET date = 'soon' WHERE rating_id = 2")
    assert follow(home)["rows"] == 3
    assert "rating_id 2: date 'soon'" in checks.rejected_rows(home).message
    update_decisions(home)
    assert checks.rejected_rows(home).faults == 1
    sql("UPDATE ratings SET date = ? WHERE rating_id = 2", [DAYS[1]])
    assert (follow(home)["rows"], checks.rejected_rows(home).faults) == (3, 0)


def test_it_takes_over_an_earlier_export_and_leaves_the_log_its_own(tmp_path, sql):
    home = following(tmp_path)
    fill(sql, 3)
    drop(home, "export.csv", [pick("AAPL", text="Thesis 1.", target=150.5)])
    DecisionLog(home).store_decision("NVDA", DAYS[0], "Rating: Sell")
    assert follow(home)["rejected"] == 1
    with pytest.raises(InputError, match="comes from input:ratings"):
        remove_import(home, Path("input:ratings"))
    sql("DELETE FROM ratings WHERE rating_id < 2")
    follow(home)
    (home.inbox / "export.csv").touch()
    settled(home.inbox / "export.csv")
    follow(home)
    assert column(home, "rating") == {f"{DAYS[0]}:NVDA": "Sell", f"{DAYS[0]}:MSFT": "Buy"}


def test_fills_are_mirrored_and_their_trades_made_anew(tmp_path, sql):
    sql("CREATE TABLE fills (fill_no, date, ticker, side, quantity, price)")
    rows = [
        ("NVDA", "Buy", 10, 100),
        ("NVDA", "Sell", 10, 110),
        ("AAPL", "Buy", 5, 100),
        ("AAPL", "Sell", 5, 104),
    ]
    for number, row in enumerate(rows):
        sql("INSERT INTO fills VALUES (?, ?, ?, ?, ?, ?)", [f"f{number}", DAYS[number], *row])
    home = rising_home(
        tmp_path, inputs={"fills": {"sql": "SELECT * FROM fills", "url_env": "FUND_DB", "id": "fill_no"}}
    )

    def profits():
        run_core(home)
        return table(tmp_path, "realized_returns").set_index("ticker").pnl.fillna(0).round(6).to_dict()

    assert profits() == {"NVDA": 100, "AAPL": 20}
    ids = set(column(home, "ticker"))
    sql("UPDATE fills SET price = 101 WHERE fill_no = 'f0'")
    sql("DELETE FROM fills WHERE fill_no = 'f3'")
    assert profits() == {"NVDA": 90, "AAPL": 0}
    assert set(column(home, "ticker")) == ids
    sql("DELETE FROM fills WHERE fill_no = 'f2'")
    assert profits() == {"NVDA": 90}
    assert len(list(tmp_path.glob("data/removed/*/fills.parquet"))) == 2
    sql("DELETE FROM fills")
    with pytest.raises(UpstreamError, match="lose 2 of its 2"):
        follow(home)


def test_a_file_and_a_function_are_followed_too(tmp_path):
    (tmp_path / "desk_rows.py").write_text("ROWS = []\ndef rows():\n    return ROWS\n")
    home = following(tmp_path, sheet={"file": "picks.csv"}, code={"python": "desk_rows:rows"})
    settled(write_picks(tmp_path / "picks.csv", [pick("NVDA"), pick("AAPL")]))
    follow(home)
    __import__("desk_rows").ROWS[:] = [pick("AAPL"), pick("GE")]
    settled(write_picks(tmp_path / "picks.csv", [pick("NVDA", "Sell")]))
    follow(home)
    assert table(tmp_path, "decision_entries").set_index("ticker").origin_file.to_dict() == {
        "NVDA": "input:sheet",
        "AAPL": "input:code",
        "GE": "input:code",
    }


@pytest.mark.parametrize(
    ("typed", "fault"),
    [
        ("inputs:\n  ratings:\n    sql: SELECT 1\n", "line 2.*url_env"),
        (
            "inputs:\n  ratings:\n    sql: SELECT 1\n    url_env: postgresql://a:hunter2@db/x\n",
            "line 4.*not its value",
        ),
        ("inputs:\n  ratings:\n    query: SELECT 1\n", "line 3.*sql, url_env"),
        ("inputs:\n  sql: SELECT 1\n", "line 2.*goes a name"),
        ("notify:\n  url_env: slack://hunter2/b/c\n", "line 2.*not its value"),
        ("notify:\n  urls: slack://hunter2/b/c\n", "line 2.*environment variable"),
    ],
)
def test_faulty_settings_are_named_without_their_secrets(tmp_path, typed, fault):
    (tmp_path / "config.yaml").write_text(typed)
    said = command(tmp_path, "status", expect=2).err
    assert re.search(fault, said) and "hunter2" not in said


def test_a_key_that_one_input_moves_away_from_is_taken_over_by_another(tmp_path, sql):
    fill(sql, 1)
    sql("CREATE TABLE copied AS SELECT * FROM ratings")
    home = following(tmp_path, a=RATINGS, b=RATINGS | {"sql": "SELECT * FROM copied"})
    update_decisions(home, follows=True)
    sql("UPDATE ratings SET date = ?", (DAYS[1],))
    update_decisions(home, follows=True)
    assert sorted(table(tmp_path, "decision_entries").origin_file) == ["input:a", "input:b"]
