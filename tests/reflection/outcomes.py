"""Writes the three tables that reflections are made from, without any prices."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

from reflection_assets.domain.keys import DecisionKey
from reflection_assets.reflection.step import reflections_due
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.tables import bucket_of, part_name

KNOWN_AT = datetime(2024, 5, 17, 20, tzinfo=UTC)


def pick(ticker="NVDA", day="2024-05-10", **columns):
    day = date.fromisoformat(day)
    return {
        "decision_id": DecisionKey(day, ticker).id,
        "date": day,
        "ticker": ticker,
        "source": "",
        "rating": "Buy",
        "text": f"Momentum is strong in {ticker}.",
        "status": "resolved",
        "raw_return": 0.0289,
        "alpha": 0.0123,
        "holding_days": 5,
        "known_at": KNOWN_AT,
        "benchmark": "SPY",
        "won": True,
        "regime": "ranging",
        "rsi": 75.0,
        "trend": 1,
        "pnl": None,
        "cited_alpha": columns.get("alpha", 0.0123),
        **columns,
    }


def pending(*args, **columns):
    nothing = dict.fromkeys(["raw_return", "alpha", "won", "known_at"])
    return pick(*args, status="pending", **nothing, **columns)


def picks(count):
    """Oldest first, over several tickers and a new year."""
    tickers = ["NVDA", "BRK-B", "VOD.L"]
    return [pick(tickers[n % 3], str(date(2023, 12, 29) + timedelta(n))) for n in range(count)]


def store(home, rows, specs=(DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS)):
    parts = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row["ticker"], row["date"])):
        parts[part_name(bucket_of(row["ticker"]), row["date"].year)].append(row)
    for spec in specs:
        home.warehouse.table(spec).write({part: spec.from_rows(rows) for part, rows in parts.items()})


def reflections(home):
    return {row["decision_id"]: row for row in home.warehouse.table(REFLECTIONS).read().to_pylist()}


def why_due(home):
    return next((due.reason for due in reflections_due(home)), None)
