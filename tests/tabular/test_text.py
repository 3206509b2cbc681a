import os

import pytest

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.formulas import guard_formula
from reflection_assets.tabular.text import check_size, decode, is_utf16

TEXT = "Société Générale – “buy” at 12 €\r\nnext\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_every_encoding_gives_the_same_text(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT
    assert is_utf16(TEXT.encode(encoding)) == encoding.startswith("utf-16")


def test_a_file_edited_in_two_encodings():
    assert decode("买入 é".encode() + TEXT.encode("cp1252") + b"\x81") == "买入 é" + TEXT + "\x81"


@pytest.mark.parametrize("data", [b"", b"text" + bytes(500), b"one\0 stray zero in a line of plain text"])
def test_stray_zeros_are_not_utf16(data):
    assert decode(data) == data.decode()


def test_only_a_regular_file_within_the_limit_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    (tmp_path / "big").write_bytes(bytes(11))
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"big": "limit", "gone": "does not exist", "pipe": "regular", ".": "folder"}.items():
        with pytest.raises(InputError, match=cause):
            check_size(tmp_path / name)


def test_a_cell_never_begins_a_formula():
    assert [guard_formula(text) for text in ["=1+1", "-2%", "'q", "a=b", ""]] == [
        "'=1+1",
        "'-2%",
        "''q",
        "a=b",
        "",
    ]
