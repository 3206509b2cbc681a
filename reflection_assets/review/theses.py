"""What the review takes from a thesis: the steps it names, the lessons it cites, and a quote."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import NEVER, from_day_number
from reflection_assets.home import Home
from reflection_assets.review.calls import Arrays, Calls
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.tables import bucket_of, part_name
from reflection_assets.storage.threads import in_threads

THESIS_COLUMNS = ("text", "lessons_shown")
_LESSON_ID = "L-[0-9a-f]{6}"
_WHOLE_LESSON_ID = re.compile(rf"\b{_LESSON_ID}\b", re.ASCII)
_OPENING_CHARS, _ENDING_CHARS = 160, 100


def mark_theses(
    entries: pa.Table, decided_at: np.ndarray, steps: Sequence[str], learned_at: Mapping[str, int]
) -> Arrays:
    """`has_thesis`, `steps` (a column for each), `cites`, `shown` (-1 if not recorded) and `checksum`."""
    texts = entries["text"].fill_null("").combine_chunks()
    return {
        "has_thesis": _matches(texts, r"\S"),
        "steps": np.column_stack([_matches(texts, _step_pattern(step)) for step in steps]),
        "cites": _cites_a_lesson(texts, entries["lessons_shown"], decided_at, learned_at),
        "shown": integers(pc.list_value_length(entries["lessons_shown"])).astype(np.int32),
        "checksum": _checksums(texts),
    }


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _step_pattern(step: str) -> str:
    """Any letter case, with spaces, hyphens or underscores between the words."""
    return "(?i)" + r"[\s_-]+".join(re.escape(word) for word in step.split())


def _cites_a_lesson(
    texts: pa.Array, shown: pa.ChunkedArray, decided_at: np.ndarray, learned_at: Mapping[str, int]
) -> np.ndarray:
    """An id counts if the prompt held it or, where that was not recorded, if the lesson existed by then."""
    cites = np.zeros(len(texts), bool)
    rows = np.flatnonzero(_matches(texts, _LESSON_ID))
    for row, text, held in zip(rows, texts.take(rows).to_pylist(), shown.take(rows).to_pylist(), strict=True):
        cites[row] = any(
            learned_at.get(lesson, NEVER) <= decided_at[row] if held is None else lesson in held
            for lesson in _WHOLE_LESSON_ID.findall(text)
        )
    return cites


def _checksums(texts: pa.Array) -> np.ndarray:
    _, offsets, content = texts.buffers()
    if not len(texts) or not content:
        return np.zeros(len(texts), np.uint32)
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1].tolist()
    view = memoryview(content)
    return np.array([zlib.crc32(view[start:end]) for start, end in pairwise(bounds)], np.uint32)


def quote_theses(home: Home, calls: Calls, rows: Iterable[int]) -> dict[str, str]:
    """A one-line excerpt for each of these decisions, by id. Each part is read once."""
    wanted = defaultdict(list)
    for row in set(rows):
        bucket = bucket_of(calls.groups["ticker"].name_of(row))
        wanted[part_name(bucket, from_day_number(calls.day[row]).year)].append(calls.decision_id(row))

    def read(part: str) -> list[dict[str, str]]:
        entries = home.warehouse.table(DECISION_ENTRIES).read_part(part, ["decision_id", "text"])
        return entries.filter(pc.is_in(entries["decision_id"], pa.array(wanted[part]))).to_pylist()

    found = (entry for entries in in_threads(read, wanted) for entry in entries)
    return {entry["decision_id"]: _excerpt(entry["text"] or "") for entry in found}


def _excerpt(thesis: str) -> str:
    """Its opening and its end, where a thesis states its call, cut between words."""
    line = " ".join(thesis.split())
    if len(line) <= _OPENING_CHARS + _ENDING_CHARS:
        return line
    return f"{line[:_OPENING_CHARS].rsplit(' ', 1)[0]} … {line[-_ENDING_CHARS:].split(' ', 1)[-1]}"
