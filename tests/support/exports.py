"""Imports exports into a home, and reads what came of them."""

from itertools import count

import pytest

from reflection_assets.decisions.step import update_decisions
from tests.support.homes import table
from tests.support.steps import update_returns

_NUMBERS = count()


def imported(home, *texts, name=None, **options):
    """Each text is a file of its own, unless they have one `name`. Returns the trades with their results."""
    for text in texts:
        path = home.root / (name or f"export-{next(_NUMBERS)}.csv")
        path.write_text(text.strip("\n") + "\n", encoding="utf-8")
        update_decisions(home, [path], **options)
    return trades(home)


def trades(home):
    update_returns(home)
    measured = ["decision_id", "status", "reason", "detail", "pnl", "currency", "raw_return", "alpha", "won"]
    results = table(home.root, "realized_returns")[[*measured, "r_multiple", "no_alpha"]]
    decisions = table(home.root, "decision_entries").drop(columns="currency")
    return decisions.merge(results).sort_values(["date", "time", "ticker"], ignore_index=True)


def totals(results):
    return pytest.approx(results.groupby("currency")["pnl"].sum().to_dict(), rel=1e-9, abs=1e-9)


def profits(results):
    """Each trade's P&L, or why it has none."""
    return results["pnl"].round(6).astype(object).fillna(results["reason"]).tolist()
