"""The test by money, which every rule must pass before it becomes an order, however it was found.

A rule passes if its calls' mean result differs clearly from that of comparable calls, and if what they made
in all has the sign that the order claims.
"""

import numpy as np
import polars as pl
from polars import col

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.domain.wording import count
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.search.cusum import doubt_of, has_stopped
from reflection_assets.findings.search.pool import Pool, pool_of
from reflection_assets.findings.search.rounds import STILL_STANDS_OUT, estimate_of, t_of
from reflection_assets.findings.tallies import main_unit, tallies_of
from reflection_assets.findings.targets import scaled_results, wins

CONFIRMED = 2.25  # the t that a rule's mean result needs
_LEANS_TO_STOPPED = 1  # a log likelihood ratio
_LARGEST_SWING = 10  # usual results, for a position without a price


class Evidence:
    """The calls that one search sees: those that had closed, and the overdue open ones that have a price.

    `calls` holds them as a frame. `results` and `wins` are two `Pool`s of them, with the same calls in the
    same order. The first tests their scaled results, and the second whether they won.
    """

    def __init__(self, facts: EntryFacts, snapshot: pl.DataFrame, moment: int) -> None:
        self.facts = facts
        self.moment = moment
        self.calls = snapshot.drop_nulls("result")
        self._unpriced = snapshot.filter(col("result").is_null())
        self.results = pool_of(self.calls, scaled_results(self.calls), facts)
        self.wins = self.results.judged_by(wins(self.calls))

    def judge_by_amounts(self) -> None:
        """Test each trade's P&L in the place of its return, for a record whose sizes are hindsight.

        A bot that averages down has its losses on large stakes, so its mean return flatters it.
        """
        usual_stake = col("stake").median().over("picker", "ticker")
        result = pl.when(col("stake").is_null()).then("result").otherwise(col("gain") / usual_stake)
        self.results = self.results.judged_by(scaled_results(self.calls.with_columns(result=result)))

    def t_of(self, rule: Rule, among: np.ndarray | None = None) -> float:
        """Return the t statistic of the rule's mean result, which is positive if it bears the rule out.

        `among` flags the calls of `results` that are to count.
        """
        return t_of(rule, self.pool_for(rule, among))

    def pool_for(self, rule: Rule, among: np.ndarray | None = None) -> Pool:
        """Return the pool of results to test a rule on. Only a rule about pickers is tested across them."""
        pool = self.results.across_pickers() if rule.compares_pickers else self.results
        return pool if among is None else pool.only(among)

    def calls_under(self, rule: Rule) -> np.ndarray:
        """Flag the calls of `results` for which the rule holds."""
        return self.results.under(rule)

    def follows_the_money(self, rule: Rule) -> bool:
        """Return whether calls to avoid lost in all and did worse, or the opposite for calls to favour."""
        calls = self._flagged(self.calls, rule).with_columns(is_since=False)
        return calls["is_under"].any() and tallies_of(rule, calls, [self.moment])["follows_the_money"].item()

    def has_stopped(self, rule: Rule, among: np.ndarray | None = None) -> bool:
        """Return whether the rule's latest calls no longer bear it out.

        A habit that showed in the wins is seen to end there sooner. Its results must then lean that way too.
        """
        by_results = self.pool_for(rule, among)
        if has_stopped(rule, by_results):
            return True
        by_wins = by_results.judged_by(self.wins.target)
        results_agree = doubt_of(rule, by_results) >= _LEANS_TO_STOPPED
        return results_agree and has_stopped(rule, by_wins) and t_of(rule, by_wins) > CONFIRMED

    def doubt_about(self, rule: Rule) -> str | None:
        """Return a reason if the open positions without a price could overturn the rule, or else None.

        Each is taken to have gone against the rule by a usual result, grown with the square root of its age.
        """
        unpriced = self._flagged(self._unpriced, rule).filter(col("is_under") | col("is_other"))
        if unpriced.is_empty():
            return None
        swing = unpriced["age_ratio"].sqrt().clip(upper_bound=_LARGEST_SWING).to_numpy()
        is_under = unpriced["is_under"].to_numpy()

        pool = self.pool_for(rule)
        share = self.calls_under(rule).sum() / rule.can_tell(self.facts)[pool.rows].sum()
        at_stake = pool.surprise.std() * (swing * np.where(is_under, 1 - share, share)).sum()
        estimate = estimate_of(rule, pool)
        still_stands_out = rule.sign * estimate.score - at_stake >= STILL_STANDS_OUT * estimate.error

        under = self._flagged(self.calls, rule).filter("is_under")
        gains = under.filter(unit=main_unit(under["unit"]))["gain"].to_numpy()
        keeps_its_sign = abs(gains.sum()) > np.sqrt((gains**2).mean()) * swing[is_under].sum()
        if still_stands_out and keeps_its_sign:
            return None
        return f"{count(len(unpriced), 'overdue open trade')} without a price could overturn it"

    def _flagged(self, calls: pl.DataFrame, rule: Rule) -> pl.DataFrame:
        """Add the rule's `flags` to some calls of the snapshot."""
        return calls.hstack(rule.flags(self.facts)[calls["place"]])
