"""A home in a real S3 server, used from machines that share no disk."""

import shutil

import dagster as dg
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import FileSelector, copy_files

from reflection_assets import DecisionLog, InputError, ReviewAgent, StorageError
from reflection_assets.defs import build_definitions
from reflection_assets.home import Home
from reflection_assets.pipeline.due import work_due
from reflection_assets.pipeline.runs import run_core
from tests.faults.busy_home import busy_home
from tests.support.buckets import KEY, SECRET
from tests.support.commands import command, entry, rising_home
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables

LOG = "data/reflections/decision_log.md"


def stored(s3, name, column="decision_id"):
    """Straight from the bucket, as a warehouse reads it."""
    folder = f"{s3.url.removeprefix('s3://')}/data/warehouse/{name}"
    return sorted(pq.read_table(folder, filesystem=s3.files())[column].to_pylist())


def downloaded(s3, folder):
    folder.mkdir()
    copy_files(s3.url.removeprefix("s3://"), str(folder), source_filesystem=s3.files())
    return folder


@pytest.fixture
def url(s3, tmp_path):
    s3.upload_folder(rising_home(tmp_path / "seed").root, s3.url)
    return s3.url


def run(url):
    with Home.open_to_write(url) as home:
        return run_core(home)


def test_it_holds_what_a_folder_would_and_its_plain_files_are_a_home(s3, tmp_path, monkeypatch):
    local = busy_home(tmp_path / "local")
    s3.upload_folder(local.root, s3.url)
    with serving(monkeypatch) as claude:
        command(local.root, "run")
        paid = len(claude.requests)
        command(s3.url, "run")
        assert len(claude.requests) == 2 * paid

        s3.new_machine()
        assert command(s3.url, "context", "NVDA").out == command(local.root, "context", "NVDA").out
        copy = downloaded(s3, tmp_path / "copy")
        assert_same_tables(local.root, copy)
        assert (copy / LOG).read_bytes() == local.log_path.read_bytes()
        command(s3.url, "run")
        command(copy, "run")
        assert len(claude.requests) == 2 * paid

    s3.requests.clear()
    command(s3.url, "run")
    assert len(s3.requests) <= 20
    assert {path.rpartition("/")[2] for method, path in s3.requests if method == "PUT"} == {"head.json"}
    s3.new_machine()
    home = Home.open(s3.url)
    home.refresh(whole=True)
    assert work_due(home) is None


def test_each_command_works_from_a_machine_of_its_own(s3, tmp_path):
    def elsewhere(*words):
        s3.new_machine()
        return command(s3.url, *words).out

    assert f"Wrote to {s3.url}" in elsewhere("init")
    s3.upload_folder(rising_home(tmp_path / "seed").root, s3.url)
    s3.upload(f"{s3.url}/data/inbox/é 50% #1.csv", "date,ticker,rating\n2024-03-04,AAPL,Buy\n")
    assert "Logged" in elsewhere(
        "add", "NVDA", "Buy", "Why", "--date", "2024-03-04", "--entry", 100, "--size", 2
    )
    assert "P&L +20" in elsewhere("close", "NVDA", 110, "--exit-date", "2024-03-11")
    assert "2 resolved" in elsewhere("run")
    assert "2: 2 resolved" in elsewhere("status")
    undo = elsewhere("remove", "--file", "é 50% #1.csv").split()[-1]
    elsewhere("run")
    assert len(stored(s3, "decision_entries")) == 1
    elsewhere("run", undo)
    assert stored(s3, "realized_returns", "raw_return") == pytest.approx([0.1, 0.1])
    assert b"<h1>" in s3.download(f"{s3.url}/logs/site/index.html")
    assert not list(tmp_path.rglob("s3:"))


def test_a_picker_does_not_wait_for_a_run_and_sees_only_what_it_has_committed(s3, url):
    DecisionLog(url).store_decision("NVDA", "2024-03-04", "Rating: Buy")
    picker, agent = DecisionLog(url), ReviewAgent(url)
    with Home.open_to_write(url) as home:
        run_core(home)
        assert picker.store_decision("AAPL", "2024-03-04", "Rating: Buy", entry=100, size=1)
        agent.record_close("AAPL", "2024-03-04", "2024-03-05", 100, 103)
        assert picker.get_past_context("NVDA") == ""
    assert not picker.store_decision("NVDA", "2024-03-04", "Rating: Buy")
    assert "+10.0%" in picker.get_past_context("NVDA")
    s3.new_machine()
    run(url)
    assert stored(s3, "realized_returns", "raw_return") == pytest.approx([0.03, 0.1])
    assert s3.download(f"{url}/{LOG}").count(b"ENTRY_END") == 2
    assert not s3.files().get_file_info(FileSelector(f"{url[5:]}/_store/appends", allow_not_found=True))


def test_an_edit_of_the_log_wins_and_loses_no_pick_that_was_logged_meanwhile(s3, url):
    DecisionLog(url).store_decision("NVDA", "2024-03-04", "Rating: Buy")
    edited = "# Ours\n\n" + entry("2024-03-05 | MSFT | Sell | pending").rstrip()
    with (
        pytest.raises(Exception, match="was replaced while this run worked on it"),
        Home.open_to_write(url) as home,
    ):
        run_core(home)
        s3.upload(f"{url}/{LOG}", edited)
    run(url)
    assert stored(s3, "reflections", "ticker") == ["MSFT", "NVDA"]
    log = s3.download(f"{url}/{LOG}").decode()
    assert log.startswith("# Ours") and log.count("ENTRY_END") == 2 and "pending" not in log


def test_a_table_that_someone_deleted_from_the_bucket_is_put_back(s3, url):
    DecisionLog(url).store_decision("NVDA", "2024-03-04", "Rating: Buy")
    run(url)
    s3.files().delete_dir_contents(f"{url[5:]}/data/warehouse/decision_entries")
    run(url)
    assert stored(s3, "decision_entries") == ["2024-03-04:NVDA"]


def test_a_cache_that_is_cleared_during_a_run_deletes_nothing_in_the_bucket(s3, url):
    DecisionLog(url).store_decision("NVDA", "2024-03-04", "Rating: Buy")
    run(url)
    with pytest.raises(StorageError, match="was cleared during this run"), Home.open_to_write(url) as home:
        shutil.rmtree(home.root.parent)
    assert run(url) and stored(s3, "reflections") == ["2024-03-04:NVDA"]


def test_a_dagster_run_commits_each_table_before_it_reports_it(s3, url):
    DecisionLog(url).store_decision("NVDA", "2024-03-04", "Rating: Buy")

    @dg.asset(deps=[["tech", "realized_returns"]])
    def ours() -> list:
        return stored(s3, "realized_returns")

    definitions = dg.Definitions.merge(build_definitions(url, name="tech"), dg.Definitions([ours]))
    chosen = dg.AssetSelection.assets(ours).upstream().required_multi_asset_neighbors()
    job = dg.Definitions.merge(definitions, dg.Definitions(jobs=[dg.define_asset_job("all", chosen)]))
    result = job.resolve_job_def("all").execute_in_process()
    assert result.output_for_node("ours") == ["2024-03-04:NVDA"]
    (made,) = result.asset_materializations_for_node("tech_realized_returns")
    assert made.metadata["path"].value == f"{url}/data/warehouse/realized_returns"
    assert not Home.open(url).is_busy()


def test_an_absent_home_a_wrong_key_and_a_server_that_is_down_are_told_apart(s3, url, monkeypatch):
    with pytest.raises(InputError, match="There is no home at s3://fund/mistyped"):
        build_definitions("s3://fund/mistyped")
    assert "There is no home" in command("s3://fund/mistyped", "run", expect=2).err
    assert "NoSuchBucket" in command("s3://no-such-bucket/tech", "run", expect=1).err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    refused = command(url, "add", "NVDA", "Buy", expect=1).err
    assert "403" in refused and "Check the credentials" in refused
    assert KEY not in refused and "another-secret" not in refused
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    s3.before = lambda method, path: True
    assert "cannot be reached" in command(url, "run", expect=1).err
