"""Sets aside the columns that were filled in after the result, or that only tell the time.

Such *hindsight*, like a grade that is given after the exit, would explain everything and warn of nothing. A
column gives itself away by its name, or by how closely it goes with the outcome. To *set it aside* is to
leave it out of the search.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
from polars import col

from reflection_assets.calls.behaviour import BET
from reflection_assets.calls.features import THESIS, Feature, Origin, column_name
from reflection_assets.config.settings import FindingSettings
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.search.candidates import FEW_VALUES, candidates_of, numbers_of
from reflection_assets.findings.search.evidence import Evidence
from reflection_assets.findings.search.pool import FEWEST_CALLS, Pool, centred
from reflection_assets.findings.targets import Target
from reflection_assets.tabular.headers import exact_key

GIVES_AWAY = "it all but gives the outcome away"
FOLLOWS_SIZE = "it depends on the size, which grew after the entry"

_AFTERWARDS = re.compile(
    r"\b(?:pnl|p ?l|p n l|profits?|loss(?:es)?|gains?|returns?|ret|roi|alpha|results?|outcomes?|wins?|won"
    r"|winner|exits?|exited|closed?|closing|sold|duration|held|hold(?:ing)? (?:time|days|period)"
    r"|(?:days|bars|time) in trade|grade|graded|r multiple|mae|mfe|drawdown|actual|(?:un)?reali[sz]ed"
    r"|correct|status|review|mistakes?|lessons?|(?:min|max) rate|funding fees?|future|forward|fwd)\b"
    r"|^r$|盈亏|盈利|亏损|收益|结果|平仓|持仓时间|复盘"
)
_BEFOREHAND = re.compile(
    r"\b(?:prior|prev|previous|past|last|after|pre|expected|planned|predicted|setup|entry)\b"
)
# "After a loss" is about the call before. These are about the call itself, whatever else the name says.
_LOOKS_BACK = re.compile(
    r"\b(?:after|post) ?(?:the )?(?:trade|exit|close|closing|fact)\b|\bafter$"
    r"|\b(?:afterwards?|hindsight|retrospect(?:ive)?|post ?mortem)\b"
)
_BOOKKEEPING = re.compile(r"\b(?:id|ids|uuid|cik|isin|cusip|timestamp|date|datetime|founded|unnamed)\b")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])|(?<=[a-zA-Z])(?=\d)")

_EXPLAINS = 0.3  # of the variance of wins. A habit in 15% of calls that always loses explains half of this.
_PURITY = 0.12  # the rarer outcome's rate in a group, over that in the other calls
_OFFSET = 0.25  # the most that such a group's exceptions may undo of its other results
_TRACKS_RETURN = 0.4  # rank correlations
_TRACKS_HOLDING = 0.85
_TRACKS_DATE = 0.95
_TRACKS_SIZE = 0.8
_BINS = 10
_WHO_CALLED = ("source", "account", "prompt_version", "rating")
_SIZES = ("size", "position_value")
# A position that was added to has a final size and a mean entry price. These features are made from them.
_FROM_SIZE_OR_ENTRY = (*_SIZES, "size_after_loss", "position_added_to", "stop_distance", "target_distance")


class Hindsight:
    """Judges each feature on the calls of one search.

    `reasons` says why each feature was set aside, by its origin and name.
    """

    def __init__(self, evidence: Evidence, features: Sequence[Feature], settings: FindingSettings) -> None:
        self._facts = evidence.facts
        self._features = features
        self._pool = evidence.wins
        self._results = evidence.results.target
        self._move = Target.of(evidence.calls, col("result")).values
        self._held = Target.of(evidence.calls, col("known_at") - col("decided_at")).values
        self._settings = settings
        self._ignored = set(map(_key, settings.ignore))
        self._trusted = set(map(_key, settings.trust))
        judged = {(one.origin, one.name): self._why_aside(one) for one in features}
        self.reasons = {key: reason for key, reason in judged.items() if reason}
        self._set_aside_what_follows_size()

    @property
    def covers_size(self) -> bool:
        """Whether sizes give the outcome away, as the final size of a bot that averages down does."""
        return any(self.reasons.get((Origin.STATED, name)) == GIVES_AWAY for name in _SIZES)

    def searchable(self) -> list[Feature]:
        """Return the features that have not been set aside."""
        return [one for one in self._features if (one.origin, one.name) not in self.reasons]

    def set_aside_giveaways(self, rules: Sequence[Rule]) -> bool:
        """Set aside the features of each rule whose calls nearly all ended alike. Return whether any was."""
        known = len(self.reasons)
        for rule in rules:
            if not self._is_pure(self._pool.under(rule)[None], self._pool):
                continue
            for feature in (condition.subject for condition in rule.conditions):
                if not self._is_trusted(feature) and feature.origin != Origin.REFERENCE:
                    self.reasons[feature.origin, feature.name] = GIVES_AWAY
        self._set_aside_what_follows_size()
        return len(self.reasons) > known

    def _set_aside_what_follows_size(self) -> None:
        """If sizes give the outcome away, set aside the features that are made from them or go with them."""
        if not self.covers_size:
            return
        rows = self._pool.rows
        sizes = [self._facts.number("size")[rows], self._facts.calls.select(BET).to_series().to_numpy()[rows]]
        for feature in self.searchable():
            if _key(feature.name) in self._trusted:
                continue
            numbers = numbers_of(feature, self._facts, rows) if feature.origin == Origin.OWN else None
            tracks_size = numbers is not None and any(_tracks(numbers, size) for size in sizes)
            if tracks_size or (feature.origin != Origin.OWN and feature.name in _FROM_SIZE_OR_ENTRY):
                self.reasons[feature.origin, feature.name] = FOLLOWS_SIZE

    def _why_aside(self, feature: Feature) -> str | None:
        """Return the reason, if the feature must not be searched."""
        if _key(feature.name) in self._ignored:
            return "findings.ignore lists it"
        if self._is_trusted(feature) or feature.origin == Origin.THESIS:
            return None
        if is_named_for_hindsight(feature, self._settings):
            return "its name says that it is known only afterwards"
        if len(self._pool) < 2 * FEWEST_CALLS:
            return None
        numbers = numbers_of(feature, self._facts, self._pool.rows)
        if is_named_for_bookkeeping(feature) and numbers is not None and len(np.unique(numbers)) > FEW_VALUES:
            return "it is an id or a date"
        if feature.origin == Origin.REFERENCE:
            return None
        return self._by_its_tags(feature) if numbers is None else self._by_its_numbers(feature, numbers)

    def _is_trusted(self, feature: Feature) -> bool:
        """Return whether a feature is surely known beforehand, or the settings say that it is."""
        is_measured = feature.origin in (Origin.BEHAVIOUR, Origin.MARKET)
        is_the_call = feature.origin == Origin.STATED and feature.name in _WHO_CALLED
        return is_measured or is_the_call or _key(feature.name) in self._trusted

    def _by_its_tags(self, feature: Feature) -> str | None:
        """Return the reason to set a column of text aside, if its values give the outcome away."""
        tagged = candidates_of(feature, self._facts, self._pool.rows, ()).holds
        codes = feature.cells(self._facts).codes[self._pool.rows]
        return GIVES_AWAY if self._explains(codes, self._pool) or self._is_pure(tagged, self._pool) else None

    def _by_its_numbers(self, feature: Feature, numbers: np.ndarray) -> str | None:
        """Return the reason to set numbers aside, if they follow the outcome, the time held or the date."""
        told = ~np.isnan(numbers)
        if told.sum() < 2 * FEWEST_CALLS:
            return None
        numbers, pool = numbers[told], self._pool.only(told)
        values, codes = np.unique(numbers, return_inverse=True)
        ranks = _ranks(numbers)
        if len(values) > FEW_VALUES:
            codes = (ranks * _BINS).astype(int)
        if self._explains(codes, pool) or self._is_pure(codes == np.unique(codes)[:, None], pool):
            return GIVES_AWAY
        # A size or a level may well go with the return or the holding time.
        if feature.origin != Origin.OWN or len(values) <= 2:
            return None
        move = self._move[pool.rows]
        with_return = max(_correlation(ranks, move), _correlation(ranks, move * pool.direction))
        if with_return >= _TRACKS_RETURN - 0.5 / math.sqrt(len(pool)):  # less half a standard error
            return GIVES_AWAY
        if _correlation(ranks, self._held[pool.rows]) >= _TRACKS_HOLDING:
            return "it follows the holding time, which is known only afterwards"
        follows_date = _correlation(ranks, self._facts.decided_at[pool.rows]) >= _TRACKS_DATE
        return "it only follows the date" if follows_date and len(values) > FEW_VALUES else None

    def _explains(self, codes: np.ndarray, pool: Pool) -> bool:
        """Return whether knowing a call's group takes much of the doubt out of its outcome.

        The groups that win more must also make more. Fair bets with near and far targets win at very
        different rates, and give nothing away.

        `codes` numbers each call's group.
        """
        _, groups = np.unique(codes * 2 + pool.side, return_inverse=True)
        wins = centred(pool.values, pool.stratum)
        results = centred(self._results.values[pool.rows], pool.stratum)
        needed = _EXPLAINS - 1 / math.sqrt(len(pool))
        explains_wins = _share_between(groups, wins, wins) >= needed
        return explains_wins and _share_between(groups, wins, results) >= needed / 2

    def _is_pure(self, groups: np.ndarray, pool: Pool) -> bool:
        """Return whether the calls of some group nearly all won, or nearly all lost, beyond luck.

        The exceptions must be small too. A setup whose rare losses undo its many wins is no hindsight.

        `groups` is of shape (groups, calls), and flags each group's calls.
        """
        calls = groups.sum(axis=1)
        sizes = np.abs(self._results.values[pool.rows])
        for is_exception in (pool.values == 1, pool.values == 0):
            exceptions = (groups & is_exception).sum(axis=1)
            expected = calls * (is_exception.sum() - exceptions) / np.maximum(len(pool) - calls, 1)
            is_rare = (exceptions <= _PURITY * expected) & (expected >= 8)
            for group in groups[is_rare & (calls <= len(pool) - FEWEST_CALLS)]:
                if sizes[group & is_exception].sum() <= _OFFSET * sizes[group & ~is_exception].sum():
                    return True
        return False


def is_named_for_hindsight(feature: Feature, settings: FindingSettings) -> bool:
    """Return whether the name of a user's column says that it is known only afterwards, as "P&L" does."""
    if feature.origin != Origin.OWN or _key(feature.name) in map(_key, settings.trust):
        return False
    words = _words(feature)
    names_a_result = _AFTERWARDS.search(words) and not _BEFOREHAND.search(words)
    return bool(names_a_result or _LOOKS_BACK.search(words))


def is_named_for_bookkeeping(feature: Feature) -> bool:
    """Return whether a column's name says that it holds ids or dates."""
    return bool(_BOOKKEEPING.search(_words(feature)))


def _words(feature: Feature) -> str:
    """Return a feature's name as words in lower case, so that "exitReason" becomes "exit reason"."""
    return " ".join(_WORD_BREAK.sub(" ", column_name(feature.name)).lower().split())


def _share_between(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Return the share of the covariance of two centred series that lies between groups, beyond chance."""
    calls = np.bincount(groups)
    by_chance = np.bincount(groups, first * second)
    between = (np.bincount(groups, first) * np.bincount(groups, second) - by_chance) / calls
    return float(between[calls >= 5].sum() / by_chance.sum()) if by_chance.sum() > 1e-9 else 0.0


def _tracks(numbers: np.ndarray, sizes: np.ndarray) -> bool:
    """Return whether some numbers rise or fall closely with the sizes, among the calls that have both."""
    told = ~np.isnan(numbers) & ~np.isnan(sizes)
    return bool(told.any()) and _correlation(_ranks(numbers[told]), sizes[told]) >= _TRACKS_SIZE


def _ranks(numbers: np.ndarray) -> np.ndarray:
    """Return each number's rank, between 0 and 1. Equal numbers share one."""
    _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places] / len(numbers)


def _correlation(ranks: np.ndarray, numbers: np.ndarray) -> float:
    """Return the size of the rank correlation between some `_ranks` and other numbers, from 0 to 1."""
    first, second = ranks - ranks.mean(), _ranks(numbers) - 0.5
    scale = math.sqrt((first @ first) * (second @ second))
    return abs(first @ second) / scale if scale > 1e-9 else 0.0


def _key(name: str) -> str:
    """Return the key by which a name in `findings.ignore` or `findings.trust` is matched to a feature."""
    key = exact_key(column_name(name))
    return THESIS.name if key in ("text", "thesisbasis") else key
