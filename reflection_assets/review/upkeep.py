"""Skips a step whose inputs are as they were."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import NEVER, seconds
from reflection_assets.home import Home
from reflection_assets.review.calls import Calls, load_calls
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import WHOLE, Summary


def inputs_signature(home: Home, tables: Sequence[TableSpec]) -> str:
    """Take it before reading the tables: a change in between then shows on the next run."""
    signatures = [home.warehouse.table(spec).signatures() for spec in tables]
    return fingerprint(signatures, home.settings.review_agent.model_dump())


def refresh_whole_table(
    home: Home,
    spec: TableSpec,
    inputs: Sequence[TableSpec],
    compute: Callable[[Calls, int], tuple[pa.Table, Summary]],
) -> Summary:
    """Replaces the table with what `compute` makes of the calls and the cutoff, unless that cannot differ."""
    table = home.warehouse.table(spec)
    with home.warehouse.lock(spec.name):
        signature, now = inputs_signature(home, inputs), seconds(home.now())
        notes = home.warehouse.load_state(spec.name)
        is_same = notes.get("signatures") == [signature, table.signature(WHOLE)]
        if is_same and notes["since"] <= now < notes["until"]:
            return {**notes["summary"], "written": 0}
        calls = load_calls(home)
        rows, summary = compute(calls, now)
        summary["rows"] = rows.num_rows
        written = table.write({WHOLE: rows})
        moments = np.concatenate([calls.decided_at, calls.known_at])
        notes = {
            "signatures": [signature, table.signature(WHOLE)],
            "since": int(moments[moments <= now].max(initial=0)),
            "until": int(moments[moments > now].min(initial=NEVER)),
            "summary": summary,
        }
        home.warehouse.save_state(spec.name, notes)
    return {**summary, "written": rows.num_rows if written else 0}
