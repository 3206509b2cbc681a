import numpy as np
import pyarrow as pa
import pytest

from reflection_assets.errors import InputError
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.sheet import Sheet


def read(cells, beside=None, decimal=None, semicolons=False):
    columns = [pa.array(cells), pa.array(beside or [""] * len(cells))]
    sheet = Sheet("f.csv", ["a", "b"], columns, np.arange(len(cells)) + 2, may_group_with_points=semicolons)
    return read_numbers(sheet, [0, 1], decimal)[0]


@pytest.mark.parametrize(
    "typed",
    ["1180.5", "$1,180.50", "1.180,50 €", "1\xa0180,5", "1'180.5", "USD 1180.5", "1.1805E+03", "1.1805K"],
)
def test_amounts(typed):
    assert read([typed]).values.to_pylist() == [1180.5]


def test_signs_and_indian_grouping():
    assert read(["1,200.5-", "7-"]).values.to_pylist() == [-1200.5, -7]
    assert read(["(12.5)", "−3", "-$4", "₹1,23,456.5"]).values.to_pylist() == [-12.5, -3, -4, 123456.5]


def test_empty_cells_differ_from_unreadable_ones():
    found = read(["", "#N/A", "null", "about 5", "5%", "10-12", "inf", "1,2,3", "1e999"])
    assert found.values.null_count == 9
    assert found.unreadable.tolist() == [3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,180", "12.5"], {}, 1180),
        (["1,180", "12,5"], {}, 1.18),
        (["$1,180"], {}, 1180),
        (["1.180"], {}, 1.18),
        (["1.180"], {"beside": ["12,5"]}, 1180),
        (["1.180"], {"beside": ["12.5"], "semicolons": True}, 1.18),
        (["1.180"], {"decimal": ","}, 1180),
        (["1,180"], {"decimal": "."}, 1180),
        (["1.180", "96.424286"], {"decimal": ","}, 1.18),
    ],
)
def test_what_settles_a_doubtful_number(cells, options, expected):
    assert read(cells, **options).values[0].as_py() == expected


@pytest.mark.parametrize(
    ("cells", "semicolons"), [(["1,180"], False), (["1.180"], True), (["1.180", "1,5", "1.5"], False)]
)
def test_a_number_that_nothing_settles_is_refused(cells, semicolons):
    with pytest.raises(InputError, match=r"f\.csv, row 2: a '1.180' .* imports\.decimal"):
        read(cells, semicolons=semicolons)
