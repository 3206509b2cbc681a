import pytest

from reflection_assets.storage.digests import stored_digest


def test_the_hashes_are_those_that_format_1_stored():
    assert stored_digest("plain") == "87adb03d3001fa2f"
    assert stored_digest("it's", 5, None) == "7f1e433db0274e9e"
    odd = ["both ' and \"", "\\\n\t\0\u200b", "便宜 é \U0001f680"]
    assert stored_digest(odd, [["a"], []]) == "7d1cad541d86e3e8"


@pytest.mark.parametrize("value", [0.5, {"a": 1}, b"bytes", ("a",)])
def test_a_value_without_a_frozen_spelling_is_refused(value):
    with pytest.raises(TypeError, match="no spelling"):
        stored_digest(value)
