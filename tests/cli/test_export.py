"""`export`: a log or a CSV file that imports back to the same decisions."""

import csv

import pytest

from reflection_assets import DecisionLog
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import column, command, drop, entry, pick, rising_home, write_log
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables, make_home, stored_bytes

AWKWARD = [
    '=HYPERLINK("x")',
    "'quoted",
    " padded \n",
    "a\r\nb\rc",
    "<!-- ENTRY_END -->",
    "NA",
    "卖出\0;\t",
    "",
]


@pytest.fixture
def home(tmp_path):
    home = rising_home(tmp_path / "home")
    tag = "2024-03-04 | MSFT | Outperform | +4.0% | n/a | 2d | resolved:2024-03-20"
    write_log(home, entry(tag, reflection="-Theirs."))
    log = DecisionLog(home)
    for number, text in enumerate(AWKWARD):
        log.store_decision("NVDA", "2024-03-04", text, rating="Buy", source=f"@{number}")
    log.store_decision(
        "NVDA", "2024-03-05T17:00", "Stop: 95", conviction=0.125, prompt_version="1e5", lessons_shown=[]
    )
    log.store_decision("ACME", "2023-12-29", "Sell", lessons_shown=["L-1", "L-2"])
    closed = pick(
        "AAPL", "Long", entry=100.5, exit_date="2024-03-06", exit_price=99, desk="+1", regime="volatile"
    )
    drop(home, "picks.csv", [closed, pick("AAPL", date="2024-03-05", text="Conviction: 8/10\nStop: 90")])
    run_core(home)
    return home


@pytest.mark.parametrize("name", ["all.md", "all.csv"])
def test_an_export_gives_another_home_the_same_decisions(tmp_path, home, name):
    assert "Wrote 13 decisions" in command(home.root, "export", tmp_path / name).out
    other = rising_home(tmp_path / "other")
    assert run_core(other, [tmp_path / name])["decision_entries"]["rejected"] == 0
    if name.endswith(".csv"):
        assert_same_tables(home.root, other.root)
    else:  # in a log, what is resolved arrives resolved
        command(other.root, "export", tmp_path / "again.md")
        assert (tmp_path / "again.md").read_bytes() == (tmp_path / name).read_bytes()
        for field in ("text", "conviction", "stop", "time", "extra", "rating_as_typed", "logged_resolved_on"):
            assert str(column(other, field)) == str(column(home, field))


@pytest.mark.parametrize("name", ["all.md", "all.csv"])
def test_an_export_changes_nothing_in_its_own_home(tmp_path, home, name):
    command(home.root, "export", tmp_path / name)
    before = stored_bytes(home.root)
    for replace in (False, True):
        assert run_core(home, [tmp_path / name], replace=replace)["decision_entries"]["rejected"] == 0
        assert stored_bytes(home.root) == before


def test_an_old_export_does_not_undo_an_upgrade(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    drop(home, "picks.csv", [pick(text="Demand.")])
    run_core(home)
    command(tmp_path, "export", tmp_path / "old.md")
    with serving(monkeypatch):
        run_core(home, upgrade=True)
        run_core(home, [tmp_path / "old.md"])
    assert column(home, "author", "reflections") == {"2024-03-04:NVDA": "claude-haiku-4-5"}


def test_no_text_becomes_a_formula(tmp_path, home):
    command(home.root, "export", tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    risky = {name for row in rows for name, cell in row.items() if cell.startswith(tuple("=+-@\t\r"))}
    assert risky == {"result_raw_return", "result_alpha"}  # negative numbers
    assert '\'=HYPERLINK("x")' in [row["text"] for row in rows]


def test_standard_output_gets_the_log_with_picks_that_no_run_has_seen(tmp_path):
    write_log(make_home(tmp_path), entry() + entry("2024-03-04 | AAPL | Buy | pending"))
    assert command(tmp_path, "export", "--ticker", "nvda").out == entry()


@pytest.mark.parametrize(("name", "said"), [("taken.csv", "overwrites nothing"), ("all.xlsx", "--format")])
def test_an_export_that_cannot_be_written_is_refused(tmp_path, name, said):
    (tmp_path / "taken.csv").write_text("mine")
    assert said in command(tmp_path, "export", tmp_path / name, expect=2).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
