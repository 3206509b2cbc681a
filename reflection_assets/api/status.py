"""Says what is pending and why, from the stored tables alone."""

from collections import Counter
from typing import Any

import pyarrow.compute as pc

from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.decisions.step import changed_inbox_files
from reflection_assets.home import Home
from reflection_assets.llm.budget import spent_today, spent_total
from reflection_assets.outcomes.rewind import rewind_notice
from reflection_assets.pipeline.checks import ADVICE
from reflection_assets.reflection.step import waiting_reflections
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.lessons import LESSONS
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS


def status_of(home: Home, examples: int) -> dict[str, Any]:
    """Return the home's counts, with so many examples of each kind of pending pick and of rejected rows."""
    home.refresh(whole=True)
    home.warehouse.verify()
    table = home.warehouse.table
    returns = table(REALIZED_RETURNS).read(["decision_id", "date", "reason", "detail"])
    pending = returns.filter(returns["reason"].is_valid()).sort_by([("date", "descending")])
    decisions = table(DECISION_ENTRIES).row_count() + len(Logbook(home).unimported())
    groups: list[dict[str, Any]] = []
    unmeasured = decisions - returns.num_rows
    if unmeasured > 0:
        advice = "run `reflection-assets run`"
        groups.append({"reason": "not measured yet", "count": unmeasured, "advice": advice, "examples": []})
    for reason, number in Counter(pending["reason"].to_pylist()).most_common():
        newest = pending.filter(pc.equal(pending["reason"], reason))[:examples]
        shown = newest.select(["decision_id", "detail"]).to_pylist()
        groups.append({"reason": reason, "count": number, "advice": ADVICE[reason], "examples": shown})
    rejected = open_rejections(home)
    return {
        "home": home.location,
        "notice": rewind_notice(home),
        "decisions": decisions,
        "resolved": returns.num_rows - pending.num_rows,
        "pending": sum(group["count"] for group in groups),
        "pending_by_reason": groups,
        "reflections": table(REFLECTIONS).row_count(),
        "reflections_waiting": waiting_reflections(home),
        "active_lessons": sum(table(LESSONS).read(["active"])["active"].to_pylist()),
        "rejected": rejected.num_rows,
        "rejected_examples": rejected.select(["file", "row", "cause"])[:examples].to_pylist(),
        "inbox_waiting": [home.label(path) for path in changed_inbox_files(home)],
        "spent_today_usd": spent_today(home),
        "spent_total_usd": spent_total(home),
    }
