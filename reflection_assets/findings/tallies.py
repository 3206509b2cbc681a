"""A rule's figures after each close, and whether they still agree with the order that it gives."""

from typing import Any

import numpy as np
import pandas as pd

from reflection_assets.calls.results import main_unit
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sentences import is_money

_DECIMALS = 8
_COUNTS_FROM = 0.1  # the share of a rule's calls that gives another unit a say
_LIKE_FIGURE = 0.5  # and the share of their total that gives one to another currency


def tallies_of(rule: Rule, calls: pd.DataFrame, moments: np.ndarray) -> pd.DataFrame:
    """Return a row for each of the ascending moments, with the columns of `finding_events` but those "since".

    `calls` are those of a `Sample.snapshot` that the rule can tell apart, with `is_under` for its own. Its
    open positions count at their marks until they close. The last column, `follows_the_money`, is true
    while the rule's calls have lost in all and done worse than the others, or the opposite for `favour`.
    """
    book = _Book(calls, moments)
    under, closed = book["is_under"], ~book["is_open"]
    units = calls.loc[calls["is_under"], "unit"]
    known_units = units[calls.loc[calls["is_under"], "known_at"].to_numpy() <= moments[0]]
    unit = main_unit(known_units if len(known_units) else units[:1])
    in_unit = book.is_in(unit)
    gain, won = book["gain"], book["won"]
    wins, losses = under & in_unit & (gain > 0), under & in_unit & (gain < 0)
    tallies: dict[str, Any] = {
        "calls": book.count(under & closed),
        "wins": book.count(under & closed & won),
        "others_win_rate": book.mean_of_others(closed, won),
        "cost": -book.total(under & in_unit, gain),
        "cost_unit": unit,
        "counted": book.count(under & in_unit),
        "open_calls": book.count(under & in_unit & ~closed),
        "open_cost": -book.total(under & in_unit & ~closed, gain),
        "mean_result": book.mean(under, book["result"]),
        "others_mean_result": book.mean_of_others(np.ones_like(under), book["result"]),
        "others_mean_gain": book.mean_of_others(in_unit, gain),
        "mean_win": book.mean(wins, gain),
        "mean_loss": -book.mean(losses, gain),
    }
    # Stakes differ, so the calls may do worse by the amount or by the percentage. One of the two must hold.
    by_amount = book.mean(under & in_unit, gain) - tallies["others_mean_gain"]
    by_percentage = tallies["mean_result"] - tallies["others_mean_result"]
    follows = (rule.sign * by_amount > 0) | (rule.sign * by_percentage > 0)
    follows &= rule.sign * tallies["cost"] < 0
    for other_unit in set(units.unique()) - {unit}:
        of_unit = under & book.is_in(other_unit)
        total = book.total(of_unit, gain)
        has_a_say = book.count(of_unit) >= _COUNTS_FROM * book.count(under)
        if is_money(unit) and is_money(other_unit):  # with no rate between them, a like figure must suffice
            has_a_say |= np.abs(total) >= _LIKE_FIGURE * np.abs(tallies["cost"])
        follows &= ~has_a_say | (rule.sign * total >= 0)
    return pd.DataFrame(tallies | {"follows_the_money": follows})


class _Book:
    """Running sums over calls in the order of their results. A mark is taken out when its trade closes."""

    def __init__(self, calls: pd.DataFrame, moments: np.ndarray) -> None:
        closes_at = calls["closes_at"].to_numpy()
        reversed_rows = np.flatnonzero(calls["is_open"].to_numpy() & (closes_at <= moments[-1]))
        booked_at = np.append(calls["known_at"].to_numpy(), closes_at[reversed_rows])
        order = np.argsort(booked_at, kind="stable")
        self._calls = calls
        self._rows = np.append(np.arange(len(calls)), reversed_rows)[order]
        self._sign = np.where(order < len(calls), 1, -1)
        self._entries_by = booked_at[order].searchsorted(moments, "right")

    def __getitem__(self, column: str) -> np.ndarray:
        return self._calls[column].to_numpy()[self._rows]

    def is_in(self, unit: str) -> np.ndarray:
        return (self._calls["unit"] == unit).to_numpy()[self._rows]

    def count(self, chosen: np.ndarray) -> np.ndarray:
        return self._running(chosen * self._sign)

    def total(self, chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.round(self._running(chosen * self._sign * values), _DECIMALS) + 0.0

    def mean(self, chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        return _ratio(self.total(chosen, values), self.count(chosen))

    def mean_of_others(self, chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the mean of the chosen calls outside the rule, in the rule's mix of pickers and sides."""
        under = chosen & self["is_under"]
        others = chosen & ~under
        strata = self["stratum"]
        entries = np.column_stack([under, others, others * values]) * self._sign[:, None]
        after = pd.DataFrame(entries).groupby(strata, sort=False).cumsum().to_numpy()

        def terms(sums: np.ndarray) -> np.ndarray:
            """A stratum weighs as much as it has calls under the rule, once it has others too."""
            under_calls, other_calls, other_total = sums.T
            weight = under_calls * (other_calls > 0)
            return np.array([weight * other_total / np.maximum(other_calls, 1), weight])

        weighted_change, weight_change = terms(after) - terms(after - entries)
        return _ratio(self._running(weighted_change), self._running(weight_change))

    def _running(self, changes: np.ndarray) -> np.ndarray:
        return np.append(0, changes.cumsum())[self._entries_by]


def _ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.round(totals / np.where(counts > 0, counts, np.nan), _DECIMALS + 2)


def comparable_calls(
    rule: Rule, calls: pd.DataFrame, holds: np.ndarray, can_tell: np.ndarray
) -> pd.DataFrame:
    """Return the calls that the rule can tell apart, with the `is_under` and `stratum` that tallies need."""
    picker = 0 if rule.compares_pickers else pd.factorize(calls["picker"])[0]
    return calls.assign(is_under=holds, stratum=2 * picker + (calls["direction"] > 0))[can_tell]
