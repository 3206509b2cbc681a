"""The calls behind a finding."""

from typing import Any

from reflection_assets.findings.events import matches
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sample import ClosedCalls
from reflection_assets.home import Home

_SHOWN = ["decision_id", "known_at", "won", "raw_return", "pnl", "currency"]


def calls_under(home: Home, rule: Rule, cutoff: int) -> list[dict[str, Any]]:
    """Those that had closed by `cutoff`, in that order."""
    calls = ClosedCalls(home)
    holds, _ = matches(calls.in_batches(), len(calls), {rule})
    return calls.select(_SHOWN).filter(holds[rule] & (calls.known_at <= cutoff)).to_pylist()
