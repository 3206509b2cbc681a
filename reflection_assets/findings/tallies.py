"""A rule's *tallies*: its figures after each close, and whether they still agree with its order.

They count the calls under the rule, their wins and their cost, and compare them with the other calls. Gains
are only added up within one *unit*, which is a currency, `alpha` or `return`.
"""

from collections.abc import Mapping, Sequence

import polars as pl
from polars import col

from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sentences import is_money

_DECIMALS = 8
_COUNTS_FROM = 0.1  # the share of a rule's calls that gives another unit a say
_LIKE_FIGURE = 0.5  # and the share of their total that gives one to another currency

_UNDER, _CLOSED, _GAIN = col("is_under"), ~col("is_open"), col("gain")
_SIGN = col("sign")  # 1 for an outcome, and -1 for the entry that takes a mark out when its trade closes


def main_unit(units: pl.Series) -> str:
    """Return the commonest of these units. The first in the alphabet wins a tie."""
    return min(units.mode())


def tallies_of(rule: Rule, calls: pl.DataFrame, moments: Sequence[int]) -> pl.DataFrame:
    """Return a row for each of the ascending moments, with the tallies that `finding_events` describes.

    `calls` are outcomes with the rule's `flags`, and with `is_since` for those that were made under it after
    it was found. An open position counts at its mark until it closes. The column `follows_the_money` is true
    while the rule's calls have lost in all and done worse than the others, or the opposite for `favour`.
    """
    under = calls.select("unit", "known_at", _UNDER).filter(_UNDER)
    at_first = under.filter(col("known_at") <= moments[0])
    unit = main_unit((at_first if len(at_first) else under.head(1))["unit"])
    other_units = sorted(set(under["unit"].unique()) - {unit})

    in_unit = col("unit") == unit
    means = {  # each is of these calls, and of this value
        "result": (_UNDER, col("result")),
        "gain": (_UNDER & in_unit, _GAIN),
        "open_gain": (_UNDER & in_unit & ~_CLOSED, _GAIN),
        "win": (_UNDER & in_unit & (_GAIN > 0), _GAIN),
        "loss": (_UNDER & in_unit & (_GAIN < 0), _GAIN),
        "won": (_UNDER & _CLOSED, col("won")),
        "won_since": (col("is_since"), col("won")),
        "gain_since": (col("is_since") & in_unit, _GAIN),
    }
    for place, other_unit in enumerate(other_units):
        means[f"gain_{place}"] = (_UNDER & (col("unit") == other_unit), _GAIN)
    of_others = {
        "others_win_rate": (_CLOSED, col("won")),
        "others_mean_result": (pl.lit(True), col("result")),
        "others_mean_gain": (in_unit, _GAIN),
    }
    entries = _entries(calls, moments[-1])
    changes: dict[str, pl.Expr] = {}
    for name, (chosen, value) in means.items():
        changes |= {f"{name}_calls": chosen * _SIGN, f"{name}_total": chosen * _SIGN * value}
    running = entries.select("at", *(change.cum_sum().alias(name) for name, change in changes.items()))
    strata = ["direction"] if rule.compares_pickers else ["picker", "direction"]
    running = running.hstack(_means_of_others(entries, of_others, strata))
    sums = pl.DataFrame({"at": moments}, {"at": pl.Int64}).join_asof(running, on="at", check_sortedness=False)
    sums = sums.with_columns(col("^.*_calls$").fill_null(0), col("^.*_total$").fill_null(0).round(_DECIMALS))
    return sums.select(
        col(*of_others),
        calls="won_calls",
        wins="won_total",
        cost=0.0 - col("gain_total"),
        cost_unit=pl.lit(unit),
        counted="gain_calls",
        open_calls="open_gain_calls",
        open_cost=0.0 - col("open_gain_total"),
        mean_result=_mean("result"),
        mean_win=_mean("win"),
        mean_loss=-_mean("loss"),
        calls_since="won_since_calls",
        wins_since="won_since_total",
        counted_since="gain_since_calls",
        cost_since=0.0 - col("gain_since_total"),
        follows_the_money=_follows_the_money(rule, unit, other_units),
    )


def _entries(calls: pl.DataFrame, last_moment: int) -> pl.DataFrame:
    """Return the outcomes in the order in which they were known, as entries to add up by their time, `at`."""
    counted = calls.filter(_UNDER | col("is_other") | col("is_since"))
    reversals = counted.filter("is_open", col("closes_at") <= last_moment)
    entries = [counted.with_columns(at="known_at", sign=1), reversals.with_columns(at="closes_at", sign=-1)]
    return pl.concat(entries).sort("at", maintain_order=True)


def _means_of_others(
    entries: pl.DataFrame, means: Mapping[str, tuple[pl.Expr, pl.Expr]], strata: list[str]
) -> pl.DataFrame:
    """Return, after each entry, the means of the calls outside the rule, in the rule's mix of strata.

    A *stratum* is a group of calls that can fairly be compared, usually one picker's on one side. It weighs
    as much as it has calls under the rule, once it has others too. Each entry changes the term of its own
    stratum alone, so the running sum of those changes is the sum over all strata.

    `means` holds, by name, the calls that each mean is of and the value that it averages.
    """
    changes: dict[str, pl.Expr] = {}
    for name, (chosen, value) in means.items():
        other = (col("is_other") & chosen) * _SIGN
        changes[f"{name}_under"] = (_UNDER & chosen) * _SIGN
        changes[f"{name}_others"] = other
        changes[f"{name}_total"] = other * value
    in_stratum = col(*changes).cum_sum().over(strata)
    sums = entries.select(*strata, **changes).with_columns(in_stratum.name.suffix("_after"))

    def mean(name: str) -> pl.Expr:
        columns = [f"{name}_{part}" for part in ("under", "others", "total")]
        after = [col(f"{column}_after") for column in columns]
        before = [so_far - col(column) for so_far, column in zip(after, columns, strict=True)]
        (weight, weighted), (old_weight, old_weighted) = _stratum_terms(*after), _stratum_terms(*before)
        return _ratio((weighted - old_weighted).cum_sum(), (weight - old_weight).cum_sum())

    return sums.select(mean(name).alias(name) for name in means)


def _stratum_terms(under: pl.Expr, others: pl.Expr, others_total: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Return a stratum's weight, and that weight times the mean of its other calls."""
    weight = under * (others > 0)
    return weight, weight * others_total / others.clip(lower_bound=1)


def _follows_the_money(rule: Rule, unit: str, other_units: Sequence[str]) -> pl.Expr:
    """Return whether the rule's calls bear it out, in their main unit and in any other that has a say."""
    # Stakes differ, so the calls may do worse by the amount or by the percentage. One of the two must hold.
    by_amount = _mean("gain") - col("others_mean_gain")
    by_percentage = _mean("result") - col("others_mean_result")
    differs = (rule.sign * by_amount > 0) | (rule.sign * by_percentage > 0)
    follows = differs & (rule.sign * col("gain_total") > 0)
    for place, other_unit in enumerate(other_units):
        total = col(f"gain_{place}_total")
        has_a_say = col(f"gain_{place}_calls") >= _COUNTS_FROM * col("result_calls")
        if is_money(unit) and is_money(other_unit):  # with no rate between them, a like figure must suffice
            has_a_say |= total.abs() >= _LIKE_FIGURE * col("gain_total").abs()
        follows &= ~has_a_say | (rule.sign * total >= 0)
    return follows.fill_null(False)


def _mean(name: str) -> pl.Expr:
    """Return a mean from the running columns `<name>_total` and `<name>_calls`."""
    return _ratio(col(f"{name}_total"), col(f"{name}_calls"))


def _ratio(total: pl.Expr, calls: pl.Expr) -> pl.Expr:
    """Return a total over a number of calls, or null without any. Rounding hides a running sum's noise."""
    return pl.when(calls > 0).then(total / calls).round(_DECIMALS + 2)
