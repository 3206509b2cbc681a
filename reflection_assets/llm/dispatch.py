"""Sends requests side by side, in order, for as long as the budget and the service allow."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.budget import Budget, BudgetSpent, Charge
from reflection_assets.llm.messages import CallFailed, Reply, Request, Tariff
from reflection_assets.llm.pace import Pace
from reflection_assets.llm.provider import Provider, model_label
from reflection_assets.llm.retries import wait_or_give_up
from reflection_assets.llm.room import Room, ran_out_thinking

logger = logging.getLogger(__name__)

_FAILURES_IN_A_ROW = 3
_PROGRESS_EVERY = 50


@dataclass
class Tally:
    """What was answered, and what kept the rest from being answered."""

    calls: int = 0
    cost_usd: float = 0.0
    over_budget: BudgetSpent | None = None
    failure: ModelError | None = None


@dataclass
class Dispatcher:
    """One run of direct calls. A request that fails does not stop the rest; a few in a row do."""

    home: Home
    provider: Provider
    keep: Callable[[Request, Reply], Request | None]  # saves a reply, and may ask for another try
    keep_rejection: Callable[[Request, str], object] = lambda request, cause: None

    def __post_init__(self) -> None:
        self._budget = Budget(self.home)
        self._tariff = Tariff.of(self.home.settings.llm)
        self._pace = Pace(self.home.settings.llm.max_concurrency)
        self._room = Room(self.home)
        self._tally = Tally()
        self._go_first: deque[Request] = deque()  # second tries, and what the budget held back
        self._dearest_usd = 0.0
        self._failures_in_a_row = 0
        self._without_room_in_a_row = 0
        self._stopped = False

    def send_all(self, requests: Iterable[Request]) -> Tally:
        """Send the requests, taking from them only what the budget can pay for, and return the tally."""
        unsent = iter(requests)
        flying: set[Future[Reply]] = set()
        with ThreadPoolExecutor(self.home.settings.llm.max_concurrency) as pool:
            while True:
                while not self._stopped and len(flying) < (self._pace.allowed if self._room.is_proven else 1):
                    paid_for = self._pay_for_next(unsent)
                    if paid_for is None:
                        break
                    flying.add(pool.submit(self._call, *paid_for))
                if not flying:
                    return self._tally
                landed, flying = wait(flying, return_when=FIRST_COMPLETED)
                for call in landed:
                    self._count(call)

    def _pay_for_next(self, unsent: Iterator[Request]) -> tuple[Request, Charge] | None:
        """Set money aside for the next request and return both, or None if no request or money is left."""
        request = self._go_first.popleft() if self._go_first else next(unsent, None)
        if request is None:
            return None
        try:
            charge = self._budget.set_aside(self._ceiling(request))
        except BudgetSpent as spent:
            # Calls in flight usually cost less than was set aside, so try again after them.
            self._go_first.appendleft(request)
            self._tally.over_budget = spent
            return None
        self._tally.over_budget = None
        return request, charge

    def _ceiling(self, request: Request) -> float:
        """Return what to set aside for a request, which is at least the cost of the dearest reply so far."""
        return max(self._tariff.ceiling(self._room.around(request)), self._dearest_usd)

    def _call(self, request: Request, charge: Charge | None) -> Reply:
        """Try a request until it is answered, save the reply and settle its cost. This runs in a thread."""
        tries = 0
        while True:
            try:
                with self._pace.turn():
                    charge = charge or self._budget.set_aside(self._ceiling(request))
                    sent = self._room.around(request)
                    reply = self.provider.send(sent)
                break
            except CallFailed as failure:
                tries += 1
                if failure.may_be_billed:  # it keeps its money, so the next try needs its own
                    charge = None
                if last := wait_or_give_up(failure, tries, self._pace):
                    if charge:
                        self._budget.settle(charge, 0.0)
                    if last.rejected and not last.fatal:
                        self.keep_rejection(request, str(last))
                    raise last from None
        self._pace.speed_up()
        reply = self._tariff.priced(reply, self._tariff.ceiling(sent))
        lacked_room = ran_out_thinking(reply, sent.max_tokens)
        if lacked_room and self._room.grow(sent.max_tokens):
            second_try: Request | None = request  # the fault was ours, so it uses up no try
        else:
            second_try = self.keep(request, reply)
            self._without_room_in_a_row = self._without_room_in_a_row + 1 if lacked_room else 0
        if not lacked_room:
            self._room.note_whole_reply()
        self._budget.settle(charge, reply.cost_usd)
        if second_try:
            self._go_first.appendleft(second_try)
        return reply

    def _count(self, call: Future[Reply]) -> None:
        """Add a finished call to the tally, and stop the run if its failure calls for that."""
        tally = self._tally
        try:
            reply = call.result()
        except BudgetSpent as spent:
            lost = ModelError(f"Answers were lost on the way, and may have been billed. {spent}")
            tally.failure = tally.failure or lost
            tally.over_budget = spent
            self._stopped = True
            return
        except CallFailed as failure:
            self._failures_in_a_row += 1
            if not self._stopped:  # the failure that stopped the run is the one to report
                tally.failure = failure
                self._stopped = failure.fatal or self._failures_in_a_row >= _FAILURES_IN_A_ROW
            return
        if self._without_room_in_a_row >= _FAILURES_IN_A_ROW and not self._stopped:
            tally.failure = ModelError(
                f"{model_label(self.home)} used all of its tokens on thinking. Raise llm.max_tokens."
            )
            self._stopped = True
        self._failures_in_a_row = 0
        self._dearest_usd = max(self._dearest_usd, reply.cost_usd)
        tally.calls += 1
        tally.cost_usd += reply.cost_usd
        if tally.calls % _PROGRESS_EVERY == 0:
            label = model_label(self.home)
            logger.info("%s has answered %d calls, for $%.2f", label, tally.calls, tally.cost_usd)
