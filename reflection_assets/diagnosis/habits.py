"""The habits of a picker. Each is tested, and the tests are corrected for their number.

A test asks whether two things about a call go together, such as losing and a long holding time. Both are
centred within the call's picker and side, and their product is added up by blocks of time.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
from polars import col

from reflection_assets.diagnosis.point import Lacks, Point, ids_of
from reflection_assets.diagnosis.record import IS_TRADE, Record, total_of
from reflection_assets.domain.wording import count, duration
from reflection_assets.stats.blocks import with_blocks
from reflection_assets.stats.significance import FEWEST_BLOCKS
from reflection_assets.stats.totals import clustered_total

MORE_THAN_CHANCE = " That is more than chance."
_HABITS = 4  # the functions below that return a Point
_FEWEST_OF_A_KIND = 10
_ALIKE = ("picker", "direction")
_LARGER = (
    1.1  # a smaller step up in size is what rounding to whole shares, or a moving price, makes of one size
)
_EVEN = 0.5
_WITHOUT_CLOSES = 0.4  # a winner may spend half of its time at a loss, and a loser nine tenths
_FEWER_AT_A_GAIN = 0.8  # than chance gives, for the habit to count
_MOST_RELATIVE_SIZE = 4  # so that one huge bet does not decide the test


class _Claim(NamedTuple):
    """A habit in words. `doubted` follows "There is no clear sign that" if it is not proven."""

    headline: str
    doubted: str
    evidence: str
    figures: Mapping[str, float]


def holds_losers(record: Record) -> Point:
    """Test whether losing trades are held longer than winning ones, by the ranks of their holding times."""
    in_days = (col("closed_on") - col("date")).dt.total_seconds()
    held = pl.when(col("clock").is_null()).then(in_days).otherwise(col("known_at") - col("decided_at"))
    trades = record.decisions.filter(IS_TRADE).with_columns(held=held)
    winners, losers = _both_kinds(
        trades, col("won"), "winning trades with real fills, and as many losing ones"
    )
    # Where most trades are held for one fixed time, only the means show the others.
    word, middle = (
        ("typical", _median) if _median(winners["held"]) != _median(losers["held"]) else ("average", _mean)
    )
    times = {"winner_seconds": middle(winners["held"]), "loser_seconds": middle(losers["held"])}
    ratio = times["loser_seconds"] / (times["winner_seconds"] or math.inf)
    claim = _Claim(
        f"Losers are held {f'{ratio:,.1f} times as long as' if ratio >= 1.15 else 'longer than'} winners",
        "losers are held longer than winners",
        f"The {word} loser was held for {duration(times['loser_seconds'])}, and the {word} winner for "
        f"{duration(times['winner_seconds'])}.",
        times,
    )
    overheld = losers.filter(col("held") > times["winner_seconds"])
    score = _centred(_rank(col("held"))) * _centred(~col("won"))
    return _tested(
        record,
        claim,
        trades,
        score,
        overheld,
        "that were held for longer than that winner, and ended in a loss,",
        ratio > 1 or not times["winner_seconds"],
    )


def sizes_up_after_loss(record: Record) -> Point:
    """Test whether the stake, against the picker's usual one, is larger after a loss than after a win."""
    if "relative_size" not in record.decisions.columns:
        raise Lacks("trades with a size")
    size = col("relative_size").clip(1 / _MOST_RELATIVE_SIZE, _MOST_RELATIVE_SIZE).log()
    trades = record.decisions.drop_nulls("relative_size").with_columns(log_size=size)
    after_loss, others = _both_kinds(
        trades, col("follows_loss"), "trades after a loss, and as many after a win"
    )
    ratio = math.exp(_mean(after_loss["log_size"]) - _mean(others["log_size"]))
    claim = _Claim(
        "Stakes go up after a loss",
        "stakes go up after a loss",
        f"A trade after a loss was typically {ratio:.2f} times the size of one after a win.",
        {"size_ratio": ratio},
    )
    raised = after_loss.filter(col("relative_size") >= _LARGER)
    score = _centred(col("log_size")) * _centred(col("follows_loss"))
    return _tested(record, claim, trades, score, raised, "at a raised size after a loss", ratio >= _LARGER)


def adds_to_losers(record: Record) -> Point:
    """Test whether additions to a position come at a loss more often than its positions stand at one."""
    if "added_to" not in record.decisions.columns:
        raise Lacks("trades with a size")
    additions = record.decisions.filter(col("added_to").is_in(["losing", "winning"]))
    if len(additions) < _FEWEST_OF_A_KIND:
        raise Lacks(f"{_FEWEST_OF_A_KIND} trades that add to an open position")
    is_losing = col("added_to") == "losing"
    to_losers = additions.filter(is_losing)
    additions = additions.join(_time_under_water(record), on="picker", how="left", maintain_order="left")
    additions = additions.with_columns(col("by_chance").fill_null(_EVEN))
    share, by_chance = len(to_losers) / len(additions), _mean(additions["by_chance"])
    claim = _Claim(
        "Losing positions are added to",
        "losing positions are added to more often than chance would have it",
        f"Of {len(additions):,} additions to an open position, {len(to_losers):,} came while it stood "
        f"at a loss.",
        {"share_at_a_loss": share},
    )
    score = is_losing.cast(pl.Float64) - col("by_chance")
    matters = 1 - share <= _FEWER_AT_A_GAIN * (1 - by_chance)
    return _tested(record, claim, additions, score, to_losers, "added at a loss", matters)


def _time_under_water(record: Record) -> pl.DataFrame:
    """Return the share of additions that would come at a loss `by_chance`, for each `picker`.

    It is the share of daily closes at which the picker's trades stood at a loss, and at least a half. Whoever
    sells winners early holds mostly losers, so even a random purchase tends to add to one. Without closes,
    the losers' share of the time held stands in, with room to spare.
    """
    held = pl.when(IS_TRADE).then(col("known_at") - col("decided_at"))
    by_chance = _EVEN + _WITHOUT_CLOSES * held.filter(~col("won")).sum() / held.sum()
    if "closes_seen" in record.decisions.columns:
        has_closes = (col("closes_seen") > 0).sum() * 2 >= held.count()
        measured = col("closes_under_water").sum() / col("closes_seen").sum()
        by_chance = pl.when(has_closes).then(measured).otherwise(by_chance)
    return record.decisions.group_by("picker").agg(by_chance=by_chance.fill_nan(None).clip(lower_bound=_EVEN))


def overconfident(record: Record) -> Point:
    """Test whether the calls with more conviction do worse, by their wins and the ranks of their results."""
    columns = ["decision_id", *_ALIKE, "date", "holding_days", "conviction", "result", "won", "gain", "unit"]
    calls = record.decisions.select(columns).drop_nulls(["conviction", "result"])
    is_confident = col("conviction") > col("conviction").mean().over("picker").round(10)
    confident, others = _both_kinds(
        calls, is_confident, "closed calls of high conviction, and as many of low"
    )
    rates = {"confident_win_rate": _mean(confident["won"]), "others_win_rate": _mean(others["won"])}
    claim = _Claim(
        "The most confident calls do worse than the others",
        "the most confident calls do worse than the others",
        f"Those with more conviction than usual won {rates['confident_win_rate']:.0%} of the time, and "
        f"the others "
        f"{rates['others_win_rate']:.0%}.",
        rates,
    )
    score = -_centred(col("conviction")) * _centred(_rank(col("result")) + col("won"))
    makes_less = _mean(confident["result"]) < _mean(others["result"])
    return _tested(record, claim, calls, score, confident, "with more conviction", makes_less)


def _tested(
    record: Record,
    claim: _Claim,
    calls: pl.DataFrame,
    score: pl.Expr,
    behind: pl.DataFrame,
    which: str,
    matters: bool = True,
) -> Point:
    """Test whether the calls' scores add up to more than zero, and word the answer.

    `behind` are the calls that show the habit, which `which` describes. A habit that is too slight to count
    is not proven, whatever the test says: `matters` tells.
    """
    sessions = calls["holding_days"].drop_nulls()
    total = clustered_total(
        with_blocks(calls, _median(sessions) if len(sessions) else 1), score, _FEWEST_OF_A_KIND
    )
    if total.p_value is None and total.amount > 0:
        raise Lacks(f"calls that are spread over {FEWEST_BLOCKS} holding periods, for a test")
    p_value = min(1.0, _HABITS * total.p_value) if total.p_value is not None and total.amount > 0 else 1.0
    is_proven = matters and p_value <= record.settings.findings.false_alarm_rate
    counted = behind.filter(col("gain").is_not_null(), unit=record.unit)
    amount = total_of(counted)
    made = _what_they_made(record, counted, which)
    opening = "With all pickers taken together, there" if calls["picker"].n_unique() > 1 else "There"
    return Point(
        claim.headline if is_proven else f"{opening} is no clear sign that {claim.doubted}",
        f"{claim.evidence}{MORE_THAN_CHANCE}{made}" if is_proven else claim.evidence,
        shown=is_proven,
        calls=len(counted),
        amount=amount,
        cost=-amount if is_proven and amount < 0 else None,
        p_value=p_value,
        figures=claim.figures,
        decision_ids=ids_of(counted) if is_proven else (),
    )


def _what_they_made(record: Record, calls: pl.DataFrame, which: str) -> str:
    """Say what the calls that show a habit made. Those that are still open count at their last close."""
    if calls.is_empty():
        return ""
    amount = total_of(calls)
    still_open = calls["won"].null_count()
    with_open = (
        f". That includes {count(still_open, 'open trade')}, valued at the last known price"
        if still_open
        else ""
    )
    no_harm = " So they have not lost money so far." if amount > 0 else ""
    return f" The {record.count(len(calls))} {which} {record.made(amount)}{with_open}.{no_harm}"


def _both_kinds(calls: pl.DataFrame, is_first: pl.Expr, needs: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split calls into those that meet a condition and the others. Raise Lacks if either are too few."""
    first, second = calls.filter(is_first), calls.filter(~is_first)
    if min(len(first), len(second)) < _FEWEST_OF_A_KIND:
        raise Lacks(f"{_FEWEST_OF_A_KIND} {needs}")
    return first, second


def _centred(value: pl.Expr) -> pl.Expr:
    """Return a value less its mean among the picker's calls on that side."""
    number = value.cast(pl.Float64)
    return (number - number.mean()).over(_ALIKE)


def _rank(value: pl.Expr) -> pl.Expr:
    """Return a value's rank as a share of the calls, for use within `_centred`."""
    return value.rank() / (pl.len() + 1)


def _median(values: pl.Series) -> float:
    """Return the median of some numbers, of which there is at least one."""
    return values.to_frame().median().item()


def _mean(values: pl.Series) -> float:
    """Return the mean of some numbers or flags, of which there is at least one."""
    return values.to_frame().mean().item()
