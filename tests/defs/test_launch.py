import os
import socket
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from reflection_assets import DecisionLog
from reflection_assets.api.removal import remove_picks
from reflection_assets.defs.instance import open_instance
from reflection_assets.defs.launch import run_everything
from reflection_assets.errors import InputError
from reflection_assets.home import Home, Scope
from tests.defs.runs import DAYS, small_home
from tests.support.homes import EVERY_SWITCH, make_home, stored_bytes, table
from tests.support.steps import stale_weeks


def listed(home):
    with open_instance(home) as instance:
        return [(run.job_name, run.status.value) for run in reversed(instance.get_runs())]


def test_run_fills_missing_weeks_redoes_only_changed_ones_and_is_listed(tmp_path):
    small_home(tmp_path, [("AAA", 0), ("BBB", 5), ("AAA", 30)], review_agent=EVERY_SWITCH)
    home = Home.open(tmp_path, as_of="2024-04-29")

    assert run_everything(home).assets["weekly_reports"]["written"] == 8
    assert listed(home) == [("weekly_review", "SUCCESS")]

    before = stored_bytes(tmp_path)
    assert run_everything(home).assets["weekly_reports"]["written"] == 0
    assert stored_bytes(tmp_path) == before

    DecisionLog(home).store_decision("BBB", DAYS[30], "Rating: Sell")  # made on 16 April, closed on the 23rd
    (tmp_path / "logs/weekly_reflection/2024-03-11.md").unlink()
    assert run_everything(home).assets["weekly_reports"]["written"] == 3
    after = stored_bytes(tmp_path)
    changed = {Path(name).stem for name in after if "weekly_refl" in name and after[name] != before.get(name)}
    assert changed == {"2024-04-15", "2024-04-22"}
    assert table(tmp_path, "weekly_reports")["closed"].tolist() == [0, 1, 1, 0, 0, 0, 0, 2]


def test_removing_the_earliest_picks_drops_their_weeks(tmp_path):
    small_home(tmp_path, [("BBB", 0), ("AAA", 30)], review_agent=EVERY_SWITCH)
    home = Home.open(tmp_path, as_of="2024-04-29")
    run_everything(home)
    remove_picks(home, Scope(("BBB",)), None)
    run_everything(home)
    assert list(map(str, table(tmp_path, "weekly_reports")["week_start"])) == ["2024-04-15", "2024-04-22"]
    assert stale_weeks(home) == []


def test_a_home_without_picks_runs(tmp_path):
    results = run_everything(small_home(tmp_path, (), review_agent=EVERY_SWITCH))
    assert results.assets["decision_entries"]["rows"] == 0
    assert list(results.warnings) == ["too_few_trades"]


def test_bad_input_fails_the_run_with_its_own_message(tmp_path):
    home = make_home(tmp_path)
    (tmp_path / "odd.csv").write_text("colour,size\nred,3\n")
    with pytest.raises(InputError, match=r"odd\.csv"):
        run_everything(home, [tmp_path / "odd.csv"])
    assert listed(home) == [("refresh", "FAILURE")]


def test_a_run_whose_process_is_gone_is_marked_as_failed(tmp_path):
    home = make_home(tmp_path)
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        gone.wait()
    with open_instance(home) as instance:
        for name, pid in (("killed", gone.pid), ("alive", os.getpid())):
            tags = {".dagster/reflection_assets_process": f"{socket.gethostname()} {pid}"}
            instance.add_run(dg.DagsterRun(name, status=dg.DagsterRunStatus.STARTED, tags=tags))
    assert dict(listed(home)) == {"killed": "FAILURE", "alive": "STARTED"}


def test_an_instance_that_a_crash_left_half_made_is_made_again(tmp_path):
    (tmp_path / ".dagster/history").mkdir(parents=True)
    (tmp_path / ".dagster/history/runs.db").write_text("cut short")
    (tmp_path / ".dagster/.creating").touch()
    assert listed(make_home(tmp_path)) == []


def test_postgres_storage_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "dagster_postgres", None)
    (tmp_path / "dagster.yaml").write_text(
        "storage: {postgres: {postgres_url: 'postgresql://127.0.0.1/none'}}"
    )
    with pytest.raises(InputError, match="needs dagster_postgres"):
        listed(make_home(tmp_path))


def test_a_faulty_dagster_yaml_is_bad_input(tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetri: {enabled: false}")
    with pytest.raises(InputError, match="telemetri"):
        listed(make_home(tmp_path))
