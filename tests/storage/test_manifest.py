"""Content hashes tell what changed and what is damaged."""

import shutil
from pathlib import Path

import pytest

from reflection_assets.errors import StorageError
from reflection_assets.storage import manifest, tables
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.manifest import MANIFEST_NAME, manifest_of
from reflection_assets.storage.schemas.spec import COUNT, Column, TableSpec
from reflection_assets.storage.tables import Warehouse
from reflection_assets.storage.watch import kept_until_changed

SPEC = TableSpec("counts", "", (), (Column("count", COUNT, ""),))


def write(table, *counts):
    return table.write_part("all", SPEC.build({"count": list(counts)}))


@pytest.fixture
def table(tmp_path):
    table = Warehouse(tmp_path / "home").table(SPEC)
    write(table, 1, 2)
    return table


def test_a_version_follows_the_content_and_not_the_file(table, tmp_path):
    first = table.version("all")
    assert (
        Warehouse(shutil.copytree(tmp_path / "home", tmp_path / "copy")).table(SPEC).version("all") == first
    )
    assert not write(table, 1, 2)
    assert write(table, 3) and table.version("all") != first
    assert write(table, 1, 2) and table.version("all") == first


def test_a_part_that_is_restored_from_a_backup_is_read(table):
    backup = table.path("all").read_bytes()
    write(table, 3)
    table.path("all").write_bytes(backup)
    assert table.read()["count"].to_pylist() == [1, 2]


def test_content_that_was_never_written_is_damaged_until_the_manifest_is_deleted(table, tmp_path):
    other = Warehouse(tmp_path / "other").table(SPEC)
    write(other, 9)
    shutil.copy(other.path("all"), table.path("all"))
    with pytest.raises(StorageError, match="is damaged"):
        table.read()
    (table.folder.parent / MANIFEST_NAME).unlink()
    assert table.read()["count"].to_pylist() == [9]


def test_a_crash_between_the_manifest_and_the_file_leaves_the_old_part_readable(table, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", lambda *paths: (_ for _ in ()).throw(KeyboardInterrupt))
        write(table, 3)
    assert table.read()["count"].to_pylist() == [1, 2]


def test_a_long_manifest_keeps_the_newest_versions_of_each_file(table, monkeypatch):
    monkeypatch.setattr(manifest, "_MOST_LINES", 12)
    for count in range(20):
        write(table, count)
    folder = table.folder.parent
    manifest_of(folder).tidy(Warehouse(folder.parent).verify())
    assert len((folder / MANIFEST_NAME).read_text().splitlines()) == 10
    assert table.read()["count"].to_pylist() == [19]


def test_no_write_is_lost_where_a_new_file_gets_the_stamp_of_an_old_one(table, monkeypatch):
    """A disk that keeps whole seconds and reuses inodes gives that to files of one size."""

    def coarse_stamp(path):
        return file_stamp(path) and str(path.stat().st_size)

    for module in (manifest, tables):
        monkeypatch.setattr(module, "file_stamp", coarse_stamp)
    for count in (3, 4, 3, 4):
        assert write(table, count)
        assert table.read()["count"].to_pylist() == [count]
    assert write(table, 5) and write(table, 4)


def test_a_manifest_that_is_shortened_while_it_is_read_is_not_taken_for_damaged(table, monkeypatch):
    journal = Journal(table.folder.parent / MANIFEST_NAME)
    table.read()
    write(table, 3)
    read_bytes, newest = Path.read_bytes, journal.read()[-1]

    def read_then_replace(path):
        content = read_bytes(path)
        journal.replace([newest | {"file": "a_longer_name/all.parquet"}, newest])
        return content

    monkeypatch.setattr(Path, "read_bytes", read_then_replace)
    assert table.read()["count"].to_pylist() == [3]


def test_what_was_loaded_during_a_write_is_not_kept_for_the_version_before_it(table):
    writes = [3]

    def load():
        if writes:
            write(table, writes.pop())
        return table.read()["count"].to_pylist()

    current = kept_until_changed(table.versions, load)
    assert current() == [3]
    write(table, 1, 2)
    assert current() == [1, 2]
