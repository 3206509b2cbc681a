"""The model's reading of a week. It is kept under the report that the model read, and paid for once."""

from reflection_assets.home import Home
from reflection_assets.llm.ask import ask, saved_answer
from reflection_assets.llm.prompts import as_data, render_prompt
from reflection_assets.storage.digests import stored_digest


def saved_prose(home: Home, report: str) -> str | None:
    """The prose that was already paid for on this very report."""
    return saved_answer(home, _key(report))


def ask_for_prose(home: Home, report: str) -> str:
    """Asks the model, and saves its answer for `saved_prose`."""
    return ask(home, render_prompt(home, "weekly_review.md", report=as_data(report)), key=_key(report))


def _key(report: str) -> str:
    # The figures as shown, not at full precision: a dividend rescales prices and moves only last digits.
    return f"weekly-{stored_digest(report)}"
