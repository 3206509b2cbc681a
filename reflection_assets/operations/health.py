"""What a data team would fear, each as a question with an answer that says what to do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from reflection_assets.decisions.rejections import describe, open_rejections
from reflection_assets.domain.clock import DAY, from_day_number, seconds
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import count, figures
from reflection_assets.home import Home
from reflection_assets.outcomes.returns.step import returns_progress
from reflection_assets.prices.bars import Bars
from reflection_assets.storage.arrays import align, integers, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import PRICE_HISTORIES, REALIZED_RETURNS
from reflection_assets.storage.tables import BUCKETS
from reflection_assets.storage.threads import in_threads

_EXAMPLES = 20
_GRACE_DAYS = 3
_TAG_TOLERANCE = 0.0011  # a tag is rounded to 0.1%, and sources differ a little
_ENOUGH_TRADES = 50
ADVICE = {
    Reason.WINDOW_OPEN: "wait for the exit session to close",
    Reason.NO_PRICES: "check the ticker, or add prices for those dates",
    Reason.ENTRY_MISSING: "add the bar, or run with --refresh-prices",
    Reason.EXIT_MISSING: "add the bar, or run with --refresh-prices",
    Reason.HISTORY_ENDED: "likely delisted; record its real exit with record_close",
    Reason.SUSPECT: "mend the prices, or list the move under prices.vouched",
    Reason.FEED_ERROR: "run again, or mend the price file",
}


@dataclass(frozen=True)
class Finding:
    faults: int
    message: str
    examples: list[dict[str, Any]] = field(default_factory=list)


def duplicate_keys(home: Home) -> Finding:
    """No two decisions share a date, a ticker and a source."""
    counts = home.warehouse.table(DECISION_ENTRIES).read(["decision_id"])[0].value_counts()
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist()
    advice = "A file was probably copied into data/warehouse/decision_entries. Take it out, and import it."
    message = f"{count(len(repeated), 'key')} stored twice. {advice}" if repeated else "Every key is unique."
    return Finding(len(repeated), message, [{"decision_id": key} for key in repeated[:_EXAMPLES]])


def rejected_rows(home: Home) -> Finding:
    """Every input row was stored or already known."""
    rows = open_rejections(home)
    if not rows.num_rows:
        return Finding(0, "No row is kept aside.")
    examples = rows.select(["file", "row", "cause"])[:_EXAMPLES].to_pylist()
    return Finding(
        rows.num_rows,
        f"{count(rows.num_rows, 'row')} kept aside in data/warehouse/rejected_rows. "
        f"Mend the file and run again. The first: {describe(examples[0])}",
        examples,
    )


def overdue_picks(home: Home) -> Finding:
    """No pick is still pending three days after its window closed."""
    table, deadline = home.warehouse.table(REALIZED_RETURNS), seconds(home.now()) - _GRACE_DAYS * DAY
    parts = returns_progress(home).overdue_parts
    rows = table.read(["decision_id", "reason", "detail", "due_at"], parts)
    rows = rows.filter(integers(rows["due_at"], deadline) < deadline)
    if not rows.num_rows:
        return Finding(0, "No pick is overdue.")
    causes = [
        f"{item['counts']:,} with {item['values']} ({ADVICE[item['values']]})"
        for item in rows["reason"].value_counts().to_pylist()
    ]
    newest = rows.sort_by([("due_at", "descending")]).drop_columns("due_at")[:_EXAMPLES].to_pylist()
    return Finding(rows.num_rows, f"{count(rows.num_rows, 'pick')} overdue: {'; '.join(causes)}.", newest)


def suspect_prices(home: Home) -> Finding:
    """No move looks like a change of unit, an unapplied split or an unchecked join."""
    table, now = home.warehouse.table(PRICE_HISTORIES), seconds(home.now())

    def moves(bucket: int) -> list[dict[str, Any]]:
        bars = Bars(table, bucket, now)
        return [
            {
                "ticker": bars.rows["ticker"][bar].as_py(),
                "date": str(from_day_number(bars.days[bar])),
                "from": float(bars.prices[bar - 1]),
                "to": float(bars.prices[bar]),
            }
            for bar in bars.suspects(home.settings.prices.vouched).tolist()
        ]

    found = [move for bucket in in_threads(moves, BUCKETS) for move in bucket]
    if not found:
        return Finding(0, "No move is suspect.")
    setting = "prices: {{vouched: {{{ticker}: [{date}]}}}}".format(**found[0])
    return Finding(
        len(found),
        f"{count(len(found), 'suspect move')}; no pick resolves across one. Mend the prices or, if a move is "
        f"real, vouch for it in config.yaml: {setting}",
        found[:_EXAMPLES],
    )


def disagreeing_tags(home: Home) -> Finding:
    """The tags of entries that arrived resolved agree with the prices."""
    decisions, returns = (home.warehouse.table(spec) for spec in (DECISION_ENTRIES, REALIZED_RETURNS))
    found = []
    for part in decisions.parts():
        if decisions.read_part(part, ["logged_days"])[0].drop_null():
            tags = decisions.read_part(part, ["decision_id", "logged_return", "logged_alpha"])
            measured = align(
                returns.read_part(part, ["decision_id", "raw_return", "alpha"]), tags["decision_id"]
            )
            logged, true = (np.array([numbers(rows[1]), numbers(rows[2])]).T for rows in (tags, measured))
            found += [
                {
                    "decision_id": tags[0][row].as_py(),
                    "tag": figures(*logged[row]),
                    "measured": figures(*true[row]),
                }
                for row in np.flatnonzero((np.abs(logged - true) > _TAG_TOLERANCE).any(1)).tolist()
            ]
    if not found:
        return Finding(0, "No imported tag disagrees with the prices.")
    advice = "Statistics use the measured figures, and prompts the tag. Correct the tags in their log."
    return Finding(
        len(found),
        f"{count(len(found), 'imported tag')} at odds with the prices. {advice}",
        found[:_EXAMPLES],
    )


def too_few_trades(home: Home) -> Finding:
    """Regime-aware ranking (6b) and the fact and opinion split (6d) have 50 closed trades to work with."""
    review = home.settings.review_agent
    on = [key for key in ("regime_aware_enabled", "fact_subjective_split_enabled") if getattr(review, key)]
    closed = returns_progress(home).resolved
    if not on or closed >= _ENOUGH_TRADES:
        return Finding(0, f"{count(closed, 'trade')} closed.")
    return Finding(
        1, f"Only {count(closed, 'trade')} closed. Turn {' and '.join(on)} off until {_ENOUGH_TRADES} have."
    )


CHECKS: dict[str, tuple[Callable[[Home], Finding], ...]] = {
    "decision_entries": (duplicate_keys, rejected_rows),
    "price_histories": (suspect_prices,),
    "realized_returns": (overdue_picks, disagreeing_tags),
    "lessons": (too_few_trades,),
}
