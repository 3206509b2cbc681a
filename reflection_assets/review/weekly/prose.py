"""The model's reading of a week. It is kept under the report that the model read, and paid for once."""

import re
from pathlib import Path

from reflection_assets.home import Home
from reflection_assets.llm.ask import ask, save_answer, saved_answer
from reflection_assets.llm.prompts import as_data, render_prompt
from reflection_assets.storage.digests import stored_digest

_PROSE_SECTION = re.compile(r"\n## The model's reading\n.*?\n\*Written by a model [^\n]*\n", re.DOTALL)
_ROW_WITH_CLOSES = re.compile(r"\|(?:\\.|[^|])*\| [1-9]")


def saved_prose(home: Home, report: str, published: Path) -> str | None:
    """The prose that was already paid for on this report. `published` is the week's file as it stands."""
    return saved_answer(home, _key(report)) or _from_format_1(home, report, published)


def ask_for_prose(home: Home, report: str) -> str:
    """Asks the model, and saves its answer for `saved_prose`."""
    return ask(home, render_prompt(home, "weekly_review.md", report=as_data(report)), key=_key(report))


def _key(report: str) -> str:
    # The figures as shown, not at full precision: a dividend rescales prices and moves only last digits.
    return f"weekly-2-{stored_digest(report)}"


def _from_format_1(home: Home, report: str, published: Path) -> str | None:
    """That format worded its reports otherwise. Its prose is kept if the tables are still the same."""
    if not published.is_file():
        return None
    earlier = _PROSE_SECTION.sub("", published.read_text("utf-8", "replace"))
    prose = saved_answer(home, f"weekly-{stored_digest(earlier)}")
    if prose is None or _tables(earlier) != _tables(report):
        return None
    save_answer(home, _key(report), prose)
    return prose


def _tables(report: str) -> set[str]:
    """The rows with a closed decision, without the last column: that format counted pending otherwise."""
    rows = (line.rsplit("|", 2)[0] for line in report.splitlines() if _ROW_WITH_CLOSES.match(line))
    return {row for row in rows if not row.startswith("| All others |")}
