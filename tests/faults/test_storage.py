"""A full disk, a read-only home, and files that are damaged or too new: a message, and nothing lost."""

import errno
import shutil
import subprocess
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from reflection_assets import DecisionLog, ReviewAgent, StorageError
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from tests.faults.busy_home import busy_home
from tests.faults.children import Child, command_with_files_up_to, commands_as_another_user
from tests.support.commands import command
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables, stored_bytes

ADD = ("add", "MSFT", "Buy", "Why. " * 2000, "--date", "2024-03-04")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = busy_home(tmp_path_factory.mktemp("finished"))
    ReviewAgent(home).record_close("NVDA", "2024-03-06", "2024-03-08", 100, 101)
    with pytest.MonkeyPatch.context() as monkeypatch, serving(monkeypatch):
        command(home.root, "run")
    return home.root


@pytest.fixture
def root(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "home")


def first_file(root, pattern):
    return sorted((root / "data").glob(pattern))[0]


def refused(done, *said):
    [message] = [line for line in done.err.splitlines() if line.startswith("Error: ")]
    return done.code == 1 and "Traceback" not in done.err and all(words in message for words in said)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk is not permitted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, leaving=0):
    (disk / "filler").unlink(missing_ok=True)
    with (disk / "filler").open("wb", buffering=0) as filler:
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            while True:
                filler.write(bytes(1 << 20))
        filler.truncate(filler.tell() - leaving)


@pytest.mark.slow
def test_a_full_disk_stops_each_writer_with_a_message(small_disk, root):
    home = Home.open(shutil.copytree(root, small_disk / "home"))
    DecisionLog(home).store_decision("AAPL", "2024-03-08", "Sell")
    before = stored_bytes(home.root)
    fill(small_disk)
    for words in (ADD, ["remove", "NVDA"], ["export", small_disk / "all.csv"], ["reflect", "AAPL"], ["run"]):
        assert refused(done := command(home.root, *words, expect=None), "disk"), done
        assert stored_bytes(home.root) == before
    assert "Theirs." in command(home.root, "context", "AAPL").out
    (small_disk / "filler").unlink()
    DecisionLog(root).store_decision("AAPL", "2024-03-08", "Sell")
    for where in (home.root, root):
        command(where, "run")
    assert_same_tables(root, home.root)


def test_a_disk_that_fills_at_any_point_of_the_work_costs_nothing(small_disk, tmp_path):
    expected, home = busy_home(tmp_path / "roomy"), busy_home(small_disk / "home")
    run_core(expected)
    failures = 0
    while True:
        fill(small_disk, leaving=(failures % 3 + 1) * 8192 + failures * 1024)
        try:
            run_core(home)
            break
        except StorageError as error:
            assert "The disk is full" in str(error)
            failures += 1
    assert failures > 3
    assert_same_tables(expected.root, home.root)
    assert home.log_path.read_bytes() == expected.log_path.read_bytes()


@pytest.mark.slow
def test_an_entry_that_does_not_fit_leaves_no_half_of_itself(root):
    before = stored_bytes(root)
    assert refused(Child(command_with_files_up_to, 4096, root, *ADD).result(), "decision_log.md", "size")
    assert stored_bytes(root) == before


def test_a_read_only_home_can_be_read_and_says_why_it_cannot_be_written(finished):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        root = shutil.copytree(finished, Path(folder) / "home")
        for path in [*root.rglob("*"), root, root.parent]:
            path.chmod(0o555 if path.is_dir() else 0o444)
        before = stored_bytes(root)
        writers = [ADD, ["run"], ["reflect", "NVDA"], ["remove", "NVDA"], ["export", root / "all.md"]]
        readers = [["context", "NVDA"], ["status"], ["lessons"], ["export"]]
        done = Child(commands_as_another_user, root, *writers, *readers).result()
        assert stored_bytes(root) == before
        root.parent.chmod(0o700)
    assert [one for one in done[: len(writers)] if not refused(one, "read-only")] == []
    assert [(one.code, bool(one.out)) for one in done[len(writers) :]] == [(0, True)] * len(readers)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])
    return "is damaged"


def flip_a_byte(path):
    chunk, data = pq.read_metadata(path).row_group(0).column(0), bytearray(path.read_bytes())
    data[(chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 1] ^= 1
    path.write_bytes(data)
    return "is damaged"


def write_as_a_newer_release(path):
    pq.write_table(pq.read_table(path).replace_schema_metadata({"reflection_assets.format": "99"}), path)
    return "Upgrade reflection-assets"


@pytest.mark.parametrize("spoil", [cut_short, flip_a_byte, write_as_a_newer_release])
@pytest.mark.parametrize("name", ["decision_entries", "price_histories", "reflections", "lessons"])
def test_a_spoiled_table_is_named_and_never_overwritten(root, spoil, name):
    said = spoil(path := first_file(root, f"warehouse/{name}/*.parquet"))
    before = stored_bytes(root)
    with pytest.raises(StorageError) as refusal:
        run_core(Home.open(root))
    assert said in str(refusal.value) and str(path) in str(refusal.value)
    assert stored_bytes(root) == before


def test_a_damaged_table_that_is_moved_away_is_rebuilt_at_no_cost(root, finished, monkeypatch):
    cut_short(path := first_file(root, "warehouse/reflections/*.parquet"))
    for words in (["run"], ["run", "--dry-run"], ["status"], ["context", "NVDA"], ["export"]):
        assert refused(done := command(root, *words, expect=None), str(path), "move it away"), done
    path.unlink()
    with serving(monkeypatch) as claude:
        command(root, "run")
    assert_same_tables(finished, root)
    assert claude.requests == []


@pytest.mark.parametrize("journal", ["replies/*", "spend/*", "closes", "written_outcomes"])
def test_a_newer_journal_stops_a_run_before_it_writes(root, journal):
    with (path := first_file(root, f"journal/{journal}.jsonl")).open("a") as file:
        file.write('{"format": 99, "unheard_of": true}\n')
    command(root, *ADD)
    before = stored_bytes(root)
    with pytest.raises(StorageError, match=f"{path.name} has format 99, newer"):
        run_core(Home.open(root))
    assert stored_bytes(root) == before


def test_no_flipped_bit_is_read_as_other_data(root):
    table = Home.open(root).warehouse.table(DECISION_ENTRIES)
    part, misread = table.parts()[0], []
    rows, whole = table.read_part(part), table.path(part).read_bytes()
    for at in range(0, len(whole), 3):
        table.path(part).write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            if not table.read_part(part).equals(rows):
                misread.append(at)
        except StorageError:
            continue
    assert misread == []
