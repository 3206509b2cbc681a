"""`run`, `--dry-run` and `init`."""

import json

import pytest

from reflection_assets import DecisionLog
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import TICKERS, command, drop, entry, pick, rising_home, write_log
from tests.support.fake_anthropic import DUMMY_KEY, error, message, serving
from tests.support.homes import stored_bytes, write_picks


def every_file(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_new_user_gets_from_init_to_a_context_block(tmp_path):
    root, prices = tmp_path / "home", rising_home(tmp_path).path("prices")
    assert "config.yaml" in command(root, "init").out
    (root / "prompts/reflection.md").write_text(
        mine := (root / "prompts/reflection.md").read_text() + "Mine."
    )
    assert "Nothing was changed" in command(root, "init").out
    command(root, "add", "NVDA", "Buy", "Demand.", "--date", "2024-03-04")
    file = write_picks(tmp_path / "picks.csv", [pick("AAPL"), pick("ACME"), pick(date="soon")])
    run = ("run", file, "--prices", prices, "--as-of", "2024-03-19")
    out = command(root, *run).out
    assert "Decisions    3 (read 4: 3 stored, 0 already known, 1 rejected)" in out
    assert "Returns      2 resolved, 1 pending (1 no prices)" in out
    assert "--prices holds for one run" in out
    assert "[2024-03-04 | NVDA | Buy | +10.0% | +5.0% | 5d]" in command(root, "context", "NVDA").out
    before = stored_bytes(root)
    assert command(root, *run, "--json").json["assets"]["decision_entries"]["stored"] == 0
    assert (stored_bytes(root), (root / "prompts/reflection.md").read_text()) == (before, mine)


def test_a_dry_run_changes_nothing_and_foretells_the_calls_and_their_cost(tmp_path, monkeypatch):
    home = rising_home(tmp_path, "2024-03-19")
    write_log(home, entry() + entry("2024-03-18 | NVDA | Buy | pending"))
    DecisionLog(home).store_decision("NVDA", "2024-03-04", "Sell")
    file = drop(
        home, "picks.csv", [pick(ticker, date="2024-03-05", text="Why. " * 400) for ticker in TICKERS]
    )
    drop(home, "bare.csv", [pick("AAPL")])
    before = every_file(tmp_path)
    with serving(monkeypatch) as claude:
        claude.respond = lambda body: message(body, usage=(len(json.dumps(body)) // 4, 180))  # a usual reply
        assert "4 calls to claude-haiku-4-5" in command(tmp_path, "run", file, "--dry-run").out
        foretold = command(tmp_path, "run", file, "--dry-run", "--json").json
        assert (every_file(tmp_path), claude.requests) == (before, [])
        real = run_core(home, [file])
        assert command(tmp_path, "run", "--dry-run", "--json").json["estimate"]["calls"] == 0
    assert foretold["decision_entries"] == real["decision_entries"]
    assert foretold["estimate"]["calls"] == len(claude.requests) == 4
    assert foretold["estimate"]["cost_usd"] == pytest.approx(real["reflections"]["cost_usd"], rel=0.2)


@pytest.mark.parametrize("log", ["log.md", "../shared.md", "../home/log.md"])
def test_a_dry_replacement_leaves_the_log_alone_wherever_it_lies(tmp_path, log):
    home = rising_home(tmp_path / "home", decision_log={"path": log})
    DecisionLog(home).store_decision("NVDA", "2024-03-04", "Buy")
    run_core(home)
    DecisionLog(home).store_decision("NVDA", "2024-03-04", "Sell")
    before = every_file(tmp_path)
    done = command(home.root, "run", "--dry-run", "--replace")
    assert "1 stored" in done.out and "by rule" in done.out and "dry-run-" not in done.err
    assert every_file(tmp_path) == before


def test_a_failing_service_is_exit_code_1_and_the_key_is_not_shown(tmp_path, monkeypatch):
    write_log(rising_home(tmp_path, "2024-03-19"), entry())
    with serving(monkeypatch) as claude:
        claude.respond = lambda body: error(401)
        done = command(tmp_path, "run", expect=1)
    assert "ANTHROPIC_API_KEY" in done.err and "Traceback" not in done.err
    assert not any(DUMMY_KEY.encode() in data for data in [done.err.encode(), *every_file(tmp_path).values()])
    assert command(tmp_path, "status", "--json").json["resolved"] == 1


def test_a_refused_file_is_exit_code_2(tmp_path):
    rising_home(tmp_path)
    file = write_picks(tmp_path / "picks.csv", [{"date": "2024-03-04", "ticker": "NVDA"}])
    assert "imports.default_rating" in command(tmp_path, "run", file, expect=2).err
