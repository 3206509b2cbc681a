"""Kills, races, a writer that wakes too late and an outage, each in processes that share no disk."""

import itertools
import json
import os
import random
import signal
import threading
import time
from collections import Counter

import pytest

from reflection_assets import DecisionLog
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from tests.buckets.test_bucket_home import LOG, downloaded, stored
from tests.faults.children import Child, barrier
from tests.support.commands import TICKERS, command, rising_home
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables, sessions

DAYS = sessions("2024-03-04", 30)
IN_FLIGHT = 2


@pytest.fixture
def claude(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("REFLECTION_LEASE_SECONDS", "2")
    s3.upload_folder(rising_home(tmp_path / "local", llm={"max_concurrency": IN_FLIGHT}).root, s3.url)
    with serving(monkeypatch) as model:
        yield model


def log_picks(home, day):
    log = DecisionLog(home)
    assert all(log.store_decision(ticker, day, f"Rating: Buy\nCheap on {day}.") for ticker in TICKERS)


def run(home):
    return command(home, "run", expect=None)


def started(s3, work, *arguments):
    s3.new_machine()
    return Child(work, *arguments)


def assert_as_if_undisturbed(s3, tmp_path, days):
    for day in days:
        log_picks(tmp_path / "local", day)
    command(tmp_path / "local", "run")
    copy = downloaded(s3, tmp_path / "copy")
    assert_same_tables(tmp_path / "local", copy)
    assert sorted((copy / LOG).read_text().split("ENTRY_END -->")) == sorted(
        (tmp_path / "local" / LOG).read_text().split("ENTRY_END -->")
    )


def test_twenty_kills_lose_no_decision_and_pay_again_only_for_calls_in_flight(s3, tmp_path, claude):
    rng = random.Random(7)
    for day in DAYS[:2]:  # the second of these shows how many requests such a run makes
        log_picks(s3.url, day)
        s3.requests.clear()
        assert started(s3, run, s3.url).result().code == 0
    writes = sum(method != "GET" for method, _ in s3.requests)
    killed = 0
    for number, day in enumerate(DAYS[2:22]):
        log_picks(s3.url, day)
        child = started(s3, run, s3.url)
        # Counted in writes, so that the moments are spread over the whole run on a machine of any speed.
        moment, seen = 2 + int((number + rng.random()) / 20 * (writes - 30)), itertools.count()

        def kill(method, path, child=child, moment=moment, seen=seen):
            is_due = method != "GET" and next(seen) == moment
            if is_due:
                os.kill(child.process.pid, signal.SIGKILL)
            return is_due

        setattr(s3, rng.choice(["before", "after"]), kill)
        killed += child.result() is None
        s3.reset()
        s3.new_machine()
        assert DecisionLog(s3.url).get_past_context("NVDA")  # a reader meets a whole version
        if number % 2:  # so half of the kills meet a run that clears up after another
            assert started(s3, run, s3.url).result().code == 0
    assert killed == 20
    lost_in_flight = len(claude.prompts) - len(set(claude.prompts))
    assert len(set(claude.prompts)) == 22 * len(TICKERS)
    assert lost_in_flight <= 2 * IN_FLIGHT * 2  # few kills can meet a call in flight
    assert_as_if_undisturbed(s3, tmp_path, DAYS[:22])


def test_a_reply_that_was_saved_is_not_paid_for_again_though_its_run_never_committed(s3, claude):
    for day in DAYS[:4]:
        log_picks(s3.url, day)
    child = started(s3, run, s3.url)

    def kill_at_first_upload_after_the_replies(method, path):
        if len(claude.requests) == 12 and method == "PUT" and "/versions/" in path:
            os.kill(child.process.pid, signal.SIGKILL)
            return True
        return False

    s3.before = kill_at_first_upload_after_the_replies
    assert child.result() is None
    s3.reset()
    assert started(s3, run, s3.url).result().code == 0
    assert len(stored(s3, "reflections")) == len(claude.requests) == 12


def store_and_run(url, start, name):
    log = DecisionLog(url)
    start.wait()
    stored_first = []
    for day in DAYS[:4]:
        stored_first += [
            (ticker, day) for ticker in TICKERS if log.store_decision(ticker, day, "Rating: Buy\nSame.")
        ]
        assert log.store_decision("NVDA", day, f"Rating: Sell\nBy {name}.", source=name)
        with Home.open_to_write(url) as home:
            run_core(home)
    return stored_first


def test_racing_writers_store_each_pick_once_and_pay_for_it_once(s3, claude, monkeypatch):
    monkeypatch.delenv("REFLECTION_LEASE_SECONDS")
    start = barrier(3)
    children = [started(s3, store_and_run, s3.url, start, name) for name in "abc"]
    told_stored = Counter(key for child in children for key in child.result())
    assert told_stored.keys() == {*itertools.product(TICKERS, DAYS[:4])}
    assert len(stored(s3, "reflections")) == len(claude.requests) == 24
    # An upload that is held up for a whole run of another's repeats its entry in the log.
    repeats = told_stored.total() - len(told_stored)
    assert repeats <= 2 and s3.download(f"{s3.url}/{LOG}").count(b"ENTRY_END") == 24 + repeats


@pytest.mark.parametrize(
    "held_at", ["/versions/", "/head.json", "/data/warehouse/decision_entries/", f"/{LOG}"]
)
def test_a_writer_that_wakes_after_its_lease_has_run_out_undoes_nothing(s3, tmp_path, claude, held_at):
    log_picks(s3.url, DAYS[0])
    sleeper = started(s3, run, s3.url)
    is_asleep, may_wake = threading.Event(), threading.Event()

    def hold_one_write(method, path):
        """The request itself is held too, and arrives only after the other run."""
        has_uploaded = any("/versions/" in earlier for _, earlier in s3.requests)
        if method == "PUT" and held_at in path and has_uploaded and not is_asleep.is_set():
            os.kill(sleeper.process.pid, signal.SIGSTOP)
            is_asleep.set()
            may_wake.wait()
        return False

    s3.requests.clear()
    s3.before = hold_one_write
    assert is_asleep.wait(120)
    s3.new_machine()
    log_picks(s3.url, DAYS[1])
    assert started(s3, run, s3.url).result().code == 0
    index = json.loads(s3.download(f"{s3.url}/_store/head.json"))["index"]

    may_wake.set()
    os.kill(sleeper.process.pid, signal.SIGCONT)
    woken = sleeper.result()
    assert woken.code == 1 and "another took over" in woken.err
    assert json.loads(s3.download(f"{s3.url}/_store/head.json"))["index"] == index
    assert len(claude.requests) == 6
    assert_as_if_undisturbed(s3, tmp_path, DAYS[:2])


@pytest.mark.parametrize("side", ["before", "after"])
def test_an_outage_in_mid_upload_gives_a_clear_error_and_loses_nothing(s3, tmp_path, claude, side):
    log_picks(s3.url, DAYS[0])
    uploads = itertools.count()
    is_down = threading.Event()

    def fail_from_the_second_upload_after_the_replies(method, path):
        if len(claude.requests) == 3 and method == "PUT" and "/versions/" in path and next(uploads):
            is_down.set()
        return is_down.is_set()

    setattr(s3, side, fail_from_the_second_upload_after_the_replies)
    failed = started(s3, run, s3.url).result()
    assert failed.code == 1 and "cannot be reached" in failed.err and "Traceback" not in failed.err
    s3.reset()
    assert started(s3, run, s3.url).result().code == 0
    assert len(claude.requests) == 3
    assert_as_if_undisturbed(s3, tmp_path, DAYS[:1])


def test_a_long_step_keeps_its_lease(s3, claude):
    with Home.open_to_write(s3.url):
        time.sleep(3)
        assert json.loads(s3.download(f"{s3.url}/_store/head.json"))["expires_at"] > time.time()
