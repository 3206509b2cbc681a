import pyarrow as pa
import pytest

from reflection_assets.tabular.sheet import distinct_texts


@pytest.mark.parametrize("kind", [pa.timestamp("ms"), pa.date32(), pa.float64(), pa.string()], ids=str)
def test_a_typed_column_without_rows_has_no_distinct_values(kind):
    codes, texts = distinct_texts(pa.chunked_array([], kind))
    assert (codes.tolist(), texts) == ([], [])
