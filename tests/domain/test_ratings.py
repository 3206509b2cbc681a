import pytest

from reflection_assets.domain.ratings import find_rating, read_conviction, read_rating
from reflection_assets.errors import InputError


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("Buy", ["Strong Buy", "STRONG_BUY", " long ", "Long-Term Buy", "**Buy**", "买入"]),
        ("Overweight", ["Outperform", "Sector Outperform", "accumulate", "Positive", "增持"]),
        ("Hold", ["Neutral", "Market Perform", "Equal-weight", "equal weight", "Hold (持有)"]),
        ("Underweight", ["Underperform", "Reduce", "Negative", "Under-weight", "减持"]),
        ("Sell", ["Short", "Strong Sell", "ＳＥＬＬ", "卖出"]),
        ("REVIEW", ["", "Mixed", "Not Rated", "Do not buy", "Buy/Hold", "Buy?", "3", "Buyback"]),
    ],
)
def test_broker_words(expected, spellings):
    assert {typed: read_rating(typed) for typed in spellings} == dict.fromkeys(spellings, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**Rating**: Hold\n\nStreet consensus rating: Buy", "Hold"),
        ("Street consensus rating: Buy\n\n**Rating**: Hold", "Hold"),
        ("Street consensus rating: Buy", "REVIEW"),
        ("Rating：Overweight", "Overweight"),
        ("最终评级：卖出", "Sell"),
        ("Do not buy. Exit now.", "REVIEW"),
        ("Notes\n**Rating: Hold** – do not buy more", "Hold"),
        ("## Rating:\r\n\r\n**Underweight**\r\n", "Underweight"),
        ("Draft\nRating: Buy\nFinal rating: Sell", "Sell"),
        ("Draft\nRating: Buy\nRating: Sell", "REVIEW"),
        ("## Final Trading Decision: MSTR – Underweight\n**Action: Sell (a quarter)**", "Underweight"),
        ("FINAL TRANSACTION PROPOSAL: **BUY**", "Buy"),
        ("Rating: Buy, Hold, or Sell", "REVIEW"),
        ("Rating: not a buy\nAction: Buy", "REVIEW"),
        ("Strong Buy\n", "Buy"),
    ],
)
def test_a_rating_in_prose_must_be_labelled(text, expected):
    assert find_rating(text) == expected


@pytest.mark.parametrize("filler", ["\n", "*", "\nRating:", " "])
def test_a_rating_is_found_after_a_very_long_text(filler):
    assert find_rating("Notes" + filler * (200_000 // len(filler)) + "\nFinal rating: Sell") == "Sell"


def test_real_logs_state_the_rating_of_their_tag(real_data):
    log = (real_data / "logs" / "duplicates_and_crypto.md").read_text(encoding="utf-8")
    entries = [entry.split("DECISION:\n", 1) for entry in log.split("<!-- ENTRY_END -->")[:-1]]
    assert len(entries) == 12
    assert [find_rating(text) for _, text in entries] == [tag.split(" | ")[2] for tag, _ in entries]


@pytest.mark.parametrize("typed", ["8/10", "80%", "80 %", "0.8", "0,8", "4 out of 5", "8", "80", 0.8, 8])
def test_conviction_scales(typed):
    assert read_conviction(typed) == 0.8


@pytest.mark.parametrize("typed", ["high", "", "11/10", "0/0", "120%", "7-8", -0.1, 101, float("nan"), True])
def test_an_unreadable_conviction_is_refused(typed):
    with pytest.raises(InputError, match="8/10, 80% or 0"):
        read_conviction(typed)
