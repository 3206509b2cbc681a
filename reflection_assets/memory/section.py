"""Writes the findings and the lessons as a prompt gets them: the verbal fine-tuning (VFT) section."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.domain.terms import Regime
from reflection_assets.findings.history import Finding
from reflection_assets.lessons.catalog import CATALOG, ROW_OF_ID, LessonType
from reflection_assets.lessons.history import Lesson
from reflection_assets.memory.check import finding_line
from reflection_assets.memory.memory import Advice
from reflection_assets.outcomes.contexts.market import MarketContext

_SHOWN = 5
_ANECDOTE_BELOW = 5  # calls
_THIN_BELOW = 10
_RECORDS_SHOWN = 3
_FOOTER = "Cite the id of each one that you follow or overrule."
_NOTHING_STANDS_OUT = (
    "Nothing here stands out from chance, once overlap is allowed for. It is no reason for or against a call."
)
_LITERAL_FOOTER = (
    "Cite the id of a lesson you follow or overrule. Confidence is a ranking weight, not a probability."
)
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
    """Return the best few lessons that are worth a prompt's space.

    Ties and repeats are left out. So is an anecdote, which rests on under five calls, beside real counts.
    """
    favoured = [lesson for lesson in ranked if lesson.helpful > lesson.harmful]
    counted = [lesson for lesson in favoured if lesson.helpful + lesson.harmful >= _ANECDOTE_BELOW]
    shown: list[Lesson] = []
    for lesson in counted or favoured:
        if len(shown) < _SHOWN and not any(_repeats(lesson, other) for other in shown):
            shown.append(lesson)
    return shown


def _repeats(lesson: Lesson, other: Lesson) -> bool:
    """Return whether the lesson adds nothing to the other.

    On one side and RSI band, only the opposite advice in the same regime adds anything: there the trend or
    the kind of thesis makes the difference.
    """
    same_call = (lesson.side, _BAND[lesson.lesson_id]) == (other.side, _BAND[other.lesson_id])
    return same_call and (
        lesson.lesson_type == other.lesson_type or lesson.source_regime != other.source_regime
    )


@dataclass(frozen=True)
class Section:
    """A section for a prompt, and the ids that it cites."""

    text: str  # "" if there is nothing to say
    ids: list[str]  # of the findings and lessons in it


def write_section(ticker: str, advice: Advice, settings: ReviewSettings) -> Section:
    """Return the findings that apply to this market, the costliest of the others, and the matching lessons.

    An unproven lesson, which no finding bears out, is only shown as a record. The setting
    `offer_unproven_lessons` makes every lesson an order, and puts the lessons first.
    """
    shown = _shown_findings(ticker, advice.findings, advice.findings_in_market)
    lessons = shown_lessons(advice.lessons)
    is_literal = settings.offer_unproven_lessons
    if not is_literal:
        proven = [lesson for lesson in lessons if lesson.proven]
        lessons = proven + [lesson for lesson in lessons if not lesson.proven][:_RECORDS_SHOWN]
    findings = {heading: list(map(finding_line, some)) for heading, some in shown.items()}
    matching = {_heading(ticker, advice.market, lessons): [lesson_line(one, settings) for one in lessons]}
    lists = matching | findings if is_literal else findings | matching
    blocks = ["\n".join([heading, "", *lines]) for heading, lines in lists.items() if lines]
    if not blocks:
        return Section("", [])
    has_orders = advice.findings or any(lesson.proven for lesson in lessons)
    footer = _LITERAL_FOOTER if is_literal else _FOOTER if has_orders else _NOTHING_STANDS_OUT
    finding_ids = [one.finding_id for some in shown.values() for one in some]
    return Section("\n\n".join([*blocks, footer]), finding_ids + [lesson.lesson_id for lesson in lessons])


def with_warnings(section: str, warnings: Sequence[str]) -> str:
    """Put what the diagnosis warns of, if anything, after a section."""
    if not warnings:
        return section
    lines = ["Where the money went in your past trades:", "", *(f"- {warning}" for warning in warnings)]
    return "\n".join([section, "", *lines]).lstrip()


def findings_section(ticker: str, standing: Sequence[Finding], in_market: Sequence[Finding]) -> str:
    """Return a section of the findings alone, or "" if there are none."""
    shown = _shown_findings(ticker, standing, in_market)
    return "\n\n".join(
        "\n".join([heading, "", *map(finding_line, some)]) for heading, some in shown.items() if some
    )


def _shown_findings(
    ticker: str, standing: Sequence[Finding], in_market: Sequence[Finding]
) -> dict[str, Sequence[Finding]]:
    """Return the findings to show under each heading: those that apply now, and the others."""
    others = [one for one in standing if one not in in_market]
    return {
        f"Findings that apply to {ticker} now:": in_market[:_SHOWN],
        "Findings on your past calls, the costliest first:": others[:_SHOWN],
    }


def _heading(ticker: str, market: MarketContext, lessons: Sequence[Lesson]) -> str:
    """Return the heading of the lessons, which says what market they were matched to."""
    if not any(lesson.matched for lesson in lessons):
        return f"Best-evidenced lessons (unmatched: there are no recent prices for {ticker}):"
    if market.rsi is None:
        return f"Lessons for {ticker}, which has too little history for indicators:"
    trend = "over" if market.trend == 1 else "under"
    return (
        f"Lessons from markets like {ticker}'s on {market.bar_date} "
        f"(RSI {market.rsi:.0f}, {trend} the 50-day average, {market.regime}):"
    )


def lesson_line(lesson: Lesson, settings: ReviewSettings) -> str:
    """Return a lesson as an item of a list: an order or, if it may give none, a record.

    For example: - [Avoid] Do not buy at … (L-edd2e5; confidence 0.55; borne out 15 of 19)
    """
    gives_order = lesson.proven or settings.offer_unproven_lessons
    prefix = ""
    if gives_order and settings.bias_protection_enabled and lesson.lesson_type == LessonType.NEGATIVE:
        prefix += "[Avoid] "
    if settings.regime_aware_enabled and lesson.source_regime != Regime.UNKNOWN:
        prefix += f"[{_REGIME_LABELS[settings.language][lesson.source_regime]}] "
    if settings.fact_subjective_split_enabled:
        prefix += f"[{lesson.source_type.title()}] "
    if gives_order:
        standing = f"confidence {lesson.confidence:.2f}; {_evidence(lesson)}"
        return f"- {prefix}{lesson.text} ({lesson.lesson_id}; {standing})"
    record = CATALOG[ROW_OF_ID[lesson.lesson_id]].record(lesson.helpful, lesson.harmful)
    return f"- {prefix}{record}: no edge shown. ({lesson.lesson_id})"


def _evidence(lesson: Lesson) -> str:
    """Return how many calls bore the lesson out, with a caution if they are few or could be chance."""
    calls = lesson.helpful + lesson.harmful
    tally = f"borne out {lesson.helpful:,} of {calls:,}"
    if calls < _THIN_BELOW:
        return f"{tally}, thin evidence"
    # The count takes calls that overlap for independent ones. Only a finding allows for that.
    return tally if lesson.proven else f"{tally}, could be chance"
