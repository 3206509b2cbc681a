"""Runs a replay, from its arguments to its result."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from reflection_assets.api.arguments import HomeLike, as_home
from reflection_assets.domain.clock import When
from reflection_assets.domain.ratings import REVIEW, directions
from reflection_assets.domain.wording import count, printable
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.llm.budget import Budget
from reflection_assets.llm.prompts import prompt_version
from reflection_assets.picker.decision import MANAGER, require_model
from reflection_assets.pipeline.runs import refresh_site
from reflection_assets.replays.answers import SavedAnswers, data_of, name_of, version_of, with_memory_settings
from reflection_assets.replays.brief import Picker
from reflection_assets.replays.memory import ArmMemory
from reflection_assets.replays.opportunities import Opportunities
from reflection_assets.replays.plan import Plan
from reflection_assets.replays.reference import ReferencePicker
from reflection_assets.replays.result import ReplayResult, keep, paired_interval, with_verdict
from reflection_assets.replays.walk import Arm, Tell, walk
from reflection_assets.storage.digests import stored_digest

logger = logging.getLogger(__name__)

_ANEW = "To ask anew, pass --fresh or fresh=True."


def replay(
    picker: Picker | None = None,
    home: HomeLike = None,
    *,
    tickers: Sequence[str] | None = None,
    start: When | None = None,
    end: When | None = None,
    every: int = 5,
    prompt: str | os.PathLike[str] | None = None,
    against: Picker | None = None,
    name: str | None = None,
    fresh: bool = False,
    quiet: bool = False,
) -> ReplayResult:
    """Ask `picker` about each ticker every `every` sessions, with memory and without, and compare.

    With `against`, the two pickers are compared instead, and both have memory. Without a `picker` it asks the
    reference picker, and a `prompt` file is then compared with the current one. A finished replay's answers
    are used again only under a `name`, and `fresh` asks anew even then. Progress goes to standard error.
    """

    def tell(line: str) -> None:
        if not quiet:
            print(printable(line), file=sys.stderr, flush=True)

    with as_home(home).writing() as opened:
        plan = Plan.of(opened, tickers, start, end, every)
        return Replay(opened, plan, picker, prompt, name, against=against).run(tell, fresh=fresh)


class Replay:
    """One picker on one plan, with its opportunities measured and its two arms ready to be asked."""

    def __init__(
        self,
        home: Home,
        plan: Plan,
        picker: Picker | None,
        prompt: str | os.PathLike[str] | None,
        name: str | None,
        *,
        against: Picker | None = None,
        found_as: Sequence[str | None] = (None, None),
    ) -> None:
        """`found_as` is what a user typed to load each picker, which tells two objects of one class apart."""
        if against is not None and not (callable(picker) and callable(against)):
            raise InputError("To set two pickers against each other, give a function for each.")
        self._is_named = picker is None or name is not None
        self._against = (found_as[1] or name_of(against)) if against else None
        self._data = "".join(data_of(one) for one in (picker, against) if one)
        self._home = home
        self._plan = plan
        self._prompt = Path(prompt).expanduser().resolve() if prompt else None
        version: str | None
        if picker is None:
            require_model(home)
            prompts = [prompt_version(home, one) for one in (MANAGER, self._prompt) if one]
            self._name = name or f"the reference picker on {home.settings.llm.model}"
            identity, version = [self._name, *prompts], ""
        elif prompt or not callable(picker):
            raise InputError(
                "Give a function as the picker, or a prompt for the reference picker, but not both."
            )
        else:
            version = version_of(picker)
            typed = None if version else found_as[0]
            self._name = name or typed or name_of(picker)
            identity = [self._name]
            if against and self._against:
                identity.append(self._against)
                version = version and version_of(against) and f"{version} {version_of(against)}"
            if version is None and name is not None:
                version = ""  # its name vouches that it is the same picker
        self._versions = [] if version is None else with_memory_settings(version, home.settings)
        returns = home.settings.returns
        measured = returns.model_dump_json(exclude_defaults=True, exclude={"extra_horizons", "cost_bps"})
        # Without the last date, so that a longer replay starts from the answers of a shorter one.
        self._id = stored_digest(identity, plan.tickers, plan.first_day, plan.every, measured)
        self._journal = home.journal(f"replays/{self._id}", cannot_wait=True)
        self._opportunities = Opportunities(home, plan)
        self._arms = self._arms_of(picker, against)

    def rehearse(self, tell: Tell, *, fresh: bool) -> None:
        """Say what a run would ask and cost, without asking anything."""
        self._announce(self._saved(fresh), tell)

    def _saved(self, fresh: bool) -> SavedAnswers:
        """Read the answers that this replay may use."""
        return SavedAnswers(self._journal, self._versions, self._data, is_named=self._is_named, fresh=fresh)

    def _cost(self, to_ask: Sequence[int]) -> str:
        """Return the replay's scope and cost in words. `to_ask` are the answers that each arm still owes."""
        opportunities = self._opportunities
        dates = opportunities.by_date
        scope = f"{', '.join(self._plan.tickers[:10])}{', …' if self._plan.tickers[10:] else ''}"
        opening = f"Replaying {scope} on {count(len(dates), 'date')}, from {min(dates)} to {max(dates)}."
        costs = [
            number * arm.picker.likely_cost(opportunities, with_memory=bool(arm.memory))
            for arm, number in zip(self._arms, to_ask, strict=True)
            if isinstance(arm.picker, ReferencePicker)
        ]
        if not costs:
            return f"{opening} The picker is asked {count(sum(to_ask), 'time')}. No other model is called."
        return (
            f"{opening} That is up to {count(sum(to_ask), 'call')} to {self._home.settings.llm.model}, "
            f"for about ${sum(costs):.2f}, and one more for each draft that a finding warns of. "
            f"${Budget(self._home).left():.2f} of today's budget is left."
        )

    def run(self, tell: Tell, *, fresh: bool) -> ReplayResult:
        """Ask for the answers that are not saved, score the arms, and keep and return the result."""
        with self._journal.lock():
            saved = self._saved(fresh)
            self._announce(saved, tell)
            saved.begin()
            walk(self._arms, self._opportunities, saved, tell)
            result = self._result(saved)
            keep(self._home, result)
            saved.finish()
        refresh_site(self._home)
        return result

    def _arms_of(self, picker: Picker | None, against: Picker | None) -> list[Arm]:
        """Return the two arms. The one that is tested comes first."""
        home, opportunities = self._home, self._opportunities
        current = picker or ReferencePicker(home, opportunities.markets, MANAGER)
        remembering = Arm("memory", current, ArmMemory(home, opportunities))
        if against:
            return [remembering, Arm("against", against, ArmMemory(home, opportunities))]
        if self._prompt is None:
            return [remembering, Arm("no memory", current, None)]
        tested = ReferencePicker(home, opportunities.markets, self._prompt)
        return [Arm("new prompt", tested, ArmMemory(home, opportunities)), remembering]

    def _announce(self, saved: SavedAnswers, tell: Tell) -> None:
        """Say what will be asked, what it costs, and how many saved answers are used."""
        tickers = self._opportunities.tickers
        asked = [(str(day), tickers[one]) for day, own in self._opportunities.by_date.items() for one in own]
        to_ask = [sum((arm.name, *one) not in saved.answers for one in asked) for arm in self._arms]
        tell(self._cost(to_ask))
        known = 2 * len(asked) - sum(to_ask)
        using = f"Using {count(known, 'saved answer')}"
        if known and saved.may_be_anothers:  # said even by a quiet replay
            doubt = "of a stopped replay, whose picker or settings may have differed"
            logger.warning("%s %s. %s", using, doubt, _ANEW)
        elif known:
            tell(f"{using}. {_ANEW}")

    def _result(self, saved: SavedAnswers) -> ReplayResult:
        """Score the ratings of the two arms against each other."""
        opportunities = self._opportunities
        places = range(len(opportunities.days))
        tested, other = ([arm.ratings.get(place, "") for place in places] for arm in self._arms)
        side, other_side = (directions(pa.array(ratings, pa.string())) for ratings in (tested, other))
        gaps = (side - other_side) * opportunities.alpha
        low, high = paired_interval(gaps, opportunities.days, self._home.settings.returns.holding_days)
        result = ReplayResult(
            replay_id=f"R-{stored_digest(self._id, saved.round, int(opportunities.days.max()))[:6]}",
            picker=self._name,
            prompt=self._home.label(self._prompt) if self._prompt else None,
            tickers=self._plan.tickers,
            first_date=min(opportunities.by_date),
            last_date=max(opportunities.by_date),
            every=self._plan.every,
            opportunities=len(places),
            unmeasured=opportunities.unmeasured,
            calls_with=int(np.count_nonzero(side)),
            calls_without=int(np.count_nonzero(other_side)),
            changed=int(np.count_nonzero(side - other_side)),
            unreadable=tested.count(REVIEW) + other.count(REVIEW),
            score_with=float(np.mean(side * opportunities.alpha)),
            score_without=float(np.mean(other_side * opportunities.alpha)),
            difference=float(gaps.mean()) + 0.0,  # not -0.0
            difference_low=low,
            difference_high=high,
            against=self._against,
            is_blend=saved.is_blend,
        )
        return with_verdict(result)
