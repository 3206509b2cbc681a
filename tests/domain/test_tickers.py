import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError

SPELLINGS = {
    "BRK.B": "BRK-B",
    "brk/b": "BRK-B",
    "BRK–B": "BRK-B",
    "BTCUSD": "BTC-USD",
    "NASDAQ:AAPL": "AAPL",
    "NSE:INFY": "INFY.NS",
    "$NVDA": "NVDA",
    "02800.HK": "2800.HK",
    "600519.SH": "600519.SS",
    "aapl ": "AAPL",
    "aapl.us": "AAPL",
    "AAPL US Equity": "AAPL",
    "ＮＶＤＡ\u200b": "NVDA",
    **{same: same for same in ["VOD.L", "WTI", "NA", "^NSEI", "M&M.NS", "GC=F", "7203.T"]},
}


@pytest.mark.parametrize(("typed", "expected"), SPELLINGS.items())
def test_spellings_come_down_to_yahoos(typed, expected):
    assert normalize_ticker(typed) == expected
    assert normalize_ticker(expected) == expected


@pytest.mark.parametrize("typed", ["", "N/A", "#N/A", "Karnataka Bank", "../../x", "A" * 99])
def test_what_is_no_ticker_is_refused(typed):
    with pytest.raises(InputError, match="not a ticker"):
        normalize_ticker(typed)


@settings(derandomize=True, deadline=None)
@given(st.text("AB1./\\:^$- ", max_size=8))
def test_a_ticker_is_never_a_path(typed):
    try:
        ticker = normalize_ticker(typed)
    except InputError:
        return
    assert not set(ticker) & set("/\\: ") and ".." not in ticker and not ticker.startswith(".")
