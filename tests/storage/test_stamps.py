from dataclasses import replace

import pytest

from reflection_assets.storage.schemas.spec import COUNT, Column, TableSpec
from reflection_assets.storage.stamps import Stamps, updating
from reflection_assets.storage.tables import Warehouse

SPEC = TableSpec("counts", "", (), (Column("count", COUNT, ""),))
WIDER = replace(SPEC, columns=(*SPEC.columns, Column("more", COUNT, "")))


@pytest.fixture
def warehouse(tmp_path):
    warehouse = Warehouse(tmp_path)
    with updating(warehouse, "counts", [SPEC], bucket=3) as stamps:
        warehouse.table(SPEC).write_part("03-2024", SPEC.build({"count": [1, 2]}))
        stamps.record("03-2024", "inputs", {"rows": 2}, since=10, until=20)
    return warehouse


def is_fresh(warehouse, inputs="inputs", now=15, spec=SPEC):
    return Stamps(warehouse, "counts", [spec], bucket=3).is_fresh("03-2024", inputs, now)


def test_a_piece_stands_for_its_inputs_and_its_span_of_the_clock(warehouse):
    assert [is_fresh(warehouse, now=now) for now in (9, 10, 19, 20)] == [False, True, True, False]
    assert not is_fresh(warehouse, inputs="other")
    assert Stamps(warehouse, "counts", bucket=3).notes == {"03-2024": {"rows": 2}}


def test_a_part_that_changed_behind_the_steps_back_stays_stale_until_it_is_redone(warehouse):
    warehouse.table(SPEC).write_part("04-2024", SPEC.build({"count": [5]}))
    assert is_fresh(warehouse)
    warehouse.table(SPEC).write_part("03-2024", SPEC.build({"count": [5]}))
    with updating(warehouse, "counts", [SPEC], bucket=3):
        pass
    assert not is_fresh(warehouse)


def test_a_step_that_fails_leaves_no_stamp(warehouse):
    with pytest.raises(OSError, match="full"), updating(warehouse, "counts", [SPEC], bucket=3) as stamps:
        stamps.record("03-2024", "other")
        raise OSError("full")
    assert not is_fresh(warehouse, inputs="other")


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff", b'{"format": 1, "03-2024": {}}'])
def test_unreadable_stamps_are_no_stamps(warehouse, content):
    (warehouse.state_folder / "counts-03.json").write_bytes(content)
    assert not is_fresh(warehouse)


def test_a_new_column_reads_as_null_and_makes_the_table_stale(warehouse):
    table = warehouse.table(WIDER)
    assert table.read().to_pydict() == {"count": [1, 2], "more": [None, None]}
    assert table.read(["more"]).to_pydict() == {"more": [None, None]}
    assert not is_fresh(warehouse, spec=WIDER)
