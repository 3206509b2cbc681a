"""Each finding's tallies after every close, for as long as it stands: the rows of `finding_events`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import DAY, NEVER
from reflection_assets.findings.cells import Cells
from reflection_assets.findings.facts import Facts
from reflection_assets.findings.following import Followed, Look
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sample import MOST_SEARCHED, ClosedCalls, Sample
from reflection_assets.findings.scan import SIDES
from reflection_assets.storage.arrays import flags, instants, labels, numbers
from reflection_assets.storage.schemas.findings import FINDING_EVENTS


def events_of(
    calls: ClosedCalls, sample: Sample, looks: Sequence[Look], win_measure: str, *, only_last: bool = False
) -> pa.Table:
    """Sorted by finding, then by time. `only_last` leaves out the rows from before the last look."""
    events = [FINDING_EVENTS.schema.empty_table()]
    if looks and looks[-1].followed:
        record = _Record(calls, sample, looks, win_measure)
        first = looks[-1].known_at if only_last else 0
        events += [rows for one in looks[-1].followed for rows in record.of(one.finding_id, first)]
    return pa.concat_tables(events).combine_chunks()


class _Record:
    def __init__(self, calls: ClosedCalls, sample: Sample, looks: Sequence[Look], win_measure: str) -> None:
        self._calls = calls
        self._looks = looks
        batches = [(np.arange(len(calls)), sample.facts)] if sample.is_everything else calls.in_batches()
        rules = {one.rule for look in looks for one in look.followed}
        self._holds, self._told = matches(batches, len(calls), rules)
        self._direction = calls.conduct.direction[calls.rows]
        self._decided_at = calls.conduct.decided_at[calls.rows]
        self._pnl = numbers(calls.column("pnl"))
        self._currency = Cells.of(calls.column("currency"))
        self._return = numbers(calls.column("raw_return")) * self._direction
        is_late = flags(calls.column("alpha_known_at").is_valid())
        alpha = numbers(calls.column("alpha")) * self._direction
        self._alpha = np.where(is_late | (win_measure != "alpha"), np.nan, alpha)
        # A large home is tallied at each day's first close, so that the table stays small.
        is_new_day = np.diff(calls.known_at // DAY, prepend=-1) != 0
        self._moments = np.unique(calls.known_at[is_new_day | (np.arange(len(calls)) < MOST_SEARCHED)])

    def of(self, finding_id: str, first: int) -> Iterator[pa.Table]:
        """A later call counts under the rule as it stood when the call was made, so no refit flatters it."""
        since = np.zeros(len(self._calls), bool)
        starts = [look.known_at for look in self._looks]
        for look, (start, stop) in zip(self._looks, pairwise([*starts, NEVER]), strict=True):
            for followed in (one for one in look.followed if one.finding_id == finding_id):
                since |= self._holds[followed.rule] & (self._decided_at >= start) & (self._decided_at < stop)
                if start < first:
                    continue
                later = self._moments[(self._moments > start) & (self._moments < stop)]
                if followed.retired_at is None:
                    yield self._tallies(followed, np.append(start, later), since)
                elif followed.retired_at == start:
                    yield self._tallies(followed, np.array([start]), since)

    def _tallies(self, followed: Followed, moments: np.ndarray, since: np.ndarray) -> pa.Table:
        closed = self._calls.known_at.searchsorted(moments, "right")
        holds = self._holds[followed.rule]
        others = self._told[followed.rule] & ~holds
        won = self._calls.won

        def total(chosen: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            rows = np.flatnonzero(chosen[: closed[-1]])
            counts = rows.searchsorted(closed)
            return counts if values is None else np.append(0, values[rows].cumsum())[counts]

        expected_wins = np.zeros(len(moments))
        compared = np.zeros(len(moments))
        for side in (self._direction == direction for direction in SIDES):
            other_calls = total(others & side)
            weight = total(holds & side) * (other_calls > 0)
            expected_wins += weight * total(others & side & won) / np.maximum(other_calls, 1)
            compared += weight
        currency = self._currency.codes[holds.argmax()]
        gains = {  # the first that every call has
            self._currency.texts[currency]: np.where(self._currency.codes == currency, self._pnl, np.nan),
            "alpha": self._alpha,
            "return": self._return,
        }
        totals = np.array([total(holds, values) for values in gains.values()])
        unit = np.isfinite(totals).argmax(axis=0)
        return FINDING_EVENTS.build(
            {
                "finding_id": pa.repeat(followed.finding_id, len(moments)),
                "known_at": instants(moments),
                "rule": [json.dumps(asdict(followed), ensure_ascii=False), *[None] * (len(moments) - 1)],
                "calls": total(holds),
                "wins": total(holds & won),
                "others_win_rate": expected_wins / np.where(compared, compared, np.nan),
                "cost": -np.round(totals[unit, np.arange(len(moments))], 8),
                "cost_unit": labels(unit, list(gains)),
                "calls_since": total(since),
                "wins_since": total(since & won),
            }
        )


def matches(
    batches: Iterable[tuple[np.ndarray, Facts]], calls: int, rules: set[Rule]
) -> tuple[dict[Rule, np.ndarray], ...]:
    """For each rule, the calls under it, and those of which that can be told."""
    holds = {rule: np.zeros(calls, bool) for rule in rules}
    told = {rule: np.zeros(calls, bool) for rule in rules}
    for places, facts in batches:
        for rule in rules:
            holds[rule][places] = rule.holds(facts)
            told[rule][places] = rule.can_tell(facts)
    return holds, told
