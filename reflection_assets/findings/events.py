"""Makes the rows of `finding_events` and `finding_calls` from the results of the searches.

An *event* holds a finding's tallies, such as its calls and their cost, after one close. A finding has events
for as long as it stands. A *mark* is an overdue open position, valued at its last close.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from reflection_assets.calls.frame import day_ended_by
from reflection_assets.calls.stored import as_table
from reflection_assets.domain.clock import DAY, NEVER, month_starts
from reflection_assets.findings.lifecycle import AGAINST_THE_MONEY, SearchResult, TrackedFinding
from reflection_assets.findings.rules import Kind, Rule
from reflection_assets.findings.sample import MOST_SEARCHED, Sample
from reflection_assets.findings.sentences import subject_of
from reflection_assets.findings.tallies import tallies_of
from reflection_assets.storage.arrays import instants
from reflection_assets.storage.schemas.findings import FINDING_EVENTS

_SPOKEN_OF = {"row": pl.UInt32, "finding_id": pl.String, "kind": pl.String, "subject": pl.String}


class _Span(NamedTuple):
    """A finding as one search left it, up to the next search at the second `stop`."""

    finding: TrackedFinding
    stop: int
    moments: list[int]  # at which it is tallied
    made: pl.Series  # flags the closed calls that were made under it in that time


class FindingEvents:
    """Follows the findings of some searches from close to close, until the second `now`.

    A finding is retired at the first close or mark that turns its tallies against it. That needs no search.
    Overdue positions are marked at each search and at each month's start, since nothing may close for long.

    A caller that only asks about the time from `first` on is spared the searches that were superseded by
    then.
    """

    def __init__(self, sample: Sample, searches: Sequence[SearchResult], now: int, first: int = 0) -> None:
        self._closed = closed = sample.closed
        self._searches = searches
        self._first = first
        self._events = [FINDING_EVENTS.no_rows]
        self._spoken_of = [pl.DataFrame(schema=_SPOKEN_OF)]
        if not searches or not searches[-1].tracked:
            return
        rules = {one.rule for search in searches for one in search.tracked}
        self._flags = closed.matches(rules, sample.facts if sample.holds_all else None)

        with_findings = [search.known_at for search in searches if search.tracked]
        self._marked_at = pl.Series(sorted({*with_findings, *month_starts(with_findings[0], now)}))
        self._marks = self._priced_marks()
        if len(self._marks):
            positions = self._marks["row"].unique().sort()
            facts = closed.facts(positions)
            places = positions.search_sorted(self._marks["row"])
            self._mark_flags = {rule: rule.flags(facts)[places] for rule in rules}

        # A large home is tallied at each day's first close, so that the table stays small.
        is_tallied = (col("known_at") // DAY).is_first_distinct() | (pl.int_range(pl.len()) < MOST_SEARCHED)
        closes = closed.outcomes.select(col("known_at").filter(is_tallied)).to_series()
        mark_changes = pl.concat([self._marks["known_at"], self._marks["closes_at"]])
        self._moments = np.union1d(closes, mark_changes.filter(mark_changes <= now))
        for finding in searches[-1].tracked:
            self._follow(finding.finding_id)

    def events(self) -> pa.Table:
        """Return the rows of `finding_events`, sorted by finding and then by time."""
        return pa.concat_tables(self._events).combine_chunks()

    def finding_calls(self) -> pl.DataFrame:
        """Return the rows of `finding_calls`, with their tickers and dates. `avoid` wins over `favour`."""
        warnings_first = pl.concat(self._spoken_of).sort(col("kind") != Kind.AVOID.value, maintain_order=True)
        chosen = warnings_first.unique("row", keep="first")
        calls = self._closed.calls.select("decision_id", "ticker", "date")[chosen["row"]]
        return calls.hstack(chosen.drop("row")).sort("decision_id")

    def _priced_marks(self) -> pl.DataFrame:
        """Return the marks that have a price. Each holds until the next one, or until its trade closes."""
        marks = self._closed.overdue_outcomes(self._marked_at.to_list()).drop_nulls("result")
        next_mark = self._marked_at.shift(-1).gather(self._marked_at.search_sorted(marks["known_at"]))
        return marks.with_columns(closes_at=pl.min_horizontal("closes_at", next_mark))

    def _follow(self, finding_id: str) -> None:
        """Add one finding's events, from each search that tracked it up to the next."""
        decided_at = self._closed.outcomes["decided_at"]
        spans = list(self._spans(finding_id))
        # A later call counts under the rule as it stood when the call was made, so no refit flatters it.
        is_since = pl.select(pl.any_horizontal(span.made for span in spans)).to_series()
        is_retired = False
        for (finding, stop, moments, made), tallies in self._with_tallies(spans, is_since):
            # The number of these moments through which its tallies kept bearing it out.
            stood_for = 0 if finding.retired_at else int(tallies["follows_the_money"].cum_min().sum())
            if stood_for:
                until = moments[stood_for] if stood_for < len(moments) else stop
                self._add_events(finding, tallies.head(stood_for))
                self._add_calls(finding, made & (decided_at < until), tallies["cost_unit"][0])
                is_retired = False
            if stood_for < len(moments) and not is_retired:
                reason = finding.retired_because or AGAINST_THE_MONEY
                retired = replace(finding, retired_at=moments[stood_for], retired_because=reason)
                self._add_events(retired, tallies[stood_for])
                is_retired = True

    def _spans(self, finding_id: str) -> Iterator[_Span]:
        """Yield the span after each search that tracked the finding."""
        decided_at = self._closed.outcomes["decided_at"]
        stops = [*(search.known_at for search in self._searches[1:]), NEVER]
        for search, stop in zip(self._searches, stops, strict=True):
            start = search.known_at
            for finding in (one for one in search.tracked if one.finding_id == finding_id):
                later = self._moments[(self._moments > start) & (self._moments < stop)]
                moments = [start] if finding.retired_at else [start, *later.tolist()]
                is_over = stop <= self._first or (finding.retired_at or NEVER) < start
                made = self._flags[finding.rule]["is_under"] & decided_at.is_between(start, stop, "left")
                yield _Span(finding, stop, [] if is_over else moments, made)

    def _with_tallies(self, spans: list[_Span], is_since: pl.Series) -> Iterator[tuple[_Span, pl.DataFrame]]:
        """Yield each span that has moments, with its tallies.

        A run of spans with one rule is tallied at once.

        Where calls have several units, each span is tallied alone, since its main unit may be another.
        """
        has_one_unit = pl.concat([self._closed.outcomes["unit"], self._marks["unit"]]).n_unique() == 1
        wanted = (span for span in spans if span.moments)
        for _, grouped in groupby(wanted, lambda span: span.finding.rule if has_one_unit else span.stop):
            alike = list(grouped)
            tallies = self._tallies(
                alike[0].finding.rule, [moment for span in alike for moment in span.moments], is_since
            )
            for span in alike:
                yield span, tallies.head(len(span.moments))
                tallies = tallies.slice(len(span.moments))

    def _tallies(self, rule: Rule, moments: list[int], is_since: pl.Series) -> pl.DataFrame:
        """Return the rule's tallies at these moments, with the marks that were taken among them.

        `is_since` flags the closed calls that were made under the finding after it was found.
        """
        calls = self._closed.outcomes.hstack(self._flags[rule]).with_columns(is_since=is_since)
        calls = calls.head(self._closed.closed_by(moments[-1]))
        if len(self._marks):
            marks = self._marks.hstack(self._mark_flags[rule]).with_columns(is_since=False)
            calls = pl.concat([calls, marks.filter(col("known_at").is_between(moments[0], moments[-1]))])
        last_mark = self._marked_at.gather(self._marked_at.search_sorted(pl.Series(moments), "right") - 1)
        tallies = tallies_of(rule, calls, moments).with_columns(marked_at=last_mark)
        known_at = pl.Series(instants(np.array(moments)))
        return tallies.with_columns(known_at=known_at, marked_on=day_ended_by("marked_at"))

    def _add_events(self, finding: TrackedFinding, tallies: pl.DataFrame) -> None:
        """Add an event for each row of tallies. The first one holds the rule."""
        as_json = pl.lit(json.dumps(asdict(finding), ensure_ascii=False))
        rule = pl.when(pl.int_range(pl.len()) == 0).then(as_json)
        events = tallies.with_columns(finding_id=pl.lit(finding.finding_id), rule=rule)
        self._events.append(as_table(FINDING_EVENTS, events))

    def _add_calls(self, finding: TrackedFinding, chosen: pl.Series, unit: str) -> None:
        """Note that the finding stood when the chosen closed calls were made, if it gives an order."""
        rule = finding.rule
        if rule.compares_pickers:
            return
        about = {"finding_id": finding.finding_id, "kind": rule.kind.value, "subject": subject_of(rule, unit)}
        rows = self._closed.outcomes.select("row").filter(chosen)
        self._spoken_of.append(rows.with_columns(pl.lit(text).alias(name) for name, text in about.items()))
