"""Makes a pick for each ticker in a query, from its market, its past calls and the lessons."""

import logging
from dataclasses import dataclass
from datetime import date, datetime

from reflection_assets.api.log import DecisionLog
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import local_day
from reflection_assets.decisions.log.thesis import compose_thesis, read_thesis
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.exchanges import benchmark_of
from reflection_assets.domain.keys import DecisionKey
from reflection_assets.domain.ratings import REVIEW, find_rating
from reflection_assets.domain.wording import shorten
from reflection_assets.errors import DataFeedError, InputError
from reflection_assets.home import Home
from reflection_assets.lessons.memory import Memory
from reflection_assets.lessons.vft import shown_lessons, write_section
from reflection_assets.llm.anthropic.client import KEY_VARIABLE
from reflection_assets.llm.ask import ask, model_available
from reflection_assets.llm.prompts import as_data, prompt_version, render_prompt
from reflection_assets.operations.pipeline import prepare_ticker
from reflection_assets.picker.briefing import describe_market
from reflection_assets.picker.query import tickers_in
from reflection_assets.storage.digests import stored_digest

logger = logging.getLogger(__name__)

_MANAGER = "portfolio_manager"
_MOST_ROUNDS = 10
_DECISION_TOKENS = 2000
_ARGUMENT_TOKENS = 600


@dataclass(frozen=True)
class Pick:
    ticker: str
    date: date
    rating: str
    text: str
    logged: bool  # by this call; false too if the day's pick was in the log already
    lessons_shown: list[str]


@dataclass(frozen=True)
class _Briefing:
    """Everything that a ticker's prompts are filled with, as it was known at one moment."""

    moment: datetime
    values: dict[str, str]
    lesson_ids: list[str]


def make_picks(home: Home, query: str, *, debate: int = 0, reflect: bool = False) -> list[Pick]:
    """`debate` is the number of bull and bear rounds. With `reflect`, each pick is logged as pending."""
    tickers = tickers_in(query)
    if not 0 <= debate <= _MOST_ROUNDS:
        raise InputError(f"--debate takes 0 to {_MOST_ROUNDS} rounds, not {debate}.")
    if not model_available(home):
        raise InputError(f"Picks need Claude: set {KEY_VARIABLE}, and llm.provider to auto or anthropic.")
    for ticker in tickers:
        prepare_ticker(home, ticker)
    log, logbook = DecisionLog(home), Logbook(home)
    memory = Memory(home, logbook)
    # All are briefed first, so that a ticker without prices stops the run before any pick is paid for.
    briefings = {ticker: _brief(home, log, memory, ticker, query) for ticker in tickers}
    return [
        (_already_logged(logbook, ticker, briefing.moment) if reflect else None)
        or _pick(home, log if reflect else None, ticker, briefing, debate)
        for ticker, briefing in briefings.items()
    ]


def _brief(home: Home, log: DecisionLog, memory: Memory, ticker: str, query: str) -> _Briefing:
    settings, now = home.settings, home.now().replace(microsecond=0)
    advice = memory.advice(ticker, seconds(now))
    market, lessons = advice.market, shown_lessons(advice.lessons)
    if market.close is None:
        raise DataFeedError(
            f"{settings.prices.source} has no recent prices for {ticker}, so no pick is made."
        )
    past = log.get_past_context(ticker, as_of=now)
    values = {
        "ticker": ticker,
        "date": local_day(ticker, now).isoformat(),
        "query": as_data(shorten(query, settings.llm.max_thesis_chars)),
        "market": describe_market(market),
        "benchmark": benchmark_of(ticker, settings.returns.benchmark, settings.returns.benchmarks),
        "holding_days": str(settings.returns.holding_days),
        "past_context": past and as_data(past),
        "lessons": write_section(ticker, market, lessons, settings.review_agent),
    }
    return _Briefing(now, values, [lesson.lesson_id for lesson in lessons])


def _already_logged(logbook: Logbook, ticker: str, moment: datetime) -> Pick | None:
    day = local_day(ticker, moment)
    for row in logbook.find(DecisionKey(day, ticker)).to_pylist():
        logger.info("%s is already logged for %s. This is that pick.", ticker, day)
        return Pick(ticker, day, row["rating"], row["text"], False, row["lessons_shown"] or [])
    return None


def _pick(home: Home, log: DecisionLog | None, ticker: str, briefing: _Briefing, rounds: int) -> Pick:
    values, version = briefing.values, prompt_version(home, _MANAGER)
    render_prompt(home, _MANAGER, **values, debate="")  # a faulty prompt must not waste a debate
    prompt = render_prompt(home, _MANAGER, **values, debate=_debate(home, values, rounds))
    logger.info("Asking the portfolio manager about %s", ticker)
    answer = _ask_once(home, prompt, _DECISION_TOKENS)
    rating = find_rating(answer)
    if rating == REVIEW:
        logger.warning("The answer on %s states no single rating, so it stands as REVIEW.", ticker)
    text = compose_thesis(ticker, rating, answer, read_thesis(answer))
    shown = briefing.lesson_ids if values["lessons"] in prompt else []  # a team's prompt may leave them out
    logged = log is not None and log.store_decision(
        ticker, briefing.moment, text, rating=rating, prompt_version=version, lessons_shown=shown
    )
    return Pick(ticker, local_day(ticker, briefing.moment), rating, text, logged, shown)


def _debate(home: Home, values: dict[str, str], rounds: int) -> str:
    transcript, turns = "", []
    for number in range(1, rounds + 1):
        logger.info("Debating %s, round %d of %d", values["ticker"], number, rounds)
        for side in ("bull", "bear"):
            prompt = render_prompt(home, side, **values, debate=transcript)
            turns.append(f"{side.title()}, round {number}: {_ask_once(home, prompt, _ARGUMENT_TOKENS)}")
            transcript = as_data("\n\n".join(turns))
    return transcript


def _ask_once(home: Home, prompt: str, max_tokens: int) -> str:
    """Saved under the prompt itself, so that a run that was cut short goes on without paying again."""
    return ask(
        home, prompt, key=f"pick:{stored_digest(home.settings.llm.model, prompt)}", max_tokens=max_tokens
    )
