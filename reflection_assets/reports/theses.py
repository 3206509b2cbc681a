"""What the review takes from a thesis: the steps it names, the lessons it cites, and a quote."""

import re
from collections.abc import Mapping

import polars as pl
from polars import col

from reflection_assets.calls.stored import beside, in_batches, stored_batches
from reflection_assets.config.settings import ReviewSettings
from reflection_assets.domain.clock import NEVER
from reflection_assets.home import Home

_LESSON_ID = r"(?-u:\b)[LF]-[0-9a-f]{6}(?-u:\b)"  # or a finding's
_OUR_VERSION = "^[0-9a-f]{8}$"  # the reference picker logs a hash of its prompt
_EXCERPT_CHARS = 260
_WHOLE_SENTENCES = re.compile(r".{60,}(?:[.!?](?= )|[。！？])")
_HEADING_MARKS = re.compile(r"(?m)^#{1,6} |\*\*")


def step_columns(home: Home) -> dict[str, str]:
    """Return each of `fincot_steps` under the name of the column that says whether a thesis names it."""
    return {f"names_step_{n}": step for n, step in enumerate(home.settings.review_agent.fincot_steps)}


def with_thesis_marks(home: Home, calls: pl.DataFrame, learned_at: Mapping[str, int]) -> pl.DataFrame:
    """Add `has_thesis`, the `step_columns`, and these columns to a home's frame of calls.

    cites          Whether the thesis names a lesson that its prompt held or, where that was not recorded,
                   one that existed by then. `learned_at` says when each came to exist.
    had_steps      Whether it seems to have been made with our prompt, or with the user's own `fincot_steps`.
    had_lessons    Whether its prompt is known to have held lessons.
    was_prompted   Whether the decision seems to have been made with any prompt.
    checksum       A hash of the id and the thesis.

    Theses may be long, so they are read in batches, and none is kept.
    """
    steps = step_columns(home)
    text, shown = col("text").fill_null(""), col("lessons_shown")
    named = text.str.extract_all(_LESSON_ID)
    learned = pl.element().replace_strict(learned_at, default=NEVER, return_dtype=pl.Int64)
    marks = {
        "has_thesis": text.str.contains(r"\S"),
        "cites_shown": named.list.set_intersection(shown).list.len() > 0,
        "first_learned": named.list.eval(learned).list.min(),
        "was_shown": shown.list.len() > 0,
        "checksum": pl.struct("decision_id", text).hash(),
        **{column: text.str.contains(_step_pattern(step)) for column, step in steps.items()},
    }
    batches = in_batches(home, ["decision_id", "text", "lessons_shown"])
    calls = beside(calls, pl.concat(batch.select("decision_id", **marks) for batch in batches))
    cites = pl.coalesce("cites_shown", col("first_learned") <= col("decided_at"), False)

    def since_first(holds: pl.Expr) -> pl.Expr:
        """Flag a source's decisions from the first that shows something on. It may skip that later."""
        return (col("date") >= pl.when(holds).then("date").min().over("source")).fill_null(False)

    is_on_record = (col("prompt_version") != "") | col("was_shown").is_not_null()
    # Other prompts have a "Final Decision" too, so one step's name is no sign of ours.
    names_our_steps = since_first(pl.mean_horizontal(*steps) >= 0.5)
    by_our_picker = (
        col("prompt_version").cast(pl.String).str.contains(_OUR_VERSION) & col("was_shown").is_not_null()
    )
    has_own_steps = home.settings.review_agent.fincot_steps != ReviewSettings().fincot_steps
    had_steps = names_our_steps | by_our_picker | (is_on_record & has_own_steps)
    had_our_context = had_steps | since_first(cites)
    return calls.with_columns(
        cites=cites,
        had_steps=had_steps,
        had_lessons=pl.coalesce("was_shown", col("had_lessons") & had_our_context),
        was_prompted=is_on_record | had_our_context,
    )


def with_quotes(home: Home, calls: pl.DataFrame) -> pl.DataFrame:
    """Add `thesis`, a one-line excerpt, to a few calls."""
    texts = stored_batches(home, calls.unique("decision_id"), ["text"])
    quotes = {decision_id: _excerpt(text or "") for batch in texts for decision_id, text in batch.iter_rows()}
    quote = col("decision_id").replace_strict(quotes, default="", return_dtype=pl.String)
    return calls.with_columns(thesis=quote)


def _step_pattern(step: str) -> str:
    """Return a pattern for a step's name in any case, with spaces, hyphens or underscores in it."""
    return "(?i)" + r"[\s_-]+".join(map(pl.escape_regex, step.split()))


def _excerpt(thesis: str) -> str:
    """Return the opening of a thesis, up to the end of a sentence where one is near, or else of a word."""
    line = " ".join(_HEADING_MARKS.sub("", thesis[: 10 * _EXCERPT_CHARS]).split())
    if len(line) <= _EXCERPT_CHARS:
        return line
    opening = line[:_EXCERPT_CHARS]
    sentences = _WHOLE_SENTENCES.match(opening)
    return f"{sentences[0] if sentences else opening.rsplit(' ', 1)[0]} …"
