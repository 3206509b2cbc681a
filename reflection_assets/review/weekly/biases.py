"""Finds biases. One of kind `outcome` has passed a test; one of kind `habit` is only described."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from reflection_assets.analysis.statistics import block_variance, block_weeks
from reflection_assets.domain.setups import RSI_BANDS
from reflection_assets.domain.terms import REGIMES
from reflection_assets.review.calls import HIGH_CONVICTION, Calls
from reflection_assets.review.phrases import share
from reflection_assets.review.timeline import Timeline
from reflection_assets.review.weeks import TRAILING_WEEKS, WEEK

FALSE_ALARM_RATE = 0.05  # for all of a week's tests together
_FEWEST_CALLS = 10  # in a tested group, and in the rest of its side
_FEWEST_BLOCKS = 3
_FEWEST_FOR_A_HABIT = 20
_ONE_SIDED, _CONCENTRATED = 0.9, 0.3
_FEWEST_REPEATS = 3
_SIDES = ("long", "short")
_WINDOW = f"the last {TRAILING_WEEKS} weeks"


@dataclass(frozen=True)
class Bias:
    kind: str
    name: str
    side: str | None
    title: str
    description: str
    calls: int
    p_value: float | None = None


@dataclass(frozen=True)
class Suspects:
    """A group of calls that may score lower than the rest of its side."""

    name: str
    label: str


_HELD_LOSERS = Suspects("holds_losers", "that lost")
_SUSPECTS = (
    *(Suspects("regime", f"in a {regime} market") for regime in REGIMES[:3]),
    *(Suspects("rsi_band", f"at RSI {band}") for band in RSI_BANDS),
    Suspects("overconfidence", f"with a conviction of {HIGH_CONVICTION} or more"),
    _HELD_LOSERS,
)


def _comparisons(calls: Calls, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of _SUSPECTS and each call: is it a suspect, can that be told, and its score."""
    regime, band, conviction = (
        calls.groups["regime"].codes[rows],
        calls.rsi_band[rows],
        calls.conviction[rows],
    )
    won = calls.won[rows]
    comparisons = [
        *((regime == code, regime < 3, won) for code in range(3)),
        *((band == code, band >= 0, won) for code in range(len(RSI_BANDS))),
        (conviction >= HIGH_CONVICTION, ~np.isnan(conviction), won),
        (won == 0, won >= 0, -calls.holding_days[rows]),
    ]
    suspect, comparable, scores = map(np.array, zip(*comparisons, strict=True))
    return suspect, comparable, scores.astype(float)


class BiasFinder:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._tallies: dict[date, np.ndarray] = {}

    def find(self, week: date) -> tuple[list[Bias], int]:
        """The biases, the surest first, and how many tests had enough data to run."""
        outcomes, tests_run = self._outcomes(week)
        return [*outcomes, *_habits(self._timeline, week)], tests_run

    def _tally(self, week: date) -> np.ndarray:
        """Indexed by count, sum or sum of squares; by suspects or the rest; and by side and test."""
        if week not in self._tallies:
            calls, rows = self._timeline.calls, self._timeline.closed.rows(week)
            rows = rows[calls.is_evidence[rows]]
            suspect, comparable, scores = _comparisons(calls, rows)
            tests = np.arange(len(_SUSPECTS))[:, None]
            cells = ((~suspect * 2 + (calls.direction[rows] < 0)) * len(_SUSPECTS) + tests)[comparable]
            kept = scores[comparable]
            sums = [np.bincount(cells, values, 4 * len(_SUSPECTS)) for values in (None, kept, kept**2)]
            self._tallies[week] = np.reshape(sums, (3, 2, -1))
        return self._tallies[week]

    def _outcomes(self, week: date) -> tuple[list[Bias], int]:
        calls, rows = self._timeline.calls, self._timeline.closed.rows(week, TRAILING_WEEKS)
        length = block_weeks(calls.holding_days[rows[calls.is_evidence[rows]]])
        weekly = np.array([self._tally(week - back * WEEK) for back in range(TRAILING_WEEKS)])
        blocks = np.add.reduceat(weekly, np.arange(0, TRAILING_WEEKS, length))
        counts, sums, _ = blocks.sum(axis=0)
        tests, p_values = _test(blocks)
        corrected = p_values * len(tests)  # Bonferroni
        found = [
            _describe(test, counts[:, test], sums[:, test], p_value)
            for p_value, test in sorted(zip(corrected.tolist(), tests.tolist(), strict=True))
            if p_value <= FALSE_ALARM_RATE
        ]
        return found, len(tests)


def _test(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tests that have enough data, and the one-sided p-value of each that the suspects score lower."""
    from scipy.special import stdtr

    counts, sums, squares = blocks.sum(axis=0)
    all_calls = np.maximum(counts.sum(axis=0), 1)
    spread = squares.sum(axis=0) / all_calls - (sums.sum(axis=0) / all_calls) ** 2
    effective = (counts**2 / np.maximum((blocks[:, 0] ** 2).sum(axis=0), 1)).min(axis=0)
    tests = np.flatnonzero(
        (counts.min(axis=0) >= _FEWEST_CALLS) & (effective >= _FEWEST_BLOCKS) & (spread > 0)
    )

    blocks, counts, effective = blocks[..., tests], counts[:, tests], effective[tests]
    means = sums[:, tests] / counts
    residuals = (blocks[:, 1] - means * blocks[:, 0]) / counts
    errors = residuals[:, 0] - residuals[:, 1]
    clustered = block_variance((errors**2).sum(axis=0), (errors[1:] * errors[:-1]).sum(axis=0), effective)
    independent = spread[tests] * (1 / counts).sum(axis=0)
    return tests, stdtr(effective - 1, (means[0] - means[1]) / np.sqrt(np.maximum(clustered, independent)))


def _describe(test: int, counts: np.ndarray, sums: np.ndarray, p_value: float) -> Bias:
    side, suspects = _SIDES[test // len(_SUSPECTS)], _SUSPECTS[test % len(_SUSPECTS)]
    (own, others), (own_mean, other_mean) = map(int, counts), sums / counts
    if suspects is _HELD_LOSERS:
        title = f"Losing {side} calls are held too long"
        description = (
            f"Over {_WINDOW}, {own:,} losing {side} calls were held {-own_mean:.1f} sessions on average, "
            f"against {-other_mean:.1f} for {others:,} winners."
        )
    else:
        title = f"{side.capitalize()} calls {suspects.label} lose more often"
        description = (
            f"Over {_WINDOW}, {side} calls {suspects.label} won {int(sums[0]):,} of {own:,} "
            f"({share(own_mean)}), against {share(other_mean)} of {others:,} other {side} calls."
        )
    return Bias("outcome", suspects.name, side, title, description, own, p_value)


def _habits(timeline: Timeline, week: date) -> list[Bias]:
    calls, habits = timeline.calls, []
    rows = timeline.made.rows(week, TRAILING_WEEKS)
    rows = rows[calls.direction[rows] != 0]

    def among_calls(number: int) -> str:
        return f"{number:,} of the {len(rows):,} calls made in {_WINDOW} ({share(number / len(rows))})"

    if len(rows) >= _FEWEST_FOR_A_HABIT:
        longs = int((calls.direction[rows] > 0).sum())
        for side, number in zip(_SIDES, (longs, len(rows) - longs), strict=True):
            if number / len(rows) >= _ONE_SIDED:
                description = f"{among_calls(number)} were {side}."
                habits.append(Bias("habit", "one_sided", side, "One-sided", description, number))
        by_ticker = np.bincount(calls.groups["ticker"].codes[rows])
        if (number := int(by_ticker.max())) / len(rows) >= _CONCENTRATED:
            description = f"{among_calls(number)} were on {calls.groups['ticker'].names[by_ticker.argmax()]}."
            habits.append(Bias("habit", "concentrated", None, "Concentrated", description, number))

    new = timeline.made.rows(week)
    new = new[calls.direction[new] != 0]
    if (number := int((timeline.stance[new] < 0).sum())) >= _FEWEST_REPEATS:
        description = (
            f"{number:,} of the {len(new):,} calls made this week went ahead where the top lesson of "
            "their day warned against them."
        )
        habits.append(Bias("habit", "repeats_mistake", None, "Repeats a known mistake", description, number))
    return habits
