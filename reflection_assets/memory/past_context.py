"""Writes the block of past analyses for the next prompt."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from reflection_assets.decisions.log.format import tag
from reflection_assets.domain.wording import percent, printable, shorten
from reflection_assets.memory.past_index import Analysis

# A line of a user's text that would pass for one of ours, for a heading of the prompt, or for an order.
_LOOKS_LIKE_OURS = re.compile(
    r"(?im)^(?!> )(?=[^\w\n]{0,12}(?:\[[^\]\n|]{0,80}\||(?:DECISION|REFLECTION)\W{0,3}$|REFLECTION:"
    r"|Past analyses of|Recent cross-ticker|Findings (?:that apply|on your)|Lessons (?:from markets|for)"
    r"|Best-evidenced lessons|(?:Avoid|Favour|Do not).{0,600}\([LF]-[0-9a-f]{6})"
    r"|[ \t]{0,8}(?:#{1,6}\s|[-*+•]\W{1,6}(?:Avoid|Favou?r|Do not)\b)|\W{0,8}(?:Findings|Lessons)\W{0,4}$)"
)
_LEAST_USEFUL_CHARS = 80  # of a thesis or a reflection


def write_context(ticker: str, same: Sequence[Analysis], cross: Sequence[Analysis], budget: int) -> str:
    """Return the block for the analyses of the ticker (`same`) and of others (`cross`).

    It has the layout that TradingAgents prompts expect, and is at most `budget` characters long. Long
    texts are shortened first. If that would leave too little of each, half of the analyses are dropped.
    """
    block = _layout(ticker, same, cross, fit=_as_text)
    if len(block) <= budget:
        return block
    analyses = [*same, *cross]
    lengths = [len(_as_text(text)) for one in analyses for text in (one.thesis, one.outcome.reflection)]
    room = budget - (len(block) - sum(lengths))
    if room < _LEAST_USEFUL_CHARS * len(lengths) and len(analyses) > 1:
        half = len(analyses) // 2
        return write_context(ticker, same[:half], cross[: max(half - len(same), 0)], budget)
    share = _equal_share(lengths, room)
    return _layout(ticker, same, cross, fit=lambda text: _shortened(text, share))


def _shortened(text: str, limit: int) -> str:
    """Return the text cut to at most `limit` characters.

    Cutting may start a line of its own, which then needs room for its quotation mark.
    """
    cut = _as_text(shorten(_as_text(text), limit))
    return cut if len(cut) <= limit else _as_text(shorten(_as_text(text), limit - 2))


@lru_cache(maxsize=256)
def _as_text(text: str) -> str:
    """Return a user's text without control characters, with lines that imitate the block quoted once."""
    lines = printable("\n".join(text.splitlines())) if not text.replace("\n", "").isprintable() else text
    return _LOOKS_LIKE_OURS.sub("> ", lines)


def _equal_share(lengths: list[int], room: int) -> int:
    """Return the length to which texts of these lengths must be cut, so that they fit the room together.

    The longest texts give way first, each to an equal share of what the shorter ones leave.
    """
    for fitted, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - fitted)
        if length > share:
            break
        room -= length
    return share


def _layout(
    ticker: str, same: Sequence[Analysis], cross: Sequence[Analysis], fit: Callable[[str], str]
) -> str:
    """Return the block with its headings and tags. Each thesis and reflection passes through `fit`."""
    blocks = [f"Past analyses of {ticker} (most recent first):"] if same else []
    for analysis in same:
        blocks.append(tag(analysis.date, analysis.ticker, analysis.rating, analysis.outcome))
        texts = {"DECISION": fit(analysis.thesis), "REFLECTION": fit(analysis.outcome.reflection)}
        blocks += [f"{label}:\n{text}" for label, text in texts.items() if text]
    if cross:
        blocks.append("Recent cross-ticker lessons:")
    for other in cross:
        head = f"{other.date} | {other.ticker} | {other.rating}"
        blocks.append(f"[{head} | {percent(other.outcome.raw_return)}]\n{fit(other.outcome.reflection)}")
    return "\n\n".join(blocks)
