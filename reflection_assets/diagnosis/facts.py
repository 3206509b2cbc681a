"""The facts of a record's money. They are arithmetic, and claim nothing about the future."""

import math

import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_OPTION, IS_SCORED
from reflection_assets.diagnosis.point import Lacks, Point, ids_of
from reflection_assets.diagnosis.record import Record, total_of
from reflection_assets.domain.terms import ALPHA
from reflection_assets.domain.wording import count, long_date, size_in_percent

_FEW = 5  # the largest calls that `concentration` speaks of, and never more than one in ten
_UNEQUAL = 1.05  # a ratio that no longer rounds to 1.0
_NOTABLE_FEES = 0.05  # as a share of the gross result
_USUAL_COST = 0.001  # of the worth of each purchase and each sale, to show what unknown costs could do
_NOTABLE_USUAL_COST = 0.1  # as a share of the profit
_QUIET_DAYS = 31  # after so long without a trade, a record may simply not have been exported again
_NOTABLE_OVERRUN = 0.05  # as a share of all losses


def payoff(record: Record) -> Point:
    """Set the win rate against the one that breaks even: mean loss / (mean win + mean loss)."""
    gains = record.closed["gain"]
    wins, losses = gains.filter(gains > 0), gains.filter(gains <= 0)
    if wins.is_empty() or not losses.sum():
        raise Lacks("a win and a loss")
    win, loss = float(wins.sum()) / len(wins), -float(losses.sum()) / len(losses)
    rate, needed = len(wins) / len(gains), loss / (win + loss)
    digits = 0 if f"{rate:.0%}" != f"{needed:.0%}" else 1
    won = "beat the market" if record.unit == ALPHA else "won"
    headline = (
        f"The {record.count(len(gains))} {won} {rate:.{digits}%} of the time, "
        f"{'but' if rate < needed else 'and'} "
        f"need to win {needed:.{digits}%} to break even"
    )
    averages = {"loss": loss, "win": win}
    larger, smaller = sorted(averages, key=lambda name: -averages[name])
    times = averages[larger] / averages[smaller]
    how_large = f"{'only ' if rate < needed and larger == 'win' else ''}{times:,.1f} times"
    detail = (
        f"They need that rate because the average {larger}, {record.size_each(averages[larger])}, is "
        f"{how_large if times >= _UNEQUAL else 'about the same as'} the average {smaller}, "
        f"{record.size_each(averages[smaller])}."
    )
    net = total_of(record.closed)
    figures = {"win_rate": rate, "needed_win_rate": needed, "mean_win": win, "mean_loss": loss}
    return Point(headline, detail, True, len(gains), net, cost=-net if net < 0 else None, figures=figures)


def concentration(record: Record) -> Point:
    """Say what the few best calls made of a profit, or what the few worst lost of a loss."""
    calls = record.closed.select("decision_id", "gain")
    net, few = total_of(calls), max(1, min(_FEW, len(calls) // 10))
    if len(calls) <= few:
        raise Lacks("more than one closed call")
    best, worst = (
        calls.top_k(few, by=["gain", "decision_id"]),
        calls.bottom_k(few, by=["gain", "decision_id"]),
    )
    ends = {"best": best, "worst": worst}
    end, other_end = ("worst", "best") if net < 0 else ("best", "worst")
    amount = total_of(ends[end])

    def those(name: str) -> str:
        return f"{name} {record.noun}" if few == 1 else f"{few} {name} {record.noun}s"

    detail = (
        f"The other {len(calls) - few:,} {record.made(net - amount)}. "
        f"The {those(other_end)} {record.made(total_of(ends[other_end]))}."
    )
    figures = {name: total_of(some) for name, some in ends.items()} | {"others": net - amount}
    return Point(
        f"The {those(end)} {record.made(amount)}",
        detail,
        shown=abs(amount) >= abs(net) / 10,
        calls=few,
        amount=amount,
        figures=figures,
        decision_ids=ids_of(pl.concat([best, worst])),
    )


def drawdown(record: Record) -> Point:
    """Find the deepest fall of the running total from an earlier peak, and how long it lasted."""
    calls = record.closed.select("decision_id", "known_at", "closed_on", "date", "gain")
    closes = calls.group_by("known_at").agg(col("gain").sum(), col("closed_on").max()).sort("known_at")
    start = closes.head(1).with_columns(col("known_at") - 1, gain=0.0, closed_on=calls["date"].min())
    totals = pl.concat([start, closes]).with_columns(total=col("gain").cum_sum())
    totals = totals.with_columns(fall=col("total") - col("total").cum_max())
    bottom = totals.row(totals["fall"].arg_min(), named=True)
    if not bottom["fall"]:
        return Point("The running total never fell", calls=len(calls), amount=0.0)
    at_peaks = totals.filter(fall=0)
    peak = at_peaks.filter(col("known_at") < bottom["known_at"]).row(-1, named=True)
    recoveries = at_peaks.filter(col("known_at") > bottom["known_at"])["closed_on"]
    last_day = recoveries[0] if len(recoveries) else totals["closed_on"][-1]
    days = (last_day - peak["closed_on"]).days
    ending = f"The total was back at its peak on {long_date(last_day)}, after {count(days, 'day')}."
    if recoveries.is_empty():
        ending = f"By {long_date(last_day)}, {count(days, 'day')} after the peak, it had not been made up."
    during = calls.filter(col("known_at").is_between(peak["known_at"], bottom["known_at"], "right"))
    return Point(
        f"The deepest drawdown was {record.size(bottom['fall'])}",
        f"It ran from {long_date(peak['closed_on'])} to {long_date(bottom['closed_on'])}. {ending}",
        shown=True,
        calls=len(during),
        amount=bottom["fall"],
        figures={"days": days, "has_recovered": float(len(recoveries) > 0)},
        decision_ids=ids_of(during),
    )


def open_positions(record: Record) -> Point:
    """Say what the open trades stand at, at their last close, beside the closed total."""
    if "is_open" not in record.decisions.columns or not record.is_money:
        raise Lacks("trades with a size and real fills")
    positions = record.decisions.filter("is_open", unit=record.unit)
    if positions.is_empty():
        return Point("No trade is still open", amount=0.0)
    marked = positions.drop_nulls("gain")
    if marked.is_empty():
        headline = f"{count(len(positions), 'trade')} {'is' if len(positions) == 1 else 'are'} still open"
        detail = "There is no sound price to value them at, so they are in no total."
        return Point(headline, detail, True, len(positions), decision_ids=ids_of(positions))
    amount = total_of(marked)
    closed = total_of(record.decisions.filter(IS_SCORED, unit=record.unit))
    first, last = marked["marked_on"].sort().gather([0, -1])
    days = long_date(last) if first == last else f"{long_date(first)} to {long_date(last)}"
    detail = (
        f"The closed trades {record.made(closed)}, so open and closed together "
        f"{record.made(closed + amount)}. "
        f"Open trades are valued at their last known close ({days}), before fees."
    )
    if unpriced := len(positions) - len(marked):
        staked = record.size(total_of(positions, "stake") - total_of(marked, "stake"))
        detail += f" Another {unpriced:,}, opened for {staked}, cannot be valued for lack of a sound price."
    last_seen = record.decisions.select(pl.max_horizontal("date", "closed_on").max()).item()
    if (last - last_seen).days > _QUIET_DAYS:
        quiet_since = long_date(last_seen)
        detail += f" No trade was opened or closed after {quiet_since}, so these may have been closed since."
    return Point(
        f"{count(len(marked), 'open trade')} {'stands' if len(marked) == 1 else 'stand'} at a "
        f"{'loss' if amount < 0 else 'gain'} of {record.size(amount)}",
        detail,
        shown=True,
        calls=len(marked),
        amount=amount,
        cost=-amount if amount < 0 else None,
        figures={"closed": closed, "unpriced": unpriced},
        decision_ids=ids_of(positions),
    )


def costs(record: Record) -> Point:
    """Set the fees against the gross profit, and give the turnover and the cost that breaks even."""
    trades = record.trades
    fees = total_of(trades, "fees") if trades["fees"].count() else None
    gross = total_of(trades) + (fees or 0)
    # Both legs: a stake s whose price then moves by r is bought for s, and sold for s·(1 + r).
    growth = pl.when(IS_OPTION).then(col("result").clip(lower_bound=-1)).otherwise("raw_return")
    turnover = float(trades.select((col("stake") * (2 + growth)).sum()).item())
    capital = _most_at_work(trades)
    traded = f"Purchases and sales came to {record.size(turnover)}"
    sentences = [f"{traded}, which is {turnover / capital:,.0f} times the most that was invested at once."]
    if gross > 0:
        sentences.append(
            f"The profit is gone at a cost of {record.size_each(gross / len(trades))} a trade, which is "
            f"{size_in_percent(gross / turnover)} of each purchase and sale."
        )
    if fees is None:
        usual = _USUAL_COST * turnover
        share = f"{usual / gross:.0%} of the profit" if usual < gross else record.size(usual)
        headline = (
            f"No fees are known, but a cost of {_USUAL_COST:.1%} on each purchase and sale would take {share}"
        )
    elif fees < 0:
        headline = f"Rebates and interest brought in {record.size(fees)} more than the fees took"
    elif gross > fees:
        headline = f"Fees took {record.size(fees)}, which is {fees / gross:.0%} of the profit before them"
    else:
        headline = f"Fees took {record.size(fees)}, from trades that {record.made(gross)} before them"
    figures = {"fees": fees, "gross": gross, "turnover": turnover, "most_invested": capital}
    return Point(
        headline,
        " ".join(sentences),
        shown=fees is None or fees >= _NOTABLE_FEES * abs(gross),
        calls=len(trades),
        amount=fees and -fees,
        warns=fees is None and 0 < gross * _NOTABLE_USUAL_COST <= _USUAL_COST * turnover,
        cost=fees if fees and fees > 0 else None,
        figures=figures | {"break_even_cost": gross / len(trades) if gross > 0 else None},
    )


def stops_overrun(record: Record) -> Point:
    """Add up what the trades that closed beyond their stated stop lost beyond it."""
    trades = record.trades
    to_stop = col("stop") / col("entry") - 1
    # A stop that is in profit was moved there later. An option's direction is not that of its premium.
    with_stop = trades.filter(col("stop") > 0, IS_OPTION | (col("direction") * to_stop < 0))
    if with_stop.is_empty():
        raise Lacks("trades that state the stop that they began with")
    beyond = (col("price_move") + to_stop.abs()).round(10)
    overrun = with_stop.with_columns(overrun=beyond * col("stake")).filter(col("overrun") < 0)
    if overrun.is_empty():
        return Point(
            f"None of the {count(len(with_stop), 'trade')} with a stop lost more than it", amount=0.0
        )
    amount = total_of(overrun, "overrun")
    losses = -float(trades["gain"].clip(upper_bound=0).sum())
    return Point(
        f"{count(len(overrun), 'trade')} closed beyond the stop, which cost {record.size(amount)}",
        f"That is of {count(len(with_stop), 'trade')} with a stop, and counts only the loss beyond it. "
        "The cause may be a stop that was not kept, or a price that jumped over it.",
        shown=-amount >= _NOTABLE_OVERRUN * losses,
        calls=len(overrun),
        amount=amount,
        cost=-amount,
        decision_ids=ids_of(overrun, col("overrun")),
    )


def _most_at_work(trades: pl.DataFrame) -> float:
    """Return the largest sum of the stakes that were open at one time."""
    opens = trades.select(at="decided_at", change="stake")
    closes = trades.select(at=pl.max_horizontal("known_at", col("decided_at") + 1), change=-col("stake"))
    at_work = pl.concat([opens, closes]).sort("at", "change").select(col("change").cum_sum().max()).item()
    return at_work or math.inf
