"""The form in which the API hands a decision to its callers."""

from typing import TypedDict

from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.rows import row_of


class Entry(TypedDict):
    """A decision. The last four fields are None while it is pending. Returns are fractions."""

    date: str
    ticker: str
    source: str
    rating: str
    conviction: float | None
    decision: str
    pending: bool
    raw_return: float | None
    alpha: float | None
    holding_days: int | None
    reflection: str | None


def as_entry(entry: LogEntry) -> Entry:
    """Return a log entry as the plain dict that callers get."""
    outcome = entry.outcome
    return Entry(
        date=entry.date.isoformat(),
        ticker=entry.ticker,
        source=entry.notes.source,
        rating=entry.rating,
        conviction=row_of(entry)["conviction"],
        decision=entry.text,
        pending=outcome is None,
        raw_return=outcome.raw_return if outcome else None,
        alpha=outcome.alpha if outcome else None,
        holding_days=outcome.days if outcome else None,
        reflection=outcome.reflection if outcome else None,
    )
