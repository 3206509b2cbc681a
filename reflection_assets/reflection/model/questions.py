"""The requests for reflections that Claude still owes, newest decision first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from reflection_assets.domain.setups import SETUPS, setup_code
from reflection_assets.domain.wording import percent, shorten
from reflection_assets.errors import InputError
from reflection_assets.home import Home, Scope
from reflection_assets.llm.anthropic.batches import open_batches
from reflection_assets.llm.ask import MORE_ROOM
from reflection_assets.llm.messages import Request
from reflection_assets.llm.prompts import as_data, render_prompt
from reflection_assets.reflection.by_rule import HITS
from reflection_assets.reflection.model.replies import PROMPT, TRIES, current_asker, reply_key
from reflection_assets.reflection.model.validation import CUT_OFF, REPLY_SCHEMA
from reflection_assets.reflection.plan import plan_part
from reflection_assets.storage.arrays import codes_in
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import year_of

Row = Mapping[str, Any]
_MAX_TOKENS = 700
_ROWS_AT_A_TIME = 256


def in_open_batches(home: Home) -> list[str]:
    return [subject["decision_id"] for batch in open_batches(home) for subject in batch.subjects]


def owed_in(home: Home, part: str, scope: Scope, upgrade: bool, under_way: Sequence[str]) -> pa.Table:
    """The part's rows to ask about, with `part` and the causes of earlier `failures`."""
    plan = plan_part(home, part)
    chosen = np.flatnonzero(plan.to_ask(scope, upgrade) & (codes_in(plan.rows["decision_id"], under_way) < 0))
    failures = pa.array([plan.failures.get(at) for at in chosen.tolist()], pa.list_(TEXT))
    rows = plan.rows.take(chosen)
    return rows.append_column("part", pa.repeat(part, len(chosen))).append_column("failures", failures)


def owed_rows(home: Home, parts: Iterable[str], scope: Scope, upgrade: bool) -> Iterator[Row]:
    """Lazy, a year at a time: the budget usually ends long before a backfill does."""
    under_way = in_open_batches(home)
    for _, of_year in groupby(sorted(parts, key=year_of, reverse=True), year_of):
        rows = pa.concat_tables([owed_in(home, part, scope, upgrade, under_way) for part in of_year])
        rows = rows.sort_by([("date", "descending"), ("decision_id", "ascending")])
        for start in range(0, rows.num_rows, _ROWS_AT_A_TIME):
            yield from rows.slice(start, _ROWS_AT_A_TIME).to_pylist()


def request_for(home: Home, row: Row) -> Request:
    model, version = current_asker(home)
    failures = row["failures"] or []
    subject = {
        **{name: row[name] for name in ("part", "decision_id", "ticker", "alpha")},
        "reply_key": reply_key(row),
        "author": model,
        "prompt_hash": version,
        "tries_left": TRIES - len(failures) % TRIES,
    }
    request = Request(_prompt(home, row), _MAX_TOKENS, REPLY_SCHEMA, subject)
    return _corrected(request, failures[-1]) if failures else request


def second_try(request: Request, cause: str) -> Request | None:
    tries_left = request.subject["tries_left"] - 1
    if not tries_left:
        return None
    return replace(_corrected(request, cause), subject={**request.subject, "tries_left": tries_left})


def _corrected(request: Request, cause: str) -> Request:
    if cause == CUT_OFF:
        return replace(request, max_tokens=_MAX_TOKENS * MORE_ROOM)
    return replace(request, prompt=f"{request.prompt}\n\nAn earlier reply was refused: {cause}.")


def _prompt(home: Home, row: Row) -> str:
    setup = SETUPS[setup_code(row["rsi"], row["trend"])]
    thesis = shorten(row["text"].strip(), home.settings.llm.max_thesis_chars)
    prompt = render_prompt(
        home,
        PROMPT,
        ticker=row["ticker"],
        date=row["date"].isoformat(),
        rating=row["rating"],
        raw_return=percent(row["raw_return"]),
        alpha=percent(row["alpha"]),
        benchmark=row["benchmark"],
        holding_days=row["holding_days"],
        won=row["won"],
        setup=setup.describe(row["regime"] or "unknown"),
        first_hit=HITS.get(row["first_hit"], ""),
        thesis=as_data(thesis) if thesis else "",
        language="Chinese" if home.settings.review_agent.language == "zh" else "English",
    )
    if percent(row["alpha"]) not in prompt:
        raise InputError(f"prompts/{PROMPT}.md must show {{{{ alpha }}}}: a reply that omits it is refused.")
    return prompt
