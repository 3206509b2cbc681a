"""Compares two sources, or two versions of a prompt, on the opportunities that both answered.

An *opportunity* is a ticker on a date. An answer scores its alpha in its direction, and a Hold scores zero.
Both sides met the same market, so the test is of their differences.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl
from polars import col

from reflection_assets.calls.sources import source_key
from reflection_assets.calls.text_column import one_line
from reflection_assets.diagnosis.record import total_of
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.domain.terms import ALPHA, RETURN
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.stats.blocks import usual_longest, with_blocks
from reflection_assets.stats.significance import FEWEST_BLOCKS, FEWEST_CALLS, Verdict, verdict_of
from reflection_assets.stats.totals import clustered_total

GROUPINGS = ("source", "prompt_version")
_WITH_ALPHA = 0.8  # of the answers. With fewer, all are scored by their return.
_MOST_LISTED = 20
# The t that a difference needs for a verdict, 1.96, and 0.84 more to get there four times in five.
_T_FOR_POWER = 2.8
_T_OF_INTERVAL = 1.96


@dataclass(frozen=True)
class Comparison:
    """How `a` did against `b`. Scores are means over the opportunities, and None without any."""

    a: str
    b: str
    by: str
    measure: str  # alpha or return
    calls: int  # the opportunities that both answered, and that have a result
    changed: int  # those in which their scores differ
    score_a: float | None
    score_b: float | None
    always_buy: float | None
    difference: float | None  # a less b
    low: float | None  # of its 95% interval
    high: float | None
    verdict: str  # of taking a in the place of b: helps, hurts or no evidence
    calls_needed: int | None  # how many more opportunities would settle a difference of this size
    text: str = ""


def compare(home: Home, calls: pl.DataFrame, a: str, b: str, by: str | None) -> Comparison:
    """Compare two values of the column `by`. Without `by`, it is the first that has both."""
    if by is not None and by not in GROUPINGS:
        raise InputError(f"Compare by {' or '.join(GROUPINGS)}, not by {by[:40]!r}.")
    by, a, b = _named(home, calls, a, b, [by] if by else GROUPINGS)
    answers = calls.filter(col(by).is_in([a, b]), col("raw_return").is_not_null(), col("rating") != REVIEW)
    has_alphas = answers["alpha"].count() >= _WITH_ALPHA * len(answers)
    measure = ALPHA if has_alphas and home.settings.review_agent.win_measure == ALPHA else RETURN
    answers = answers.with_columns(move=col("alpha" if measure == ALPHA else "raw_return")).drop_nulls("move")
    scores = answers.group_by(by, "date", "ticker", maintain_order=True).agg(
        col("move").mean(), col("holding_days").max(), score=(col("direction") * col("move")).mean()
    )
    first, second = (scores.filter(col(by) == name) for name in (a, b))
    pairs = first.join(second, on=["date", "ticker"], suffix="_b", maintain_order="left")
    differing = pairs.with_columns(gap=col("score") - col("score_b")).filter(col("gap").abs() > 1e-12)
    longest = usual_longest(pl.concat([pairs["holding_days"], pairs["holding_days_b"]]))
    total = clustered_total(with_blocks(differing, longest), col("gap"))

    def each(amount: float | None) -> float | None:
        return None if amount is None or pairs.is_empty() else amount / len(pairs)

    low, high = (each(end if len(differing) else 0.0) for end in (total.low, total.high))
    verdict = verdict_of(low, high)
    needed = None
    if verdict == Verdict.NO_EVIDENCE and total.high is not None and total.amount:
        error = (total.high - total.amount) / _T_OF_INTERVAL
        needed = math.ceil(len(pairs) * ((_T_FOR_POWER * error / total.amount) ** 2 - 1))
    result = Comparison(
        a=a,
        b=b,
        by=by,
        measure=measure,
        calls=len(pairs),
        changed=len(differing),
        score_a=each(total_of(pairs, "score")),
        score_b=each(total_of(pairs, "score_b")),
        always_buy=each((total_of(pairs, "move") + total_of(pairs, "move_b")) / 2),
        difference=each(total.amount),
        low=low,
        high=high,
        verdict=verdict.value,
        calls_needed=needed,
    )
    return replace(result, text=_in_words(result))


def _named(home: Home, calls: pl.DataFrame, a: str, b: str, columns: Sequence[str]) -> tuple[str, str, str]:
    """Return the first of the columns that has both values, and how it spells them."""
    listed = []
    for column in columns:
        aliases = home.settings.imports.aliases if column == "source" else {}
        names = sorted(calls[column].unique())
        known = {source_key(name, aliases): name for name in names}
        first, second = (name if name in names else known.get(source_key(name, aliases)) for name in (a, b))
        if first is not None and second is not None:
            if first == second:
                raise InputError(f"Both names are the {column} {one_line(first)!r}. Give two that differ.")
            return column, first, second
        shown = ", ".join(one_line(name)[:40] for name in names[:_MOST_LISTED] if name) or "none"
        listed.append(f"{column} has {shown}{' and more' if names[_MOST_LISTED:] else ''}")
    asked = " and ".join(repr(one_line(name)[:40]) for name in (a, b))
    raise InputError(f"There are no calls of both {asked}. The column {', and '.join(listed)}.")


def _in_words(result: Comparison) -> str:
    """Give the verdict, and then the figures behind it."""
    a, b = one_line(result.a), one_line(result.b)
    if not result.calls:
        return f"{a} and {b} cannot be compared. They have no result for the same ticker on the same date."
    headline = {
        Verdict.HELPS: f"{a} did better than {b}, by more than luck.",
        Verdict.HURTS: f"{b} did better than {a}, by more than luck.",
        Verdict.NO_EVIDENCE: f"There is no evidence that either of {a} and {b} is better.",
    }[Verdict(result.verdict)]
    sentences = [
        headline,
        f"Both answered the same {result.calls:,} opportunit{'y' if result.calls == 1 else 'ies'}, and "
        f"differed in "
        f"{result.changed:,}.",
        f"The mean {result.measure} was {result.score_a:+.3%} for {a}, {result.score_b:+.3%} for {b}, and "
        f"{result.always_buy:+.3%} for always buying.",
    ]
    if result.changed and result.low is None:
        sentences.append(
            f"A test needs {FEWEST_CALLS} in which they differ, over {FEWEST_BLOCKS} holding periods."
        )
    elif result.changed:
        likely = f"likely between {result.low:+.3%} and {result.high:+.3%}"
        sentences.append(f"The difference is {result.difference:+.3%}, and the true one is {likely}.")
    if result.calls_needed:
        about = float(f"{result.calls_needed:.2g}")
        sentences.append(f"If it is real, it would take about {about:,.0f} more opportunities to show.")
    return " ".join(sentences)
