"""Gets the reflections that the model owes into the journals, by direct calls or by batch."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import cast

from reflection_assets.home import Home
from reflection_assets.llm.batches import Batch, Batches, batch_files
from reflection_assets.llm.dispatch import Dispatcher, Tally
from reflection_assets.llm.messages import Reply, Request
from reflection_assets.llm.provider import BatchProvider, BatchResults, connect, offers_batches
from reflection_assets.reflection.model.questions import Row, request_for, second_try
from reflection_assets.reflection.model.replies import failure_record, reply_journal, reply_record

logger = logging.getLogger(__name__)


def goes_by_batch(home: Home, calls: int) -> bool:
    """Whether so many calls are sent as a batch."""
    threshold = home.settings.llm.batch_threshold
    return threshold is not None and calls >= threshold and offers_batches(home)


def collect_batches(home: Home) -> Tally:
    """Saves the replies of the batches that have ended."""
    if not (batch_files(home) and offers_batches(home)):
        return Tally()
    with connect(home) as provider:
        return Batches(home, cast(BatchProvider, provider)).collect(partial(_keep_results, home))


def ask_about(home: Home, calls: Iterator[Row]) -> Tally:
    """Connects only if there is a call to ask about, and reads no further than the budget goes."""
    first = list(islice(calls, home.settings.llm.batch_threshold or 1))
    if not first:
        return Tally()
    requests = _savable(home, (request_for(home, call) for call in chain(first, calls)))
    with connect(home) as provider:
        if goes_by_batch(home, len(first)):
            return Batches(home, cast(BatchProvider, provider)).send(requests)
        dispatcher = Dispatcher(home, provider, partial(_keep_reply, home), partial(_keep_rejection, home))
        return dispatcher.send_all(requests)


def _savable(home: Home, requests: Iterator[Request]) -> Iterator[Request]:
    checked = set()
    for request in requests:
        if (part := request.subject["part"]) not in checked:
            with (journal := reply_journal(home, part)).lock():
                journal.check_writable()
            checked.add(part)
        yield request


def _keep_reply(home: Home, request: Request, reply: Reply) -> Request | None:
    record = reply_record(uuid.uuid4().hex[:16], request.subject, reply)
    reply_journal(home, request.subject["part"]).append([record])
    if "failure" not in record:
        return None
    again = second_try(request, record["failure"])
    if again is None:
        logger.warning("%s has no reflection after two tries: %s", record["decision_id"], record["failure"])
    return again


def _keep_rejection(home: Home, request: Request, cause: str) -> None:
    """It counts as a try, so that one entry cannot fail every run for good."""
    record = failure_record(uuid.uuid4().hex[:16], request.subject, cause)
    reply_journal(home, request.subject["part"]).append([record])


def _keep_results(home: Home, batch: Batch, results: BatchResults) -> None:
    """What expired or met a passing error leaves no record, and so is asked again."""
    subjects = batch.subjects_by_call()
    by_part = defaultdict(list)
    for call_id, result in results.items():
        subject = subjects[call_id]
        if result.reply:
            by_part[subject["part"]].append(reply_record(call_id, subject, batch.tariff.priced(result.reply)))
        elif result.rejection:
            by_part[subject["part"]].append(failure_record(call_id, subject, result.rejection))
    for part, records in by_part.items():
        reply_journal(home, part).append(records)
