"""Where a phrase of a thesis ends."""

import numpy as np
import pytest

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.calls.themes import Theses


@pytest.mark.parametrize(
    ("text", "phrase", "is_mentioned"),
    [
        ("Riding the earnings hype", "earnings hype", True),
        ("Riding the earnings\nhype", "earnings hype", True),
        ("Riding the earnings \r\n  hype", "earnings hype", True),
        ("追\n高", "追高", True),
        ("Good earnings\nHype is low", "earnings hype", False),
        ("Good earnings\n\nhype is low", "earnings hype", False),
        ("- earnings\n- hype", "earnings hype", False),
    ],
)
def test_a_wrapped_line_goes_on_and_a_new_one_does_not(text, phrase, is_mentioned):
    theses = Theses(np.arange(2), [text, "Cheap."])
    tickers = TextColumn(np.zeros(2, int), ["T1"])
    assert theses.has(phrase).tolist() == [is_mentioned, False]
    assert (phrase in dict(theses.themes(np.arange(2), tickers, names=(), fewest=1))) == is_mentioned
