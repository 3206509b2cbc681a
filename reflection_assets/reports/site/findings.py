"""A page for each finding: the rule, the evidence before and since it was found, and the calls behind it."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.clock import DAY, NEVER, day_number
from reflection_assets.findings.events import matches
from reflection_assets.findings.history import Finding, FindingHistory
from reflection_assets.findings.sample import ClosedCalls
from reflection_assets.home import Home
from reflection_assets.reports.site import charts
from reflection_assets.reports.site.files import File, page
from reflection_assets.storage.arrays import flags, numbers

_LISTED = [
    "decision_id",
    "date",
    "ticker",
    "rating",
    "source",
    "won",
    "raw_return",
    "alpha",
    "pnl",
    "currency",
]
_MOST_LISTED = 25


class FindingPages:
    """`shown` are the ids of the decisions that the site holds."""

    def __init__(self, home: Home, history: FindingHistory, shown: Collection[str]) -> None:
        self._history = history
        self._findings = history.at(NEVER)
        self._shown = shown
        self.members: dict[str, list[str]] = {}  # the shown decisions under each finding
        if not self._findings:
            return
        self._calls = calls = ClosedCalls(home)
        self._holds, self._told = matches(
            calls.in_batches(), len(calls), {one.rule for one in self._findings}
        )
        self._columns = calls.select(_LISTED)
        ids = self._columns["decision_id"]
        is_shown = flags(pc.is_in(ids, pa.array(shown, pa.string())))
        for finding in self._findings:
            self.members[finding.finding_id] = ids.filter(self._under(finding) & is_shown).to_pylist()

    def files(self) -> Iterator[File]:
        for finding in self._findings:
            under = self._under(finding)
            found_at = self._history.found_at[finding.finding_id]
            first = next(one for one in self._history.at(found_at) if one.finding_id == finding.finding_id)
            others = int((self._told[finding.rule] & ~under & self._counted(finding)).sum())
            yield page(
                f"findings/{finding.finding_id}.html",
                "finding",
                finding=finding,
                rates=_rates(finding, first, others),
                habit=self._habit(finding, found_at),
                totals=[chart | {"found": day_number(finding.found_on)} for chart in self._totals(finding)],
                calls=self._columns.take(np.flatnonzero(under)[::-1][:_MOST_LISTED]).to_pylist(),
                shown=self._shown,
            )

    def _counted(self, finding: Finding) -> np.ndarray:
        """A retired finding keeps the figures of that day."""
        end = (day_number(finding.retired_on) + 1) * DAY if finding.retired_on else NEVER
        return self._calls.known_at <= end

    def _under(self, finding: Finding) -> np.ndarray:
        return self._holds[finding.rule] & self._counted(finding)

    def _habit(self, finding: Finding, found_at: int) -> list[dict[str, int]]:
        """How many of the calls that were made before it was found, and since, fall under it."""
        is_since = self._calls.conduct.decided_at[self._calls.rows] >= found_at
        periods = (period & self._counted(finding) for period in (~is_since, is_since))
        return [{"under": int((one & self._under(finding)).sum()), "all": int(one.sum())} for one in periods]

    def _totals(self, finding: Finding) -> list[charts.Chart]:
        under = self._under(finding)
        calls = self._columns.filter(under)
        direction = self._calls.conduct.direction[self._calls.rows][under]
        results = direction * numbers(calls["alpha" if finding.cost_unit == "alpha" else "raw_return"])
        return charts.running_totals(
            self._calls.known_at[under], results, numbers(calls["pnl"]), TextColumn.of(calls["currency"])
        )


def _rates(finding: Finding, first: Finding, others: int) -> charts.Chart:
    """`first` is the finding as it was found."""
    rows: list[dict[str, Any]] = [
        {"label": label, "calls": calls, "rate": wins / calls if calls else None, "is_other": False}
        for label, wins, calls in (
            ("When it was found", first.wins, first.calls),
            ("Made since", finding.wins_since, finding.calls_since),
            ("All under it", finding.wins, finding.calls),
        )
    ]
    rows.append(
        {"label": "Your other calls", "calls": others, "rate": finding.others_win_rate, "is_other": True}
    )
    return {"kind": "rates", "tone": finding.kind, "rows": rows}
