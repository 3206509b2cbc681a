"""Tests the trailing weeks for patterns of losses. To add a test, add a line to BIAS_TESTS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any

import pandas as pd

from reflection_assets.analysis.statistics import block_weeks, bonferroni, compare_means
from reflection_assets.domain.setups import RSI_BANDS
from reflection_assets.domain.terms import Regime, Side
from reflection_assets.review.by_week import looking_back, records_by_week, window
from reflection_assets.review.frame import HIGH_CONVICTION
from reflection_assets.review.phrases import share
from reflection_assets.review.timeline import Timeline
from reflection_assets.review.weeks import TRAILING_WEEKS

FALSE_ALARM_RATE = 0.05  # for all of a week's tests together
_FEWEST_CALLS = 10  # among the suspects, and in the rest of their side
Question = Callable[[pd.DataFrame], pd.Series]  # gives an answer for each call


class Kind(StrEnum):
    OUTCOME = "outcome"  # has passed a test
    HABIT = "habit"  # is only described


@dataclass(frozen=True)
class Bias:
    """An entry of a report's `biases`."""

    kind: Kind
    name: str
    side: Side | None
    title: str
    description: str
    calls: int
    p_value: float | None = None


@dataclass(frozen=True)
class BiasTest:
    """Do the `suspects` win less often than the other calls of their side?

    Only the calls `among` which that can be told take part: a missing value is no condition.
    """

    name: str
    label: str
    suspects: Question
    among: Question

    def scores(self, calls: pd.DataFrame) -> pd.Series:
        """What the suspects may have less of."""
        return calls["won"]

    def words(self, side: Side, found: dict[str, Any]) -> tuple[str, str]:
        """The title, and the evidence in a row of `compare_means`."""
        return (
            f"{side.capitalize()} calls {self.label} lose more often",
            f"{side} calls {self.label} won {found['total']:,.0f} of {found['calls']:,} "
            f"({share(found['mean'])}), against {share(found['other_mean'])} of {found['other_calls']:,} "
            f"other {side} calls",
        )


class _HeldLonger(BiasTest):
    """Scores a call lower for each session that it was held."""

    def scores(self, calls: pd.DataFrame) -> pd.Series:
        return -calls["holding_days"]

    def words(self, side: Side, found: dict[str, Any]) -> tuple[str, str]:
        return (
            f"{self.label.capitalize()} {side} calls are held too long",
            f"{found['calls']:,} {self.label} {side} calls were held {abs(found['mean']):.1f} sessions on "
            f"average, against {abs(found['other_mean']):.1f} for {found['other_calls']:,} winners",
        )


def _equals(column: str, value: object) -> Question:
    return lambda calls: calls[column] == value


def _has(column: str) -> Question:
    return lambda calls: calls[column].notna()


BIAS_TESTS = (
    *(
        BiasTest(
            "regime",
            f"in a {regime} market",
            suspects=_equals("regime", regime),
            among=lambda calls: calls["regime"] != Regime.UNKNOWN,
        )
        for regime in (Regime.TRENDING, Regime.RANGING, Regime.VOLATILE)
    ),
    *(
        BiasTest("rsi_band", f"at RSI {band}", suspects=_equals("rsi_band", band), among=_has("rsi_band"))
        for band in RSI_BANDS
    ),
    BiasTest(
        "overconfidence",
        f"with a conviction of {HIGH_CONVICTION} or more",
        suspects=lambda calls: calls["conviction"] >= HIGH_CONVICTION,
        among=_has("conviction"),
    ),
    _HeldLonger("holds_losers", "losing", suspects=_equals("won", 0), among=_has("holding_days")),
)


@dataclass(frozen=True)
class BiasSearch:
    """What one week's search came to."""

    biases: list[Bias]  # the surest first
    tests_run: int  # those that had enough data


def search_biases(timeline: Timeline, weeks: Sequence[date]) -> dict[date, BiasSearch]:
    """Runs every test, for longs and shorts apart, at the end of each of these ascending weeks."""
    closed = window(timeline.closed, weeks[0], weeks[-1], trailing=True)
    tested = compare_means(_blocks(closed[closed["is_evidence"]], weeks), _FEWEST_CALLS)
    tested["p_value"] = bonferroni(tested["p_value"], tested.groupby("week").transform("size"))
    surest_first = tested.sort_values(["p_value", "direction", "test"], ascending=[True, False, True])
    results = records_by_week(surest_first)
    return {
        week: BiasSearch(
            [_bias(found) for found in results[week] if found["p_value"] <= FALSE_ALARM_RATE],
            tests_run=len(results[week]),
        )
        for week in weeks
    }


def _blocks(evidence: pd.DataFrame, weeks: Sequence[date]) -> pd.DataFrame:
    """The sums of each week's trailing weeks by direction, test and block. Blocks count back from it."""
    weekly = pd.concat([_weekly_sums(evidence, test) for test in BIAS_TESTS], keys=range(len(BIAS_TESTS)))
    trailing = looking_back(weekly.rename_axis(["test", "week", "direction"]), weeks)
    holding_days = evidence["holding_days"]
    lengths = [block_weeks(window(holding_days, week, trailing=True)) for week in weeks]
    length = pd.Series(lengths, pd.DatetimeIndex(weeks)).reindex(trailing.index)
    trailing["block"] = trailing.pop("weeks_back") // length
    return trailing.groupby(["week", "direction", "test", "block"]).sum()


def _weekly_sums(evidence: pd.DataFrame, test: BiasTest) -> pd.DataFrame:
    """The sums that `compare_means` takes, by the week of the close and direction."""
    takes_part = test.among(evidence)
    is_suspect = takes_part & test.suspects(evidence)
    is_other = takes_part & ~is_suspect
    scores = test.scores(evidence).where(takes_part)
    terms = {
        "direction": evidence["direction"],
        "calls": is_suspect,
        "total": scores * is_suspect,
        "other_calls": is_other,
        "other_total": scores * is_other,
        "squares": scores**2,
    }
    return pd.DataFrame(terms).groupby(["week", "direction"]).sum()


def _bias(found: dict[str, Any]) -> Bias:
    test = BIAS_TESTS[found["test"]]
    side = Side.LONG if found["direction"] > 0 else Side.SHORT
    title, evidence = test.words(side, found)
    description = f"Over the last {TRAILING_WEEKS} weeks, {evidence}."
    return Bias(Kind.OUTCOME, test.name, side, title, description, found["calls"], found["p_value"])
