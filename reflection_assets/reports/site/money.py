"""Prepares the stored diagnosis for the overview, and for the page of each picker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from reflection_assets.calls.frame import IS_SCORED
from reflection_assets.diagnosis.bridge import PART_NAMES, parts_in_words, sum_in_words
from reflection_assets.diagnosis.catalog import VOIDS_ALL, Row, picker_name, stands_out
from reflection_assets.diagnosis.point import MOST_IDS
from reflection_assets.diagnosis.step import read_diagnoses
from reflection_assets.findings.sentences import is_money
from reflection_assets.home import Home
from reflection_assets.reports.site import charts
from reflection_assets.reports.site.files import File, file_name, page
from reflection_assets.reports.site.journal import Cell, Filter, Journal
from reflection_assets.stats.significance import Verdict

MOST_PICKER_PAGES = 500
_RULES = {
    "stop": "stops",
    "take_profit": "profit targets",
    "max_days": "time limits",
    "equal_size": "equal sizes",
    "daily_loss": "daily loss limits",
}


@dataclass(frozen=True)
class Diagnosis:
    """One picker's points, or the whole home's, by name.

    Each has `where`, the filter that finds its calls.
    """

    points: dict[str, Row]
    where: Filter

    @property
    def name(self) -> str:
        """The picker's name."""
        return picker_name(self.points["bridge"])

    @property
    def unit(self) -> str | None:
        """The unit of its amounts. None means that there is no diagnosis yet."""
        return next(
            (self.points[name]["unit"] for name in ("drawdown", "bridge") if self.points[name]["unit"]), None
        )

    @property
    def is_money(self) -> bool:
        """Whether it is of trades with a P&L."""
        return self.unit is not None and is_money(self.unit)

    @property
    def headline(self) -> str:
        """What a page leads with: a void record, or the closed total and any large open loss."""
        bridge, still_open = self.points["bridge"], self.points["open_positions"]
        if self.void:
            return self.void["headline"]
        undoes_much = 0 < (bridge["amount"] or 0) < 2 * (still_open["cost"] or 0)
        return f"{bridge['headline']}, but {still_open['headline']}" if undoes_much else bridge["headline"]

    @property
    def void(self) -> Row | None:
        """The point that voids the record, if it holds."""
        return self.points[VOIDS_ALL] if self.points[VOIDS_ALL]["shown"] else None

    @property
    def proven(self) -> list[Row]:
        """The rules that would have helped, and then the proven habits."""
        proven = [row for row in self.points.values() if stands_out(row) and row is not self.void]
        return sorted(proven, key=lambda row: row["kind"] != "what_if")

    @property
    def warnings(self) -> list[Row]:
        """The few points that matter most, beside the payoff and one that voids the record."""
        return [
            row for row in self.points.values() if row["warns"] and row["name"] not in ("payoff", VOIDS_ALL)
        ][:3]

    @property
    def facts(self) -> list[Row]:
        """The other facts that are worth telling."""
        told = ("bridge", "payoff", VOIDS_ALL)
        return [
            row
            for row in self.points.values()
            if row["kind"] == "fact" and row["shown"] and row["name"] not in told
        ]

    @property
    def others(self) -> list[Row]:
        """The points that are not worth telling, or could not be computed."""
        return sorted(
            (row for row in self.points.values() if not row["shown"]), key=lambda row: bool(row["lacks"])
        )

    @property
    def bridge_notes(self) -> str:
        """What the bridge says beside its parts."""
        bridge = self.points["bridge"]
        return bridge["detail"].removeprefix(sum_in_words(bridge["figures"], bridge["unit"], bridge["calls"]))

    @property
    def tried_in_vain(self) -> list[str]:
        """The kinds of rule that could be tried, if none is proven to help."""
        verdicts = {name: self.points[name]["verdict"] for name in _RULES}
        return (
            [] if Verdict.HELPS in verdicts.values() else [_RULES[name] for name in _RULES if verdicts[name]]
        )

    @property
    def parts(self) -> list[Cell]:
        """The parts of the bridge, and then their sum."""
        bridge = self.points["bridge"]
        amounts = bridge["figures"] | {"total": bridge["amount"]}
        texts = parts_in_words(bridge["figures"], bridge["unit"], bridge["calls"])
        largest = max(map(abs, amounts.values())) or 1
        labels = PART_NAMES | {"total": "in all"}
        return [
            Cell(labels[name].capitalize(), 0, texts[name], "", amount / largest, bridge["where"])
            for name, amount in amounts.items()
        ]


class Diagnoses:
    """The stored diagnoses, with some calls `with_exits`. `pickers` are sorted by their number of calls."""

    def __init__(self, home: Home, calls: pl.DataFrame) -> None:
        self._calls = calls
        self.behind: dict[str, Row] = {}  # the points that list their calls, by the filter's value
        by_picker = groupby(read_diagnoses(home), lambda row: (row["source"], row["account"]))
        found = [self._linked(list(rows), source, account) for (source, account), rows in by_picker]
        self.of_home = next((one for one in found if not one.where), None)
        pickers = [one for one in found if one.where and one.unit]
        self.pickers = sorted(pickers, key=lambda one: -one.points["bridge"]["calls"])[:MOST_PICKER_PAGES]
        self._accounts = dict(calls.group_by("source").agg(pl.col("account").n_unique()).iter_rows())

    def of_source(self, source: str) -> list[Diagnosis]:
        """Return the diagnosis of each of a source's accounts."""
        return [one for one in self.pickers if one.where["source"] == source]

    def is_whole_source(self, picker: Diagnosis) -> bool:
        """Return whether a picker is its source's only one, and so is shown on the source's page."""
        return self._accounts.get(picker.where["source"]) == 1

    def path(self, picker: Diagnosis) -> str:
        """Return where a picker's page lies within the site."""
        source, account = picker.where["source"], picker.where["account"]
        if self.is_whole_source(picker):
            return f"sources/{file_name(source)}.html"
        return f"accounts/{file_name(f'{source} {len(source)} {account}')}.html"

    def journal(self, diagnosis: Diagnosis) -> Journal | None:
        """Return the journal of the whole home, or of a picker who trades."""
        if not diagnosis.unit or (diagnosis.where and not diagnosis.is_money):
            return None
        return Journal(self._calls_of(diagnosis), diagnosis.unit, diagnosis.where)

    def files(self, **small_print: Any) -> Iterator[File]:
        """Yield a page for each account of a source that has several."""
        for picker in self.pickers:
            if not self.is_whole_source(picker):
                calls = self._calls_of(picker).filter(IS_SCORED)
                totals = charts.running_totals(calls, pl.col("result"))
                values = {"diagnosis": picker, "journal": self.journal(picker), "totals": totals}
                yield page(self.path(picker), "account", **small_print, **values)

    def _calls_of(self, diagnosis: Diagnosis) -> pl.DataFrame:
        """Return the calls that a diagnosis is of."""
        return self._calls.filter(**diagnosis.where) if diagnosis.where else self._calls

    def _linked(self, rows: Sequence[Row], source: str | None, account: str | None) -> Diagnosis:
        """Give each of a picker's rows the filter that finds its calls."""
        where = {} if source is None else {"source": source, "account": account}
        diagnosis = Diagnosis({row["name"]: row for row in rows}, where)
        for row in rows:
            row["is_cut"] = len(row["decision_ids"]) == MOST_IDS
            row["where"] = where | {"unit": diagnosis.unit} if row["calls"] and diagnosis.unit else None
            if row["decision_ids"]:
                key = "-".join([row["name"], *([file_name(f"{source} {account}")] if where else [])])
                self.behind[key] = row
                row["where"] = {"point": key}
            elif row["kind"] != "fact":
                row["where"] = None
        return diagnosis
