"""The facts of a week: all that its row, its report and the model's prose are made from."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from reflection_assets.domain.exchanges import is_coin
from reflection_assets.domain.wording import amounts, count, money, percent
from reflection_assets.lessons.changes import LessonChanges
from reflection_assets.reports.pending import Pending
from reflection_assets.reports.phrases import share
from reflection_assets.reports.weekly.biases import Bias
from reflection_assets.reports.weekly.chart import WeeklyBars
from reflection_assets.reports.weekly.results import Results
from reflection_assets.reports.weeks import TRAILING_WEEKS

_GROUPS_SHOWN = 10


@dataclass(frozen=True)
class NotableCall:
    """One of the best or worst calls of a week."""

    decision_id: str
    ticker: str
    date: date
    source: str
    rating: str
    raw_return: float
    signed_alpha: float | None
    pnl: float | None
    currency: str | None
    merit: float  # what it is ranked by: above 0 for a good call
    thesis: str

    @property
    def result(self) -> str:
        """What the call came to, in words."""
        figures = [] if self.pnl is None else [f"P&L {money(self.pnl, self.currency or '')}"]
        if self.signed_alpha is not None:
            figures.append(f"alpha {percent(self.signed_alpha)}")
        moved = f"the {'coin' if is_coin(self.ticker) else 'stock'} moved {percent(self.raw_return)}"
        return "; ".join([*figures, moved])


@dataclass(frozen=True)
class WeekReport:
    """All that is reported of a week. It holds only what was known at the week's end."""

    week_start: date
    win_measure: str
    made: int
    pending: Pending
    week: Results
    trailing: Results
    outcome_biases: list[Bias]
    money: list[str]  # the facts of the diagnosis, over the trailing weeks
    tests_run: int
    why_untested: str
    habits: list[Bias]
    breakdowns: dict[str, list[Results]]
    best: list[NotableCall]
    worst: list[NotableCall]
    lessons: LessonChanges
    chart: WeeklyBars | None = None

    @property
    def last_day(self) -> date:
        """The week's seventh day."""
        return self.week_start + timedelta(days=6)

    @property
    def biases(self) -> list[Bias]:
        """The tested biases, and then the habits."""
        return [*self.outcome_biases, *self.habits]

    @property
    def shows_alpha(self) -> bool:
        """Whether the tables have a column for alpha.

        Trades without benchmark prices would fill it with dashes.
        """
        return self.trailing.mean_alpha is not None or not self.trailing.scored

    @property
    def headline(self) -> str:
        """The week's own score. For example: 3 of 5 calls made money."""
        week = self.week
        if not week.scored:
            return "No long or short call closed this week" if week.closed else "No trades closed this week"
        is_by_alpha = self.win_measure == "alpha" and not week.pnl and week.mean_alpha is not None
        won = "won against the benchmark" if is_by_alpha else "made money"
        return f"{week.wins:,} of {count(week.scored, 'call')} {won}"

    @property
    def summary(self) -> str:
        """The sentences that follow the headline. Like the tables, they count every call."""
        week, trailing = self.week, self.trailing
        sentences = []
        if week.scored and _yield_of(week):
            sentences.append(f"The week's calls had {_yield_of(week)}.")
        if trailing.scored > week.scored:
            sentences.append(
                f"Over the last {TRAILING_WEEKS} weeks, {share(trailing.hit_rate)} of "
                f"{count(trailing.scored, 'call')} won{_with_yield(trailing)}."
            )
        if self.outcome_biases:
            sentences.append(f"{self.outcome_biases[0].title}.")
        elif week.scored and self.tests_run:
            sentences.append("No bias stands out.")
        return " ".join([*sentences, self._pending])

    @property
    def _pending(self) -> str:
        """A sentence on what was still pending."""
        total = self.pending.total
        if not total:
            return "Nothing was pending."
        earlier = sum(self.pending.earlier.values())
        old = f", {earlier:,} for more than {TRAILING_WEEKS} weeks" if earlier else ""
        return f"{count(total, 'decision')} {'was' if total == 1 else 'were'} still pending{old}."

    @property
    def shown_breakdowns(self) -> dict[str, list[Results]]:
        """The busiest groups, and the rest as one, so that each table adds up to the week."""
        shown = {}
        for name, groups in self.breakdowns.items():
            if self.week.closed and any(group.name for group in groups):
                busiest = groups[:_GROUPS_SHOWN]
                rest = [self.week.without(busiest, "All others")] if groups[_GROUPS_SHOWN:] else []
                shown[name] = busiest + rest
        return shown

    def row(self) -> dict[str, Any]:
        """Return the week's row of `weekly_reports`, which takes the fields that its schema names."""
        return {
            **self.week.row(),
            "week_start": self.week_start,
            "made": self.made,
            "pending": self.pending.total,
            "trailing_scored": self.trailing.scored,
            "trailing_hit_rate": self.trailing.hit_rate,
            "trailing_mean_alpha": self.trailing.mean_alpha,
            "finding": f"{self.headline}. {self.summary}",
            "biases": list(map(vars, self.biases)),
            **{f"by_{name}": list(map(Results.row, groups)) for name, groups in self.breakdowns.items()},
            "best_calls": list(map(vars, self.best)),
            "worst_calls": list(map(vars, self.worst)),
            "lessons_gained": list(self.lessons.gained),
            "lessons_retired": list(self.lessons.retired),
        }


def _yield_of(results: Results) -> str:
    """Word the P&L and the mean alpha, as far as they were measured. For example: a P&L of +12.00 USD."""
    figures = [f"a P&L of {amounts(results.pnl)}"] if results.pnl else []
    if results.mean_alpha is not None:
        figures.append(f"a mean alpha of {results.alpha_text}")
    return " and ".join(figures)


def _with_yield(results: Results) -> str:
    """Word the P&L and the mean alpha as the end of a sentence, which starts with a comma."""
    return f", with {_yield_of(results)}" if _yield_of(results) else ""
