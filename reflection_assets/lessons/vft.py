"""The Verbal Fine-Tuning section: the lessons, as a prompt gets them."""

from collections.abc import Iterable, Sequence

from reflection_assets.lessons.catalog import STATEMENTS
from reflection_assets.lessons.history import Lesson
from reflection_assets.lessons.ranking import THIN_BELOW
from reflection_assets.market.contexts import MarketContext
from reflection_assets.settings import ReviewSettings

_SHOWN = 5
_FOOTER = "Cite the id of a lesson you follow or overrule. Confidence is a ranking weight, not a probability."
_REGIME_LABELS = {
    "en": {
        "trending": "Trending Market Lesson",
        "ranging": "Ranging Market Lesson",
        "volatile": "Volatile Market Lesson",
    },
    "zh": {"trending": "趋势市经验", "ranging": "震荡市经验", "volatile": "高波动市经验"},
}
_BAND = {statement.lesson_id: statement.setup.band for statement in STATEMENTS}


def shown_lessons(ranked: Iterable[Lesson]) -> list[Lesson]:
    """The best few. On one side and RSI band, a second lesson is shown only if it says the opposite
    of the first in the same regime, where the kind of thesis makes the difference."""
    shown: list[Lesson] = []
    for lesson in ranked:
        if all(
            other.lesson_type != lesson.lesson_type and other.source_regime == lesson.source_regime
            for other in shown
            if (other.side, _BAND[other.lesson_id]) == (lesson.side, _BAND[lesson.lesson_id])
        ):
            shown.append(lesson)
        if len(shown) == _SHOWN:
            break
    return shown


def write_section(
    ticker: str, market: MarketContext, lessons: Sequence[Lesson], settings: ReviewSettings
) -> str:
    if not lessons:
        return ""
    if not lessons[0].matched:
        heading = f"Best-evidenced lessons (unmatched: there are no recent prices for {ticker}):"
    elif market.rsi is None:
        heading = f"Lessons for {ticker}, which has too little history for indicators:"
    else:
        trend = "over" if market.trend == 1 else "under"
        heading = (
            f"Lessons from markets like {ticker}'s on {market.bar_date} "
            f"(RSI {market.rsi:.0f}, {trend} the 50-day average, {market.regime}):"
        )
    return "\n".join([heading, "", *(_line(lesson, settings) for lesson in lessons), "", _FOOTER])


def _line(lesson: Lesson, settings: ReviewSettings) -> str:
    labels = [
        settings.bias_protection_enabled and lesson.lesson_type == "negative" and "Avoid",
        settings.regime_aware_enabled and _REGIME_LABELS[settings.language].get(lesson.source_regime),
        settings.fact_subjective_split_enabled and lesson.source_type.title(),
    ]
    prefix = "".join(f"[{label}] " for label in labels if label)
    standing = f"confidence {lesson.confidence:.2f}; {evidence_of(lesson)}"
    return f"- {prefix}{lesson.text} ({lesson.lesson_id}; {standing})"


def evidence_of(lesson: Lesson) -> str:
    calls = lesson.helpful + lesson.harmful
    tally = f"borne out {lesson.helpful:,} of {calls:,}"
    if calls < THIN_BELOW:
        return f"{tally}, thin evidence"
    return f"{tally}, could be chance" if (lesson.helpful - lesson.harmful) ** 2 < 4 * calls else tally
