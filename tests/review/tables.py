"""Writes the tables that the review reads, from results that a test states outright."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from reflection_assets.domain.keys import DecisionKey
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.tables import bucket_of, part_name
from tests.support.homes import make_home

MONDAY = date(2024, 3, 4)
WEEKLY = {"weekly_reflection_enabled": True, "prompt_meta_reflection_enabled": True, "win_measure": "alpha"}
_SIDES = {"Buy": 1, "Overweight": 1, "Underweight": -1, "Sell": -1}


def week(number):
    return MONDAY + timedelta(weeks=number)


def review_home(root, picks=None, as_of="2025-01-06", **review):
    home = make_home(root, as_of=as_of, review_agent={**WEEKLY, **review})
    if picks is not None:
        store(home, picks)
    return home


def pick(day, ticker="AAPL", rating="Buy", alpha=0.01, *, days=7, source="", **more):
    """`day` counts from MONDAY, and the pick closes `days` later. With no alpha it stays pending."""
    made = MONDAY + timedelta(days=day)
    row = {
        "decision_id": DecisionKey(made, ticker, source).id,
        "date": made,
        "ticker": ticker,
        "source": source,
    }
    row |= {"rating": rating, "text": "", "regime": "ranging", "rsi": 50.0, "trend": 1, "status": "pending"}
    row["decided_at"] = datetime.combine(made, time(), UTC)
    if alpha is not None:
        closed = made + timedelta(days=days)
        row |= {"status": "resolved", "alpha": alpha, "raw_return": alpha + 0.002, "exit_date": closed}
        row |= {"known_at": datetime.combine(closed, time(20), UTC), "holding_days": round(days * 5 / 7)}
        row["won"] = bool(alpha * _SIDES[rating] > 0) if rating in _SIDES else None
    return row | more


def store(home, picks):
    parts = defaultdict(list)
    for row in sorted(picks, key=lambda row: (row["ticker"], row["date"], row["source"])):
        parts[part_name(bucket_of(row["ticker"]), row["date"].year)].append(row)
    for spec in (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS):
        home.warehouse.table(spec).write({part: spec.from_rows(rows) for part, rows in parts.items()})


def varied_picks(seed, weeks, per_week=8):
    """Random picks that use every column the review reads."""
    rng = np.random.default_rng(seed)
    return [
        pick(
            7 * number + int(rng.integers(5)),
            f"T{place}",
            str(rng.choice(["Buy", "Overweight", "Hold", "Sell"])),
            None if rng.random() < 0.05 else float(rng.normal(0, 0.03)),
            source=str(rng.choice(["Ann", "Bo"])),
            regime=str(rng.choice(["trending", "ranging", "volatile"])),
            rsi=float(rng.uniform(20, 80)),
            conviction=int(rng.integers(3, 10)) / 10,
            text=str(rng.choice(["", "Trend Confirmation: up.", "Entry Signal, Final Decision: go."])),
            prompt_version=f"v{number // 4}",
        )
        for number in range(weeks)
        for place in range(per_week)
    ]


def rows_of(home, spec):
    return home.warehouse.table(spec).read().to_pylist()


def files_in(*folders):
    """Each file's content and the time it was written."""
    paths = [path for folder in folders for path in folder.rglob("[!.]*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}
