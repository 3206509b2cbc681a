"""What is pending and why, from the stored tables alone."""

from typing import Any

import pyarrow.compute as pc

from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.lookup import rows_in_scope
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.decisions.step import changed_inbox_files
from reflection_assets.home import Home, Scope
from reflection_assets.llm.budget import spent_today, spent_total
from reflection_assets.operations.health import ADVICE
from reflection_assets.reflection.step import waiting_reflections
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.lessons import LESSONS
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS

NOT_MEASURED = "not measured yet"


def status_of(home: Home, examples: int) -> dict[str, Any]:
    home.warehouse.verify()
    table = home.warehouse.table
    returns = table(REALIZED_RETURNS).read(["decision_id", "date", "reason", "detail"])
    pending = returns.filter(returns["reason"].is_valid()).sort_by([("date", "descending")])
    decisions = table(DECISION_ENTRIES).row_count() + len(Logbook(home).unimported())
    reasons = {item["values"]: item["counts"] for item in pending["reason"].value_counts().to_pylist()}
    groups = [
        {
            "reason": reason,
            "count": number,
            "advice": ADVICE[reason],
            "examples": pending.filter(pc.equal(pending["reason"], reason))
            .select(["decision_id", "detail"])[:examples]
            .to_pylist(),
        }
        for reason, number in sorted(reasons.items(), key=lambda item: -item[1])
    ]
    if (unmeasured := decisions - returns.num_rows) > 0:
        groups.insert(
            0,
            {
                "reason": NOT_MEASURED,
                "count": unmeasured,
                "advice": "run `reflection-assets run`",
                "examples": [],
            },
        )
    rejected = open_rejections(home)
    return {
        "home": str(home.root),
        "decisions": decisions,
        "resolved": returns.num_rows - pending.num_rows,
        "pending": sum(group["count"] for group in groups),
        "pending_by_reason": groups,
        "reflections": table(REFLECTIONS).row_count(),
        "reflections_waiting": waiting_reflections(home),
        "active_lessons": sum(table(LESSONS).read(["active"])[0].to_pylist()),
        "rejected": rejected.num_rows,
        "rejected_examples": rejected.select(["file", "row", "cause"])[:examples].to_pylist(),
        "inbox_waiting": [home.label(path) for path in changed_inbox_files(home)],
        "spent_today_usd": spent_today(home),
        "spent_total_usd": spent_total(home),
    }


def stored_in(home: Home, scope: Scope) -> int:
    return rows_in_scope(home.warehouse.table(DECISION_ENTRIES), scope, ["ticker", "date"]).num_rows


def pending_of(home: Home, scope: Scope) -> dict[str, str]:
    """Why each of these decisions has no reflection yet."""
    rows = rows_in_scope(
        home.warehouse.table(REALIZED_RETURNS), scope, ["decision_id", "ticker", "date", "reason", "detail"]
    )
    waiting = waiting_reflections(home)
    return {
        row["decision_id"]: waiting.get(row["decision_id"]) or f"{row['reason']} ({row['detail']})"
        for row in rows.to_pylist()
        if row["reason"] or row["decision_id"] in waiting
    }
