"""The facts of what a picker decided and wrote, whatever it made."""

import polars as pl
from polars import col

from reflection_assets.calls.stored import beside, stored_batches, with_stored
from reflection_assets.diagnosis.future_dates import QUARTER, future_quotes
from reflection_assets.diagnosis.point import Lacks, Point, ids_of
from reflection_assets.diagnosis.record import Record
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.domain.terms import ALPHA
from reflection_assets.domain.wording import count, long_date
from reflection_assets.home import Home

_MOSTLY = 0.5
_MANY_UNREADABLE = 0.1
_LIKE_A_RULE = 0.8
_FEWEST_CALLS = 10
# What the calls that agree with each rule do, the rule itself, and the side that it takes.
_RULES = {
    "always_buy": ("are long", "Buying every time", pl.lit(1)),
    "momentum": ("follow the trend of the last 20 days", "Always following it", col("run_up_20").sign()),
}


def with_decision_facts(home: Home, calls: pl.DataFrame) -> pl.DataFrame:
    """Add `run_up_20`, `has_thesis` and `future_quote` to a frame of calls. No thesis is kept in memory."""
    marks = (
        batch.select("decision_id", has_thesis=col("text") != "", future_quote=future_quotes(batch))
        for batch in stored_batches(home, calls, ["ticker", "date", "stated_exit_date", "text"])
    )
    return beside(with_stored(home, calls, ["run_up_20"]), pl.concat(marks))


def cites_the_future(record: Record) -> Point:
    """Count the theses that tell of a time after their own date as past."""
    theses = int(record.decisions["has_thesis"].sum())
    if not theses:
        raise Lacks("theses")
    leaks = record.decisions.drop_nulls("future_quote").sort("date", "decision_id")
    if leaks.is_empty():
        return Point(f"None of the {theses:,} theses describes a later date as if it had already happened")
    describe = "describes" if len(leaks) == 1 else "describe"
    leaks = leaks.with_columns(by_quarter=col("future_quote").str.contains(rf"(?i)\b{QUARTER}"))
    surest = leaks.sort("by_quarter", maintain_order=True).row(0, named=True)
    notes = [
        f"The one on {surest['ticker']} of {long_date(surest['date'])} says: “{surest['future_quote']}”.",
        "If this is a backtest and the picker knew that, none of its figures can be trusted.",
    ]
    if by_quarter := int(leaks["by_quarter"].sum()):
        notes.append(
            f"In {count(by_quarter, 'case')} the date is a quarter, which is no leak if the company's "
            "fiscal year runs ahead of the calendar."
        )
    return Point(
        f"This record may have seen the future: {len(leaks):,} of its {theses:,} theses {describe} a "
        "later date as if it had already happened",
        " ".join(notes),
        shown=True,
        warns=True,
        calls=len(leaks),
        decision_ids=ids_of(leaks, pl.lit(0)),
    )


def mostly_holds(record: Record) -> Point:
    """Give the share of the decisions that are Holds, or whose rating could not be read."""
    decisions = record.decisions
    idle = decisions.select("decision_id", "rating").filter(decisions["direction"] == 0)
    if idle.is_empty():
        return Point("Every decision is long or short", figures={"holds": 0.0, "unreadable": 0.0})
    unreadable = int((idle["rating"] == REVIEW).sum())
    holds = len(idle) - unreadable
    shares = {"holds": holds / len(decisions), "unreadable": unreadable / len(decisions)}
    kinds = [
        count(number, noun)
        for noun, number in {"Hold": holds, "unreadable rating": unreadable}.items()
        if number
    ]
    shown = len(idle) >= _MOSTLY * len(decisions) or shares["unreadable"] >= _MANY_UNREADABLE
    return Point(
        f"{len(idle) / len(decisions):.0%} of the {count(len(decisions), 'decision')} take no side",
        f"Such decisions neither win nor lose. They are {' and '.join(kinds)}.",
        shown=shown,
        warns=True,
        calls=len(idle),
        figures=shares,
        decision_ids=ids_of(idle, pl.lit(0)) if shown else (),
    )


def like_a_rule(record: Record) -> Point:
    """Name the plain rule that the calls agree with most, and say what it made on the same opportunities.

    The opportunities are the closed calls, and for picks the Holds too. Both results are before fees.
    """
    calls = record.closed
    if record.is_money:
        chances = calls.select("direction", "run_up_20", move=col("stake") * col("raw_return"))
    else:
        is_answered = col("known_at").is_not_null() & (col("rating") != REVIEW)
        is_answered &= (col("direction") == 0) | (col("unit") == record.unit)
        move = col("alpha" if record.unit == ALPHA else "raw_return")
        chances = record.decisions.select("direction", "run_up_20", move=pl.when(is_answered).then(move))
    figures: dict[str, float | None] = {}
    points = []
    for name, (agreeing, rule, side) in _RULES.items():
        told = chances.with_columns(side=side).drop_nulls(["move", "side"])
        sided = told.filter(col("direction") != 0)
        if len(sided) < _FEWEST_CALLS:
            continue
        agreement = sided.select((col("direction") == col("side")).mean()).item()
        by_rule, own = told.select((col("side", "direction") * col("move")).sum()).row(0)
        figures |= {f"{name}_agreement": agreement, f"{name}_made": by_rule}
        # A trader who cannot sell short always buys, and that says nothing.
        is_telling = name != "always_buy" or not record.is_money
        with_holds = (
            f", on the {count(len(told) - len(sided), 'Hold')} too," if len(told) > len(sided) else ""
        )
        point = Point(
            f"Of {record.count(len(sided))} that could be checked, {agreement:.0%} {agreeing}",
            f"{rule}{with_holds} would have {record.made(by_rule)}. The real {record.noun}s "
            f"{record.made(own)}{', before fees' if record.is_money else ''}.",
            shown=is_telling and agreement >= _LIKE_A_RULE,
            warns=True,
            calls=len(told),
            amount=by_rule,
            figures=figures,
        )
        points.append((is_telling, agreement, point))
    if not points:
        raise Lacks(f"{_FEWEST_CALLS} closed long or short calls")
    return max(points, key=lambda entry: entry[:2])[2]
