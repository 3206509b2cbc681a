"""The findings as they stood at any moment, read back from `finding_events`."""

import json
from dataclasses import dataclass, field, fields
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import DAY, from_day_number
from reflection_assets.domain.wording import money
from reflection_assets.findings.features import Origin
from reflection_assets.findings.rules import Condition, Kind, Rule
from reflection_assets.home import Home
from reflection_assets.storage.arrays import factorize, flags, integers
from reflection_assets.storage.schemas.findings import FINDING_EVENTS, FINDING_SEARCHES

FIRST_SEARCH = 60  # closed calls
_MOVES = {"alpha": " against the benchmark", "return": ""}


@dataclass(frozen=True)
class Finding:
    """A row of `findings`."""

    finding_id: str
    kind: str
    side: str | None
    conditions: list[dict[str, str]]
    text: str
    calls: int
    wins: int
    win_rate: float
    others_win_rate: float | None
    p_value: float
    cost: float
    cost_unit: str
    found_on: date
    calls_since: int
    wins_since: int
    retired_on: date | None
    retired_because: str | None
    rule: Rule = field(repr=False)

    def row(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.repr}

    @property
    def subject(self) -> str:
        """For example: trades tagged mood = revenge."""
        return _subject(self.rule, self.cost_unit)

    @property
    def evidence(self) -> str:
        """The text, without its first sentence."""
        return self.text.partition(f"{self.subject}. ")[2]


@dataclass(frozen=True)
class LastSearch:
    calls: int = 0
    rules_tested: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)  # the reason, by column

    @property
    def why_none(self) -> str:
        """For a search without a finding."""
        return (
            "Nothing stands out from chance."
            if self.rules_tested
            else f"Nothing was searched yet: {self.why_untested}."
        )

    @property
    def why_untested(self) -> str:
        """For a search that tested no rule."""
        if self.calls < FIRST_SEARCH:
            return f"the first search needs {FIRST_SEARCH} closed long or short calls"
        return f"the {self.calls:,} closed calls are too alike, or ended too alike, to compare"


class FindingHistory:
    def __init__(self, events: pa.Table) -> None:
        self._rules = events["rule"]
        self._tallies = {
            name: events[name] for name in events.column_names if name not in ("known_at", "rule")
        }
        self._known_at = integers(events["known_at"])
        self._rule_rows = np.flatnonzero(flags(events["rule"].is_valid()))
        codes, ids = factorize(events["finding_id"])
        self._bounds = codes.searchsorted(np.arange(len(ids) + 1))
        self.found_at = dict(zip(ids, self._known_at[self._bounds[:-1]].tolist(), strict=True))
        self._last: tuple[list[int], list[Finding]] = ([], [])

    @classmethod
    def read(cls, home: Home) -> "FindingHistory":
        return cls(home.warehouse.table(FINDING_EVENTS).read())

    def at(self, cutoff: int) -> list[Finding]:
        """All that had been found: the standing first, those to avoid first, and the costliest first."""
        spans = zip(self._bounds[:-1], self._bounds[1:], strict=True)
        ends = [
            (start, start + self._known_at[start:stop].searchsorted(cutoff, "right")) for start, stop in spans
        ]
        rows = [int(end) - 1 for start, end in ends if end > start]
        last_rows, findings = self._last
        if rows != last_rows:
            findings = sorted(map(self._finding, rows), key=_costliest_first)
            self._last = (rows, findings)
        return list(findings)

    def standing(self, cutoff: int) -> list[Finding]:
        return [finding for finding in self.at(cutoff) if not finding.retired_on]

    def _finding(self, row: int) -> Finding:
        tally = {name: column[row].as_py() for name, column in self._tallies.items()}
        rule_row = self._rule_rows[self._rule_rows.searchsorted(row, "right") - 1]
        followed, rule = _followed(self._rules[rule_row].as_py())
        dated = {"found_on": _day(followed["found_at"]), "retired_on": _day(followed["retired_at"])}
        facts: dict[str, Any] = (
            tally | dated | {name: followed[name] for name in ("p_value", "retired_because")}
        )
        return Finding(
            **facts,
            kind=rule.kind.value,
            side=rule.side and rule.side.value,
            conditions=list(map(_plain_condition, rule.conditions)),
            text=_text(rule, **facts),
            win_rate=tally["wins"] / tally["calls"],
            rule=rule,
        )


class Searches:
    def __init__(self, home: Home) -> None:
        self._rows = home.warehouse.table(FINDING_SEARCHES).read()
        self._known_at = integers(self._rows["known_at"])

    def last(self, cutoff: int) -> LastSearch:
        known = int(self._known_at.searchsorted(cutoff, "right"))
        if not known:
            return LastSearch()
        (row,) = self._rows.slice(known - 1, 1).to_pylist()
        return LastSearch(
            row["calls"], row["rules_tested"], {one["column"]: one["reason"] for one in row["set_aside"]}
        )


@lru_cache(maxsize=256)
def _followed(stored: str) -> tuple[dict[str, Any], Rule]:
    followed = json.loads(stored)
    rule = followed["rule"]
    conditions = (Condition(**one | {"origin": Origin(one["origin"])}) for one in rule["conditions"])
    return followed, Rule(Kind(rule["kind"]), rule["direction"], tuple(conditions))


def _plain_condition(condition: Condition) -> dict[str, str]:
    value = condition.value if isinstance(condition.value, str) else repr(condition.value).removesuffix(".0")
    return {"feature": condition.feature, "operator": condition.operator, "value": value}


def _day(moment: int | None) -> date | None:
    """A close at midnight belongs to the day that it ends."""
    return None if moment is None else from_day_number((moment - 1) // DAY)


def _costliest_first(finding: Finding) -> tuple[object, ...]:
    is_money = finding.cost_unit not in _MOVES
    return (
        bool(finding.retired_on),
        finding.kind,
        not is_money,
        finding.rule.sign * finding.cost,
        finding.finding_id,
    )


def _subject(rule: Rule, cost_unit: str) -> str:
    return rule.words("calls" if cost_unit in _MOVES else "trades")


def _text(rule: Rule, **facts: Any) -> str:
    cost, unit, calls = facts["cost"], facts["cost_unit"], facts["calls"]
    amount = (
        f"{abs(cost) / calls:.1%} a call{_MOVES[unit]}"
        if unit in _MOVES
        else money(abs(cost), unit, signed=False)
    )
    others = (
        ""
        if facts["others_win_rate"] is None
        else f", against {facts['others_win_rate']:.0%} for your others"
    )
    record = f"They won {facts['wins']:,} of {calls:,} ({facts['wins'] / calls:.0%}){others}"
    since = (
        f"{facts['wins_since']:,} of {facts['calls_since']:,}" if facts["calls_since"] else "none has closed"
    )
    order = (
        f"Retired on {facts['retired_on']}, as {facts['retired_because']}:"
        if facts["retired_on"]
        else rule.kind.title()
    )
    return (
        f"{order} {_subject(rule, unit)}. {record}, and {'cost' if cost > 0 else 'made'} {amount}. "
        f"Since this was found on {facts['found_on']}: {since}."
    )
