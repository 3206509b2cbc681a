"""Journals and files, after a crash, an editor or a newer release."""

import os

import pytest

from reflection_assets import StorageError
from reflection_assets.storage.disk import replace_file
from reflection_assets.storage.journal import Journal

LONG = {"text": "é" * 5000}


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path / "journal.jsonl")
    journal.append([{"n": 1}, LONG])
    return journal


@pytest.mark.parametrize("cut", [2, 3, 20_000])
def test_a_torn_last_line_is_dropped(journal, cut):
    journal.path.write_bytes(journal.path.read_bytes()[:-cut])
    assert journal.read() == [{"n": 1}]
    journal.append([{"n": 2}])
    assert journal.read() == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize(
    "saved",
    [bytes.rstrip, lambda data: data.replace(b"\n", b"\r\n\r\n"), lambda data: b"\xef\xbb\xbf" + data],
)
def test_a_journal_saved_by_an_editor_loses_no_record(journal, saved):
    journal.path.write_bytes(saved(journal.path.read_bytes()))
    records, offset = journal.read_from(0)
    journal.append([{"n": 2}])
    assert records + journal.read_from(offset)[0] == journal.read() == [{"n": 1}, LONG, {"n": 2}]


def test_a_damaged_line_is_named(journal):
    journal.path.write_bytes(journal.path.read_bytes().replace(b'"text"', b"text"))
    with pytest.raises(StorageError, match="line 2, is damaged"):
        journal.read()


def test_a_newer_journal_is_neither_read_nor_added_to(journal):
    journal.path.write_bytes(newer := journal.path.read_bytes().replace(b'"format": 3', b'"format": 99'))
    for use in (journal.read, lambda: journal.append([{"n": 2}])):
        with pytest.raises(StorageError, match="format 99, newer"):
            use()
    assert journal.path.read_bytes() == newer


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_and_its_mode(journal):
    os.chown(journal.path, 65534, 65534)
    journal.path.chmod(0o660)
    replace_file(journal.path, b"new")
    status = journal.path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (65534, 65534, 0o660)
