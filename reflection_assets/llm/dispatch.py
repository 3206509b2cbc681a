"""Sends requests side by side, in order, for as long as the budget and the service allow."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from reflection_assets.errors import ModelError
from reflection_assets.llm.anthropic.client import CallFailed, Claude
from reflection_assets.llm.budget import Budget, BudgetSpent, Charge
from reflection_assets.llm.messages import Reply, Request

logger = logging.getLogger(__name__)

Keep = Callable[[Request, Reply], Request | None]  # saves a reply, and may ask for another try
Refused = Callable[[Request, str], None]  # notes that the service rejects this very request
_FAILURES_IN_A_ROW = 3
_PROGRESS_EVERY = 50


@dataclass
class Tally:
    calls: int = 0
    cost_usd: float = 0.0
    over_budget: BudgetSpent | None = None
    failure: ModelError | None = None


def send_all(
    claude: Claude, budget: Budget, requests: Iterable[Request], keep: Keep, refused: Refused | None = None
) -> Tally:
    """Takes from `requests` only what it can pay for. One that fails does not stop the rest; a few do."""
    tally, fresh = Tally(), iter(requests)
    ahead: deque[Request] = deque()
    flying: set[Future[tuple[Reply, Request | None]]] = set()
    in_a_row, stopped, dearest = 0, False, 0.0
    with ThreadPoolExecutor(claude.settings.max_concurrency) as pool:
        while True:
            while not stopped and len(flying) < claude.pace.allowed:
                request = ahead.popleft() if ahead else next(fresh, None)
                if request is None:
                    break
                try:
                    charge = budget.set_aside(max(claude.tariff.ceiling(request), dearest))
                except BudgetSpent as spent:
                    # Calls in flight usually cost less than was set aside, so try again after them.
                    ahead.appendleft(request)
                    tally.over_budget = spent
                    break
                tally.over_budget = None
                flying.add(pool.submit(_call, claude, budget, charge, request, keep, refused))
            if not flying:
                return tally
            landed, flying = wait(flying, return_when=FIRST_COMPLETED)
            for future in landed:
                try:
                    reply, again = future.result()
                except CallFailed as failure:
                    in_a_row += 1
                    tally.failure = tally.failure if stopped else failure
                    stopped = stopped or failure.fatal or in_a_row >= _FAILURES_IN_A_ROW
                    continue
                in_a_row, dearest = 0, max(dearest, reply.cost_usd)
                tally.calls += 1
                tally.cost_usd += reply.cost_usd
                if again:
                    ahead.appendleft(again)
                if tally.calls % _PROGRESS_EVERY == 0:
                    logger.info("Claude has answered %d calls, for $%.2f", tally.calls, tally.cost_usd)


def _call(
    claude: Claude, budget: Budget, charge: Charge, request: Request, keep: Keep, refused: Refused | None
) -> tuple[Reply, Request | None]:
    try:
        reply = claude.send(request)
    except CallFailed as failure:
        if not failure.timed_out:  # a call that timed out may have been billed
            budget.settle(charge, 0.0)
        if refused and failure.refused and not (failure.fatal or failure.busy):
            refused(request, str(failure))
        raise
    again = keep(request, reply)
    budget.settle(charge, reply.cost_usd)
    return reply, again
