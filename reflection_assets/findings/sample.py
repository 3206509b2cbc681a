"""A home's calls as each search sees them, and the moments of the searches. Both depend on the data alone.

A position is *overdue* once it has been open for longer than its picker's trades usually are. It then counts
at its *mark*, the last close. Closed calls and marks are handed on as *outcomes*: a frame with these columns.

    row                        The call's row in the frame of calls.
    picker, ticker, direction, date, decided_at, stake, holding_days, won, result, gain, unit
                               As in that frame, or as in `overdue_positions` for a position that is open.
    is_open, age_ratio         Whether it is an overdue position, and if so how old it is.
    known_at, closes_at        When its result or its mark was known, and when it closed.
"""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate

import polars as pl
from polars import col

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import FEATURE_COLUMNS, EntryFacts
from reflection_assets.calls.frame import CLOSES_AT, IS_SCORED, row_hashes
from reflection_assets.calls.open_positions import overdue_positions
from reflection_assets.calls.reference import Reference
from reflection_assets.calls.spreads import with_spreads_scored_once
from reflection_assets.calls.stored import with_stored
from reflection_assets.findings.past_searches import FIRST_SEARCH
from reflection_assets.findings.rules import Rule
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.live import LiveMarkets

MOST_SEARCHED = 30_000  # of more calls, an even sample is searched. Tallies count them all.

_OUTCOME = [
    *("row", "picker", "ticker", "direction", "date", "decided_at", "stake", "holding_days"),
    *("won", "result", "gain", "unit", "known_at"),
]
_SEARCHED = ["decision_id", "source", "account", "prompt_version", "conviction", "target", "regime"]
_CALLS_AT_A_TIME = 100_000
_DECIMALS = 8  # of a result. Beyond them lies the noise of a rescaled price history.
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, and keep step with no habit


class ClosedCalls:
    """The long and short calls with a result in a frame of calls, and the means to test rules on them.

    `calls` is the whole frame, with the column `row` and with each spread as one trade. `outcomes` holds the
    closed ones, in the order in which they closed.
    """

    def __init__(self, home: Home, calls: pl.DataFrame, markets: LiveMarkets | None = None) -> None:
        self.home = home
        self._positions = calls.with_row_index("row")
        self.calls = with_spreads_scored_once(self._positions)
        self.reference = Reference(home)
        self._markets = markets or LiveMarkets(home)
        self._behaviour = Behaviour(calls)
        scored = self.calls.select(_OUTCOME).filter(IS_SCORED)
        self.outcomes = scored.sort("known_at", "decided_at", maintain_order=True).with_columns(
            col("result").round(_DECIMALS),
            closes_at="known_at",
            age_ratio=pl.lit(None, pl.Float64),
            is_open=False,
        )

    def __len__(self) -> int:
        """Count the closed calls."""
        return len(self.outcomes)

    def closed_by(self, moment: int) -> int:
        """Count the calls that had closed by a moment."""
        return self.outcomes["known_at"].search_sorted(moment, "right")

    def overdue_outcomes(self, moments: Sequence[int]) -> pl.DataFrame:
        """Return an outcome for each of these moments, and each position that was overdue then."""
        if not self.calls["entry"].count():
            return self.outcomes.clear()
        overdue = overdue_positions(self.home, self._positions, moments)
        marked = overdue.with_columns(col("result").round(_DECIMALS), is_open=True)
        return marked.select(self.outcomes.columns)

    def facts(self, rows: pl.Series) -> EntryFacts:
        """Return what was known of these rows of the frame of calls, closed or not, when they were made."""
        calls = with_stored(self.home, self.calls[rows], FEATURE_COLUMNS)
        return EntryFacts(
            calls, lambda measure: measure(self._behaviour, calls), self.reference, self._markets
        )

    def matches(self, rules: Collection[Rule], known: EntryFacts | None = None) -> dict[Rule, pl.DataFrame]:
        """Return, for each rule, whether each of `outcomes` `is_under` it or `is_other` than such a call.

        A caller may pass facts that it has already as `known`. They must start with all of `outcomes`, in
        that order.
        """
        if not rules:
            return {}
        if known:
            return {rule: rule.flags(known).head(len(self)) for rule in rules}
        # In the order in which they are stored, so that each batch reads few parts: theses may be long.
        as_stored = self.outcomes.select("row").with_row_index().sort("row")
        batches = (self.facts(some["row"]) for some in as_stored.iter_slices(_CALLS_AT_A_TIME))
        flags = [{rule: rule.flags(facts) for rule in rules} for facts in batches]
        as_closed = as_stored["index"].arg_sort()
        return {rule: pl.concat(batch[rule] for batch in flags)[as_closed] for rule in rules}

    def search_moments(self) -> list[int]:
        """Return the moments at which a search is due, in seconds.

        One is due whenever the closed calls have grown by a tenth, or by a third once only a sample is
        searched. The very first close has one too.
        """
        counts = [1] if len(self) else []
        due = FIRST_SEARCH
        while due <= len(self):
            counts.append(due)
            due += math.ceil(due / (10 if due < MOST_SEARCHED else 3))
        return sorted({self.outcomes["known_at"][calls - 1] for calls in counts})


class Sample:
    """The calls that any search for losing or winning rules will see.

    These are an even sample of the closed calls, and the overdue positions. `facts` has a row for each, and
    the column `place` of a snapshot is that row's number. A call that was overdue before it closed has two.

    `moments` are those of the searches. `holds_all` says that `facts` leaves no closed call out.
    """

    def __init__(self, closed: ClosedCalls) -> None:
        self.closed = closed
        self.moments = closed.search_moments()
        # A call is in the sample of n calls while its lot, a number from 0 to 1, is below MOST_SEARCHED / n.
        number = pl.int_range(1, pl.len() + 1)
        lot = number * _GOLDEN % 1
        drawn = closed.outcomes.with_columns(lot=lot).filter(col("lot") * number < MOST_SEARCHED)
        overdue = closed.overdue_outcomes(self.moments).with_columns(lot=lot.over("known_at"))
        rows = pl.concat([drawn["row"], overdue["row"].unique(maintain_order=True)])
        self.facts = closed.facts(rows)
        self.holds_all = len(drawn) == len(closed)
        # A position that was overdue and has closed since has two places. Its marks take the second.
        places = pl.int_range(len(rows), dtype=pl.UInt32, eager=True)
        of_marks = col("row").replace_strict(rows[len(drawn) :], places[len(drawn) :], return_dtype=pl.UInt32)
        drawn = drawn.with_columns(place=places[: len(drawn)])
        self._outcomes = pl.concat([drawn, overdue.with_columns(place=of_marks)])

    def snapshot(self, moment: int) -> pl.DataFrame:
        """Return the outcomes that the search at this moment sees, each with its `place` in `facts`."""
        is_current = pl.when("is_open").then(col("known_at") == moment).otherwise(col("known_at") <= moment)
        return self._outcomes.filter(is_current, col("lot") * self.closed.closed_by(moment) < MOST_SEARCHED)

    def digests(self) -> list[str]:
        """Return a digest for each of `moments`, which tells whether that search must be run again.

        It changes with anything that a search by then would see.
        """
        calls, facts = self.closed.calls, self.facts
        stated = ["decision_id", "picker", "rating", "decided_at", "clock", "size", "entry", "multiplier"]
        closed = calls.select("decision_id", "won", "pnl", "currency", at=CLOSES_AT)
        details = facts.calls.select(
            row_hashes([*FEATURE_COLUMNS, *_SEARCHED]), trend=facts.benchmark_trend()
        )
        seen = self._outcomes.hstack(details[self._outcomes["place"]])
        measured = ["hash", "trend", "known_at", "result", "unit", "holding_days", "age_ratio"]
        changes = [
            calls.select(at="decided_at", hash=row_hashes(stated)),
            closed.select("at", hash=row_hashes(closed.columns)),
            seen.select(at="known_at", hash=row_hashes(measured)),
        ]
        next_search = pl.lit(pl.Series(self.moments, dtype=pl.Int64)).search_sorted(col("at"))
        sums = pl.concat(changes).group_by(period=next_search).agg(col("hash").sum())
        by_period = dict(sums.iter_rows())
        totals = accumulate(by_period.get(period, 0) for period in range(len(self.moments)))
        return [f"{moment}:{total}" for moment, total in zip(self.moments, totals, strict=True)]
