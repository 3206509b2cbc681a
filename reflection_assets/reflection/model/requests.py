"""Gets the reflections that the model owes into the journals, by direct calls or by batch."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import cast

from reflection_assets.home import Home, Scope
from reflection_assets.llm.batches import Batch, Batches, batch_files, goes_by_batch
from reflection_assets.llm.dispatch import Dispatcher, Tally
from reflection_assets.llm.messages import Reply, Request
from reflection_assets.llm.provider import BatchProvider, BatchResults, connect, offers_batches
from reflection_assets.llm.room import Room, ran_out_thinking
from reflection_assets.reflection.model.questions import owed_rows, request_for, second_try
from reflection_assets.reflection.model.replies import reply_journal, try_record

logger = logging.getLogger(__name__)


def collect_batches(home: Home) -> Tally:
    """Save the replies of the batches that have ended."""
    if not (batch_files(home) and offers_batches(home)):
        return Tally()
    with connect(home) as provider:
        return Batches(home, cast(BatchProvider, provider)).collect(partial(_keep_results, home))


def ask_about(home: Home, parts: list[str], scope: Scope, upgrade: bool) -> Tally:
    """Ask the model for the reflections that these parts are owed, directly or by batch.

    It connects only if there is a call to ask about, and reads no further than the budget goes.
    """
    calls = owed_rows(home, parts, scope, upgrade)
    first = list(islice(calls, home.settings.llm.batch_threshold or 1))
    if not first:
        return Tally()
    requests = _savable(home, (request_for(home, call) for call in chain(first, calls)))
    with connect(home) as provider:
        keep = partial(_keep_try, home)
        directly = Dispatcher(home, provider, keep, keep_rejection=keep)
        if not goes_by_batch(home, len(first)):
            return directly.send_all(requests)
        probe = directly.send_all(_until_room_is_known(home, requests))
        if probe.failure or probe.over_budget:
            return probe
        sent = Batches(home, cast(BatchProvider, provider)).send(map(Room(home).around, requests))
        return replace(sent, calls=probe.calls, cost_usd=probe.cost_usd)


def _until_room_is_known(home: Home, requests: Iterator[Request]) -> Iterator[Request]:
    """Yield requests until a reply shows how much room the model needs, so no batch is paid for in vain."""
    while not Room(home).is_proven and (request := next(requests, None)):
        yield request


def _savable(home: Home, requests: Iterator[Request]) -> Iterator[Request]:
    """Yield each request once its journal is known to be writable, so that no paid reply is lost."""
    checked = set()
    for request in requests:
        if (part := request.subject["part"]) not in checked:
            with (journal := reply_journal(home, part)).lock():
                journal.check_writable()
            checked.add(part)
        yield request


def _keep_try(home: Home, request: Request, result: Reply | str) -> Request | None:
    """Save the reply to a direct call, or why it was rejected. After a bad reply, return the second try.

    A rejection counts as a try, so that one entry cannot fail every run for good.
    """
    record = try_record(uuid.uuid4().hex[:16], request.subject, result)
    reply_journal(home, request.subject["part"]).append([record])
    if isinstance(result, str) or "failure" not in record:
        return None
    again = second_try(request, record["failure"])
    if again is None:
        logger.warning("%s has no reflection after two tries: %s", record["decision_id"], record["failure"])
    return again


def _keep_results(home: Home, batch: Batch, results: BatchResults) -> None:
    """Save a batch's results. What expired, met a passing error or lacked room to think is asked again."""
    subjects = batch.subjects_by_call()
    by_part = defaultdict(list)
    room = Room(home)
    for call_id, result in results.items():
        subject = subjects[call_id]
        used = result.reply.output_tokens if result.reply else None
        if result.reply and used and ran_out_thinking(result.reply, used) and room.grow(used):
            continue
        if outcome := (batch.tariff.priced(result.reply) if result.reply else result.rejection):
            by_part[subject["part"]].append(try_record(call_id, subject, outcome))
    for part, records in by_part.items():
        reply_journal(home, part).append(records)
