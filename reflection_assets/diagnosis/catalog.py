"""Every point of the diagnosis, and the rows that they make for a home and for each of its pickers."""

from collections.abc import Callable, Collection
from typing import Any

import polars as pl

from reflection_assets.calls.text_column import one_line
from reflection_assets.diagnosis import decision_facts, facts, habits, what_ifs
from reflection_assets.diagnosis.bridge import bridge
from reflection_assets.diagnosis.columns import (
    as_diagnosed,
    has_trades,
)
from reflection_assets.diagnosis.point import Kind, Lacks, Point
from reflection_assets.diagnosis.record import Record
from reflection_assets.home import Home
from reflection_assets.storage.threads import in_threads

Row = dict[str, Any]  # of `diagnoses`
FEWEST_DECISIONS = 10
POINTS: dict[Callable[[Record], Point], tuple[Kind, str]] = {
    bridge: (Kind.FACT, "Where the result came from"),
    facts.payoff: (Kind.FACT, "The win rate that breaks even"),
    facts.concentration: (Kind.FACT, "The share of the largest trades"),
    facts.drawdown: (Kind.FACT, "The drawdown"),
    facts.open_positions: (Kind.FACT, "What is still open"),
    facts.costs: (Kind.FACT, "What trading costs"),
    facts.stops_overrun: (Kind.FACT, "Whether stops are kept"),
    decision_facts.cites_the_future: (Kind.FACT, "Whether theses cite the future"),
    decision_facts.mostly_holds: (Kind.FACT, "The share of Holds"),
    decision_facts.like_a_rule: (Kind.FACT, "Whether the calls follow a plain rule"),
    habits.holds_losers: (Kind.HABIT, "Whether losers are held longer"),
    habits.sizes_up_after_loss: (Kind.HABIT, "Whether stakes go up after a loss"),
    habits.adds_to_losers: (Kind.HABIT, "Whether losing positions are added to"),
    habits.overconfident: (Kind.HABIT, "Whether confident calls do worse"),
    what_ifs.stop: (Kind.WHAT_IF, "What a stop would do"),
    what_ifs.take_profit: (Kind.WHAT_IF, "What a profit target would do"),
    what_ifs.max_days: (Kind.WHAT_IF, "What a time limit would do"),
    what_ifs.equal_size: (Kind.WHAT_IF, "What equal stakes would do"),
    what_ifs.daily_loss: (Kind.WHAT_IF, "What a daily loss limit would do"),
}
NAMES = [function.__name__ for function in POINTS]
VOIDS_ALL = decision_facts.cites_the_future.__name__
_OF_PICKS = [
    *("decision_id", "date", "ticker", "source", "account", "picker", "rating", "direction", "conviction"),
    *("decided_at", "known_at", "closed_on", "holding_days", "is_trade", "won", "raw_return", "alpha"),
    *("clock", "result", "gain", "unit"),
]


def diagnose(home: Home, calls: pl.DataFrame, moment: int) -> list[Row]:
    """Return the rows for a frame of calls as of a moment: those of all together, then each picker's."""
    if has_trades(calls):
        calls = as_diagnosed(home, calls, what_ifs.TRIED_RULES, moment)
    else:
        calls = calls.select(_OF_PICKS)
    calls = decision_facts.with_decision_facts(home, calls)
    by_picker = calls.partition_by("source", "account", as_dict=True)
    records = {(None, None): calls} | ({} if len(by_picker) == 1 else dict(sorted(by_picker.items())))
    found = in_threads(lambda own: rows_of(Record(own, home.settings)), records.values())
    by_name: dict[Any, list[Row]] = dict(zip(records, found, strict=True))
    if len(by_picker) == 1:
        by_name[next(iter(by_picker))] = found[0]
    return [
        {"source": source, "account": account} | row
        for (source, account), rows in by_name.items()
        for row in rows
    ]


def rows_of(record: Record, names: Collection[str] = NAMES) -> list[Row]:
    """Return a record's points of these names.

    Those that are worth telling come first, the costliest first.
    """
    rows = []
    for function, (kind, subject) in POINTS.items():
        if function.__name__ not in names:
            continue
        try:
            if len(record.decisions) < FEWEST_DECISIONS:
                raise Lacks(f"{FEWEST_DECISIONS} decisions")
            point, lacks = function(record), None
        except Lacks as error:
            point, lacks = Point(f"{subject} cannot be told", f"It needs {error}."), str(error)
        rows.append(
            vars(point)
            | {
                "name": function.__name__,
                "kind": kind.value,
                "unit": None if point.amount is None else point.unit or record.unit,
                "text": f"{point.headline}. {point.detail}".strip(),
                "warns": point.shown and (point.warns or kind != Kind.FACT or bool(point.cost)),
                "lacks": lacks,
                "figures": {name: value for name, value in point.figures.items() if value is not None},
                "decision_ids": list(point.decision_ids),
            }
        )
    return sorted(
        rows,
        key=lambda row: (not row["shown"], row["name"] != VOIDS_ALL, -(row["cost"] or 0), not row["warns"]),
    )


def stands_out(row: Row) -> bool:
    """Return whether a point voids the record, or is a habit or a what-if that is proven."""
    return row["shown"] and (row["name"] == VOIDS_ALL or row["kind"] != Kind.FACT)


def picker_name(row: Row) -> str:
    """Return the name of a row's picker: its source and its account, as far as it has them."""
    return one_line(" / ".join(filter(None, [row["source"], row["account"]]))) or "(no source)"
