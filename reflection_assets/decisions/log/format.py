"""The markdown log's format: text in, entries out, and back.

An entry has a *tag* such as `[2024-05-10 | NVDA | Buy | pending]`, perhaps a comment with notes, a thesis
after `DECISION:`, a reflection after `REFLECTION:` once it is resolved, and a separator.

A line of a thesis or reflection that would read as structure gets a leading backslash, which reading takes
off again. What stands between entries belongs to the user and is never touched.
"""

import re
from dataclasses import dataclass, field
from datetime import date

from reflection_assets.decisions.log.notes import NO_NOTES, Notes, read_notes, write_notes
from reflection_assets.domain.clock import parse_when
from reflection_assets.domain.decimals import read_decimal
from reflection_assets.domain.keys import DecisionKey, key_of_trade_id
from reflection_assets.domain.limits import MAX_ENTRY_CHARS, MAX_HOLDING_DAYS
from reflection_assets.domain.ratings import read_rating
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.domain.wording import figures
from reflection_assets.errors import InputError
from reflection_assets.tabular.rejection import Rejection

SEPARATOR = "<!-- ENTRY_END -->"

_LINE_END = r"[ \t]*+(?=\r?\n|\r?\Z)"
_END = rf"(?i:<!--[ \t]*+ENTRY_END[ \t]*+-->){_LINE_END}"
_TAG = rf"\[[^\]\n|]{{0,80}}+(?:\|[^\]\n|]{{0,80}}+){{2,8}}+\]{_LINE_END}"
_REFLECTION = rf"REFLECTION:|(?i:reflection:){_LINE_END}"
# The lines that give a log its structure.
_MARKER = re.compile(rf"\n[ \t]*+(?:(?P<end>{_END})|(?P<tag>{_TAG})|(?P<reflection>{_REFLECTION}))")
_NEEDS_ESCAPE = re.compile(rf"(?m)^(?=\\*+[ \t]*+(?:{_END}|{_TAG}|{_REFLECTION}))")
_ESCAPED = re.compile(rf"(?m)^\\(?=\\*+[ \t]*+(?:{_END}|{_TAG}|{_REFLECTION}))")
# Rendered, these would swallow the entries below, or load something. Backslashes before them are doubled.
_MARKUP = r"<(?=[A-Za-z/!?])|!\[|```|~~~"
_LIVE_MARKUP = re.compile(rf"(?<!\\)(\\*+)({_MARKUP})")
_INERT_MARKUP = re.compile(rf"(?<!\\)((?:\\\\)*+)\\({_MARKUP})")
# The comment, if there is one, and the label.
_AFTER_TAG = re.compile(rf"\s*+(?:(?!{_END})(<!--[^\n]*+)\s*+)?(?i:DECISION:)")
_AFTER_LABEL = re.compile(r"[ \t]*+(?:\r?\n)?")
_BLANK_LINE_AFTER = re.compile(r"(?:\r?\n){0,2}")
_PERCENT = re.compile(r"([+\-−]?\d{1,12}(?:[.,]\d{1,12})?) ?%")
_DAYS = re.compile(r"(?i)([0-9]{1,4}) ?d(?:ays?)?")


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a resolved entry shows: its returns as fractions, the sessions it was held, and a reflection."""

    raw_return: float
    alpha: float | None
    days: int
    reflection: str
    resolved_on: date | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """Where an entry stands in its log: a line number, and offsets into the text."""

    line: int = 0
    start: int = 0
    tag_end: int = 0
    text_end: int = 0
    separator: int = 0
    end: int = 0


@dataclass(frozen=True, slots=True)
class LogEntry:
    """One decision as the log holds it. It is pending while it has no outcome."""

    date: date
    ticker: str
    rating: str
    text: str
    notes: Notes = NO_NOTES
    outcome: Outcome | None = None
    place: Place = field(default=Place(), compare=False)

    @property
    def key(self) -> DecisionKey:
        """What tells this decision from any other."""
        notes = self.notes
        trade_key = key_of_trade_id(notes.trade_id or "") if notes.trade_key is None else notes.trade_key
        return DecisionKey(self.date, self.ticker, notes.source, trade_key, notes.instrument or "")

    @property
    def decision_id(self) -> str:
        """The id of its key."""
        return self.key.id


@dataclass(frozen=True)
class ParsedLog:
    """A log's text, the entries in it, and the parts of it that could not be read."""

    content: str
    entries: list[LogEntry]
    problems: list[Rejection]


def tag(day: date, ticker: str, rating: str, outcome: Outcome | None) -> str:
    """Return an entry's first line, such as `[2024-05-10 | NVDA | Buy | +2.9% | +1.2% | 5d]`."""
    return f"[{day} | {ticker} | {rating} | {_status(outcome)}]"


def write_entry(entry: LogEntry) -> str:
    """Return the whole text of an entry, with its separator and the blank line after it."""
    head = tag(entry.date, entry.ticker, entry.rating, entry.outcome) + write_notes(entry.notes)
    return f"{head}\n\nDECISION:\n{_escape(entry.text)}{_reflection_block(entry.outcome)}{SEPARATOR}\n\n"


def with_outcome(content: str, entry: LogEntry, outcome: Outcome | None) -> str:
    """Return the entry's own text in `content`, with only its status and its reflection changed."""
    place = entry.place
    as_typed = "|".join(content[place.start : place.tag_end].split("|")[:3])
    resolved = f" | resolved:{outcome.resolved_on}" if outcome and outcome.resolved_on else ""
    newline = "\r\n" if content[place.tag_end] == "\r" else "\n"
    return (
        f"{as_typed}| {_status(outcome)}{resolved}]{content[place.tag_end : place.text_end]}"
        + _reflection_block(outcome).replace("\n", newline)
        + content[place.separator : place.end]
    )


def splice(content: str, edits: list[tuple[LogEntry, str]]) -> str:
    """Return `content` with each of these entries replaced by its new text."""
    pieces = []
    position = 0
    for entry, replacement in sorted(edits, key=lambda edit: edit[0].place.start):
        pieces += [content[position : entry.place.start], replacement]
        position = entry.place.end
    return "".join([*pieces, content[position:]])


@dataclass
class _Opened:
    """An entry whose separator is still to come."""

    line: int
    tag: re.Match[str]
    label: re.Match[str] | None
    reflection: re.Match[str] | None = None


def parse_log(content: str) -> ParsedLog:
    """Read the entries in a log's text.

    It never raises: what cannot be read becomes a problem with its line number, and stays in the file.
    """
    text = "\n" + content  # so that every marker follows a newline
    entries: list[LogEntry] = []
    problems: list[Rejection] = []
    opened: _Opened | None = None
    line = 0
    counted_to = 0
    previous_end = 0

    def reject(entry: _Opened, cause: str, end: int) -> None:
        problems.append(Rejection(entry.line, cause, text[entry.tag.start("tag") : end][:MAX_ENTRY_CHARS]))

    unfinished = f"the entry does not end with a line {SEPARATOR}"
    for marker in _MARKER.finditer(text):
        line += text.count("\n", counted_to, marker.start() + 1)
        counted_to = marker.start() + 1
        if marker.lastgroup == "tag":
            label = _AFTER_TAG.match(text, marker.end())
            if opened and opened.label and label:
                reject(opened, unfinished, marker.start())
            if label or not opened:
                opened = _Opened(line, marker, label)
        elif marker.lastgroup == "reflection":
            if opened:
                opened.reflection = marker
        else:
            if opened is None:
                cause = "this entry does not start with a tag such as [2024-05-10 | NVDA | Buy | pending]"
                if stray := text[previous_end : marker.start()].strip():
                    problems.append(Rejection(line, cause, stray[:MAX_ENTRY_CHARS]))
            else:
                try:
                    entries.append(_read_entry(text, opened, marker))
                except InputError as error:
                    reject(opened, str(error), marker.start())
            opened = None
            previous_end = marker.end()
    if opened and opened.label:
        reject(opened, unfinished, len(text))
    return ParsedLog(content, entries, problems)


def _read_entry(text: str, opened: _Opened, separator: re.Match[str]) -> LogEntry:
    """Read the entry that this separator ends, or raise InputError."""
    if opened.label is None:
        raise InputError("the tag is not followed by a line DECISION:")
    day, ticker, typed_rating, *status = (
        part.strip() for part in opened.tag["tag"].rstrip()[1:-1].split("|")
    )
    pending = [word.lower() for word in status] == ["pending"]
    if not pending and len(status) not in (3, 4):
        raise InputError("the tag ends neither in `pending` nor in `+1.0% | +0.5% | 5d`")

    windows = text[opened.tag.end()] == "\r"
    reflection = None if pending else opened.reflection
    thesis, text_end = _section(text, opened.label.end(), (reflection or separator).start(), windows)
    if len(thesis) > MAX_ENTRY_CHARS:
        raise InputError(f"the entry has {len(thesis):,} characters; the limit is {MAX_ENTRY_CHARS:,}")
    notes = read_notes(opened.label[1])
    outcome = None
    if not pending:
        prose, _ = _section(text, reflection.end(), separator.start(), windows) if reflection else ("", 0)
        outcome = _read_outcome(status, prose, notes.logged_resolved_on)
    rating = read_rating(typed_rating)
    if typed_rating.lower() != rating.lower() and not notes.rating_as_typed:
        notes = notes.model_copy(update={"rating_as_typed": typed_rating})

    place = Place(  # `text` is one ahead of the log's content, and each marker starts with a newline
        line=opened.line,
        start=opened.tag.start(),
        tag_end=opened.tag.end() - 1,
        text_end=text_end - 1,
        separator=separator.start(),
        end=_skip(_BLANK_LINE_AFTER, text, separator.end()) - 1,
    )
    return LogEntry(_read_date(day), normalize_ticker(ticker), rating, thesis, notes, outcome, place)


def _section(text: str, label_end: int, next_marker: int, windows: bool) -> tuple[str, int]:
    """Return the unescaped text from a label to the blank line before the next marker, and its end.

    `windows` says that the entry's lines end in CR LF.
    """
    end = next_marker + 1
    start = min(_skip(_AFTER_LABEL, text, label_end), end)
    for _ in range(2):  # the end of its last line, and the blank line
        if windows and text.endswith("\r\n", start, end):
            end -= 2
        elif text.endswith("\n", start, end):
            end -= 1
    section = text[start:end].replace("\r\n", "\n") if windows else text[start:end]
    if "\\" in section:
        section = _INERT_MARKUP.sub(lambda found: found[1][::2] + found[2], _ESCAPED.sub("", section))
    return section, end


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    """Return the position after whatever the pattern matches at this one."""
    match = pattern.match(text, position)
    return match.end() if match else position


def _read_date(typed: str) -> date:
    """Read a date in a tag, which may have slashes but no time."""
    day = parse_when(typed.replace("/", "-"))
    if type(day) is not date:
        raise InputError(f"the tag holds {typed!r}, where a date such as 2024-05-10 belongs")
    return day


def _read_outcome(status: list[str], reflection: str, resolved_on: date | None) -> Outcome:
    """Read the fields `+1.0% | +0.5% | 5d` of a tag, which `resolved:2024-05-22` may follow."""
    raw_return, alpha, period, *resolved = status
    days = _DAYS.fullmatch(period)
    if not days or int(days[1]) > MAX_HOLDING_DAYS:
        raise InputError(f"{period!r} is not a holding period such as 5d")
    return Outcome(
        alpha=None if alpha.lower() == "n/a" else _read_percent(alpha),
        resolved_on=_read_date(resolved[0].partition(":")[2]) if resolved else resolved_on,
        raw_return=_read_percent(raw_return),
        days=int(days[1]),
        reflection=reflection,
    )


def _read_percent(typed: str) -> float:
    """Read a return such as `+2.9%` as a fraction."""
    match = _PERCENT.fullmatch(typed)
    if not match:
        raise InputError(f"{typed!r} is not a return such as +2.9%")
    return float(read_decimal(match[1]).scaleb(-2))


def _status(outcome: Outcome | None) -> str:
    """Return the end of a tag: `pending`, or the return, the alpha and the holding period."""
    if outcome is None:
        return "pending"
    return f"{figures(outcome.raw_return, outcome.alpha)} | {outcome.days}d"


def _reflection_block(outcome: Outcome | None) -> str:
    """Return what stands between a thesis and the separator."""
    return "\n\n" if outcome is None else f"\n\nREFLECTION:\n{_escape(outcome.reflection)}\n\n"


def _escape(text: str) -> str:
    """Put backslashes before whatever would read as the log's structure, or render as live markup."""
    return _NEEDS_ESCAPE.sub(r"\\", _LIVE_MARKUP.sub(r"\1\1\\\2", text))
