"""Reads the words in which brokers say that a fill bought or sold."""

import re
from typing import NamedTuple


class FillSide(NamedTuple):
    buys: bool
    closes: bool  # the words say that it closes a position


_WORDS = {
    FillSide(buys=True, closes=False): "buy, b, bot, bought, you bought, purchase, long, open long, "
    "buy to open, bto, market buy, limit buy, short long, 买入, 买, 证券买入",
    FillSide(buys=False, closes=False): "sell, s, sld, sold, you sold, sale, short, open short, sell short, "
    "short sell, ss, sell to open, sto, market sell, limit sell, long short, 卖出, 卖, 证券卖出",
    FillSide(buys=True, closes=True): "cover, buy to cover, buy to close, btc, close short",
    FillSide(buys=False, closes=True): "sell to close, stc, close long",
}
_SIDES = {word: side for side, words in _WORDS.items() for word in words.split(", ")}


def read_side(typed: str) -> FillSide | None:
    """`Long > Short`, a reversal, is a sale."""
    return _SIDES.get(" ".join(re.findall(r"[^\W_]+", typed[:40].lower())))
