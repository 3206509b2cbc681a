"""Files dropped into the inbox: each is taken whole, and once."""

import sys

import pytest

from reflection_assets.decisions import step
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.decisions.step import changed_inbox_files, update_decisions
from tests.support.commands import column, drop, entry, pick, settled
from tests.support.homes import make_home, write_picks

HALF, REST = "date,rating,ticker\n2024-03-04,Buy,AA", "PL\n2024-03-04,Sell,NVDA\n"
BOTH = ["2024-03-04:AAPL", "2024-03-04:NVDA"]


@pytest.fixture
def home(tmp_path):
    home = make_home(tmp_path)
    home.inbox.mkdir(parents=True)
    return home


def test_a_file_is_read_once_and_again_when_it_changes(home):
    drop(home, "2024/picks.csv", [pick()])
    for name in (".hidden.csv", "~$open.csv", "big.csv.crdownload", "README.md"):
        drop(home, name, [pick("MSFT")])
    assert [update_decisions(home)["read"] for _ in range(2)] == [1, 0]
    drop(home, "2024/picks.csv", [pick(), pick("AAPL")])
    assert (update_decisions(home)["stored"], sorted(column(home, "rating"))) == (1, BOTH)


def test_a_file_that_grows_while_a_run_waits_is_left_for_the_next(home, monkeypatch):
    file = home.inbox / "picks.csv"
    file.write_text(HALF)
    monkeypatch.setattr("reflection_assets.decisions.imports.inbox.SETTLE_SECONDS", 3600)
    with monkeypatch.context() as copying:
        copying.setattr(step.time, "sleep", lambda seconds: file.write_text(HALF + REST[:1]))
        assert update_decisions(home)["read"] == 0
    assert changed_inbox_files(home) == [file]


def test_a_file_that_changes_as_it_is_read_is_not_stored(home, monkeypatch):
    file, read = home.inbox / "picks.csv", step.read_source
    file.write_text(HALF)
    settled(file)
    with monkeypatch.context() as copying:
        copying.setattr(step, "read_source", lambda *args: (read(*args), file.write_text(HALF + REST))[0])
        assert update_decisions(home)["read"] == 0
    settled(file)
    update_decisions(home)
    assert sorted(column(home, "rating")) == BOTH


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file has a writer")
def test_a_copy_that_has_stalled_is_not_taken_half_read(home):
    file = home.inbox / "picks.csv"
    with file.open("w") as copy:
        print(HALF, end="", file=copy, flush=True)
        settled(file)
        assert update_decisions(home)["read"] == 0
        copy.write(REST)
    settled(file)
    update_decisions(home)
    assert sorted(column(home, "rating")) == BOTH


def test_a_refused_file_stops_no_other_and_is_reported_while_it_is_there(home):
    refused = {"a.csv": b"name,price\nAcme,5\n", "b.xlsx": b"PK", "c.md": b"# Notes", "d.pdf": b"%PDF\0"}
    for name, content in {**refused, "z.md": entry().encode()}.items():
        (home.inbox / name).write_bytes(content)
        settled(home.inbox / name)
    assert update_decisions(home)["stored"] == 1
    assert open_rejections(home)["file"].to_pylist() == [f"data/inbox/{name}" for name in refused]
    for name in refused:
        (home.inbox / name).unlink()
    update_decisions(home)
    assert open_rejections(home).num_rows == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_unicode_stops_no_other_file(home):
    for name in ("caf\udce9.csv", "picks.csv"):
        drop(home, name, [pick()])
    assert (update_decisions(home)["stored"], changed_inbox_files(home)) == (1, [])
    assert open_rejections(home)["cause"].to_pylist() == [
        "data/inbox/caf?.csv: its name is not valid Unicode. Rename it."
    ]


def test_an_inbox_file_that_is_also_named_is_read_once(home):
    assert update_decisions(home, [drop(home, "picks.csv", [pick()])])["read"] == 1
    assert changed_inbox_files(home) == []


def test_a_part_that_was_moved_away_is_refilled_from_the_inbox(home):
    settled(write_picks(home.inbox / "picks.csv", [pick(), pick("AAPL")]))
    update_decisions(home)
    next((home.root / "data/warehouse/decision_entries").glob("*.parquet")).unlink()
    update_decisions(home)
    assert sorted(column(home, "rating")) == BOTH
