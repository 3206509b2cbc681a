"""A rule: one or two conditions on a call, and whether such calls do worse or better.

Rules are tested on `EntryFacts`, which hold what was known of some calls when they were made. Every array
here has one item for each of those calls. A call is *under* a rule if the rule holds for it.
"""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import polars as pl

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import AT_LEAST, AT_MOST, EQUALS, Feature, Origin, feature_named
from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.terms import Side

BOTH_SIDES = 0
COMPARISONS = {AT_LEAST: np.greater_equal, AT_MOST: np.less_equal, EQUALS: np.equal}


class Kind(StrEnum):
    """The order that a rule gives."""

    AVOID = "avoid"
    FAVOUR = "favour"


@dataclass(frozen=True)
class Condition:
    """A test of one feature of a call, such as `rsi >= 70` or `mood = revenge`.

    `feature` and `origin` name the `Feature`. A `value` that is text is a tag or a phrase.
    """

    feature: str
    operator: str
    value: float | str
    origin: Origin

    @property
    def is_threshold(self) -> bool:
        """Whether it is a lower or an upper bound on a number."""
        return self.operator in (AT_LEAST, AT_MOST)

    @property
    def subject(self) -> Feature:
        """The feature that it tests."""
        return feature_named(self.feature, self.origin)

    def numbers(self, facts: EntryFacts) -> np.ndarray:
        """Return each call's value of the feature as a number, or NaN."""
        column = self.subject.of(facts)
        return column.numbers if isinstance(column, TextColumn) else column

    def holds(self, facts: EntryFacts) -> np.ndarray:
        """Flag the calls that meet the condition. One whose value is missing does not."""
        if isinstance(self.value, str):
            return self.subject.cells(facts).has(self.value)
        return self.admits(self.numbers(facts))

    def admits(self, numbers: np.ndarray) -> np.ndarray:
        """Flag the numbers that meet the condition, whose own value must be a number too."""
        return COMPARISONS[self.operator](numbers, self.value)

    def is_told(self, facts: EntryFacts) -> np.ndarray:
        """Flag the calls that have a value for the feature at all."""
        if isinstance(self.value, str):
            return self.subject.cells(facts).filled
        return ~np.isnan(self.numbers(facts))


@dataclass(frozen=True)
class Rule:
    """The order to avoid or to favour the calls, of one side or of both, that meet all of its conditions."""

    kind: Kind
    direction: int  # of the calls that it speaks of, or BOTH_SIDES
    conditions: tuple[Condition, ...]

    @property
    def sign(self) -> int:
        """The way in which its calls should differ from others: -1 to avoid, and 1 to favour."""
        return -1 if self.kind == Kind.AVOID else 1

    @property
    def side(self) -> Side | None:
        """The side that it speaks of, or None for both."""
        return {1: Side.LONG, -1: Side.SHORT}.get(self.direction)

    @property
    def meaning(self) -> tuple[object, ...]:
        """A key that two rules share if they differ only in the values of their thresholds."""
        gist = ((one.feature, one.operator if one.is_threshold else one.value) for one in self.conditions)
        return self.kind, self.direction, frozenset(gist)

    def opposite(self) -> "Rule":
        """Return the rule that gives the other order on the same calls."""
        return replace(self, kind=Kind.FAVOUR if self.kind == Kind.AVOID else Kind.AVOID)

    def widens(self, other: "Rule") -> bool:
        """Return whether it says of both sides what the other says of one."""
        return other.direction != BOTH_SIDES and self.meaning == replace(other, direction=BOTH_SIDES).meaning

    @property
    def compares_pickers(self) -> bool:
        """Whether it only says who made the calls. That is no order: a picker cannot avoid being itself."""
        return all(condition.subject.names_picker for condition in self.conditions)

    def on_side(self, facts: EntryFacts) -> np.ndarray:
        """Flag the calls on the side that the rule speaks of. A Hold is on neither side."""
        return facts.direction == self.direction if self.direction else facts.direction != 0

    def holds(self, facts: EntryFacts) -> np.ndarray:
        """Flag the calls that are on the rule's side and meet all of its conditions."""
        return np.logical_and.reduce([self.on_side(facts), *(one.holds(facts) for one in self.conditions)])

    def can_tell(self, facts: EntryFacts) -> np.ndarray:
        """Flag the calls that the rule can be tested on: those of its side that have the numbers it needs.

        A call without a tag counts, as it simply lacks that tag.
        """
        told = [one.is_told(facts) for one in self.conditions if not isinstance(one.value, str)]
        return np.logical_and.reduce([self.on_side(facts), *told])

    def flags(self, facts: EntryFacts) -> pl.DataFrame:
        """Return, for each call, whether it `is_under` the rule, and whether it `is_other` than such a call.

        A call on the other side, or one that lacks a number which the rule needs, is neither.
        """
        holds = self.holds(facts)
        return pl.DataFrame({"is_under": holds, "is_other": self.can_tell(facts) & ~holds})

    def words(self, noun: str) -> str:
        """Describe the rule's calls, as in "long calls after a 5-session move of +6% or more"."""
        conditions = " and ".join(one.subject.words(one.operator, one.value) for one in self.conditions)
        return f"{self.side or ''} {noun} {conditions}".strip()
