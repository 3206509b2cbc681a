"""What one search leaves behind: the findings that stand after it, and those that were retired."""

from dataclasses import dataclass, field

from reflection_assets.findings.rules import Rule

STOPPED = "later calls stopped bearing it out"
LAPSED = "it no longer stands out from chance"
SET_ASIDE = "its column was set aside"
AGAINST_THE_MONEY = "what its calls made in all no longer bears it out"


@dataclass(frozen=True)
class TrackedFinding:
    """A finding, without its tallies. Times are in seconds."""

    finding_id: str
    rule: Rule
    p_value: float
    found_at: int
    retired_at: int | None = None
    retired_because: str | None = None


@dataclass(frozen=True)
class SearchResult:
    """The outcome of searching the calls that were known at one moment."""

    known_at: int
    calls: int
    digest: str  # of all that it saw
    rules_tested: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)  # the reason, by column
    followed: list[TrackedFinding] = field(default_factory=list)  # all that were ever found
    withheld: list[str] = field(
        default_factory=list
    )  # a sentence for each rule that open trades leave in doubt
