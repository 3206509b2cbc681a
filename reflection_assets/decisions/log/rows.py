"""Converts between log entries and rows of `decision_entries`."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from reflection_assets.decisions.extra import write_extra
from reflection_assets.decisions.log.format import LogEntry, Outcome
from reflection_assets.decisions.log.notes import NOTED, make_notes
from reflection_assets.decisions.log.thesis import ThesisFields, read_thesis
from reflection_assets.domain.clock import When, parse_when
from reflection_assets.domain.exchanges import exchange_of
from reflection_assets.domain.keys import key_of_fill, key_of_trade_id
from reflection_assets.domain.limits import MAX_ENTRY_CHARS
from reflection_assets.domain.ratings import find_rating, read_conviction, read_rating
from reflection_assets.domain.tickers import normalize_ticker, refuse_isin
from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES


def new_entry(
    ticker: str,
    when: When,
    text: str,
    *,
    rating: str | None = None,
    conviction: str | float | None = None,
    source: str = "",
    prompt_version: str | None = None,
    lessons_shown: Sequence[str] | None = None,
    trade_id: str | int | None = None,
    entry: float | None = None,
    size: float | None = None,
    fields: Mapping[str, Any] | None = None,
) -> LogEntry:
    """Check a caller's arguments, and return them as a pending entry."""
    if not isinstance(ticker, str) or not isinstance(text, str):
        raise InputError("A decision's ticker and text must be strings.")
    if len(text) > MAX_ENTRY_CHARS:
        raise InputError(f"The decision has {len(text):,} characters; the limit is {MAX_ENTRY_CHARS:,}.")
    extra = _written_fields(fields)
    try:
        f"{text}{source}{trade_id}{extra}".encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The decision holds half a Unicode character at position {error.start}.") from None
    ticker = normalize_ticker(ticker)
    if not size:
        refuse_isin(ticker)
    day, time = at_exchange(ticker, when)
    typed = str(rating or "").strip()
    rating = read_rating(typed) if typed else find_rating(text)
    share = None if conviction is None else read_conviction(conviction)
    # A note holds only what the tag and the thesis do not already say.
    if typed.lower() == rating.lower():
        typed = ""
    if share is not None and share == read_thesis(text).conviction:
        share = None
    notes = make_notes(
        source=source,
        time=time,
        rating_as_typed=typed or None,
        conviction=share,
        prompt_version=prompt_version,
        lessons_shown=lessons_shown,
        trade_id=clean_trade_id(trade_id),
        entry=entry,
        size=size,
        extra=extra,
    )
    if notes.size and not notes.trade_id:
        thesis = read_thesis(text)
        if price := notes.entry or thesis.entry:
            notes = notes.model_copy(update={"trade_key": key_of_fill(time, price, thesis.account)})
    return LogEntry(day, ticker, rating, text, notes)


def clean_trade_id(typed: str | int | None) -> str | None:
    """Return a trade's id as text with single spaces, or None if it is empty."""
    return None if typed is None else " ".join(str(typed).split()) or None


def _written_fields(fields: Mapping[str, Any] | None) -> str | None:
    """Check a caller's own fields, and return them as the text of the column `extra`."""
    if fields is None:
        return None
    if not isinstance(fields, Mapping) or not all(isinstance(name, str) and name for name in fields):
        raise InputError("fields must be a dict with names for keys, such as {'setup': 'breakout'}.")
    extra = write_extra({name: value for name, value in fields.items() if value is not None})
    if extra and len(extra) > MAX_ENTRY_CHARS:
        raise InputError(f"The fields have {len(extra):,} characters; the limit is {MAX_ENTRY_CHARS:,}.")
    return extra


def local_day(ticker: str, when: When) -> date:
    """Return the date of this moment at the ticker's exchange."""
    day, _ = at_exchange(ticker, when)
    return day


def at_exchange(ticker: str, when: When) -> tuple[date, datetime | None]:
    """Return the date at the ticker's exchange, and the instant in UTC if `when` has a time."""
    parsed = parse_when(when)
    if not isinstance(parsed, datetime):
        return parsed, None
    zone = ZoneInfo(exchange_of(ticker).timezone)
    local = parsed.astimezone(zone) if parsed.tzinfo else parsed.replace(tzinfo=zone)
    return local.date(), local.astimezone(UTC)


def row_of(entry: LogEntry) -> dict[str, Any]:
    """Turn an entry into a row. The tag and the thesis give the columns, and the notes overrule them."""
    row = {
        "decision_id": entry.decision_id,
        "date": entry.date,
        "ticker": entry.ticker,
        "rating": entry.rating,
        "rating_as_typed": entry.rating,
        "text": entry.text,
        "origin_row": entry.place.line,
        **read_thesis(entry.text)._asdict(),
        **{name: value for name, value in vars(entry.notes).items() if value is not None},
        **dict.fromkeys([*entry.notes.blank, "logged_resolved_on"]),
        "trade_key": entry.key.trade_key,
    }
    if outcome := entry.outcome:
        row |= {
            "logged_return": outcome.raw_return,
            "logged_alpha": outcome.alpha,
            "logged_days": outcome.days,
            "logged_resolved_on": outcome.resolved_on,
            "logged_reflection": outcome.reflection,
        }
    return row


def rows_of(entries: Iterable[LogEntry], origin_file: str = "") -> pa.Table:
    """Turn entries into a table of `decision_entries`."""
    return DECISION_ENTRIES.from_rows({**row_of(entry), "origin_file": origin_file} for entry in entries)


def entry_of(row: Mapping[str, Any], outcome: Outcome | None = None) -> LogEntry:
    """Return the entry that reads back as `row`. An outcome that it arrived with wins over `outcome`."""
    implied = {**read_thesis(row["text"])._asdict(), "rating_as_typed": row["rating"]}
    implied["trade_key"] = key_of_trade_id(row["trade_id"] or "")
    stated = {name: row[name] for name in (*NOTED, "logged_resolved_on") if row[name] != implied.get(name)}
    blank = [name for name in ThesisFields._fields if name in stated and stated[name] is None]
    notes = make_notes(**stated, blank=blank)
    if row["logged_days"] is not None:
        outcome = Outcome(
            raw_return=row["logged_return"],
            alpha=row["logged_alpha"],
            days=row["logged_days"],
            reflection=row["logged_reflection"] or "",
            resolved_on=row["logged_resolved_on"],
        )
    return LogEntry(row["date"], row["ticker"], row["rating"], row["text"], notes, outcome)


def outcome_of(reflection: Mapping[str, Any]) -> Outcome:
    """Return the outcome in a row of `reflections`."""
    return Outcome(
        reflection["raw_return"], reflection["alpha"], reflection["holding_days"], reflection["text"]
    )
