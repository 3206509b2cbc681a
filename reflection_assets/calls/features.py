"""The *features*: all that was known of a call when it was made, and that a finding may speak of.

A feature knows how to read its value for many calls, and how to word a condition on it. To add one, add a
line to FEATURES.
"""

import calendar
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from reflection_assets.calls.behaviour import PEAK_OF_TRADES, Behaviour
from reflection_assets.calls.entry_facts import EntryFacts, FeatureValues, Measure
from reflection_assets.calls.reference import SESSIONS_BEFORE_EARNINGS
from reflection_assets.calls.text_column import TextColumn, one_line
from reflection_assets.calls.themes import Theses
from reflection_assets.domain.terms import Regime
from reflection_assets.domain.wording import count
from reflection_assets.outcomes.contexts.thesis_basis import thesis_bases
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.tabular.headers import exact_key

AT_LEAST = ">="
AT_MOST = "<="
EQUALS = "="
HAS = "has"  # in a list of tags
MENTIONS = "mentions"

_OWN_PREFIX = "fields."  # before a column of the user's that is named like one of ours


class Origin(StrEnum):
    """Where a feature's values come from."""

    OWN = "own"  # a column of the user's own, such as a mood
    STATED = "stated"  # a standard field of the decision, such as its size
    REFERENCE = "reference"  # one of the reference files
    BEHAVIOUR = "behaviour"  # the call's timing, and the calls before it
    MARKET = "market"  # the prices up to the decision
    THESIS = "thesis"  # the words of the thesis


def _plain(number: float) -> str:
    """Show a threshold with all of its digits, so that it means what it tests."""
    return f"{Decimal(repr(float(number))).normalize():,f}"


@dataclass(frozen=True)
class Feature:
    """One thing that is known of a call when it is made, such as a tag, the RSI or a losing streak."""

    name: str
    origin: Origin
    read: Callable[[EntryFacts], FeatureValues]  # gives each call's number, or its text
    phrase: str  # follows "calls", with {} for the value
    show: Callable[[float], str] = _plain  # words a number
    special: dict[object, str] | None = None  # phrases for single tags, or for an operator with a number
    operators: tuple[str, ...] = (AT_LEAST, AT_MOST, EQUALS)  # that make sense for its numbers
    needs: str | None = None  # what a check must be given to test it
    units: tuple[int, ...] = (1,)  # in which a threshold may be a round number, the largest first

    @property
    def names_picker(self) -> bool:
        """Whether it only says who made the call."""
        return self.origin == Origin.STATED and self.name in ("source", "account")

    def of(self, facts: EntryFacts) -> FeatureValues:
        """Return the feature's value for each of these calls. It is read only once for them."""
        return facts.kept((self.origin, self.name), self.read)

    def cells(self, facts: EntryFacts) -> TextColumn:
        """Return the values of a feature that is known to be text."""
        column = self.of(facts)
        assert isinstance(column, TextColumn)
        return column

    def words(self, operator: str, value: float | str) -> str:
        """Word a condition on the feature so that it follows "calls", as in "at an RSI of 70 or more"."""
        key = value if isinstance(value, str) else (operator, value)
        if self.special and key in self.special:
            return self.special[key]
        if isinstance(value, str):
            return self.phrase.replace("{}", value)
        bound = {AT_LEAST: " or more", AT_MOST: " or less"}.get(operator, "")
        phrase = f"with {column_name(self.name)} at {{}}" if self.origin == Origin.OWN else self.phrase
        return phrase.replace("{}", self.show(value) + bound)


def _stated_text(name: str, phrase: str) -> Feature:
    """Return the feature of one of a decision's fields of text."""
    return Feature(name, Origin.STATED, lambda facts: facts.text(name), phrase, needs=name)


def _stated_number(name: str, phrase: str) -> Feature:
    """Return the feature of one of a decision's numbers."""
    return Feature(name, Origin.STATED, lambda facts: facts.number(name), phrase, needs=name)


def _distance(level: str) -> Feature:
    """Return the feature of how far the stop or the target lies from the entry, as a share of the entry."""

    def read(facts: EntryFacts) -> np.ndarray:
        return np.round(np.abs(facts.number(level) / facts.number("entry") - 1), 6)

    phrase = f"with the {level} {{}} from the entry"
    return Feature(f"{level}_distance", Origin.STATED, read, phrase, _share, needs=f"entry and {level}")


def _behaviour(measure: Measure, phrase: str, **more: Any) -> Feature:
    """Return the feature of one measure of the picker's behaviour."""

    def read(facts: EntryFacts) -> FeatureValues:
        values = facts.behaviour(measure)
        return values.cast(pl.Float64).to_numpy() if values.dtype.is_numeric() else TextColumn.of(values)

    return Feature(measure.__name__, Origin.BEHAVIOUR, read, phrase, **more)


def _market(
    name: str, phrase: str, read: Callable[[EntryFacts], FeatureValues] | None = None, **more: Any
) -> Feature:
    """Return a feature of the market. Without `read`, it is the indicator that has this name."""
    read = read or (lambda facts: facts.number(name))
    return Feature(name, Origin.MARKET, read, phrase, needs="recent prices", **more)


def _signs(values: np.ndarray, positive: str = "over", negative: str = "under") -> TextColumn:
    """Return a word for each number by its sign, or an empty text for 0 and NaN."""
    return TextColumn.choice({positive: values > 0, negative: values < 0})


def _chase(sessions: int) -> Feature:
    """Return the feature of how far the price had already moved in the call's direction.

    It is one habit for both sides: buying what has risen, and selling what has fallen.
    """

    def read(facts: EntryFacts) -> np.ndarray:
        return facts.number(f"run_up_{sessions}") * facts.direction

    phrase = f"after a {sessions}-session move of {{}} in their direction"
    return _market(f"chase_{sessions}", phrase, read, show=_move)


def _regime(facts: EntryFacts) -> TextColumn:
    """Return each call's regime, or an empty text where it is unknown."""
    return TextColumn.of(facts.calls["regime"].cast(pl.String).replace(Regime.UNKNOWN.value, ""))


def _weekday(facts: EntryFacts) -> TextColumn:
    """Return the name of each call's day of the week. Day 0, in 1970, was a Thursday."""
    return TextColumn((facts.days + calendar.THURSDAY) % 7, _WEEKDAYS)


def _thesis_basis(facts: EntryFacts) -> TextColumn:
    """Return whether each thesis rests on data, on opinion or on both. A call without one has no basis."""
    theses = facts.text("text")
    bases = thesis_bases(pa.array(theses.texts, TEXT)).to_pylist()
    by_call = pl.Series(bases, dtype=pl.String).gather(theses.codes)
    return TextColumn.of(by_call.set(pl.Series(~theses.filled), ""))


def _share(fraction: float) -> str:
    """Show a fraction as a percentage, with all of its digits."""
    return f"{Decimal(repr(float(fraction))).scaleb(2).normalize():,f}%"


def _move(fraction: float) -> str:
    """Show a change of price as a percentage with its sign."""
    return f"+{_share(fraction)}" if fraction > 0 else _share(fraction)


def _duration(minutes: float) -> str:
    """Word a time, as in "90 minutes", "3 hours" or "2 days and 5 hours"."""
    if minutes < 120:
        return count(round(minutes), "minute")
    parts = []
    for name, length in _MINUTES_IN.items():
        whole, minutes = divmod(minutes, length)
        if whole:
            parts.append(count(round(whole), name))
    return " and ".join(parts)


_MINUTES_IN = {"day": 24 * 60, "hour": 60, "minute": 1}
_DURATION: dict[str, Any] = {"show": _duration, "units": tuple(_MINUTES_IN.values()), "operators": (AT_MOST,)}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_RUN_UPS = (1, 5, 20)
_HOURS = {
    (operator, hour): f"made {words} at the exchange"
    for hour in range(24)
    for operator, words in {
        AT_LEAST: f"from {hour}:00 on",
        AT_MOST: f"before {hour + 1}:00",
        EQUALS: f"between {hour}:00 and {hour + 1}:00",
    }.items()
}

THESIS = Feature(
    "thesis",
    Origin.THESIS,
    lambda facts: Theses.of(facts.calls["text"]),
    'whose thesis mentions "{}"',
    needs="thesis",
)

# Of two features that mark the same calls, the earlier is reported.
FEATURES = (
    _stated_text("source", "by {}"),
    _stated_text("account", "in the account {}"),
    _stated_text("prompt_version", "made with prompt version {}"),
    _stated_text("rating", "rated {}"),
    _stated_number("conviction", "with a conviction of {}"),
    _stated_number("size", "with a size of {}"),
    Feature(
        "position_value",
        Origin.STATED,
        lambda facts: np.round(facts.number("stake"), 8),
        "with a position worth {}",
        needs="size and entry",
    ),
    _distance("stop"),
    _distance("target"),
    Feature(
        "before_earnings",
        Origin.REFERENCE,
        lambda facts: facts.reference.before_earnings(facts.tickers, facts.days),
        "made away from earnings",
        special={"yes": f"made in the {SESSIONS_BEFORE_EARNINGS} sessions before earnings"},
        needs="the next earnings date",
    ),
    _behaviour(
        Behaviour.losing_streak,
        "made after {} losses in a row",
        special={(AT_LEAST, 1): "made after a loss"},
        operators=(AT_LEAST,),
    ),
    _behaviour(Behaviour.minutes_after_loss, "made {} after a loss", needs="time", **_DURATION),
    _behaviour(
        Behaviour.losses_today,
        "made after {} losses that day",
        special={(AT_LEAST, 1): "made after a loss that day"},
        operators=(AT_LEAST,),
        needs="time",
    ),
    _behaviour(
        Behaviour.size_after_loss,
        "made after a loss at {} of the usual size",
        show=_share,
        operators=(AT_LEAST,),
        needs="size",
    ),
    _behaviour(
        Behaviour.minutes_after_loss_on_ticker, "back into a ticker {} after losing on it", **_DURATION
    ),
    _behaviour(
        Behaviour.winning_streak,
        "made after {} wins in a row",
        special={(AT_LEAST, 1): "made after a win"},
        operators=(AT_LEAST,),
    ),
    _behaviour(
        Behaviour.position_added_to,
        "that add to a {} position",
        special={"none": "that open a new position"},
        needs="entry",
    ),
    _behaviour(
        Behaviour.minutes_after_exit_on_ticker,
        "back into a ticker {} after closing a trade on it",
        **_DURATION,
    ),
    _behaviour(
        Behaviour.open_positions,
        "made with {} other trades open",
        special={
            (AT_MOST, 0): "made with no other trade open",
            (AT_LEAST, 1): "made with another trade open",
        },
        operators=(AT_LEAST, AT_MOST),
    ),
    _behaviour(
        Behaviour.pnl_today, "made with the day's P&L at {}", operators=(AT_LEAST, AT_MOST), needs="time"
    ),
    _behaviour(
        Behaviour.drawdown_so_far,
        f"made with the P&L {{}} below its peak of the last {PEAK_OF_TRADES} trades",
        special={(AT_MOST, 0): f"made with the P&L at its peak of the last {PEAK_OF_TRADES} trades"},
        operators=(AT_LEAST, AT_MOST),
    ),
    _behaviour(
        Behaviour.nth_of_day,
        "that are number {} of their day",
        special={(AT_MOST, 1): "that are the first of their day"},
        operators=(AT_LEAST, AT_MOST),
        needs="time",
    ),
    _behaviour(Behaviour.hour, "", special=_HOURS, needs="time"),
    Feature("weekday", Origin.BEHAVIOUR, _weekday, "made on a {}"),
    _behaviour(Behaviour.rating_change, "that {} the source's last call on the ticker"),
    _behaviour(Behaviour.crowd, "that go {} the other sources' recent calls on the ticker"),
    THESIS,
    Feature("thesis_basis", Origin.THESIS, _thesis_basis, "whose thesis is {}", needs="thesis"),
    *(_market(f"run_up_{days}", f"after a {days}-session move of {{}}", show=_move) for days in _RUN_UPS),
    *map(_chase, _RUN_UPS),
    _market("fall_from_high", "made {} below the 120-session high", show=_share),
    _market("rsi", "at an RSI of {}"),
    _market("regime", "in a {} market", _regime),
    _market("trend", "made {} the 50-day average", lambda facts: _signs(facts.number("trend"))),
    _market(
        "macd", "with a {} MACD", lambda facts: _signs(facts.number("macd_sign"), "positive", "negative")
    ),
    _market("bollinger", "at {} of the way up the Bollinger band", show=_share),
    _market("relative_volatility", "with volatility at {} of its usual level", show=_share),
    _market("relative_volume", "with volume at {} of its average", show=_share),
    _market(
        "benchmark_trend",
        "with the benchmark {} its 50-day average",
        lambda facts: _signs(facts.benchmark_trend()),
    ),
)
_BY_NAME = {feature.name: feature for feature in FEATURES}
_OUR_NAMES = set(map(exact_key, _BY_NAME))


def own_feature(column: str) -> Feature:
    """Return the feature of one of the user's own columns."""
    name = _OWN_PREFIX + column if exact_key(column) in _OUR_NAMES else column
    return Feature(name, Origin.OWN, lambda facts: facts.own(column), f"tagged {column} = {{}}", needs=column)


def ticker_feature(header: str) -> Feature:
    """Return the feature of one column of the reference file of tickers, such as the sector."""

    def read(facts: EntryFacts) -> TextColumn:
        return facts.reference.column(header, facts.tickers)

    phrase = f"on tickers whose {one_line(header)} is {{}}"
    return Feature(header, Origin.REFERENCE, read, phrase, needs=f"the ticker's {one_line(header)}")


def features_of(facts: EntryFacts) -> list[Feature]:
    """Return every feature that these calls have, the user's own columns first."""
    return [*map(own_feature, facts.own_names), *FEATURES, *map(ticker_feature, facts.reference.by_ticker)]


def feature_named(name: str, origin: Origin) -> Feature:
    """Return the feature that a stored condition names."""
    if origin == Origin.OWN:
        return own_feature(column_name(name))
    known = _BY_NAME.get(name)
    return known if known and known.origin == origin else ticker_feature(name)


def column_name(feature: str) -> str:
    """Return a feature's name as the user typed it, without the prefix that tells it from one of ours."""
    return feature.removeprefix(_OWN_PREFIX)
