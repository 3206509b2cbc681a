"""The model's reading of a week. It is kept under the report that the model read, and paid for once."""

import re
from pathlib import Path

from reflection_assets.home import Home
from reflection_assets.llm.ask import ask, save_answer, saved_answer
from reflection_assets.llm.prompts import as_data, render_prompt
from reflection_assets.storage.digests import stored_digest

_PROSE_SECTION = re.compile(r"\n## The model's reading\n.*?\n\*Written by a model [^\n]*\n", re.DOTALL)
_ROW_WITH_CLOSES = re.compile(r"^\|((?:\\.|[^|\n])*)\| ([1-9][\d,]*)", re.MULTILINE)
_FINDING_ID = re.compile(r"\bF-[0-9a-f]{6}\b")
_EARLIER_KEYS = ("weekly-2-", "weekly-")  # as formats 2 and 1 began theirs


def saved_prose(home: Home, report: str, published: Path) -> str | None:
    """Return the prose that was paid for on this report, if any. `published` is the week's file so far."""
    return saved_answer(home, _key(report)) or _from_earlier_format(home, report, published)


def ask_for_prose(home: Home, report: str) -> str:
    """Ask the model for its reading of a report, and save the answer for `saved_prose`."""
    return ask(home, render_prompt(home, "weekly_review.md", report=as_data(report)), key=_key(report))


def _key(report: str) -> str:
    """Return the key under which a report's prose is saved."""
    # The figures as shown, not at full precision: a dividend rescales prices and moves only last digits.
    return f"weekly-3-{stored_digest(report)}"


def _from_earlier_format(home: Home, report: str, published: Path) -> str | None:
    """Carry over prose from an earlier release, which worded its reports otherwise.

    It is kept while the report counts the same closed decisions.
    """
    earlier = report
    if published.is_file():
        earlier = _PROSE_SECTION.sub("", published.read_text("utf-8", "replace"))
    answers = (saved_answer(home, start + stored_digest(earlier)) for start in _EARLIER_KEYS)
    prose = next((answer for answer in answers if answer is not None), None)
    if prose is None or _closes(earlier) != _closes(report):
        return None
    if prose and set(_FINDING_ID.findall(earlier)) - set(_FINDING_ID.findall(report)):
        prose += "\n\nThis was written when the report held a finding that no longer stands."
    save_answer(home, _key(report), prose)
    return prose


def _closes(report: str) -> set[tuple[str, str]]:
    """Return the label and the number of closed decisions of each row of the tables that has any."""
    return {row for row in _ROW_WITH_CLOSES.findall(report) if row[0].strip() != "All others"}
