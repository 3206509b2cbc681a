"""Asks the model for one decision, and once more if its draft repeats a known mistake."""

import logging
from collections.abc import Callable
from datetime import date

from reflection_assets.config.providers import PROVIDERS, RULES
from reflection_assets.domain.benchmarks import benchmark_of, has_alpha
from reflection_assets.domain.wording import shorten
from reflection_assets.errors import InputError
from reflection_assets.findings.rules import Kind
from reflection_assets.home import Home
from reflection_assets.llm.ask import ask
from reflection_assets.llm.prompts import as_data, render_prompt
from reflection_assets.llm.provider import model_available, model_label, why_no_model
from reflection_assets.memory.check import Check
from reflection_assets.outcomes.contexts.market import MarketContext
from reflection_assets.picker.briefing import describe_market
from reflection_assets.reference.benchmarks import settings_with_benchmarks
from reflection_assets.storage.digests import stored_digest

logger = logging.getLogger(__name__)

MANAGER = "portfolio_manager"
_DECISION_TOKENS = 2000


def require_model(home: Home) -> None:
    """Raise `InputError`, with the remedy, unless the home's model can be asked."""
    if not model_available(home):
        is_unnamed = home.settings.llm.provider == RULES
        remedy = f"Set it to {' or '.join(PROVIDERS)}." if is_unnamed else "Set it, or change llm.provider."
        raise InputError(f"Picks need {model_label(home)}, but {why_no_model(home)}. {remedy}")


def prompt_values(
    home: Home, ticker: str, day: date, query: str, market: MarketContext, past_context: str, lessons: str
) -> dict[str, str]:
    """Return every variable of the picker's prompts but the debate."""
    settings = settings_with_benchmarks(home)
    benchmarks = (settings.returns.benchmark, settings.returns.benchmarks)
    return {
        "ticker": ticker,
        "date": day.isoformat(),
        "query": as_data(shorten(query, settings.llm.max_thesis_chars)),
        "market": describe_market(market),
        "benchmark": benchmark_of(ticker, *benchmarks) if has_alpha(ticker, *benchmarks) else "cash",
        "holding_days": str(settings.returns.holding_days),
        "past_context": as_data(past_context) if past_context else "",
        "lessons": lessons,
    }


def decide(home: Home, prompt: str, check: Callable[[str], Check | None]) -> tuple[str, list[str]]:
    """Return the model's answer, and the ids of the findings that `check` warned of in its draft."""
    draft = ask_once(home, prompt, _DECISION_TOKENS)
    warning = check(draft)
    if warning is None or warning.verdict != Kind.AVOID:
        return draft, []
    logger.info("The draft repeats a known mistake. Asking once more.")
    again = render_prompt(home, "revision", task=prompt, draft=as_data(draft), warning=as_data(warning.text))
    return ask_once(home, again, _DECISION_TOKENS), [finding.finding_id for finding in warning.findings]


def ask_once(home: Home, prompt: str, max_tokens: int) -> str:
    """Return the model's answer, saved under the prompt itself so that a rerun does not pay again."""
    key = f"pick:{stored_digest(home.settings.llm.model, prompt)}"  # frozen: it names the answer's file
    return ask(home, prompt, key=key, max_tokens=max_tokens)
