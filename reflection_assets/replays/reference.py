"""The reference picker, as a replay asks it."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from reflection_assets.domain.clock import DAY, day_number, from_day_number
from reflection_assets.domain.ratings import REVIEW, find_rating
from reflection_assets.home import Home
from reflection_assets.llm.ask import NoAnswer
from reflection_assets.llm.messages import Request, Tariff
from reflection_assets.llm.prompts import render_prompt
from reflection_assets.memory.check import Check
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.picker.decision import decide, prompt_values
from reflection_assets.replays.brief import Brief
from reflection_assets.replays.opportunities import Opportunities

logger = logging.getLogger(__name__)

_USUAL_ANSWER_TOKENS = 600
_USUAL_MEMORY_BYTES = 16_000  # five analyses of that length, three reflections and the lessons


@dataclass(frozen=True)
class ReferencePicker:
    """A picker that asks the home's model with one prompt file."""

    home: Home
    markets: LiveMarkets
    prompt: str | Path
    _told: set[str] = field(default_factory=set, init=False)

    def __call__(self, brief: Brief) -> dict[str, str]:
        """Return the model's answer. It is empty, and so scores zero, if the model gives no whole one."""

        def check(draft: str) -> Check | None:
            return None if find_rating(draft) == REVIEW else brief.check(find_rating(draft), draft)

        try:
            text, _ = decide(self.home, self._prompt_for(brief), check)
        except NoAnswer as error:
            if str(error) not in self._told:
                self._told.add(str(error))
                logger.warning("Answers score zero where %s", error)
            text = ""
        return {"text": text}

    def likely_cost(self, opportunities: Opportunities, *, with_memory: bool) -> float:
        """Estimate the cost of one answer. A faulty prompt shows here, before anything is paid for."""
        first_day = from_day_number(opportunities.days[0])
        brief = Brief(opportunities.tickers[0], first_day, pd.DataFrame(), arm="", memory=None)
        prompt = self._prompt_for(brief) + " " * (_USUAL_MEMORY_BYTES * with_memory)
        return Tariff.of(self.home.settings.llm).likely(Request(prompt, 0), _USUAL_ANSWER_TOKENS)

    def _prompt_for(self, brief: Brief) -> str:
        """Fill in the prompt file with a brief, and with the market before its date."""
        ticker = brief.ticker
        market = self.markets.indicators_of(ticker).context(ticker, day_number(brief.date) * DAY)
        remembered = (brief.past_context, brief.vft_section)
        values = prompt_values(self.home, ticker, brief.date, ticker, market, *remembered)
        return render_prompt(self.home, self.prompt, **values, debate="")
