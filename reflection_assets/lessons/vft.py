"""The Verbal Fine-Tuning section: the lessons, as a prompt gets them."""

from collections.abc import Iterable, Sequence

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.domain.terms import Regime
from reflection_assets.lessons.catalog import CATALOG, LessonType
from reflection_assets.lessons.history import Lesson
from reflection_assets.outcomes.contexts.market import MarketContext

_SHOWN = 5
_ANECDOTE_BELOW = 5  # calls
_THIN_BELOW = 10
_FOOTER = "Cite the id of a lesson you follow or overrule. Confidence is a ranking weight, not a probability."
_REGIME_LABELS = {
    "en": {
        "trending": "Trending Market Lesson",
        "ranging": "Ranging Market Lesson",
        "volatile": "Volatile Market Lesson",
    },
    "zh": {"trending": "趋势市经验", "ranging": "震荡市经验", "volatile": "高波动市经验"},
}
_BAND = {statement.lesson_id: statement.market.setup.band for statement in CATALOG}


def shown_lessons(ranked: Iterable[Lesson]) -> list[Lesson]:
    """The best few that are worth a prompt's space: no tie, no repeat, and no anecdote beside real counts."""
    favoured = [lesson for lesson in ranked if lesson.helpful > lesson.harmful]
    counted = [lesson for lesson in favoured if lesson.helpful + lesson.harmful >= _ANECDOTE_BELOW]
    shown: list[Lesson] = []
    for lesson in counted or favoured:
        if len(shown) < _SHOWN and not any(_repeats(lesson, other) for other in shown):
            shown.append(lesson)
    return shown


def _repeats(lesson: Lesson, other: Lesson) -> bool:
    """On one side and RSI band, only the opposite advice in the same regime adds anything: there the
    trend or the kind of thesis makes the difference."""
    same_call = (lesson.side, _BAND[lesson.lesson_id]) == (other.side, _BAND[other.lesson_id])
    return same_call and (
        lesson.lesson_type == other.lesson_type or lesson.source_regime != other.source_regime
    )


def write_section(
    ticker: str, market: MarketContext, lessons: Sequence[Lesson], settings: ReviewSettings
) -> str:
    """A heading, a line for each lesson and a footer; or "" without lessons."""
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
    return "\n".join([heading, "", *(lesson_line(lesson, settings) for lesson in lessons), "", _FOOTER])


def lesson_line(lesson: Lesson, settings: ReviewSettings) -> str:
    """For example: - [Avoid] Do not buy at … (L-edd2e5; confidence 0.55; borne out 15 of 19)"""
    prefix = ""
    if settings.bias_protection_enabled and lesson.lesson_type == LessonType.NEGATIVE:
        prefix += "[Avoid] "
    if settings.regime_aware_enabled and lesson.source_regime != Regime.UNKNOWN:
        prefix += f"[{_REGIME_LABELS[settings.language][lesson.source_regime]}] "
    if settings.fact_subjective_split_enabled:
        prefix += f"[{lesson.source_type.title()}] "
    standing = f"confidence {lesson.confidence:.2f}; {_evidence(lesson)}"
    return f"- {prefix}{lesson.text} ({lesson.lesson_id}; {standing})"


def _evidence(lesson: Lesson) -> str:
    calls = lesson.helpful + lesson.harmful
    tally = f"borne out {lesson.helpful:,} of {calls:,}"
    if calls < _THIN_BELOW:
        return f"{tally}, thin evidence"
    is_within_two_standard_errors = (lesson.helpful - lesson.harmful) ** 2 < 4 * calls
    return f"{tally}, could be chance" if is_within_two_standard_errors else tally
