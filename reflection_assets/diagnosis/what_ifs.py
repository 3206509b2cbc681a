"""What the record would have been under a rule, with an interval.

Where the diagnosis chooses a rule's level itself, it chooses on the earlier half of the trades and scores on
the later half. A level that was chosen on the trades that score it would always seem to help.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl
from polars import col

from reflection_assets.diagnosis.exits import Exit, ExitRule
from reflection_assets.diagnosis.point import Lacks, Point, ids_of
from reflection_assets.diagnosis.record import Record
from reflection_assets.domain.wording import count, long_date
from reflection_assets.stats.blocks import usual_longest, with_blocks
from reflection_assets.stats.significance import Verdict, verdict_of
from reflection_assets.stats.totals import clustered_total

_MOVES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_LEVELS = {Exit.STOP: _MOVES, Exit.TAKE_PROFIT: _MOVES, Exit.MAX_DAYS: (1, 2, 5, 10, 20, 60)}
TRIED_RULES = [ExitRule(kind, level) for kind, levels in _LEVELS.items() for level in levels]
_DAILY_LOSSES = (1, 2, 3, 5)  # times the mean loss
_WHAT_IFS = 5  # the functions below that take only a Record
_FEWEST_TO_CHOOSE_BY = 5  # earlier trades that a level must change
_NOISE = 1e-9  # of a stake


@dataclass(frozen=True)
class WhatIf:
    """A rule in words, and its `change` to each position's gain. That is null where it cannot be told."""

    order: str  # as in "Stop each trade at a loss of 5%"
    doing: str  # as in "Stopping each trade at a loss of 5%"
    change: pl.Expr
    needs: str  # follows "for lack of"
    level: float | None = None
    skips: bool = False  # every call that it is tried on


def by_exit(rule: ExitRule, noun: str = "trade") -> WhatIf:
    """Return the what-if of a stop, a profit target or a time limit."""
    when = {
        Exit.STOP: f"at a loss of {rule.level * 100:g}%",
        Exit.TAKE_PROFIT: f"at a gain of {rule.level * 100:g}%",
        Exit.MAX_DAYS: f"after {count(int(rule.level), 'trading day')} at most",
    }[rule.kind]
    needs = "prices from the whole time in which they were open at full size"
    return WhatIf(
        f"Close each {noun} {when}", f"Closing each {noun} {when}", col(rule.column), needs, rule.level
    )


def by_equal_size() -> WhatIf:
    """Return the what-if of putting the picker's mean stake on every trade. The fees stay as they were."""
    change = (col("equal_stake") - col("stake")) * col("gross_return")
    return WhatIf(
        "Put the same amount on every trade",
        "Putting the same amount on every trade",
        change,
        "a closed trade to take the usual size from",
    )


def by_daily_loss(limit: float, unit: str) -> WhatIf:
    """Return the what-if of skipping the trades that were opened once their day had lost so much."""
    change = pl.when(col("lowest_today") <= -limit).then(-col("gain")).otherwise(col("lowest_today") * 0)
    when = f"for the day once it has lost {limit:,.10g} {unit}"
    return WhatIf(f"Stop trading {when}", f"Stopping {when}", change, "a time of day", limit)


def stop(record: Record) -> Point:
    """Try a stop loss."""
    return _with_chosen_level(record, _exits_of(Exit.STOP))


def take_profit(record: Record) -> Point:
    """Try a profit target."""
    return _with_chosen_level(record, _exits_of(Exit.TAKE_PROFIT))


def max_days(record: Record) -> Point:
    """Try a limit on the holding time."""
    return _with_chosen_level(record, _exits_of(Exit.MAX_DAYS))


def equal_size(record: Record) -> Point:
    """Try the same stake on every trade."""
    return estimate(record, sized_positions(record), by_equal_size(), tests=_WHAT_IFS)


def daily_loss(record: Record) -> Point:
    """Try a limit on each day's loss."""
    earlier, _ = _halves(sized_positions(record))
    mean_loss = earlier.select(-col("gain").filter(col("gain") < 0).mean()).item()
    if not mean_loss:
        raise Lacks("a loss in the earlier half of the trades")
    limits = [float(f"{times * mean_loss:.2g}") for times in _DAILY_LOSSES]
    return _with_chosen_level(record, [by_daily_loss(limit, record.unit) for limit in limits])


def sized_positions(record: Record) -> pl.DataFrame:
    """Return the record's positions if they have a P&L."""
    if not record.is_money:
        raise Lacks("trades with a size and real fills")
    return record.positions


def estimate(
    record: Record, positions: pl.DataFrame, what_if: WhatIf, *, tests: int = 1, since: str = ""
) -> Point:
    """Say what a rule would have changed in these positions. The verdict allows for so many `tests`."""
    columns = ["decision_id", "date", "holding_days", "stake"]
    told = positions.select(*columns, change=what_if.change).drop_nulls("change")
    untold = len(positions) - len(told)
    if told.is_empty():
        raise Lacks(what_if.needs.replace("they were", "the trades were"))
    changed = told.filter(col("change").abs() > _NOISE * col("stake").fill_null(1))
    total = clustered_total(with_blocks(changed, usual_longest(told["holding_days"])), col("change"))
    p_value = total.p_value and min(1.0, tests * total.p_value)
    is_sure = p_value is not None and p_value <= record.settings.findings.false_alarm_rate
    verdict = verdict_of(total.low, total.high) if is_sure else Verdict.NO_EVIDENCE

    def effect(amount: float) -> str:
        return f"{'cost' if amount < 0 else 'gained'} {record.size(amount)}"

    headlines: Mapping[Verdict, str] = {
        Verdict.HELPS: what_if.order,
        Verdict.HURTS: f"{what_if.doing} would have hurt",
        Verdict.NO_EVIDENCE: f"{what_if.doing} is not shown to help",
    }
    among = f"{record.count(len(told))}{since}"
    some = among if len(changed) == len(told) or what_if.skips else f"{len(changed):,} of the {among}"
    sentences = [
        f"It would have {'skipped' if what_if.skips else 'changed'} {some}, and {effect(total.amount)}."
    ]
    if changed.is_empty():
        sentences = [f"It would have changed none of the {among}."]
    elif total.low is None or total.high is None:
        sentences.append("They are too few, or too close together in time, to tell that from luck.")
    elif not is_sure and total.low * total.high > 0:
        sentences.append("Several rules were tried, and luck often makes one of them look like this.")
    else:
        luck = "That is more than luck" if is_sure else "That could be luck"
        ends = [
            f"{'a loss' if end < 0 else 'a gain'} of {record.size(end)}" for end in (total.low, total.high)
        ]
        sentences.append(f"{luck}. Over such trades, expect between {ends[0]} and {ends[1]}.")
    if untold:
        sentences.append(f"Another {untold:,} could not be tried, for lack of {what_if.needs}.")
    return Point(
        headlines[verdict],
        " ".join(sentences),
        shown=verdict == Verdict.HELPS,
        calls=len(told),
        amount=total.amount,
        cost=total.amount if verdict == Verdict.HELPS else None,
        low=total.low if len(changed) else 0.0,
        high=total.high if len(changed) else 0.0,
        p_value=p_value,
        verdict=verdict.value,
        figures={"level": what_if.level, "changed": len(changed), "without_path": untold},
        decision_ids=ids_of(changed, col("change")),
    )


def _exits_of(kind: Exit) -> list[WhatIf]:
    """Return the what-if of each level that is tried for one kind of exit."""
    return [by_exit(rule) for rule in TRIED_RULES if rule.kind == kind]


def _with_chosen_level(record: Record, what_ifs: list[WhatIf]) -> Point:
    """Choose the rule that gained most steadily on the earlier trades, and estimate it on the later ones."""
    earlier, later = _halves(record.positions)
    changes = earlier.select(what_if.change.alias(str(place)) for place, what_if in enumerate(what_ifs))
    if not any(column.count() for column in changes):
        raise Lacks(what_ifs[0].needs.replace("they were", "the trades were"))
    steadiness = {
        what_ifs[int(column.name)].order: float(column.sum()) / math.sqrt((column**2).sum())
        for column in changes
        if (column.abs() > _NOISE * earlier["stake"].fill_null(1)).sum() >= _FEWEST_TO_CHOOSE_BY
    }
    if not steadiness:
        raise Lacks(
            f"{_FEWEST_TO_CHOOSE_BY} trades in the earlier half of the record that such a rule would change"
        )
    best = max((one for one in what_ifs if one.order in steadiness), key=lambda one: steadiness[one.order])
    point = estimate(record, later, best, tests=_WHAT_IFS, since=" made since")
    chosen = f"This level was chosen on the trades before {long_date(later['date'].sort()[0])}."
    return replace(point, detail=f"{chosen} {point.detail}")


def _halves(positions: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the positions that had closed when the middle one was opened, and those from that one on."""
    middle = positions["decided_at"].sort()[len(positions) // 2]
    return positions.filter(col("known_at") <= middle), positions.filter(col("decided_at") >= middle)
