"""A page for each finding: the rule, the evidence before and since it was found, and the calls behind it."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl
from polars import col

from reflection_assets.domain.clock import DAY, NEVER, day_number
from reflection_assets.domain.terms import ALPHA
from reflection_assets.findings.history import Finding, FindingHistory
from reflection_assets.findings.sample import ClosedCalls
from reflection_assets.home import Home
from reflection_assets.reports.site import charts
from reflection_assets.reports.site.files import File, page

_LISTED = [
    *("decision_id", "date", "ticker", "rating", "source"),
    *("won", "raw_return", "signed_alpha", "pnl", "currency"),
]
_MOST_LISTED = 25


class FindingPages:
    """The findings' pages. `shown` are the ids of the decisions that the site holds."""

    def __init__(
        self, home: Home, calls: pl.DataFrame, history: FindingHistory, shown: Collection[str]
    ) -> None:
        self._history = history
        self._findings = history.at(NEVER)
        self._shown = shown
        self.members: dict[str, list[str]] = {}  # the shown decisions under each finding
        if not self._findings:
            return
        closed = ClosedCalls(home, calls)
        self._flags = closed.matches({one.rule for one in self._findings})
        self._closed = calls.select(*_LISTED, "direction", "decided_at", "known_at")[closed.outcomes["row"]]
        for finding in self._findings:
            ids = self._counted(finding).filter("is_under")["decision_id"]
            self.members[finding.finding_id] = ids.filter(ids.is_in(list(shown))).to_list()

    def files(self) -> Iterator[File]:
        """Yield the page of each finding, whether it stands or is retired."""
        for finding in self._findings:
            calls = self._counted(finding)
            under = calls.filter("is_under")
            found_at = self._history.found_at[finding.finding_id]
            first = next(one for one in self._history.at(found_at) if one.finding_id == finding.finding_id)
            is_since = calls["decided_at"] >= found_at
            periods = (calls["is_under"].filter(period) for period in (~is_since, is_since))
            result = (
                col("signed_alpha") if finding.cost_unit == ALPHA else col("direction") * col("raw_return")
            )
            totals = charts.running_totals(under, result)
            yield page(
                f"findings/{finding.finding_id}.html",
                "finding",
                finding=finding,
                rates=_rates(finding, first, int(calls["is_other"].sum())),
                habit=[{"under": is_under.sum(), "all": len(is_under)} for is_under in periods],
                totals=[chart | {"found": day_number(finding.found_on)} for chart in totals],
                calls=under.tail(_MOST_LISTED).reverse().to_dicts(),
                shown=self._shown,
            )

    def _counted(self, finding: Finding) -> pl.DataFrame:
        """Return the closed calls with the flags of a finding's rule. A retired finding stops at that day."""
        end = (day_number(finding.retired_on) + 1) * DAY if finding.retired_on else NEVER
        return self._closed.hstack(self._flags[finding.rule]).filter(col("known_at") <= end)


def _rates(finding: Finding, first: Finding, others: int) -> charts.Chart:
    """Chart a finding's hit rates against that of the `others`. `first` is the finding as it was found."""
    rows: list[dict[str, Any]] = [
        {"label": label, "calls": calls, "rate": wins / calls if calls else None, "is_other": False}
        for label, wins, calls in (
            ("When it was found", first.wins, first.calls),
            ("Made since", finding.wins_since, finding.calls_since),
            ("All under it", finding.wins, finding.calls),
        )
    ]
    other = {"label": "Your other calls", "calls": others, "rate": finding.others_win_rate, "is_other": True}
    return {"kind": "rates", "tone": finding.kind, "rows": [*rows, other]}
