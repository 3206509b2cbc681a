"""The commands that log, resolve and read, and what they say when their input is wrong."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

from reflection_assets import DecisionLog
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import command, drop, entry, pick, rising_home, write_log
from tests.support.fake_anthropic import serving
from tests.support.homes import ROOT, make_home, stored_bytes


def test_add_writes_the_labelled_lines_and_takes_a_thesis_from_standard_input(tmp_path):
    options = ["--date", "2026-05-15", "--conviction", "80%", "--account", "TFSA"]
    options += ["--entry", 950, "--target", 1180, "--stop", 850]
    done = command(
        tmp_path, "add", "$nvda", "buy", "-", *options, stdin="Café.\r\nMore.\r\n".encode("cp1252")
    )
    assert done.out == "Logged [2026-05-15 | NVDA | Buy | pending] in data/reflections/decision_log.md\n"
    assert (tmp_path / "data/reflections/decision_log.md").read_text("utf-8") == entry(
        "2026-05-15 | NVDA | Buy | pending",
        "Rating: Buy\nTicker: NVDA\nConviction: 8/10\nAccount: TFSA\n"
        "Entry: 950 | Exit: 1180 | Stop: 850\n\nCafé.\nMore.",
    )


def test_the_same_add_later_that_day_is_no_conflict(tmp_path, monkeypatch):
    for hour, rating, is_kept_aside in ((10, "Buy", False), (11, "Buy", False), (12, "Sell", True)):
        monkeypatch.setattr(Home, "now", lambda home, hour=hour: datetime(2024, 3, 4, hour + 5, tzinfo=UTC))
        done = command(tmp_path, "add", "NVDA", rating, "Why.")
        assert ("kept aside" in done.err) == is_kept_aside
    assert make_home(tmp_path).kept_aside_path.read_text().count('"time":"2024-03-04T17:00:00Z"') == 1


def test_a_date_in_the_future_and_a_mistyped_home_get_a_warning(tmp_path):
    assert "in the future" in command(tmp_path, "add", "NVDA", "Buy", "--date", "2099-01-05").err
    for words in (["status"], ["context", "NVDA"], ["lessons"], ["export"]):
        assert "does not exist" in command(tmp_path / "typo", *words).err
    assert not (tmp_path / "typo").exists()


def test_reflect_prints_what_it_resolved_and_why_the_rest_waits(tmp_path):
    home = rising_home(tmp_path)
    days = ["2024-03-04", "2024-03-05", "2099-01-05"]
    write_log(home, "".join(entry(f"{day} | NVDA | Buy | pending") for day in days))
    [resolved] = command(tmp_path, "reflect", "nvda", "--date", days[1], "--json").json
    assert (resolved["date"], resolved["raw_return"]) == (days[1], pytest.approx(112 / 102 - 1))
    out = command(tmp_path, "reflect", "NVDA").out
    assert out.startswith("[2024-03-04 | NVDA | Buy | +10.0% | +5.0% | 5d]\nThe Buy call")
    assert "Resolved 1 decision; 1 pending.\n  2099-01-05:NVDA: window still open" in out
    assert "is pending" in command(tmp_path, "reflect", "NVDA", "--date", days[0]).out
    assert command(tmp_path, "reflect", "AAPL").out == "No decision on AAPL is stored.\n"


def test_reflect_without_prices_is_exit_code_1(tmp_path):
    write_log(rising_home(tmp_path), entry("2024-03-04 | ACME | Buy | pending"))
    assert "no prices for ACME" in command(tmp_path, "reflect", "ACME", expect=1).err


def test_the_reading_commands_agree_with_their_json_and_write_nothing(tmp_path):
    home = rising_home(tmp_path)
    drop(home, "picks.csv", [pick(text="[bold]Why[/bold]"), pick("ACME"), pick(date="soon")])
    run_core(home)
    write_log(home, entry("2024-03-04 | AAPL | Buy | pending"))
    drop(home, "later.csv", [pick("MSFT")])
    before = stored_bytes(tmp_path)

    status, shown = command(tmp_path, "status", "--json").json, command(tmp_path, "status").out
    assert [status[name] for name in ("decisions", "resolved", "pending", "rejected")] == [3, 1, 2, 1]
    for said in ("1 pending, not measured yet", "1 pending, no prices", "picks.csv, row 4", "later.csv"):
        assert said in shown
    block = command(tmp_path, "context", "NVDA", "--json").json
    assert command(tmp_path, "context", "NVDA").out == "{past_context}\n\n{vft_section}\n".format(**block)
    assert "[bold]Why[/bold]" in block["past_context"]
    assert command(tmp_path, "context", "NVDA", "--as-of", "2024-03-11").out == ""
    [lesson] = command(tmp_path, "lessons", "--json").json
    assert lesson["lesson_id"] in command(tmp_path, "lessons").out
    assert "2024-03-04:NVDA" in command(tmp_path, "lessons", lesson["lesson_id"]).out
    assert command(tmp_path, "lessons", "--as-of", "2024-03-11", "--json").json == []
    assert stored_bytes(tmp_path) == before


def test_picks_logs_only_when_asked(tmp_path, monkeypatch):
    home = rising_home(tmp_path, "2024-04-25")
    with serving(monkeypatch):
        assert [made["rating"] for made in command(tmp_path, "picks", "NVDA?", "--json").json] == ["Buy"]
        assert DecisionLog(home).load_entries() == []
        assert "Buy (logged as pending)" in command(tmp_path, "picks", "NVDA?", "--reflect").out
        assert "ticker" in command(tmp_path, "picks", "what should we buy?", expect=2).err
    assert len(DecisionLog(home).get_pending_entries()) == 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("add NVDA", "No rating"),
        ("add NVDA --rating Maybe", "'Maybe' is not a rating"),
        ("add ../NVDA Buy", "not a ticker"),
        ("add NVDA Buy --date 03/04/2024", "not a date"),
        ("add NVDA Buy --conviction 11/10", "not a conviction"),
        ("add NVDA Buy --stop 0", "--stop must be a positive price"),
        ("add NVDA Buy --target inf", "--target must be a positive price"),
        ("run missing.csv", "does not exist"),
        ("run --prices missing", "missing"),
        ("run --as-of yesterday", "not a date"),
        ("reflect NVDA --date soon", "not a date"),
        ("reflect NVDA --prices missing", "missing"),
        ("context NVDA --as-of 1066-10-14", "outside 1970"),
        ("lessons L-nope", "L-nope"),
        ("picks NVDA", "ANTHROPIC_API_KEY"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_input_is_exit_code_2_with_its_cause(tmp_path, words, said):
    done = command(tmp_path, *words.split(), expect=2)
    assert (said in done.err, done.out, stored_bytes(tmp_path)) == (True, "", {})


@pytest.mark.parametrize("words", ["init", "run", "status", "add NVDA Buy"])
def test_bad_settings_or_a_file_for_a_home_are_exit_code_2(tmp_path, words):
    (tmp_path / "config.yaml").write_text("returns: {holding_day: 5}")
    assert "holding_days" in command(tmp_path, *words.split(), expect=2).err
    assert "is a file" in command(tmp_path / "config.yaml", *words.split(), expect=2).err


@pytest.mark.slow
def test_storing_reading_and_help_import_no_dagster(tmp_path):
    home = rising_home(tmp_path)
    write_log(home, entry())
    run_core(home)
    script = """
import sys
from reflection_assets.cli.main import app
app(["--help"], standalone_mode=False)
assert "pyarrow" not in sys.modules
for words in (["add", "AAPL", "Buy"], ["context", "NVDA"], ["status"], ["lessons"]):
    app(["--home", sys.argv[1], *words], standalone_mode=False)
    assert not {"dagster", "yfinance"} & set(sys.modules), words
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr, "Past analyses of NVDA" in done.stdout) == (0, "", True)
