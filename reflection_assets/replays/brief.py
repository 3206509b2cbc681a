"""What a picker is given, and what it may answer."""

import json
from collections.abc import Callable, Mapping
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd

from reflection_assets.api.draft import draft_of
from reflection_assets.decisions.log.format import LogEntry
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.errors import InputError
from reflection_assets.memory.check import Check, no_evidence
from reflection_assets.replays.memory import MemoryAtDate

Answer = dict[str, Any] | None  # as the journal holds it
_KEYS = ("rating", "text", "conviction", "fields")


class Brief:
    """What a picker is told of one ticker before the session of one date. Without memory, texts are empty."""

    def __init__(
        self, ticker: str, day: date, prices: pd.DataFrame, arm: str, memory: MemoryAtDate | None
    ) -> None:
        self.ticker = ticker
        self.date = day
        self.prices = prices
        self.arm = arm
        self._memory = memory

    @cached_property
    def past_context(self) -> str:
        """The past analyses, as `DecisionLog.get_past_context` gives them."""
        return self._memory.past_context(self.ticker) if self._memory else ""

    @cached_property
    def vft_section(self) -> str:
        """The findings and the lessons, as `ReviewAgent.vft_section` gives them."""
        return self._memory.section(self.ticker) if self._memory else ""

    @property
    def context(self) -> str:
        """The `past_context` and the `vft_section` together, for a prompt."""
        return "\n\n".join(filter(None, [self.past_context, self.vft_section]))

    def check(
        self,
        rating: str,
        text: str = "",
        *,
        conviction: str | float | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Check:
        """Set a call that is not made yet against the findings, as `ReviewAgent.check` does."""
        draft = draft_of(self.ticker, rating, text, self.date, fields, conviction=conviction)
        return self._memory.check(draft) if self._memory else no_evidence()


Picker = Callable[[Brief], Mapping[str, Any] | str | None]


def as_answer(given: object) -> Answer:
    """Return what a picker gave as plain JSON. A text alone is a thesis that states its rating."""
    if given is None:
        return None
    answer = {"text": given} if isinstance(given, str) else given
    if not isinstance(answer, Mapping) or not answer.keys() <= set(_KEYS):
        raise InputError(f"it answered {given!r:.80}, and must give None or a dict of {', '.join(_KEYS)}")
    # NumPy's numbers have `item`.
    return json.loads(json.dumps(dict(answer), default=lambda value: getattr(value, "item", value.__str__)()))


def entry_from(ticker: str, day: date, answer: Mapping[str, Any]) -> LogEntry:
    """Return the log entry that an answer stands for."""
    stated: dict[str, Any] = {name: answer.get(name) for name in ("rating", "conviction", "fields")}
    return new_entry(ticker, day, answer.get("text") or "", **stated)
