import itertools
import re
import time
from types import SimpleNamespace

import dagster as dg
import pytest
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from reflection_assets import DecisionLog
from reflection_assets.defs import build_definitions, sensors
from reflection_assets.home import Home
from tests.defs.runs import DAYS, drop, execute, metadata, small_home
from tests.support import fake_anthropic, fake_yahoo
from tests.support.commands import command, settled
from tests.support.homes import table, write_picks, write_prices


class Sensor:
    """The real sensor, ticked by hand. `ahead` moves the clock of its back-off."""

    def __init__(self, home, instance):
        self.home, self.instance, self.cursor, self.ahead = home, instance, None, 0
        self.definitions = build_definitions(home.root)

    def tick(self):
        sensor = self.definitions.resolve_sensor_def("pending_picks")
        with dg.build_sensor_context(
            self.instance, self.cursor, resources=self.definitions.resources, definitions=self.definitions
        ) as context:
            result = sensor.evaluate_tick(context)
        self.cursor = result.cursor
        return result

    def run(self, reason):
        (request,) = self.tick().run_requests
        assert reason in request.tags["reason"]
        self.ahead = 0
        return execute(self.home, instance=self.instance, tags=request.tags, raise_on_error=False)

    def is_quiet(self):
        return self.tick().skip_message == "Nothing is new, and no window has closed."

    def pause(self):
        """The back-off that is left, rounded up to minutes."""
        return -(-int(re.match(r"Trying again in (\d+) s", self.tick().skip_message)[1]) // 60)


@pytest.fixture
def sensing(tmp_path, monkeypatch):
    with dg.DagsterInstance.ephemeral() as instance:

        def start(picks=(), **settings):
            sensor = Sensor(small_home(tmp_path, picks, **settings), instance)
            clock = SimpleNamespace(time=lambda: time.time() + sensor.ahead, time_ns=time.time_ns)
            monkeypatch.setattr(sensors, "time", clock)
            return sensor

        yield start


def set_clock(home, day):
    config = home.root / "config.yaml"
    config.write_text(re.sub(r"as_of.*\n", "", config.read_text()) + f"as_of: {day}\n")


def test_a_logged_pick_gets_one_run_and_the_rewritten_log_none(sensing):
    sensor = sensing()
    assert sensor.is_quiet()
    DecisionLog(sensor.home).store_decision("AAA", DAYS[0], "Rating: Buy")
    assert sensor.run("1 new pick in the log (AAA)").success
    assert "pending" not in sensor.home.log_path.read_text()
    assert sensor.is_quiet()


def test_an_inbox_file_gets_one_run_though_its_picks_stay_pending_for_good(sensing):
    sensor = sensing([("AAA", 0), ("GONE", 0), ("BBB", 58)])
    drop(sensor.home, [{"colour": "red"}], "refused.csv")
    assert sensor.run("2 files in the inbox").success
    assert sorted(table(sensor.home.root, "realized_returns")["status"]) == ["pending", "pending", "resolved"]
    sensor.ahead = 86_400
    assert sensor.is_quiet()


def test_a_window_that_closes_gets_one_run(sensing):
    sensor = sensing([("AAA", 0)])
    set_clock(sensor.home, DAYS[2])
    sensor.run("in the inbox")
    set_clock(sensor.home, DAYS[5])
    assert "window" not in sensor.run("site is out of date").dagster_run.tags["reason"]  # it states its date
    set_clock(sensor.home, DAYS[6])
    sensor.run("a pending window has closed")
    assert len(table(sensor.home.root, "reflections")) == 1
    assert sensor.is_quiet()


def test_ten_thousand_new_picks_get_one_run(sensing):
    sensor = sensing()
    DecisionLog(sensor.home).store_decision("AAA", DAYS[0], "Rating: Buy")
    entry = sensor.home.log_path.read_text()
    entry = entry[entry.index(f"[{DAYS[0]}") :]
    entries = (
        entry.replace("AAA", f"T{n}").replace(str(DAYS[0]), str(day)) for n in range(200) for day in DAYS[:50]
    )
    sensor.home.log_path.write_text("".join(entries))
    assert sensor.run("10,000 new picks").success
    assert len(table(sensor.home.root, "decision_entries")) == 10_000
    assert sensor.is_quiet()


def test_it_backs_off_after_each_failure_until_a_run_succeeds(sensing):
    sensor = sensing([("AAA", 0)])
    prices, elsewhere = sensor.home.root / "prices", sensor.home.root / "elsewhere"
    prices.rename(elsewhere)
    for minutes in (1, 2, 4):
        assert not sensor.run("").success
        assert sensor.pause() == minutes
        sensor.ahead = minutes * 60
    elsewhere.rename(prices)
    assert sensor.run("").success
    assert sensor.is_quiet()


def test_a_ticker_that_yahoo_keeps_refusing_is_asked_for_later_and_holds_up_no_new_pick(sensing, monkeypatch):
    yahoo = fake_yahoo.serving(monkeypatch)
    yahoo.bodies = {name: fake_yahoo.chart(name, [100] * 20) for name in ("AAA", "BBB", "SPY")}
    yahoo.failures["BBB"] = itertools.repeat(fake_yahoo.TOO_MANY)
    sensor = sensing([("AAA", 0), ("BBB", 0)], prices={"source": "yahoo"})

    sensor.run("in the inbox")
    assert table(sensor.home.root, "reflections")["ticker"].tolist() == ["AAA"]
    assert sensor.pause() == 1
    DecisionLog(sensor.home).store_decision("AAA", DAYS[1], "Rating: Buy")
    sensor.run("1 new pick")
    assert sensor.pause() == 1

    del yahoo.failures["BBB"]
    sensor.ahead = 60
    sensor.run("prices are still missing")
    assert len(table(sensor.home.root, "reflections")) == 3
    assert sensor.is_quiet()


def test_an_open_batch_is_collected(sensing, monkeypatch):
    with fake_anthropic.serving(monkeypatch) as claude:
        claude.batches_end_at_once = False
        sensor = sensing([("AAA", 0), ("BBB", 0)], llm={"provider": "anthropic", "batch_threshold": 2})
        sensor.run("in the inbox")
        assert table(sensor.home.root, "reflections").empty
        claude.end_batches()
        sensor.ahead = 60
        sensor.run("a batch is open")
        assert len(table(sensor.home.root, "reflections")) == 2
        assert (len(claude.batches), claude.requests) == (1, [])
        assert sensor.is_quiet()


def test_it_finishes_what_another_run_left_half_done(sensing):
    sensor = sensing([("AAA", 0)])
    execute(sensor.home, assets=["decision_entries", "price_histories", "realized_returns"])
    sensor.run("a run stopped before the reflections")
    assert sensor.is_quiet()


def left_behind(sensor, job, status, tags=None):
    origin = RemoteJobOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("ours"), "ours"), job)
    run = dg.DagsterRun(job, status=dg.DagsterRunStatus[status], tags=tags, remote_job_origin=origin)
    sensor.instance.add_run(run)


@pytest.mark.parametrize(("job", "waits"), [("weekly_review", True), ("someone_elses", False)])
def test_it_starts_nothing_between_two_steps_of_another_of_its_jobs(sensing, job, waits):
    sensor = sensing([("AAA", 0)])
    execute(sensor.home, assets=["decision_entries", "price_histories", "realized_returns"])
    left_behind(sensor, job, "STARTED")
    assert (sensor.tick().skip_message == "A run is under way.") == waits


@pytest.mark.parametrize(("status", "asks_again"), [("STARTED", True), ("QUEUED", False)])
def test_it_waits_for_its_run_unless_that_was_killed(sensing, status, asks_again):
    sensor = sensing([("AAA", 0)])
    (request,) = sensor.tick().run_requests
    left_behind(sensor, "refresh", status, request.tags)
    assert sensor.tick().skip_message == "A run is under way."
    sensor.ahead = 600
    again = sensor.tick().run_requests
    assert [each.run_key != request.run_key for each in again] == [True] * asks_again


def test_it_waits_while_another_process_writes(sensing):
    sensor = sensing([("AAA", 0)])
    with Home.open(sensor.home.root).warehouse.lock("decision_entries"):
        assert sensor.tick().skip_message == "A run is under way."
    assert sensor.tick().run_requests


def test_faulty_settings_fail_the_tick_by_name(sensing):
    sensor = sensing()
    (sensor.home.root / "config.yaml").write_text("timezon: UTC")
    with pytest.raises(dg.Failure, match="timezon"):
        sensor.tick()


def failing(result):
    return {one.check_name: one.description for one in result.get_asset_check_evaluations() if not one.passed}


def test_it_notices_what_a_user_changes_around_the_tables(sensing):
    sensor = sensing([("AAA", 0), ("BBB", 0)])
    root = sensor.home.root
    write_prices(root, "AAA", [100, 100, 1, 1, 1, 1, 100])
    drop(sensor.home, [{"colour": "red"}], "refused.csv")
    advice = failing(sensor.run("in the inbox"))["suspect_prices"]

    (sensor.home.inbox / "refused.csv").unlink()
    assert "rejected_rows" not in failing(sensor.run("taken away"))
    for _ in range(2):  # pasted as it stands, and again
        with (root / "config.yaml").open("a") as config:
            config.write(advice.partition("config.yaml: ")[2] + "\n")
    assert failing(sensor.run("out of date")) == {}
    write_prices(root, "BBB", [100] * 5 + [120])
    assert metadata(sensor.run("price files changed"), "realized_returns")[None]["restated"] == 1
    command(root, "remove", "BBB")
    assert metadata(sensor.run("scorecards is out of date"), "scorecards")[None]["decisions"] == 1
    assert sensor.is_quiet()


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_faulty_file_from_the_run_config_is_watched(sensing, is_deleted):
    sensor = sensing()
    rows = [{"date": day, "ticker": "AAA", "rating": "Buy"} for day in (DAYS[0], "soon")]
    file = write_picks(sensor.home.root / "named.csv", rows)
    assert "rejected_rows" in failing(
        execute(sensor.home, ops={"decision_entries": {"files": ["named.csv"]}})
    )
    assert sensor.is_quiet()

    settled(write_picks(file, [rows[0], rows[1] | {"date": DAYS[1]}]))
    if is_deleted:
        file.unlink()
    assert failing(sensor.run("")) == {}
    assert len(table(sensor.home.root, "decision_entries")) == (1 if is_deleted else 2)
