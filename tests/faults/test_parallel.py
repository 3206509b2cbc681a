"""Writers side by side: pickers, runs, editors and programs that take no lock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reflection_assets import DecisionLog
from reflection_assets.decisions.log.file import LogFile
from reflection_assets.pipeline.runs import run_core
from reflection_assets.reflection import log_sync
from tests.faults.busy_home import REFLECTED, busy_home
from tests.faults.children import Child, barrier, run_counting_steps, store_and_resolve
from tests.support.commands import column, entry, rising_home, write_log
from tests.support.fake_anthropic import serving
from tests.support.homes import make_home, random_walk, sessions, write_prices

NEVER_REACHED = 300  # seconds after which a wait counts as a deadlock
APPENDED = entry("2024-03-05 | AAPL | Sell | pending", "Café.")


def side_by_side(root, tickers, picks, resolve_every):
    for seed, ticker in enumerate(["NVDA", "AAPL", "SPY"]):
        write_prices(root, ticker, random_walk(seed, 210), "2024-01-02")
    home, start = make_home(root), barrier(len(tickers))
    days = sessions("2024-01-02", picks)
    children = [Child(store_and_resolve, root, ticker, days, resolve_every, start) for ticker in tickers]
    return home, [child.result() for child in children]


@pytest.mark.slow
def test_two_processes_each_store_and_resolve_200_picks(tmp_path):
    home, stored = side_by_side(tmp_path, ["NVDA", "AAPL"], 200, 25)
    assert stored == [200, 200]
    assert [found["pending"] for found in DecisionLog(home).load_entries()] == [False] * 400
    assert list(column(home, "author", "reflections").values()) == ["rules"] * 400


def test_two_processes_with_the_same_picks_store_and_pay_for_each_once(tmp_path, monkeypatch):
    with serving(monkeypatch) as claude:
        home, stored = side_by_side(tmp_path, ["NVDA", "NVDA"], 20, 5)
    assert (sum(stored), len(claude.requests)) == (20, 20)
    assert [found["pending"] for found in DecisionLog(home).load_entries()] == [False] * 20


def test_a_picker_logs_and_reads_while_a_run_waits_for_the_model(tmp_path, monkeypatch):
    home, asked, logged = busy_home(tmp_path), threading.Event(), threading.Event()
    log, in_time = DecisionLog(home), []

    def answer_once_logged(body):
        asked.set()
        in_time.append(logged.wait(NEVER_REACHED))

    with serving(monkeypatch) as claude:
        claude.respond = answer_once_logged
        run = Child(run_counting_steps, tmp_path)
        assert asked.wait(NEVER_REACHED)
        assert all(log.store_decision("MSFT", day, "Buy") for day in sessions("2024-03-04", 10))
        assert "Theirs." in log.get_past_context("MSFT")
        logged.set()
        assert run.result()
    assert all(in_time) and len(in_time) >= REFLECTED
    assert [found["ticker"] for found in log.get_pending_entries()] == ["NVDA"] + ["MSFT"] * 10


def during_the_first_rewrite(monkeypatch, action):
    edit, done = log_sync._synced, []

    def interrupted(*arguments):
        done.append(done or action())
        return edit(*arguments)

    monkeypatch.setattr(log_sync, "_synced", interrupted)


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def standing(home):
    return [(found["decision"], found["pending"]) for found in DecisionLog(home).load_entries()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
@pytest.mark.parametrize("takes_the_lock", [True, False])
def test_what_is_appended_during_a_rewrite_is_kept(tmp_path, monkeypatch, takes_the_lock, encoding):
    home = rising_home(tmp_path)
    write_log(home, entry().encode(encoding))

    def log_a_pick():
        if not takes_the_lock:
            return append(home.log_path, APPENDED)
        with ThreadPoolExecutor() as pool:
            storing = pool.submit(DecisionLog(home).store_decision, "AAPL", "2024-03-05", "Café.")
            return storing.result(NEVER_REACHED)

    during_the_first_rewrite(monkeypatch, log_a_pick)
    run_core(home)
    assert standing(home) == [("Demand is strong.", False), ("Café.", True)]


def test_an_entry_that_is_half_written_when_a_rewrite_starts_is_kept_whole(tmp_path, monkeypatch):
    home, appended = rising_home(tmp_path), APPENDED.encode()
    middle = appended.index("é".encode()) + 1
    write_log(home, entry().encode() + appended[:middle])
    during_the_first_rewrite(monkeypatch, lambda: write_log(home, entry().encode() + appended))
    run_core(home)
    assert standing(home) == [("Demand is strong.", False), ("Café.", True)]


def test_a_note_that_is_saved_during_a_rewrite_is_kept(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    write_log(home, entry())
    during_the_first_rewrite(monkeypatch, lambda: write_log(home, "# Mine\n\n" + entry()))
    run_core(home)
    assert home.log_path.read_text().startswith("# Mine\n\n[2024-03-04 | NVDA | Buy | +10.0%")


def test_an_append_just_before_the_rename_is_carried_over(tmp_path, monkeypatch):
    path, rename = tmp_path / "log.md", Path.replace
    path.write_text("old\n")
    monkeypatch.setattr(Path, "replace", lambda *paths: (append(path, "late\n"), rename(*paths)))
    LogFile(path).rewrite(lambda log: "new\n")
    assert path.read_text() == "new\nlate\n"
