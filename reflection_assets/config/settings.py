"""Every setting, with its default and its valid range."""

import re
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from reflection_assets.config.providers import AUTO, DEFAULT_MODEL, PROVIDERS, RULES
from reflection_assets.domain.benchmarks import COINS
from reflection_assets.domain.decimals import read_decimal
from reflection_assets.domain.instruments import read_contract
from reflection_assets.domain.limits import MAX_HOLDING_DAYS
from reflection_assets.domain.ratings import REVIEW, read_rating
from reflection_assets.domain.tickers import normalize_ticker

_PRICE_FEED = "yahoo"
_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,\d\d?")  # not 1,000, which may be a thousand


@cache
def _timezones() -> dict[str, str]:
    """Return the system's timezones by their names in lower case. Listing them opens hundreds of files."""
    return {name.lower(): name for name in available_timezones()}


def _known_timezone(name: str) -> str:
    """Return a timezone's name, typed in any case, as the system spells it."""
    if known := _timezones().get(name.lower()):
        return known
    raise ValueError("not a timezone; write one such as America/New_York or UTC")


def _ticker_or_contract(typed: str) -> str:
    """Refuse a text that names neither a ticker, nor an option, nor a future."""
    if read_contract(typed) is None:
        normalize_ticker(typed)
    return typed


def _lowercase(value: Any) -> Any:
    """Return a text trimmed and in lower case, and any other value as it is."""
    return value.strip().lower() if isinstance(value, str) else value


def _not_a_switch(value: Any) -> Any:
    """Refuse true and false, which pydantic would take for 1 and 0."""
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


def _feed_in_any_case(source: str) -> str:
    """Accept `yahoo` in any case. Any other source is left alone, since a path's case matters."""
    return _PRICE_FEED if source.lower() == _PRICE_FEED else source


def _known_provider(name: Any) -> str:
    """Refuse a name that is no provider, nor `auto` or `rules`."""
    if name not in (AUTO, *PROVIDERS, RULES):
        raise ValueError(f"it should be {', '.join(map(repr, [AUTO, *PROVIDERS]))} or {RULES!r}")
    return name


def _web_address(typed: str) -> str:
    """Check a server's address, and return it without a closing slash or `/chat/completions`."""
    if not re.fullmatch(r"(?i)https?://(?:[^\s/@]+@)?(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?(?:/\S*)?", typed):
        raise ValueError("not an address; write one such as http://localhost:11434/v1")
    return typed.rstrip("/").removesuffix("/chat/completions")


def _variable_name(typed: str) -> str:
    """Check the name of an environment variable, and return it without a leading `$`."""
    name = typed.removeprefix("$")
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("write the name of an environment variable, such as MY_SECRET, and not its value")
    return name


def _input_name(name: str) -> str:
    """Refuse a name of an input that is more than one plain word."""
    if not re.fullmatch(r"\w{1,60}", name):
        raise ValueError("name an input with letters, digits and underscores, such as ratings")
    return name


def _asset_key(typed: str) -> str:
    """Check a Dagster asset's key, and return it with one slash between its parts."""
    parts = [part.strip() for part in typed.strip("/").split("/")]
    if not all(parts):
        raise ValueError("write an asset's key as the UI shows it, such as fund/ratings")
    return "/".join(parts)


def _known_encoding(name: str) -> str:
    """Refuse a name that is no text encoding."""
    try:
        "x".encode(name)
    except (LookupError, ValueError):
        raise ValueError("not an encoding; write one such as gbk, big5, shift_jis or cp1251") from None
    return name


def _known_rating(typed: str) -> str:
    """Return which of the five ratings a word stands for, or refuse it."""
    if read_rating(typed) == REVIEW:
        raise ValueError("not a rating; write Buy, Overweight, Hold, Underweight or Sell")
    return read_rating(typed)


def _as_list(names: Any) -> Any:
    """Return names as a list. People also write one name alone, or several with commas."""
    return names.split(",") if isinstance(names, str) else [] if names is None else names


def _suffix_or_ticker(key: str) -> str:
    """Spell a key of `returns.benchmarks`, which is `crypto`, a suffix such as `.L`, or a ticker."""
    if key.lower() == COINS:
        return COINS
    return key.upper() if key.startswith(".") else normalize_ticker(key)


AnyCase = BeforeValidator(_lowercase)
Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Number = Annotated[float, BeforeValidator(_not_a_switch), Field(allow_inf_nan=False)]
Timezone = Annotated[str, AfterValidator(_known_timezone)]
Ticker = Annotated[str, AfterValidator(normalize_ticker)]
Sessions = Annotated[Whole, Field(ge=1, le=MAX_HOLDING_DAYS)]
Factor = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(gt=0, le=1)]
Filled = Annotated[str, Field(min_length=1)]


Word = Annotated[str, BeforeValidator(lambda typed: str(typed).casefold())]
Variable = Annotated[str, AfterValidator(_variable_name)]
AssetKey = Annotated[str, AfterValidator(_asset_key)]
Names = Annotated[list[str], BeforeValidator(_as_list)]


class Section(BaseModel):
    """A group of settings. The config.yaml that ships explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, typed: Any, info: Any) -> Any:
        """Forgive an empty heading, the word `none`, a decimal comma and curly quotes."""
        default = cls.model_fields[info.field_name].default
        if typed is None and isinstance(default, Section | dict):  # a heading with nothing below it
            return default
        if not isinstance(typed, str):
            return typed
        if default is None and typed.lower() in ("none", "null", ""):
            return None
        if isinstance(default, float) and _DECIMAL_COMMA.fullmatch(typed):
            return str(read_decimal(typed))
        return typed.strip("“”‘’")  # a word processor's quotes


class LogSettings(Section):
    """The section `decision_log`: where the log lies, and how much of it a prompt is shown."""

    path: Filled = "data/reflections/decision_log.md"
    max_entries: Annotated[Whole, Field(ge=1)] | None = None
    same_ticker: Whole = Field(default=5, ge=0)
    cross_ticker: Whole = Field(default=3, ge=0)
    max_context_chars: Whole = Field(default=40_000, ge=1000)
    resolved_field: bool = False


class ImportSettings(Section):
    """The section `imports`: how to read users' files, where the guesses would be wrong."""

    columns: dict[str, str] = {}
    day_first: bool | None = None
    timezone: Timezone | None = None
    default_rating: str | None = None
    ratings: dict[Word, Annotated[str, AfterValidator(_known_rating)]] = {}
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    aliases: dict[Annotated[str, BeforeValidator(str)], Filled] = {}
    kind: Annotated[Literal["picks", "fills"] | None, AnyCase] = None
    format: Annotated[Filled | None, AnyCase] = None
    default_ticker: Annotated[str, AfterValidator(_ticker_or_contract)] | None = None
    multipliers: dict[Annotated[str, AfterValidator(str.upper)], Annotated[Number, Field(gt=0)]] = {}
    shorts: bool | None = None


class InputSettings(Section):
    """One entry of the section `inputs`: a query, a function or a file that each run mirrors."""

    sql: Filled | None = None
    url_env: Variable | None = None
    python: Filled | None = None
    file: Filled | None = None
    id: Filled | None = None
    asset: AssetKey | None = None
    poll_minutes: Annotated[Number, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> "InputSettings":
        """Refuse an input with no source or with several, and a query without its database."""
        if sum(map(bool, [self.sql, self.python, self.file])) != 1:
            raise ValueError("give it exactly one of sql, python and file")
        if bool(self.sql) != bool(self.url_env):
            raise ValueError("sql and url_env, the variable that holds the database's URL, go together")
        return self


class PriceSettings(Section):
    """The section `prices`: where prices come from, and which suspect moves are real."""

    source: Annotated[Filled, AfterValidator(_feed_in_any_case)] = _PRICE_FEED
    asset: AssetKey | None = None
    vouched: dict[Ticker, list[date]] = {}
    max_concurrency: Whole = Field(default=4, ge=1, le=32)


class ReturnSettings(Section):
    """The section `returns`: over how many sessions a pick is measured, and against what."""

    holding_days: Sessions = 5
    extra_horizons: Annotated[list[Sessions], AfterValidator(lambda days: sorted(set(days)))] = [1, 21, 63]
    entry: Annotated[Literal["same_close", "next_close"], AnyCase] = "same_close"
    benchmark: Ticker = "SPY"
    benchmarks: dict[Annotated[str, AfterValidator(_suffix_or_ticker)], Ticker] = {}
    cost_bps: Number = Field(default=0.0, ge=0, le=10_000)


class ModelSettings(Section):
    """The section `llm`: which language model is asked, and what it may cost."""

    provider: Annotated[str, BeforeValidator(_known_provider), AnyCase] = RULES
    model: Filled = DEFAULT_MODEL
    base_url: Annotated[str, AfterValidator(_web_address)] | None = None
    api_key_env: Variable | None = None
    daily_budget_usd: Number = Field(default=5.0, ge=0)
    input_usd_per_mtok: Number = Field(default=1.0, ge=0)
    output_usd_per_mtok: Number = Field(default=5.0, ge=0)
    max_concurrency: Whole = Field(default=8, ge=1, le=256)
    batch_threshold: Annotated[Whole, Field(ge=1)] | None = 500
    max_tokens: Annotated[Whole, Field(ge=100, le=1_000_000)] | None = None
    max_thesis_chars: Whole = Field(default=12_000, ge=200)

    @field_validator("base_url", "api_key_env")
    @classmethod
    def _is_used(cls, value: str | None, info: Any) -> str | None:
        """Refuse an address or a key's variable that the provider would ignore.

        Theses or a key that are meant for one server must not go to another.
        """
        provider = info.data.get("provider", RULES)
        serving = [name for name, vendor in PROVIDERS.items() if vendor.takes_base_url]
        if value and provider not in (RULES, *serving):
            raise ValueError(f"llm.provider: {provider} would not use it; set llm.provider: {serving[0]}")
        return value


class ReviewSettings(Section):
    """The section `review_agent`: the lessons, the weekly review and the evaluation of prompts."""

    instant_reflection_enabled: bool = False
    weekly_reflection_enabled: bool = False
    weekly_reflection_day: Whole = Field(default=0, ge=0, le=6)
    weekly_reflection_hour: Whole = Field(default=8, ge=0, le=23)
    regime_aware_enabled: bool = False
    regime_mismatch_factor: Factor = 0.4
    bias_protection_enabled: bool = False
    max_positive_ratio: Share = 0.7
    negative_confidence_boost: Factor = 1.15
    fact_subjective_split_enabled: bool = False
    trending_subjective_boost: Factor = 1.3
    ranging_factual_boost: Factor = 1.3
    prompt_meta_reflection_enabled: bool = False
    prompt_optimization_dir: Filled = "logs/prompt_optimization"
    max_lessons: Whole = Field(default=200, ge=1)
    similarity_threshold: Share = 0.5
    mirror_avoid_lessons: bool = True
    offer_unproven_lessons: bool = False
    win_measure: Annotated[Literal["return", "alpha"], AnyCase] = "alpha"
    language: Annotated[Literal["en", "zh"], AnyCase] = "en"
    fincot_steps: Annotated[list[Filled], Field(min_length=1)] = [
        "Trend Confirmation",
        "Entry Signal",
        "Sentiment Check",
        "Review Match",
        "Risk Calculation",
        "Final Decision",
    ]


class FindingSettings(Section):
    """The section `findings`: the rate of false alarms, and the features to ignore or to trust."""

    false_alarm_rate: Number = Field(default=0.05, ge=0.001, le=0.5)
    ignore: Names = []
    trust: Names = []


class ReferenceSettings(Section):
    """The section `reference`: the user's files on tickers, earnings dates and corporate actions."""

    tickers: Filled | None = None
    earnings: Filled | None = None
    actions: Filled | None = None


class NotifySettings(Section):
    """The section `notify`: where the weekly report, new findings and failed runs are sent."""

    url_env: Variable | None = None
    theses: bool = False


class ExecutionSettings(Section):
    """The section `execution`: whether steps run in this process or on Celery workers."""

    executor: Annotated[Literal["in_process", "celery"], AnyCase] = "in_process"
    broker_url: Filled = "redis://localhost:6379/0"


class Settings(Section):
    """All settings of a home, as config.yaml holds them."""

    timezone: Timezone = "America/New_York"
    as_of: date | None = None
    decision_log: LogSettings = LogSettings()
    imports: ImportSettings = ImportSettings()
    inputs: dict[Annotated[str, AfterValidator(_input_name)], InputSettings] = {}
    prices: PriceSettings = PriceSettings()
    returns: ReturnSettings = ReturnSettings()
    llm: ModelSettings = ModelSettings()
    review_agent: ReviewSettings = ReviewSettings()
    findings: FindingSettings = FindingSettings()
    reference: ReferenceSettings = ReferenceSettings()
    notify: NotifySettings = NotifySettings()
    execution: ExecutionSettings = ExecutionSettings()
