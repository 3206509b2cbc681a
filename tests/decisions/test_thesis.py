import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_assets.decisions.log.thesis import ThesisFields, compose_thesis, read_thesis

FIELDS = ThesisFields(conviction=0.8, account="TFSA", entry=950, target=1180, stop=850)
TEXT = (
    "Rating: Buy\nTicker: NVDA\nConviction: 8/10\nAccount: TFSA\n"
    "Entry: 950 | Exit: 1180 | Stop: 850\n\nDemand is strong."
)


def test_the_logs_layout_is_written_and_read():
    assert compose_thesis("NVDA", "Buy", "Demand is strong.", FIELDS) == TEXT
    assert read_thesis(TEXT) == FIELDS


def test_markdown_currency_and_windows_line_ends():
    text = (
        "**Conviction:** 80%\r\n- **Account**: TFSA\r\n**Entry**: $950.00\r\n"
        "Some prose.\r\n**Price Target**: $1,180.00\r\nSTOP LOSS: **850**"
    )
    assert read_thesis(text) == FIELDS


@pytest.mark.parametrize(
    "text",
    [
        "Entry: 950-960 | Exit: 1180 or 1200 | Stop: 5%",
        "Stop: below the 200-day average",
        "The Street's price target: 300",
        "Conviction: high\nTarget: 0",
        pytest.param("Target: " + "1" * 1_000_000, id="endless figure"),
        pytest.param("\n" * 500_000 + "*" * 500_000, id="endless padding"),
    ],
)
def test_ranges_and_prose_give_nothing(text):
    assert read_thesis(text) == ThesisFields()


def test_the_header_wins_over_the_prose():
    assert read_thesis(TEXT + "\nTarget: 2000").target == 1180


prices = st.none() | st.floats(1e-8, 1e9)


@settings(derandomize=True, deadline=None)
@given(st.builds(ThesisFields, st.none() | st.floats(1e-6, 1), st.just("My IRA"), prices, prices, prices))
def test_fields_survive_a_round_trip(fields):
    assert read_thesis(compose_thesis("NVDA", "Buy", "Prose.", fields)) == fields
