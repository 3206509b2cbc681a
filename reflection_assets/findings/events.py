"""Each finding's tallies after every close for as long as it stands, and the calls that it spoke of."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.domain.clock import DAY, NEVER
from reflection_assets.findings.looks import AGAINST_THE_MONEY, SearchResult, TrackedFinding
from reflection_assets.findings.marking import Marks
from reflection_assets.findings.rules import Kind, Rule
from reflection_assets.findings.sample import MOST_SEARCHED, ClosedCalls, Sample
from reflection_assets.findings.sentences import subject_of
from reflection_assets.findings.tallies import comparable_calls, tallies_of
from reflection_assets.storage.arrays import instants
from reflection_assets.storage.schemas.findings import FINDING_CALLS, FINDING_EVENTS


class FindingRecord:
    """Follows the findings of some looks from close to close, until `now`. It skips what precedes `first`.

    A finding is retired at the first close or mark that turns its tallies against it. That needs no look.
    """

    def __init__(
        self, calls: ClosedCalls, sample: Sample, looks: Sequence[SearchResult], now: int, first: int = 0
    ) -> None:
        self._calls = calls
        self._looks = looks
        self._first = first
        self._events = [FINDING_EVENTS.schema.empty_table()]
        self._spoken_of: list[pd.DataFrame] = []
        if not looks or not looks[-1].followed:
            return
        rules = {one.rule for look in looks for one in look.followed}
        self._closed = calls.outcomes()
        self._holds, self._told = matches(sample.in_batches(), len(calls), rules)
        # A large home is tallied at each day's first close, so that the table stays small.
        is_new_day = np.diff(calls.known_at // DAY, prepend=-1) != 0
        closes = calls.known_at[is_new_day | (np.arange(len(calls)) < MOST_SEARCHED)]
        self._marks = Marks(calls, [look.known_at for look in looks if look.followed], now)
        self._moments = np.union1d(closes, self._marks.changes)
        for finding in looks[-1].followed:
            self._follow(finding.finding_id)

    def events(self) -> pa.Table:
        """Return the rows of `finding_events`, sorted by finding and then by time."""
        return pa.concat_tables(self._events).combine_chunks()

    def finding_calls(self) -> pa.Table:
        """Return the rows of `finding_calls`, with their tickers and dates. `avoid` wins over `favour`."""
        nothing = pd.DataFrame(
            {"place": np.zeros(0, int)} | dict.fromkeys(["finding_id", "kind", "subject"], "")
        )
        spoken_of = pd.concat([nothing, *self._spoken_of])
        warnings_first = spoken_of.sort_values("kind", key=lambda kinds: kinds != Kind.AVOID, kind="stable")
        chosen = warnings_first.drop_duplicates("place")
        rows = self._calls.select(["decision_id", "ticker", "date"], chosen["place"].to_numpy())
        for name in FINDING_CALLS.schema.names[1:]:
            rows = rows.append_column(name, pa.array(chosen[name], pa.string()))
        return rows.sort_by("decision_id")

    def _follow(self, finding_id: str) -> None:
        decided_at = self._closed["decided_at"].to_numpy()
        since = np.zeros(len(self._calls), bool)
        is_retired = False
        starts = [look.known_at for look in self._looks]
        for look, (start, stop) in zip(self._looks, pairwise([*starts, NEVER]), strict=True):
            followed = next((one for one in look.followed if one.finding_id == finding_id), None)
            if followed is None:
                continue
            # A later call counts under the rule as it stood when the call was made, so no refit flatters it.
            made = self._holds[followed.rule] & (decided_at >= start) & (decided_at < stop)
            since |= made
            if stop <= self._first or (followed.retired_at and (is_retired or followed.retired_at < start)):
                continue
            later = self._moments[(self._moments > start) & (self._moments < stop)]
            moments = np.array([start]) if followed.retired_at else np.append(start, later)
            tallies = self._tallies(followed.rule, moments, since)
            stands = tallies.pop("follows_the_money").cummin() & (followed.retired_at is None)
            stood_for = int(stands.sum())
            if stood_for:
                until = moments[stood_for] if stood_for < len(moments) else stop
                self._add_events(followed, moments[:stood_for], tallies[:stood_for])
                self._add_calls(followed, made & (decided_at < until), tallies["cost_unit"][0])
                is_retired = False
            if stood_for < len(moments) and not is_retired:
                reason = followed.retired_because or AGAINST_THE_MONEY
                retired = replace(followed, retired_at=int(moments[stood_for]), retired_because=reason)
                last = slice(stood_for, stood_for + 1)
                self._add_events(retired, moments[last], tallies[last])
                is_retired = True

    def _tallies(self, rule: Rule, moments: np.ndarray, since: np.ndarray) -> pd.DataFrame:
        closed_by = self._calls.known_at.searchsorted(moments, "right")
        known = slice(closed_by[-1])
        calls = self._closed[known]
        holds, told = self._holds[rule][known], self._told[rule][known]
        if marks := self._marks.between(rule, moments[0], moments[-1]):
            marked, marked_holds, marked_told = marks
            calls = pd.concat([calls, marked])
            holds, told = np.append(holds, marked_holds), np.append(told, marked_told)
        tallies = tallies_of(rule, comparable_calls(rule, calls, holds, told), moments)

        rows = np.flatnonzero(since[known])
        later = self._closed.iloc[rows]
        in_unit = (later["unit"] == tallies["cost_unit"][0]).to_numpy()

        def running(values: np.ndarray) -> np.ndarray:
            return np.append(0, values.cumsum())[rows.searchsorted(closed_by)]

        return tallies.assign(
            marked_on=((self._marks.last_taken(moments) - 1) // DAY).astype("M8[D]"),
            calls_since=rows.searchsorted(closed_by),
            wins_since=running(later["won"].to_numpy()),
            counted_since=running(in_unit),
            cost_since=0.0 - np.round(running(in_unit * later["gain"].to_numpy()), 8),
        )

    def _add_events(self, followed: TrackedFinding, moments: np.ndarray, tallies: pd.DataFrame) -> None:
        rule = json.dumps(asdict(followed), ensure_ascii=False)
        columns = {
            "finding_id": pa.repeat(followed.finding_id, len(moments)),
            "known_at": instants(moments),
            "rule": [rule, *[None] * (len(moments) - 1)],
        }
        self._events.append(
            FINDING_EVENTS.build(columns | {name: tallies[name].to_numpy() for name in tallies})
        )

    def _add_calls(self, followed: TrackedFinding, chosen: np.ndarray, unit: str) -> None:
        rule = followed.rule
        if not rule.compares_pickers:
            about = {
                "finding_id": followed.finding_id,
                "kind": rule.kind.value,
                "subject": subject_of(rule, unit),
            }
            self._spoken_of.append(pd.DataFrame({"place": np.flatnonzero(chosen), **about}))


def matches(
    batches: Iterable[tuple[np.ndarray, EntryFacts]], calls: int, rules: set[Rule]
) -> tuple[dict[Rule, np.ndarray], ...]:
    """Flag, for each rule, the closed calls under it, and those of which that can be told."""
    holds = {rule: np.zeros(calls, bool) for rule in rules}
    told = {rule: np.zeros(calls, bool) for rule in rules}
    for places, facts in batches:
        for rule in rules:
            holds[rule][places] = rule.holds(facts)[: len(places)]
            told[rule][places] = rule.can_tell(facts)[: len(places)]
    return holds, told
