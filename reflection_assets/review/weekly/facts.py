"""The facts of a week: all that its row, its report and the model's prose are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from reflection_assets.domain.clock import from_day_number
from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.lessons.changes import LessonChanges
from reflection_assets.review.calls import Calls
from reflection_assets.review.phrases import mean, mean_percent, share
from reflection_assets.review.theses import quote_theses
from reflection_assets.review.timeline import PendingCounter, Timeline, end_day
from reflection_assets.review.weekly.biases import Bias, BiasFinder
from reflection_assets.review.weeks import TRAILING_WEEKS

_BREAKDOWNS = ("rating", "regime", "source")
_MOST_GROUPS = 25
_NOTABLE_CALLS = 3


@dataclass(frozen=True)
class Results:
    name: str
    closed: int
    scored: int
    wins: int
    hit_rate: float | None
    mean_alpha: float | None
    pending: int


@dataclass(frozen=True)
class NotableCall:
    decision_id: str
    ticker: str
    day: date
    source: str
    rating: str
    raw_return: float
    signed_alpha: float
    thesis: str = ""


@dataclass(frozen=True)
class WeekFacts:
    week_start: date
    win_measure: str
    made: int
    long_pending: int  # decisions from before the trailing weeks
    week: Results
    trailing: Results
    biases: list[Bias]
    tests_run: int
    breakdowns: dict[str, list[Results]]
    best: list[NotableCall]
    worst: list[NotableCall]
    lessons: LessonChanges

    @property
    def last_day(self) -> date:
        return self.week_start + timedelta(days=6)

    @property
    def outcome_biases(self) -> list[Bias]:
        return [bias for bias in self.biases if bias.kind == "outcome"]

    @property
    def habits(self) -> list[Bias]:
        return [bias for bias in self.biases if bias.kind == "habit"]

    @property
    def headline(self) -> str:
        if not self.week.closed:
            return "No trades closed this week"
        if self.outcome_biases:
            return self.outcome_biases[0].title
        if not self.week.scored:
            return "No long or short call closed this week"
        return self._score + (", and no bias stands out" if self.tests_run else "")

    @property
    def _score(self) -> str:
        won = "won against the benchmark" if self.win_measure == "alpha" else "made money"
        return f"{self.week.wins:,} of {count(self.week.scored, 'call')} {won}"

    @property
    def summary(self) -> str:
        week, trailing, sentences = self.week, self.trailing, []
        alpha = f"mean alpha of {mean_percent(week.mean_alpha)}"
        if week.closed and self.outcome_biases:
            sentences.append(self.outcome_biases[0].description)
            if week.scored:
                sentences.append(f"This week {self._score}, with a {alpha}.")
        else:
            if week.scored:
                sentences.append(f"The week's calls had a {alpha}.")
            if trailing.scored > week.scored:
                sentences.append(
                    f"Over the last {TRAILING_WEEKS} weeks, {share(trailing.hit_rate)} of "
                    f"{count(trailing.scored, 'call')} won, "
                    f"with a mean alpha of {mean_percent(trailing.mean_alpha)}."
                )
        verb = "was" if week.pending == 1 else "were"
        old = f", {self.long_pending:,} for more than {TRAILING_WEEKS} weeks" if self.long_pending else ""
        pending = f"{count(week.pending, 'decision')} {verb} still pending{old}."
        return " ".join([*sentences, pending if week.pending else "Nothing was pending."])

    def row(self) -> dict[str, Any]:
        return {
            **vars(self.week),
            "week_start": self.week_start,
            "made": self.made,
            "trailing_scored": self.trailing.scored,
            "trailing_hit_rate": self.trailing.hit_rate,
            "trailing_mean_alpha": self.trailing.mean_alpha,
            "finding": f"{self.headline}. {self.summary}",
            "biases": list(map(vars, self.biases)),
            **{f"by_{name}": list(map(vars, groups)) for name, groups in self.breakdowns.items()},
            "best_calls": list(map(vars, self.best)),
            "worst_calls": list(map(vars, self.worst)),
            "lessons_gained": list(self.lessons.gained),
            "lessons_retired": list(self.lessons.retired),
        }


def gather_facts(home: Home, timeline: Timeline, weeks: Sequence[date]) -> list[WeekFacts]:
    """`weeks` are in ascending order."""
    calls, finder = timeline.calls, BiasFinder(timeline)
    counters = {name: PendingCounter(timeline, calls.groups[name]) for name in _BREAKDOWNS}
    notable = {week: _best_and_worst(calls, timeline.closed.rows(week)) for week in weeks}
    quotes = quote_theses(home, calls, (row for lists in notable.values() for rows in lists for row in rows))

    def facts_of(week: date) -> WeekFacts:
        closed = timeline.closed.rows(week)
        pending = {name: counter.at_end_of(week) for name, counter in counters.items()}
        all_pending = int(pending["rating"].sum())
        best, worst = ([_notable(calls, row, quotes) for row in rows] for rows in notable[week])
        lately_pending = calls.closed_day[timeline.made.rows(week, TRAILING_WEEKS)] >= end_day(week)
        biases, tests_run = finder.find(week)
        return WeekFacts(
            week_start=week,
            win_measure=home.settings.review_agent.win_measure,
            made=len(timeline.made.rows(week)),
            long_pending=all_pending - int(lately_pending.sum()),
            week=_results(calls, closed, all_pending),
            trailing=_results(calls, timeline.closed.rows(week, TRAILING_WEEKS), all_pending),
            biases=biases,
            tests_run=tests_run,
            breakdowns={name: _breakdown(calls, name, closed, pending[name]) for name in _BREAKDOWNS},
            best=best,
            worst=worst,
            lessons=timeline.lessons.changes(end_day(week) - 7, end_day(week)),
        )

    return [facts_of(week) for week in weeks]


def _results(calls: Calls, rows: np.ndarray, pending: int) -> Results:
    won = calls.won[rows]
    scored, wins = int((won >= 0).sum()), int((won == 1).sum())
    alpha = calls.signed_alpha[rows[won >= 0]].sum()
    return Results("all", len(rows), scored, wins, mean(wins, scored), mean(alpha, scored), pending)


def _breakdown(calls: Calls, name: str, rows: np.ndarray, pending: np.ndarray) -> list[Results]:
    grouping = calls.groups[name]
    codes, won, size = grouping.codes[rows], calls.won[rows], len(grouping.names)
    closed, scored, wins = (
        np.bincount(some, minlength=size) for some in (codes, codes[won >= 0], codes[won == 1])
    )
    alphas = np.bincount(codes[won >= 0], calls.signed_alpha[rows[won >= 0]], size)
    present = np.flatnonzero(closed)
    if name == "source":
        present = present[np.argsort(-closed[present], kind="stable")][:_MOST_GROUPS]
    return [
        Results(
            grouping.names[code],
            int(closed[code]),
            int(scored[code]),
            int(wins[code]),
            mean(wins[code], scored[code]),
            mean(alphas[code], scored[code]),
            int(pending[code]),
        )
        for code in present
    ]


def _best_and_worst(calls: Calls, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = rows[calls.won[rows] >= 0]
    # One of each call, or twenty analysts on one stock would fill the list.
    rows = rows[np.unique(calls.call_key[rows], return_index=True)[1]]
    rows = rows[np.argsort(calls.signed_alpha[rows], kind="stable")]
    best, worst = rows[::-1][:_NOTABLE_CALLS], rows[:_NOTABLE_CALLS]
    return best[calls.signed_alpha[best] > 0], worst[calls.signed_alpha[worst] < 0]


def _notable(calls: Calls, row: int, quotes: dict[str, str]) -> NotableCall:
    return NotableCall(
        decision_id=calls.decision_id(row),
        ticker=calls.groups["ticker"].name_of(row),
        day=from_day_number(calls.day[row]),
        source=calls.groups["source"].name_of(row),
        rating=calls.groups["rating"].name_of(row),
        raw_return=float(calls.raw_return[row]),
        signed_alpha=float(calls.signed_alpha[row]),
        thesis=quotes.get(calls.decision_id(row), ""),
    )
