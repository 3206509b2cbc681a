"""The block of past analyses for the next prompt."""

from collections.abc import Sequence

from reflection_assets.decisions.log.format import tag
from reflection_assets.domain.wording import percent, shorten
from reflection_assets.reflection.past.index import Analysis


def write_context(ticker: str, same: Sequence[Analysis], cross: Sequence[Analysis], budget: int) -> str:
    """In the layout that TradingAgents prompts expect, and at most `budget` characters long."""
    texts = [text for analysis in (*same, *cross) for text in (analysis.thesis, analysis.outcome.reflection)]
    block = _layout(ticker, same, cross, texts)
    if len(block) <= budget:
        return block
    room = budget - (len(block) - sum(map(len, texts)))
    if room < 80 * len(texts) and len(texts) > 2:  # too many entries to say anything of each
        keep = max(len(texts) // 4, 1)
        return write_context(ticker, same[:keep], cross[: max(keep - len(same), 0)], budget)
    # The longest texts give way first, each to an equal share of what the shorter ones leave.
    for left, length in zip(range(len(texts), 0, -1), sorted(map(len, texts)), strict=True):
        if length > (share := room // left):
            break
        room -= length
    return _layout(ticker, same, cross, [shorten(text, share) for text in texts])


def _layout(ticker: str, same: Sequence[Analysis], cross: Sequence[Analysis], texts: list[str]) -> str:
    theses, reflections = texts[::2], texts[1::2]
    blocks = [f"Past analyses of {ticker} (most recent first):"] if same else []
    for analysis, thesis, reflection in zip(same, theses, reflections, strict=False):
        blocks.append(tag(analysis.date, ticker, analysis.rating, analysis.outcome))
        blocks += [
            f"{label}:\n{text}" for label, text in (("DECISION", thesis), ("REFLECTION", reflection)) if text
        ]
    if cross:
        blocks.append("Recent cross-ticker lessons:")
    for analysis, reflection in zip(cross, reflections[len(same) :], strict=True):
        figure = percent(analysis.outcome.raw_return)
        blocks.append(f"[{analysis.date} | {analysis.ticker} | {analysis.rating} | {figure}]\n{reflection}")
    return "\n\n".join(blocks)
