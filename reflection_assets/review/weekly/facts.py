"""The facts of a week: all that its row, its report and the model's prose are made from."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from reflection_assets.domain.wording import count
from reflection_assets.lessons.changes import LessonChanges
from reflection_assets.review.phrases import mean_percent, share
from reflection_assets.review.weekly.biases import Bias
from reflection_assets.review.weeks import TRAILING_WEEKS


@dataclass(frozen=True)
class Results:
    """Of the decisions that closed in a period. The long and short calls among them are `scored`."""

    name: str
    closed: int
    scored: int
    wins: int
    hit_rate: float | None
    mean_alpha: float | None
    pending: int


@dataclass(frozen=True)
class NotableCall:
    """One of the best or worst of a week."""

    decision_id: str
    ticker: str
    date: datetime
    source: str
    rating: str
    raw_return: float
    signed_alpha: float
    thesis: str


@dataclass(frozen=True)
class WeekFacts:
    """Only what was known at the week's end."""

    week_start: date
    win_measure: str
    made: int
    long_pending: int  # decisions from before the trailing weeks
    week: Results
    trailing: Results
    outcome_biases: list[Bias]
    tests_run: int
    habits: list[Bias]
    breakdowns: dict[str, list[Results]]
    best: list[NotableCall]
    worst: list[NotableCall]
    lessons: LessonChanges

    @property
    def last_day(self) -> date:
        return self.week_start + timedelta(days=6)

    @property
    def biases(self) -> list[Bias]:
        return [*self.outcome_biases, *self.habits]

    @property
    def headline(self) -> str:
        """The surest bias if there is one, else the week's score."""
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
        """The sentences that follow the headline."""
        week = self.week
        trailing = self.trailing
        sentences = []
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
        return " ".join([*sentences, self._pending])

    @property
    def _pending(self) -> str:
        if not self.week.pending:
            return "Nothing was pending."
        verb = "was" if self.week.pending == 1 else "were"
        old = f", {self.long_pending:,} for more than {TRAILING_WEEKS} weeks" if self.long_pending else ""
        return f"{count(self.week.pending, 'decision')} {verb} still pending{old}."

    def row(self) -> dict[str, Any]:
        """For `weekly_reports`, which takes the fields that its schema names."""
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
