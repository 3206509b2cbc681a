"""Tells from its words whether a thesis rests on data, on opinion, or on both."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.terms import Basis
from reflection_assets.storage.arrays import Values, flags, integers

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
_DOMINANT = 3  # times as many words of one kind as of the other


def thesis_bases(texts: Values) -> pa.Array:
    """Return the `Basis` of each text: factual, subjective or mixed.

    Without a thesis a lesson rests on the indicators alone, so it is factual.
    """
    distinct = pc.unique(texts)
    # Counting is slow, and only a text with some opinion needs it.
    opinionated = distinct.filter(flags(pc.match_substring_regex(distinct, _OPINION, ignore_case=True)))

    def mentions(pattern: str) -> np.ndarray:
        return integers(pc.count_substring_regex(opinionated, pattern, ignore_case=True))

    data = mentions(_DATA)
    opinion = mentions(_OPINION) - mentions(_HEADING)
    bases = np.full(len(opinionated), Basis.MIXED, object)
    bases[opinion >= _DOMINANT * data] = Basis.SUBJECTIVE
    bases[data >= _DOMINANT * opinion] = Basis.FACTUAL
    return pa.array(bases, pa.string()).take(pc.index_in(texts, opinionated)).fill_null(Basis.FACTUAL.value)
