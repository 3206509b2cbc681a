"""The bridge: the net result as a sum of the market, picking, exits, sizing and costs.

For a trade with the stake s and the return r before fees, where S is its picker's mean stake, h its move if
it had been held for the usual time, and m the benchmark's move over that time:

    s·r − fees = S·m + S·(h − m) + S·(r − h) + (s − S)·r − fees

Without a path, h is r, and m is the benchmark's move while the trade was open. Without that, m is 0.
"""

import math
from collections.abc import Mapping

import polars as pl
from polars import col

from reflection_assets.calls.frame import fee_words
from reflection_assets.diagnosis.point import Point
from reflection_assets.diagnosis.record import Record, total_of
from reflection_assets.domain.terms import BASIS_POINT, RETURN
from reflection_assets.domain.wording import count, size_in_percent
from reflection_assets.findings.sentences import is_money

PART_NAMES = {
    "market": "the market",
    "picking": "picking",
    "exits": "exits",
    "sizing": "sizing",
    "costs": "fees",
}


def bridge(record: Record) -> Point:
    """Split the net result into parts that add up to it. Its `figures` are those parts."""
    calls = record.closed
    if record.is_money:
        unit, net, parts = record.unit, total_of(calls), _of_trades(calls)
        trades = count(len(calls), "closed trade")
        headline = f"The {trades}{_with_spreads(calls)} {record.made(net)} {fee_words(calls['fees_known'])}"
        notes = _notes(calls, parts)
        if record.decisions["is_open"].any():
            notes.append("Trades that are still open are not in these figures.")
    else:
        unit, parts = RETURN, _of_picks(calls, record.settings.returns.cost_bps)
        net = sum(parts.values())
        verb = "lost" if net < 0 else "returned"
        headline = (
            f"The {count(len(calls), 'closed call')} {verb} {size_in_percent(net / len(calls))} on average"
        )
        notes = ["What comes from picking is the alpha."] if "market" in parts else []
    notes.insert(0, sum_in_words(parts, unit, len(calls)))
    if record.left_out:
        notes.append(
            f"These figures leave out {count(record.left_out, 'call')} in another currency or measure."
        )
    return Point(
        headline,
        " ".join(filter(None, notes)),
        shown=True,
        calls=len(calls),
        amount=net,
        unit=unit,
        figures=parts,
    )


def _with_spreads(trades: pl.DataFrame) -> str:
    """Return the words that say how many of the trades are option spreads, or "" if none is."""
    legs = trades.get_column("legs", default=pl.Series([1]))
    spreads = legs.filter(legs > 1)
    return f", counting {spreads.sum():,} legs as {count(len(spreads), 'spread')}," if len(spreads) else ""


def sum_in_words(parts: Mapping[str, float], unit: str, calls: int) -> str:
    """Return the sentence that lists the parts, or "" if there is only one."""
    shown = parts_in_words(parts, unit, calls)
    *others, last = (f"{shown[name]} from {PART_NAMES[name]}" for name in parts)
    return f"That is {', '.join(others)} and {last}." if others else ""


def parts_in_words(parts: Mapping[str, float], unit: str, calls: int) -> dict[str, str]:
    """Word each part and their `total` with its sign, rounded so that the parts still add up.

    Money is told in all, and a return for each of the `calls`.
    """
    amounts = {name: part if is_money(unit) else 100 * part / calls for name, part in parts.items()}
    largest = max(amounts, key=lambda name: abs(amounts[name]))
    size = abs(amounts[largest])
    decimals = 0 if size >= 100 else max(2, 2 - math.floor(math.log10(size or 1))) if is_money(unit) else 2
    rounded = {name: round(amount, decimals) for name, amount in amounts.items()}
    total = round(sum(amounts.values()), decimals)
    # The alpha of picks is shown elsewhere too, and must read the same there.
    rounded["market" if "market" in parts and not is_money(unit) else largest] += total - sum(
        rounded.values()
    )
    ending = f" {unit}" if is_money(unit) else "%"
    return {
        name: f"{amount:+z,.{decimals}f}{ending}" for name, amount in (rounded | {"total": total}).items()
    }


def _of_trades(trades: pl.DataFrame) -> dict[str, float]:
    """Return the parts that can be told of some trades. Picking is what the others leave."""
    stake, gross = pl.when(col("stake") > 0).then("equal_stake"), col("gross_return")
    while_open = col("direction") * (col("raw_return") - col("alpha"))
    market = pl.when(col("usual_move").is_null()).then(while_open).otherwise("usual_market")
    each = trades.select(
        market=stake * market,
        exits=stake * (gross - col("usual_move")),
        sizing=(col("stake") - stake) * gross,
        costs=-col("fees"),
    )
    parts = {column.name: float(column.sum()) + 0.0 for column in each if column.count()}
    if not parts.get("market"):  # as within one session
        parts.pop("market", None)
    parts["picking"] = total_of(trades) - sum(parts.values())
    return {name: parts[name] for name in PART_NAMES if name in parts}


def _of_picks(picks: pl.DataFrame, cost_bps: float) -> dict[str, float]:
    """Return the parts of some picks' returns. They have no stakes, and no exits of their own."""
    returned = float((picks["direction"] * picks["raw_return"]).sum())
    market = picks["direction"] * (picks["raw_return"] - picks["alpha"])
    parts = {"market": float(market.sum())} if market.count() else {}
    parts["picking"] = returned - sum(parts.values())
    return parts | ({"costs": -cost_bps * BASIS_POINT * len(picks)} if cost_bps else {})


def _notes(trades: pl.DataFrame, parts: Mapping[str, float]) -> list[str]:
    """Say what the parts of some trades are measured against."""
    sizing = "Sizing is the gain or loss from betting more on some trades than on others."
    if "exits" not in parts:
        return [sizing, "No daily prices fit these trades, so picking includes the exits."]
    usual = trades["usual_sessions"].unique()
    held = "held for its picker's usual time"
    if len(usual) == 1:
        days = int(usual.item())
        held = (
            f"held for the usual {count(days, 'trading day')}"
            if days
            else "closed at the end of its first day"
        )
    picking = f"Had each trade been {held}, they would have made what is shown for picking."
    if "market" in parts:
        picking = (
            f"Had each trade been {held}, the market alone would have given the first part, "
            "and picking the second."
        )
    notes = [picking, "Exits are the gain or loss from closing them when they really were closed.", sizing]
    if unpriced := trades["usual_move"].null_count():
        notes.append(
            f"For {count(unpriced, 'trade')} without fitting daily prices, picking includes the exit."
        )
    return notes
