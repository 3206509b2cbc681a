"""Whether a thesis rests on data, on opinion, or on both, judged by its words."""

import numpy as np
import pyarrow.compute as pc

from reflection_assets.storage.arrays import Values, integers

_DATA = (
    r"\b(rsi|macd|[se]ma|atr|vwap|bollinger|moving average|\d+-day|volume|volatility|support|resistance"
    r"|p/e|peg|eps|earnings|revenue|margins?|cash flow|yield|valuation|funding rate"
    r"|breakout|overbought|oversold)\b|均线|成交量|市盈率|支撑|阻力|营收|利润|估值"
)
_OPINION = (
    r"\b(sentiment|news|headlines?|rumou?rs?|narrative|story|hype|buzz|believe|feels?|gut|hunch|mood|fears?"
    r"|optimis\w+|pessimis\w+|chatter|social media|reddit|speculat\w+|euphori\w+|fomo|opinion)\b"
    r"|情绪|传闻|消息|新闻|叙事|感觉|恐慌"
)
_HEADING = "sentiment check"  # every six-step thesis has it, whatever it rests on
_DOMINANT = 3


def basis_codes(texts: Values) -> np.ndarray:
    """Positions in BASES. Without a thesis a lesson rests on the indicators alone, so it is factual."""
    codes = np.zeros(len(texts), np.int64)
    opinionated = np.flatnonzero(integers(pc.match_substring_regex(texts, _OPINION, ignore_case=True), 0))
    some = texts.take(opinionated)
    data, opinion, headings = (
        integers(pc.count_substring_regex(some, pattern, ignore_case=True))
        for pattern in (_DATA, _OPINION, _HEADING)
    )
    opinion = opinion - headings
    codes[opinionated] = np.select([data >= _DOMINANT * opinion, opinion >= _DOMINANT * data], [0, 1], 2)
    return codes
