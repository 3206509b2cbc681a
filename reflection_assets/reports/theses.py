"""What the review takes from a thesis: the steps it names, the lessons it cites, and a quote."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.stored import calls_in
from reflection_assets.decisions.lookup import by_id, rows_of_decisions
from reflection_assets.domain.clock import seconds
from reflection_assets.home import Home
from reflection_assets.reports.frame import decided_at
from reflection_assets.storage.arrays import align, flags
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.tables import NO_PART
from reflection_assets.storage.threads import in_threads

_LESSON_ID = "[LF]-[0-9a-f]{6}"  # or a finding's
_WHOLE_LESSON_ID = re.compile(rf"\b{_LESSON_ID}\b", re.ASCII)
_EXCERPT_CHARS = 260
_WHOLE_SENTENCES = re.compile(r".{60,}(?:[.!?](?= )|[。！？])")
_HEADING_MARKS = re.compile(r"(?m)^#{1,6} |\*\*")


def step_columns(home: Home) -> dict[str, str]:
    """Each of `fincot_steps`, under the name of the column that says whether a thesis names it."""
    return {f"names_step_{n}": step for n, step in enumerate(home.settings.review_agent.fincot_steps)}


def with_thesis_marks(home: Home, calls: pd.DataFrame, learned_at: Mapping[str, int]) -> pd.DataFrame:
    """Adds `has_thesis`, `cites`, the `step_columns`, `was_prompted`, and a `checksum` of id and text.

    Where the lessons in a prompt were recorded, they overrule `had_lessons`. Theses may be long, so they
    are read part by part, and none is kept.
    """
    parts = home.warehouse.table(DECISION_ENTRIES).parts() or [NO_PART]
    marks = pa.concat_tables(in_threads(lambda part: _marks(home, part, learned_at), parts))
    marks = align(marks, pa.array(calls["decision_id"]).cast(pa.string()))
    was_recorded = marks["was_shown_lessons"].is_valid().to_numpy()
    has = {name: flags(marks[name]) for name in ["has_thesis", "cites", *step_columns(home)]}
    follows_prompt = np.any([has[name] for name in ["cites", *step_columns(home)]], axis=0)
    return calls.assign(
        **has,
        was_prompted=(calls["prompt_version"] != "") | was_recorded | _from_first(calls, follows_prompt),
        had_lessons=np.where(was_recorded, flags(marks["was_shown_lessons"]), calls["had_lessons"]),
        checksum=marks["checksum"].fill_null(0).to_numpy(),
    )


def _from_first(calls: pd.DataFrame, is_marked: np.ndarray) -> pd.Series:
    """A source's decisions from its first marked one on: an agent that skips every step has a prompt too."""
    first = calls["date"].where(is_marked).groupby(calls["source"]).transform("min")
    return calls["date"] >= first


def with_quotes(home: Home, calls: pd.DataFrame) -> pd.DataFrame:
    """Adds a one-line excerpt of each `thesis` to a few calls."""
    wanted = pa.Table.from_pandas(calls[["decision_id", "ticker", "date"]].astype({"ticker": str}))
    entries = rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), wanted, ["decision_id", "text"])
    quotes = {decision_id: _excerpt(entry["text"] or "") for decision_id, entry in by_id(entries).items()}
    return calls.assign(thesis=[quotes.get(decision_id, "") for decision_id in calls["decision_id"]])


def _marks(home: Home, part: str, learned_at: Mapping[str, int]) -> pa.Table:
    calls = calls_in(home, part, ["decision_id", "date", "decided_at", "text", "lessons_shown"])
    texts = calls["text"].fill_null("")
    id_and_text = pc.binary_join_element_wise(calls["decision_id"], texts, " ")
    return pa.table(
        {
            "decision_id": calls["decision_id"],
            "has_thesis": _matches(texts, r"\S"),
            "cites": _cites_a_lesson(calls, _matches(texts, _LESSON_ID), learned_at),
            "was_shown_lessons": pc.greater(pc.list_value_length(calls["lessons_shown"]), 0),
            "checksum": pd.util.hash_array(id_and_text.to_numpy(), categorize=False),
            **{column: _matches(texts, _step_pattern(step)) for column, step in step_columns(home).items()},
        }
    )


def _matches(texts: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy()


def _step_pattern(step: str) -> str:
    """Any letter case, with spaces, hyphens or underscores between the words."""
    return "(?i)" + r"[\s_-]+".join(re.escape(word) for word in step.split())


def _cites_a_lesson(calls: pa.Table, has_id: np.ndarray, learned_at: Mapping[str, int]) -> np.ndarray:
    """An id counts if the prompt held it or, where that was not recorded, if the lesson existed by then."""

    def cites(text: str, shown: list[str] | None, moment: pd.Timestamp) -> bool:
        named = _WHOLE_LESSON_ID.findall(text)
        if shown is not None:
            return any(lesson in shown for lesson in named)
        return any(lesson in learned_at and learned_at[lesson] <= seconds(moment) for lesson in named)

    marks = np.zeros(len(calls), bool)
    if has_id.any():
        citing = calls.filter(has_id)
        texts = citing["text"].to_pylist()
        marks[has_id] = list(map(cites, texts, citing["lessons_shown"].to_pylist(), decided_at(citing)))
    return marks


def _excerpt(thesis: str) -> str:
    """Its opening, up to the end of a sentence where one is near, or else of a word."""
    line = " ".join(_HEADING_MARKS.sub("", thesis[: 10 * _EXCERPT_CHARS]).split())
    if len(line) <= _EXCERPT_CHARS:
        return line
    opening = line[:_EXCERPT_CHARS]
    sentences = _WHOLE_SENTENCES.match(opening)
    return f"{sentences[0] if sentences else opening.rsplit(' ', 1)[0]} …"
