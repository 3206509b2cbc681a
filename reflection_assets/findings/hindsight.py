"""Sets aside the columns that were filled in after the result, or that only tell the time."""

import math
import re

import numpy as np

from reflection_assets.config.settings import FindingSettings
from reflection_assets.findings.candidates import FEW_VALUES, candidates_of, numbers_of
from reflection_assets.findings.facts import Facts
from reflection_assets.findings.features import THESIS, Feature, Origin, column_name
from reflection_assets.findings.scan import FEWEST_CALLS, Pool
from reflection_assets.tabular.headers import exact_key

GIVES_AWAY = "it all but gives the outcome away"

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
_BOOKKEEPING = re.compile(r"\b(?:id|ids|uuid|cik|isin|cusip|timestamp|date|datetime|unnamed)\b")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])|(?<=[a-zA-Z])(?=\d)")

_EXPLAINS = 0.3  # of the variance of wins. A habit in 15% of calls that always loses explains half of this.
_PURITY = 0.12  # the rarer outcome's rate in a group, over that in the other calls
_TRACKS_RETURN = 0.4  # rank correlations
_TRACKS_HOLDING = 0.85
_TRACKS_DATE = 0.95
_BINS = 10
_WHO_CALLED = ("source", "account", "prompt_version", "rating")


class Hindsight:
    """`move` is each call's return in its direction, and `held` the time to its result."""

    def __init__(self, facts: Facts, move: np.ndarray, held: np.ndarray, settings: FindingSettings) -> None:
        self._facts = facts
        self._move = move
        self._held = held
        self._settings = settings
        self._ignored = set(map(_key, settings.ignore))
        self._trusted = set(map(_key, settings.trust))

    def why_aside(self, feature: Feature, pool: Pool) -> str | None:
        """The reason, if the feature must not be searched."""
        if _key(feature.name) in self._ignored:
            return "findings.ignore lists it"
        if self._is_trusted(feature) or feature.origin == Origin.THESIS:
            return None
        if is_named_for_hindsight(feature, self._settings):
            return "its name says that it is known only afterwards"
        if len(pool) < 2 * FEWEST_CALLS:
            return None
        numbers = numbers_of(feature, self._facts, pool.rows)
        if (
            numbers is not None
            and _BOOKKEEPING.search(_words(feature))
            and len(np.unique(numbers)) > FEW_VALUES
        ):
            return "it is an id or a date"
        if feature.origin == Origin.REFERENCE:
            return None
        if numbers is None:
            return self._by_its_tags(feature, pool)
        told = ~np.isnan(numbers)
        return (
            self._by_its_numbers(feature, numbers[told], pool.only(told))
            if told.sum() >= 2 * FEWEST_CALLS
            else None
        )

    def gives_away(self, features: list[Feature], holds: np.ndarray, pool: Pool) -> list[Feature]:
        """Those of a found rule's features that are to blame, if its calls nearly all ended the same way."""
        suspects = [one for one in features if not self._is_trusted(one) and one.origin != Origin.REFERENCE]
        return suspects if _is_pure(holds[None], pool) else []

    def _is_trusted(self, feature: Feature) -> bool:
        is_measured = feature.origin in (Origin.BEHAVIOUR, Origin.MARKET)
        is_the_call = feature.origin == Origin.STATED and feature.name in _WHO_CALLED
        return is_measured or is_the_call or _key(feature.name) in self._trusted

    def _by_its_tags(self, feature: Feature, pool: Pool) -> str | None:
        tagged = candidates_of(feature, self._facts, pool.rows, ()).holds
        codes = feature.cells(self._facts).codes[pool.rows]
        return GIVES_AWAY if _explains(codes, pool) or _is_pure(tagged, pool) else None

    def _by_its_numbers(self, feature: Feature, numbers: np.ndarray, pool: Pool) -> str | None:
        values, codes = np.unique(numbers, return_inverse=True)
        ranks = _ranks(numbers)
        if len(values) > FEW_VALUES:
            codes = (ranks * _BINS).astype(int)
        if _explains(codes, pool):
            return GIVES_AWAY
        if feature.origin != Origin.OWN:  # a size or a level is part of the call
            return None
        if _is_pure(codes == np.unique(codes)[:, None], pool):
            return GIVES_AWAY
        if len(values) <= 2:
            return None
        move = self._move[pool.rows]
        doubt = 0.5 / math.sqrt(len(pool))
        if (
            max(_correlation(ranks, move), _correlation(ranks, move * pool.direction))
            >= _TRACKS_RETURN - doubt
        ):
            return GIVES_AWAY
        if _correlation(ranks, self._held[pool.rows]) >= _TRACKS_HOLDING:
            return "it follows the holding time, which is known only afterwards"
        follows_date = _correlation(ranks, self._facts.decided_at[pool.rows]) >= _TRACKS_DATE
        return "it only follows the date" if follows_date and len(values) > FEW_VALUES else None


def is_named_for_hindsight(feature: Feature, settings: FindingSettings) -> bool:
    if feature.origin != Origin.OWN or _key(feature.name) in map(_key, settings.trust):
        return False
    words = _words(feature)
    names_a_result = _AFTERWARDS.search(words) and not _BEFOREHAND.search(words)
    return bool(names_a_result or _LOOKS_BACK.search(words))


def _words(feature: Feature) -> str:
    return " ".join(_WORD_BREAK.sub(" ", column_name(feature.name)).lower().split())


def _explains(codes: np.ndarray, pool: Pool) -> bool:
    """Whether knowing a call's group and side takes much of the doubt out of its result."""
    _, groups = np.unique(codes * 2 + pool.side, return_inverse=True)
    calls = np.bincount(groups)
    surprise = np.bincount(groups, pool.surprise)
    variance = pool.surprise.var()
    by_chance = np.bincount(groups, pool.surprise**2)
    explained = ((surprise**2 - by_chance) / calls)[calls >= 5].sum()
    return bool(variance and explained / (variance * len(pool)) >= _EXPLAINS - 1 / math.sqrt(len(pool)))


def _is_pure(groups: np.ndarray, pool: Pool) -> bool:
    """Whether the calls of some group nearly all won, or nearly all lost, beyond luck."""
    calls = groups.sum(axis=1)
    for outcome in (pool.won == 1, pool.won == 0):
        exceptions = (groups & outcome).sum(axis=1)
        expected = calls * (outcome.sum() - exceptions) / np.maximum(len(pool) - calls, 1)
        if ((exceptions <= _PURITY * expected) & (expected >= 8) & (calls <= len(pool) - FEWEST_CALLS)).any():
            return True
    return False


def _ranks(numbers: np.ndarray) -> np.ndarray:
    """Between 0 and 1. Equal numbers share one."""
    _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places] / len(numbers)


def _correlation(ranks: np.ndarray, numbers: np.ndarray) -> float:
    first, second = ranks - ranks.mean(), _ranks(numbers) - 0.5
    scale = math.sqrt((first @ first) * (second @ second))
    return abs(first @ second) / scale if scale > 1e-9 else 0.0


def _key(name: str) -> str:
    key = exact_key(column_name(name))
    return THESIS.name if key in ("text", "thesisbasis") else key
