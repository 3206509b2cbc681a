"""Makes a pick for each ticker in a query, from its market, its past calls and the lessons."""

import logging
from dataclasses import dataclass, replace
from datetime import date

from reflection_assets.config.providers import DEFAULT_PROVIDER, RULES
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import local_day, new_entry, rows_of
from reflection_assets.decisions.log.thesis import compose_thesis, read_thesis
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.keys import DecisionKey
from reflection_assets.domain.ratings import REVIEW, find_rating
from reflection_assets.errors import DataFeedError, InputError
from reflection_assets.home import Home
from reflection_assets.llm.prompts import as_data, prompt_version, render_prompt
from reflection_assets.memory.check import Check
from reflection_assets.memory.live import live_memory
from reflection_assets.memory.memory import Memory
from reflection_assets.memory.past_context import write_context
from reflection_assets.memory.past_index import ContextIndex
from reflection_assets.memory.section import with_warnings, write_section
from reflection_assets.memory.warnings import TradeWarnings
from reflection_assets.picker.decision import MANAGER, ask_once, decide, prompt_values, require_model
from reflection_assets.picker.query import tickers_in
from reflection_assets.pipeline.runs import prepare_ticker

logger = logging.getLogger(__name__)

_MOST_ROUNDS = 10
_ARGUMENT_TOKENS = 600


@dataclass(frozen=True)
class Pick:
    """The model's call on one ticker."""

    ticker: str
    date: date
    rating: str
    text: str
    logged: bool  # by this call; false too if the day's pick was in the log already
    lessons_shown: list[str]


class _Briefing:
    """Everything that a ticker's prompts are filled with, as it was known at one moment."""

    def __init__(self, home: Home, memory: Memory, past: ContextIndex, ticker: str, query: str) -> None:
        self.ticker = ticker
        self.moment = home.now().replace(microsecond=0)
        self.day = local_day(ticker, self.moment)
        advice = memory.advice(ticker, seconds(self.moment))
        if advice.market.close is None:
            source = home.settings.prices.source
            raise DataFeedError(f"{source} has no recent prices for {ticker}, so no pick is made.")
        section = write_section(ticker, advice, home.settings.review_agent)
        limits = home.settings.decision_log
        same, cross = past.newest(ticker, seconds(self.moment), limits.same_ticker, limits.cross_ticker)
        past_context = write_context(ticker, same, cross, limits.max_context_chars)
        told = with_warnings(section.text, TradeWarnings(home)(seconds(self.moment), None))
        self.values = prompt_values(home, ticker, self.day, query, advice.market, past_context, told)
        self.lesson_ids = section.ids


def make_picks(home: Home, query: str, *, debate: int = 0, reflect: bool = False) -> list[Pick]:
    """Return the model's pick for each ticker that the query names.

    `debate` is the number of bull and bear rounds. With `reflect`, each pick is logged as pending.
    """
    tickers = tickers_in(query)
    if not 0 <= debate <= _MOST_ROUNDS:
        raise InputError(f"--debate takes 0 to {_MOST_ROUNDS} rounds, not {debate}.")
    asking = _with_default_provider(home)
    require_model(asking)
    for ticker in tickers:
        prepare_ticker(home, ticker)
    logbook = Logbook(home)
    memory = live_memory(home, logbook)
    past = ContextIndex(home, logbook.index)
    # All are briefed first, so that a ticker without prices stops the run before any pick is paid for.
    briefings = [_Briefing(home, memory, past, ticker, query) for ticker in tickers]
    if not reflect:
        return [_pick(asking, memory, briefing, debate, logbook=None) for briefing in briefings]
    return [_already_logged(logbook, one) or _pick(asking, memory, one, debate, logbook) for one in briefings]


def _with_default_provider(home: Home) -> Home:
    """Return the home as `picks` asks in it: where it names no provider, the default one answers.

    Asking for a pick is consent for that pick alone, so run no step in the returned home.
    """
    llm = home.settings.llm
    is_meant_for_another = llm.base_url or llm.api_key_env
    if llm.provider != RULES or is_meant_for_another:
        return home
    named = llm.model_copy(update={"provider": DEFAULT_PROVIDER})
    return replace(home, settings=home.settings.model_copy(update={"llm": named}))


def _already_logged(logbook: Logbook, briefing: _Briefing) -> Pick | None:
    """Return the pick that is in the log for the briefing's ticker and day, if there is one."""
    ticker, day = briefing.ticker, briefing.day
    rows = logbook.find(DecisionKey(day, ticker)).to_pylist()
    if not rows:
        return None
    logger.info("%s is already logged for %s. This is that pick.", ticker, day)
    shown = rows[0]["lessons_shown"] or []
    return Pick(ticker, day, rows[0]["rating"], rows[0]["text"], logged=False, lessons_shown=shown)


def _pick(home: Home, memory: Memory, briefing: _Briefing, rounds: int, logbook: Logbook | None) -> Pick:
    """Ask the model for its pick, and log that if there is a `logbook`."""
    ticker = briefing.ticker
    version = prompt_version(home, MANAGER)
    render_prompt(home, MANAGER, **briefing.values, debate="")  # a faulty prompt must not waste a debate
    prompt = render_prompt(home, MANAGER, **briefing.values, debate=_debate(home, briefing, rounds))
    logger.info("Asking the portfolio manager about %s", ticker)

    def check(draft: str) -> Check:
        entry = new_entry(ticker, briefing.moment, draft, prompt_version=version)
        return memory.check(rows_of([entry]), seconds(briefing.moment))

    answer, warned_of = decide(home, prompt, check)
    shown = briefing.lesson_ids if briefing.values["lessons"] in prompt else []  # a prompt may leave them out
    shown = list(dict.fromkeys([*shown, *warned_of]))
    rating = find_rating(answer)
    if rating == REVIEW:
        logger.warning("The answer on %s states no single rating, so it stands as REVIEW.", ticker)
    text = compose_thesis(ticker, rating, answer, read_thesis(answer))
    logged = logbook is not None and logbook.store(
        new_entry(ticker, briefing.moment, text, rating=rating, prompt_version=version, lessons_shown=shown)
    )
    return Pick(ticker, briefing.day, rating, text, logged, shown)


def _debate(home: Home, briefing: _Briefing, rounds: int) -> str:
    """Let a bull and a bear argue, and return the fenced transcript. It is empty for no rounds."""
    transcript = ""
    turns = []
    for number in range(1, rounds + 1):
        logger.info("Debating %s, round %d of %d", briefing.ticker, number, rounds)
        for side in ("bull", "bear"):
            prompt = render_prompt(home, side, **briefing.values, debate=transcript)
            turns.append(f"{side.title()}, round {number}: {ask_once(home, prompt, _ARGUMENT_TOKENS)}")
            transcript = as_data("\n\n".join(turns))
    return transcript
