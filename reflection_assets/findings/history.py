"""The findings as they stood at any moment, read back from `finding_events`."""

import json
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from reflection_assets.calls.features import Origin
from reflection_assets.domain.clock import DAY, from_day_number
from reflection_assets.findings.rules import Condition, Kind, Rule
from reflection_assets.findings.sentences import evidence_of, headline_of, is_money, subject_of
from reflection_assets.home import Home
from reflection_assets.storage.arrays import factorize, flags, integers
from reflection_assets.storage.schemas.findings import FINDING_EVENTS, FINDINGS


@dataclass(frozen=True)
class Finding:
    """A finding with its figures, as it stood at one moment.

    It is a row of `findings`, with the further tallies of `finding_events`. Those tables describe each field.
    """

    finding_id: str
    rule: Rule = field(repr=False)
    p_value: float
    found_on: date
    retired_on: date | None
    retired_because: str | None
    calls: int
    wins: int
    others_win_rate: float | None
    cost: float
    cost_unit: str
    counted: int
    open_calls: int
    open_cost: float
    marked_on: date | None
    mean_result: float | None
    others_mean_result: float | None
    others_mean_gain: float | None
    mean_win: float | None
    mean_loss: float | None
    calls_since: int
    wins_since: int
    counted_since: int | None
    cost_since: float | None

    def row(self) -> dict[str, Any]:
        """Return the finding as a row of `findings`."""
        return {name: getattr(self, name) for name in FINDINGS.schema.names}

    @property
    def kind(self) -> str:
        """The order that it gives: avoid or favour."""
        return self.rule.kind.value

    @property
    def is_mistake(self) -> bool:
        """Whether it is an order to avoid something, and no mere comparison of pickers."""
        return self.rule.kind == Kind.AVOID and not self.rule.compares_pickers

    @property
    def side(self) -> str | None:
        """The side that it speaks of, long or short, or None for both."""
        return self.rule.side and self.rule.side.value

    @property
    def conditions(self) -> list[dict[str, str]]:
        """The rule's conditions, each with its `feature`, `operator` and `value` as text."""
        return list(map(_plain_condition, self.rule.conditions))

    @property
    def win_rate(self) -> float:
        """The share of its closed calls that won."""
        return self.wins / self.calls if self.calls else 0.0

    @property
    def subject(self) -> str:
        """The calls that it speaks of, such as "trades tagged mood = revenge"."""
        return subject_of(self.rule, self.cost_unit)

    @property
    def headline(self) -> str:
        """The first sentence, such as "Avoid trades tagged mood = revenge", without its full stop."""
        return headline_of(self.rule, self.cost_unit)

    @cached_property
    def evidence(self) -> str:
        """The sentences with its figures, which follow the headline."""
        return evidence_of(self)

    @cached_property
    def text(self) -> str:
        """The whole finding in words. A retired one gives the reason in the place of the order."""
        if self.retired_on:
            return f"Retired on {self.retired_on}, as {self.retired_because}: {self.subject}. {self.evidence}"
        return f"{self.headline}. {self.evidence}"


class FindingHistory:
    """Answers which findings there were at any moment, from rows of `finding_events`.

    The events must be grouped by finding, and sorted by time within each. `found_at` holds the second at
    which each finding was first found, by its id.
    """

    def __init__(self, events: pa.Table) -> None:
        self._rules = events["rule"]
        tallies = events.drop_columns(["known_at", "rule"])
        self._tallies = dict(zip(tallies.column_names, tallies.columns, strict=True))
        self._known_at = integers(events["known_at"])
        self._rule_rows = np.flatnonzero(flags(events["rule"].is_valid()))
        codes, ids = factorize(events["finding_id"])
        bounds = codes.searchsorted(np.arange(len(ids) + 1))
        self._spans = [slice(start, stop) for start, stop in pairwise(bounds)]  # each finding's events
        self.found_at = dict(zip(ids, self._known_at[bounds[:-1]].tolist(), strict=True))
        self._last: tuple[list[int], list[Finding]] = ([], [])

    @classmethod
    def read(cls, home: Home) -> "FindingHistory":
        """Return the history of the home's stored events."""
        return cls(home.warehouse.table(FINDING_EVENTS).read())

    def at(self, cutoff: int) -> list[Finding]:
        """Return all the findings that had been found by the cutoff, with their figures of that moment.

        The standing ones come first, among them those to avoid, and among those the costliest.
        """
        found = [span for span in self._spans if self._known_at[span.start] <= cutoff]
        rows = [span.start + self._known_at[span].searchsorted(cutoff, "right") - 1 for span in found]
        last_rows, findings = self._last
        if rows != last_rows:
            findings = sorted(map(self._finding, rows), key=_costliest_first)
            self._last = (rows, findings)
        return list(findings)

    def standing(self, cutoff: int) -> list[Finding]:
        """Return the findings that were not retired at the cutoff, in the order of `at`."""
        return [finding for finding in self.at(cutoff) if not finding.retired_on]

    def _finding(self, row: int) -> Finding:
        """Return the finding as one event left it. Its rule is that of the latest event which holds one."""
        tally = {name: column[row].as_py() for name, column in self._tallies.items()}
        rule_row = self._rule_rows[self._rule_rows.searchsorted(row, "right") - 1]
        tracked, rule = _tracked(self._rules[rule_row].as_py())
        return Finding(
            **tally,
            rule=rule,
            p_value=tracked["p_value"],
            found_on=_day(tracked["found_at"]),
            retired_on=tracked["retired_at"] and _day(tracked["retired_at"]),
            retired_because=tracked["retired_because"],
        )


@lru_cache(maxsize=256)
def _tracked(stored: str) -> tuple[dict[str, Any], Rule]:
    """Parse the JSON in an event's `rule`. Return the fields of its `TrackedFinding`, and the rule."""
    tracked = json.loads(stored)
    rule = tracked["rule"]
    conditions = (Condition(**one | {"origin": Origin(one["origin"])}) for one in rule["conditions"])
    return tracked, Rule(Kind(rule["kind"]), rule["direction"], tuple(conditions))


def _plain_condition(condition: Condition) -> dict[str, str]:
    """Return a condition as the `findings` table stores it."""
    value = condition.value if isinstance(condition.value, str) else repr(condition.value).removesuffix(".0")
    return {"feature": condition.feature, "operator": condition.operator, "value": value}


def _day(moment: int) -> date:
    """Return the UTC day of a moment. A close at midnight belongs to the day that it ends."""
    return from_day_number((moment - 1) // DAY)


def _costliest_first(finding: Finding) -> tuple[object, ...]:
    """Return the key that sorts findings as `FindingHistory.at` describes."""
    return (
        bool(finding.retired_on),
        finding.rule.compares_pickers,
        finding.kind,
        not is_money(finding.cost_unit),
        finding.rule.sign * finding.cost,
        finding.finding_id,
    )
