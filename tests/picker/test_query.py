import pytest

from reflection_assets.errors import InputError
from reflection_assets.picker.query import tickers_in


@pytest.mark.parametrize(
    ("query", "tickers"),
    [
        ("NVDA", ["NVDA"]),
        ("nvda, brk.b", ["NVDA", "BRK-B"]),
        ("NVDA AAPL NVDA", ["NVDA", "AAPL"]),
        ("Should I BUY NVDA's dip or $amd for my TFSA, with $5000 in Q3?", ["NVDA", "AMD"]),
        ("U.S. P/E is high: VOD.L, 7203.T, NASDAQ:AAPL or BTCUSD.", ["VOD.L", "7203.T", "AAPL", "BTC-USD"]),
        ("AI", ["AI"]),
        ("Is $AI an AI stock?", ["AI"]),
        ("分析NVDA的走势", ["NVDA"]),
    ],
)
def test_tickers_in_a_query(query, tickers):
    assert tickers_in(query) == tickers


@pytest.mark.parametrize("query", ["", "semiconductors", "best AI stocks of the S&P 500 for 2026", "../x"])
def test_a_query_without_tickers_is_bad_input(query):
    with pytest.raises(InputError, match="names no ticker"):
        tickers_in(query)
