"""Message Batches: sent at half price, collected by a later run, and never sent twice.

Each open batch has a journal: first the intent, then the service's id. Creation has no idempotency
key, so after a crash between the two the batch is looked for among the account's batches, and is
known by the token that all its `custom_id`s start with. Callers hold one lock around all of this.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from reflection_assets.domain.clock import DAY
from reflection_assets.domain.limits import MIB
from reflection_assets.domain.wording import count
from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.anthropic.client import CallFailed, Claude, api_errors, not_an_answer
from reflection_assets.llm.budget import Budget, BudgetSpent, Charge
from reflection_assets.llm.dispatch import Tally
from reflection_assets.llm.messages import Reply, Request, Tariff, read_message
from reflection_assets.storage.disk import writing
from reflection_assets.storage.journal import Journal

logger = logging.getLogger(__name__)

# Far below the service's limits, to bound memory.
MOST_REQUESTS = 10_000
_MOST_BYTES = 32 * MIB
# A batch may be listed only some time after its request left. Until then its entries wait.
LISTING_SECONDS = 15 * 60
_CLOCK_SKEW_SECONDS = 3600
_RESULTS_KEPT_SECONDS = 29 * DAY


@dataclass(frozen=True)
class Result:
    """`reply` is what was answered. `invalid` is why the service will never answer this request."""

    call: str
    subject: Mapping[str, Any]
    reply: Reply | None
    invalid: str | None


@dataclass(frozen=True)
class OpenBatch:
    journal: Journal
    charge: Charge
    tariff: Tariff
    sent_at: float
    subjects: list[dict[str, Any]]
    batch_id: str | None


def batch_files(home: Home) -> list[Path]:
    return sorted((home.journals / "batches").glob("*.jsonl"))


def open_batches(home: Home) -> list[OpenBatch]:
    batches = []
    for journal in map(Journal, batch_files(home)):
        if records := journal.read():
            intent = records[0]
            charge, tariff = Charge(**intent["charge"]), Tariff(**intent["tariff"])
            batch_id = records[-1].get("batch_id")
            batches.append(
                OpenBatch(journal, charge, tariff, intent["sent_at"], intent["subjects"], batch_id)
            )
    return batches


class Batches:
    def __init__(self, home: Home, claude: Claude, budget: Budget) -> None:
        self._home, self._budget = home, budget
        self._api = claude.sdk.messages.batches
        self._tariff = Tariff.of(home.settings.llm, batch=True)

    def send(self, requests: Iterable[Request]) -> Tally:
        """Sends as many as today's budget covers. Their calls and cost count when they are collected."""
        try:
            for group in self._affordable_groups(requests):
                self._create(group)
        except BudgetSpent as spent:
            return Tally(over_budget=spent)
        except CallFailed as failure:
            return Tally(failure=failure)
        return Tally()

    def collect(self, keep: Callable[[Sequence[Result]], None]) -> Tally:
        """Hands each ended batch to `keep`. After a crash it may hand the same results over again."""
        tally = Tally()
        batches = open_batches(self._home)
        for path in set(batch_files(self._home)) - {batch.journal.path for batch in batches}:
            _remove(path)  # the intent was cut short, so nothing was sent
        for batch in batches:
            try:
                results = self._results(batch)
            except ModelError as failure:
                tally.failure = failure
                break
            if results is not None:
                keep(results)
                costs = [result.reply.cost_usd for result in results if result.reply]
                self._close(batch.journal, batch.charge, sum(costs))
                tally.calls += len(costs)
                tally.cost_usd += sum(costs)
                logger.info("Closed a batch: %d of %d were answered", len(costs), len(batch.subjects))
        return tally

    def _affordable_groups(self, requests: Iterable[Request]) -> Iterator[list[Request]]:
        group: list[Request] = []
        size, left = 0, self._budget.left()
        for request in requests:
            ceiling = self._tariff.ceiling(request)
            if group and (ceiling > left or len(group) >= MOST_REQUESTS or size >= _MOST_BYTES):
                yield group
                group, size, left = [], 0, self._budget.left()
            if ceiling > left:
                raise BudgetSpent(ceiling, left, self._home.settings.llm.daily_budget_usd)
            group.append(request)
            size, left = size + len(request.prompt.encode()), left - ceiling
        if group:
            yield group

    def _create(self, requests: Sequence[Request]) -> None:
        charge, model = Charge(), self._home.settings.llm.model
        journal = self._home.journal(f"batches/{charge.id}")
        body = [
            {"custom_id": f"{charge.id}-{position}", "params": request.params(model)}
            for position, request in enumerate(requests)
        ]
        intent = {"charge": asdict(charge), "tariff": asdict(self._tariff), "sent_at": time.time()}
        journal.append_holding_lock([{**intent, "subjects": [request.subject for request in requests]}])
        try:
            self._budget.set_aside(sum(map(self._tariff.ceiling, requests)), charge)
            with api_errors():
                created = _checked(self._api.create(requests=body))
        except (BudgetSpent, CallFailed) as error:
            # After any other failure the batch may exist, so the intent stays.
            if isinstance(error, BudgetSpent) or error.refused:
                self._close(journal, charge, 0.0)
            raise
        journal.append_holding_lock([{"batch_id": created.id}])
        logger.info("Sent a batch of %s. A later run collects it.", count(len(requests), "request"))

    def _results(self, batch: OpenBatch) -> list[Result] | None:
        """None while it is under way. Empty if it was never created."""
        if time.time() - batch.sent_at > _RESULTS_KEPT_SECONDS:
            logger.warning("A batch was not collected within 29 days. Its results are gone; asking again.")
            _remove(batch.journal.path)
            return None
        try:
            with api_errors():
                if batch.batch_id is None:
                    return self._find(batch)
                ended = _checked(self._api.retrieve(batch.batch_id)).processing_status == "ended"
                return self._read(batch, batch.batch_id) if ended else None
        except CallFailed as failure:
            if failure.status != 404:
                raise
            raise ModelError(
                f"The Anthropic API does not know the batch {batch.batch_id}. Use a key of the workspace "
                f"that sent it, or delete {self._home.label(batch.journal.path)} to pay for it again."
            ) from None

    def _find(self, batch: OpenBatch) -> list[Result] | None:
        size = len(batch.subjects)
        undecided = time.time() < batch.sent_at + LISTING_SECONDS
        listing = self._api.list(limit=100)
        if not isinstance(getattr(listing, "data", None), list):
            raise not_an_answer()
        for listed in map(_checked, listing):  # newest first
            if listed.created_at.timestamp() < batch.sent_at - _CLOCK_SKEW_SECONDS:
                break
            tallies = listed.request_counts
            if size != sum(
                (tallies.processing, tallies.succeeded, tallies.errored, tallies.canceled, tallies.expired)
            ):
                continue
            # Another home may have sent as many. Only the results tell whose it is.
            if listed.processing_status != "ended":
                undecided = True
            elif results := self._read(batch, listed.id, may_be_foreign=True):
                return results
        return None if undecided else []

    def _read(self, batch: OpenBatch, batch_id: str, *, may_be_foreign: bool = False) -> list[Result]:
        subjects = {f"{batch.charge.id}-{position}": one for position, one in enumerate(batch.subjects)}
        results = {}
        for line in self._api.results(batch_id):
            call = getattr(line, "custom_id", None)
            if call in subjects:
                results[call] = _result(call, subjects[call], line.result, batch.tariff)
            elif may_be_foreign and call:
                return []
        if len(results) < len(subjects):
            raise CallFailed(f"The results of the batch {batch_id} arrived incomplete. Run again.")
        return list(results.values())

    def _close(self, journal: Journal, charge: Charge, cost_usd: float) -> None:
        self._budget.settle(charge, cost_usd)
        _remove(journal.path)


def _result(call: str, subject: Mapping[str, Any], outcome: Any, tariff: Tariff) -> Result:
    if outcome.type == "succeeded":
        return Result(call, subject, read_message(outcome.message, tariff), None)
    error = getattr(getattr(outcome, "error", None), "error", None)
    said = str(getattr(error, "message", ""))[:200]
    invalid = getattr(error, "type", "") == "invalid_request_error" and "credit balance" not in said.lower()
    return Result(call, subject, None, f"the API refused the request ({said})" if invalid else None)


def _checked(batch: Any) -> Any:
    if not getattr(batch, "id", None) or not isinstance(getattr(batch, "created_at", None), datetime):
        raise not_an_answer()
    return batch


def _remove(path: Path) -> None:
    with writing(path):
        path.unlink(missing_ok=True)
