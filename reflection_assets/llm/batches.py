"""Batches: sent at a discount, collected by a later run, and never sent twice.

Each open batch has a journal: first the intent, then the service's id. After a crash between the two,
the provider looks for the batch by the ids of its calls. Callers hold one lock around all of this.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from reflection_assets.bucket.layout import HEAD
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.limits import MIB
from reflection_assets.domain.wording import count
from reflection_assets.errors import ModelError
from reflection_assets.home import Home
from reflection_assets.llm.budget import Budget, BudgetSpent, Charge
from reflection_assets.llm.dispatch import Tally
from reflection_assets.llm.messages import CallFailed, Request, Tariff
from reflection_assets.llm.provider import BatchProvider, BatchResults, UnknownBatch, offers_batches
from reflection_assets.storage.disk import writing
from reflection_assets.storage.journal import Journal

logger = logging.getLogger(__name__)

# Far below a service's limits, to bound memory.
MOST_REQUESTS = 10_000
_MOST_BYTES = 32 * MIB
_RESULTS_KEPT_SECONDS = 29 * DAY


@dataclass(frozen=True)
class Batch:
    """The intent to send a batch, as the first line of its journal holds it."""

    charge: Charge
    tariff: Tariff
    sent_at: float
    subjects: list[Any]

    def subjects_by_call(self) -> dict[str, Any]:
        """Return each subject by the id of its call. The ids are frozen, for a later release to collect."""
        return {f"{self.charge.id}-{position}": subject for position, subject in enumerate(self.subjects)}


def goes_by_batch(home: Home, calls: int) -> bool:
    """Return whether so many calls are sent as a batch."""
    threshold = home.settings.llm.batch_threshold
    return threshold is not None and calls >= threshold and offers_batches(home)


def batch_files(home: Home) -> list[Path]:
    """Return the journals of the open batches."""
    return sorted((home.journals / "batches").glob("*.jsonl"))


def subjects_in_open_batches(home: Home) -> list[Any]:
    """Return the subjects of the requests that were sent in a batch and are not collected yet."""
    records = [record for path in batch_files(home) for record in Journal(path).read()]
    return [subject for record in records for subject in record.get("subjects", [])]


class Batches:
    """Sends and collects a home's batches."""

    def __init__(self, home: Home, provider: BatchProvider) -> None:
        self._home = home
        self._provider = provider
        self._budget = Budget(home)
        self._tariff = Tariff.of(home.settings.llm, batch=True)

    def send(self, requests: Iterable[Request]) -> Tally:
        """Send as many requests as today's budget covers. Their calls and cost count once collected."""
        try:
            for group in self._affordable_groups(requests):
                self._create(group)
        except BudgetSpent as spent:
            return Tally(over_budget=spent)
        except CallFailed as failure:
            return Tally(failure=failure)
        return Tally()

    def collect(self, keep: Callable[[Batch, BatchResults], None]) -> Tally:
        """Hand each ended batch to `keep`. After a crash, the same results may be handed over again."""
        tally = Tally()
        for path in batch_files(self._home):
            records = Journal(path).read()
            # Without the intent, nothing was sent, or a run that woke late noted a batch that was closed.
            if not records or "charge" not in records[0]:
                _remove(path)
                continue
            batch = TypeAdapter(Batch).validate_python(records[0])
            try:
                results = self._results(path, batch, records[-1].get("batch_id"))
            except ModelError as failure:
                return replace(tally, failure=failure)
            if results is not None:
                keep(batch, results)
                costs = [batch.tariff.priced(one.reply).cost_usd for one in results.values() if one.reply]
                self._close(path, batch, sum(costs))
                tally.calls += len(costs)
                tally.cost_usd += sum(costs)
                logger.info("Closed a batch: %d of %d were answered", len(costs), len(batch.subjects))
                if fatal := next((one.fatal for one in results.values() if one.fatal), None):
                    return replace(tally, failure=fatal)
        return tally

    def _affordable_groups(self, requests: Iterable[Request]) -> Iterator[list[Request]]:
        """Yield groups of requests that each fit one batch. Raises `BudgetSpent` where the budget ends."""
        group: list[Request] = []
        group_bytes = 0
        left_usd = self._budget.left()
        for request in requests:
            ceiling = self._tariff.ceiling(request)
            if group and (ceiling > left_usd or len(group) >= MOST_REQUESTS or group_bytes >= _MOST_BYTES):
                yield group
                group = []
                group_bytes = 0
                left_usd = self._budget.left()
            if ceiling > left_usd:
                raise BudgetSpent(ceiling, left_usd, self._home.settings.llm.daily_budget_usd)
            group.append(request)
            group_bytes += len(request.prompt.encode())
            left_usd -= ceiling
        if group:
            yield group

    def _create(self, requests: Sequence[Request]) -> None:
        """Note the intent to send a batch, set its money aside, send it, and note its id."""
        batch = Batch(Charge(), self._tariff, time.time(), [request.subject for request in requests])
        journal = self._home.journal(f"batches/{batch.charge.id}", cannot_wait=True)
        journal.append_holding_lock([asdict(batch)])
        try:
            self._budget.set_aside(sum(map(self._tariff.ceiling, requests)), batch.charge)
            batch_id = self._provider.create_batch(dict(zip(batch.subjects_by_call(), requests, strict=True)))
        except (BudgetSpent, CallFailed) as error:
            # After any other failure the batch may exist, so the intent stays.
            if isinstance(error, BudgetSpent) or error.rejected or error.busy:
                self._close(journal.path, batch, 0.0)
            raise
        journal.append_holding_lock([{"batch_id": batch_id}])
        logger.info("Sent a batch of %s. A later run collects it.", count(len(requests), "request"))

    def _results(self, path: Path, batch: Batch, batch_id: str | None) -> BatchResults | None:
        """Return a batch's results: None while it is under way, and empty if it was never created."""
        if time.time() - batch.sent_at > _RESULTS_KEPT_SECONDS:
            logger.warning("A batch was not collected within 29 days. Its results are gone; asking again.")
            _remove(path)
            return None
        calls = list(batch.subjects_by_call())
        if batch_id is None:
            return self._provider.find_batch(calls, batch.sent_at)
        try:
            return self._provider.batch_results(batch_id, calls)
        except UnknownBatch as unknown:
            files = self._home.label(path) + (f" and {HEAD}" if self._home.bucket else "")
            raise ModelError(f"{unknown}, or delete {files} to pay for it again.") from None

    def _close(self, path: Path, batch: Batch, cost_usd: float) -> None:
        """Settle a batch's charge at its real cost, and remove its journal."""
        self._budget.settle(batch.charge, cost_usd)
        _remove(path)


def _remove(path: Path) -> None:
    """Delete a batch's journal, if it is there."""
    with writing(path):
        path.unlink(missing_ok=True)
