"""Finds the theses that tell of a date after their own as if it were past."""

import re
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
from polars import col

from reflection_assets.calls.text_column import one_line

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR = r"(?P<year>20\d\d)(?![\d%]|[.,]\d)"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_FISCAL = "(?P<fiscal>fy ?|fiscal (?:year )?)"
_ORDINALS = ("first", "second", "third", "fourth")
QUARTER = rf"(?:q(?P<quarter>[1-4])|(?P<ordinal>{'|'.join(_ORDINALS)})[ -]quarter)"
_DATES = [
    re.compile(rf"(?i)(?<![\w$.]){pattern}")
    for pattern in (
        rf"{_YEAR}-(?P<month>[01]\d)(?:-{_DAY})?\b",
        rf"{_DAY} (?P<month>{_MONTH}),? {_YEAR}",
        rf"(?P<month>{_MONTH}) (?:{_DAY},? )?{_YEAR}",
        rf"(?:in|during|dated|since|timestamped from) {_FISCAL}?{_YEAR}(?!-)",
        rf"full[ -]year (?:fy ?|fiscal )?{_YEAR}",  # even a fiscal year ends in the year of its number
        rf"(?P<is_fiscal>fiscal )?{QUARTER}(?: of)? ?{_FISCAL}?{_YEAR}",  # last, as it is the least sure
    )
]
_CLAUSE_END = re.compile(r"[.!?;](?:\s|\*|$)|\n")
_REACH = 60  # characters on either side of a date, within which a word speaks of it
_PAST = re.compile(
    r"(?i)\b(?:was|were|had|did|taught|showed|proved|lessons?|reported|posted|generated|delivered|earned|beat"
    r"|missed|rose|fell|grew|gained|lost|dropped|declined|rallied|surged|plunged|jumped|crashed|collapsed|soared"
    r"|returned|peaked|bottomed|failed|succeeded|warned|validated|demonstrated"
    r"|came in|ended|dated|timestamped)\b"
)
_PRESENT = re.compile(r"(?i)\b(?:is|are|be|has|have|comes?|remains?|starts?|begins?|ends|brings|offers)\b")
_AHEAD = re.compile(
    r"(?i)\b(?:will|would|could|should|might|if|unless|until|through|before|ahead|next|upcoming|coming|due"
    r"|pending|starting|beginning|effective|calls|puts|leaps|spread|options?|futures|contracts?|notes|bonds?"
    r"|consensus|outlook|catalysts?|horizon|deadline|(?:by|for|into|to|on track) (?:the |early |late |mid-)?@"
    r"|(?:expect|forecast|project|guid|target|estimat|anticipat|predict|schedul|plan|await|watch|monitor|expir"
    r"|matur|delay|postpon|launch|aim|slate|loom|price[ds] in)\w*)(?!\w)|@[^@]{0,12} (?:call|put)\b(?! \()"
)
# After a verb, these make a date the subject of a worry or a hope: "fell on fears of a recession in 2025".
_ABOUT = re.compile(r"(?i)\b(?:of|about|over|that|for|towards?|on(?= \D))\b(?! \W?\d)")
# Much-followed companies whose quarters are named half a year or more ahead of the calendar's.
_FISCAL_YEAR_LEADS = {
    *("NVDA", "MSFT", "WMT", "CRM", "ORCL", "NKE", "FDX", "PG", "CSCO", "INTU", "MDT", "BBY"),
    *("DELL", "MRVL", "ADSK", "WDAY", "SNOW", "CRWD", "PANW", "SMCI", "ARM", "KLAC", "ADP", "STZ"),
}
_LONGEST_QUOTE = 200
_TIME_ZONES = timedelta(days=1)  # by which a writer's day may be ahead of the decision's date


def future_quotes(theses: pl.DataFrame) -> pl.Series:
    """Return the words in which each `text` tells of a time after its `date` as past, or null.

    A journal is often written after the exit, so what came by a `stated_exit_date` does not count.
    """
    quotes = pl.repeat(None, len(theses), dtype=pl.String, eager=True)
    distinct = theses["text"].unique()
    latest = distinct.str.extract_all(r"20\d\d").list.max().cast(pl.Int32)
    if not latest.count():
        return quotes
    latest_year = col("text").replace_strict(distinct, latest, return_dtype=pl.Int32)
    written = theses.select("text", pl.max_horizontal("date", "stated_exit_date"), "ticker").with_row_index()
    candidates = written.filter(latest_year >= col("date").dt.year())
    found = [future_quote(*thesis) for thesis in candidates.drop("index").iter_rows()]
    return quotes.scatter(candidates["index"], pl.Series(found, dtype=pl.String))


def future_quote(text: str, day: date, ticker: str = "") -> str | None:
    """Return the words around a date after `day` that the text tells of as past, or None.

    A forecast, a plan or an expiry is told by a word near the date, and does not count.
    """
    for pattern in _DATES:
        for mention in pattern.finditer(text):
            if _first_day(mention, ticker) <= day + _TIME_ZONES:
                continue
            before = _CLAUSE_END.split(text[max(mention.start() - _REACH, 0) : mention.start()])[-1]
            after = _CLAUSE_END.split(text[mention.end() : mention.end() + _REACH])[0]
            if _is_told_as_past(before, mention[0], after):
                words = one_line(f"{before}{mention[0]}{after}".replace("*", "").lstrip("- ")).split()
                starts_within = len(before) == _REACH
                return " ".join(words[starts_within : -1 if len(after) == _REACH else None])[:_LONGEST_QUOTE]
    return None


def _first_day(mention: re.Match[str], ticker: str) -> date:
    """Return the earliest day that a mention can mean. A fiscal year may start a year before its number."""
    parts = mention.groupdict()
    is_own_quarter = ticker in _FISCAL_YEAR_LEADS and (parts.get("quarter") or parts.get("ordinal"))
    year = int(parts["year"]) - bool(parts.get("fiscal") or parts.get("is_fiscal") or is_own_quarter)
    month = (parts.get("month") or "1").lower()
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    if ordinal := parts.get("ordinal"):
        number = 3 * _ORDINALS.index(ordinal.lower()) + 1
    if quarter := parts.get("quarter"):
        number = 3 * int(quarter) - 2
    with suppress(ValueError):
        return date(year, number, int(parts.get("day") or 1))
    return date.min


def _is_told_as_past(before: str, mention: str, after: str) -> bool:
    """Return whether nothing near a date looks ahead, and the verb that is nearest to it is in the past."""
    if _AHEAD.search(f"{before}@{after}"):
        return False
    if _PAST.search(mention):
        return True

    def distance(words: re.Pattern[str]) -> int:
        ends = (found.end() for found in words.finditer(before))
        from_before = (len(before) - end for end in ends if not _ABOUT.search(before[end:] + mention[:1]))
        from_after = (found.start() for found in words.finditer(after))
        return min([*from_before, *from_after], default=2 * _REACH)

    return distance(_PAST) < distance(_PRESENT)
