"""A rule: one or two conditions on a call, and whether such calls do worse or better."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import polars as pl

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import AT_LEAST, AT_MOST, Feature, Origin, feature_named
from reflection_assets.calls.text_column import TextColumn
from reflection_assets.domain.terms import Side

BOTH_SIDES = 0


class Kind(StrEnum):
    AVOID = "avoid"
    FAVOUR = "favour"


@dataclass(frozen=True)
class Condition:
    feature: str
    operator: str
    value: float | str
    origin: Origin

    @property
    def is_threshold(self) -> bool:
        return self.operator in (AT_LEAST, AT_MOST)

    @property
    def subject(self) -> Feature:
        return feature_named(self.feature, self.origin)

    def numbers(self, facts: EntryFacts) -> np.ndarray:
        column = self.subject.of(facts)
        return column.numbers if isinstance(column, TextColumn) else column

    def holds(self, facts: EntryFacts) -> np.ndarray:
        """False where the value is missing."""
        if isinstance(self.value, str):
            return self.subject.cells(facts).has(self.value)
        return self.admits(self.numbers(facts))

    def admits(self, numbers: np.ndarray) -> np.ndarray:
        if self.operator == AT_LEAST:
            return numbers >= self.value
        return numbers <= self.value if self.operator == AT_MOST else numbers == self.value

    def is_told(self, facts: EntryFacts) -> np.ndarray:
        """Whether each call has a value at all."""
        return (
            self.subject.cells(facts).filled
            if isinstance(self.value, str)
            else ~np.isnan(self.numbers(facts))
        )


@dataclass(frozen=True)
class Rule:
    kind: Kind
    direction: int  # of the calls that it speaks of, or BOTH_SIDES
    conditions: tuple[Condition, ...]

    @property
    def sign(self) -> int:
        return -1 if self.kind == Kind.AVOID else 1

    @property
    def side(self) -> Side | None:
        return {1: Side.LONG, -1: Side.SHORT}.get(self.direction)

    @property
    def meaning(self) -> tuple[object, ...]:
        """What stays the same when a threshold moves."""
        conditions = {
            (one.feature, one.operator if one.is_threshold else one.value) for one in self.conditions
        }
        return self.kind, self.direction, frozenset(conditions)

    def opposite(self) -> "Rule":
        return replace(self, kind=Kind.FAVOUR if self.kind == Kind.AVOID else Kind.AVOID)

    def widens(self, other: "Rule") -> bool:
        """Return whether it says of both sides what the other says of one."""
        return other.direction != BOTH_SIDES and self.meaning == replace(other, direction=BOTH_SIDES).meaning

    @property
    def compares_pickers(self) -> bool:
        """Whether it only says who made the calls. That is no order: a picker cannot avoid being itself."""
        return all(condition.subject.names_picker for condition in self.conditions)

    def on_side(self, facts: EntryFacts) -> np.ndarray:
        return facts.direction == self.direction if self.direction else facts.direction != 0

    def holds(self, facts: EntryFacts) -> np.ndarray:
        return np.logical_and.reduce([self.on_side(facts), *(one.holds(facts) for one in self.conditions)])

    def can_tell(self, facts: EntryFacts) -> np.ndarray:
        """The calls of its side that have its numbers. A call without a tag simply lacks that tag."""
        told = [one.is_told(facts) for one in self.conditions if not isinstance(one.value, str)]
        return np.logical_and.reduce([self.on_side(facts), *told])

    def flags(self, facts: EntryFacts) -> pl.DataFrame:
        """Return, for each call, whether it `is_under` the rule, and whether it `is_other` than such a call.

        A call on the other side, or one that lacks a number which the rule needs, is neither.
        """
        holds = self.holds(facts)
        return pl.DataFrame({"is_under": holds, "is_other": self.can_tell(facts) & ~holds})

    def words(self, noun: str) -> str:
        """For example: long calls after a 5-session move of +6.0% or more."""
        conditions = " and ".join(one.subject.words(one.operator, one.value) for one in self.conditions)
        return f"{self.side or ''} {noun} {conditions}".strip()
