"""Gets the reflections that Claude owes into the journals, by direct calls or by batch."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice

from reflection_assets.home import Home, Scope
from reflection_assets.llm.anthropic.batches import Batches, Result, batch_files
from reflection_assets.llm.anthropic.client import Claude
from reflection_assets.llm.budget import Budget
from reflection_assets.llm.dispatch import Tally, send_all
from reflection_assets.llm.messages import Reply, Request
from reflection_assets.reflection.model.questions import owed_rows, request_for, second_try
from reflection_assets.reflection.model.replies import failure_record, judge, reply_journal

logger = logging.getLogger(__name__)


def collect_batches(home: Home) -> Tally:
    if not batch_files(home):
        return Tally()
    with Claude(home.settings.llm) as claude:
        return Batches(home, claude, Budget(home)).collect(partial(_keep_results, home))


def ask_for_reflections(home: Home, parts: Sequence[str], scope: Scope, upgrade: bool) -> Tally:
    threshold = home.settings.llm.batch_threshold
    rows = owed_rows(home, parts, scope, upgrade)
    first = list(islice(rows, threshold or 1))
    if not first:
        return Tally()
    requests = (request_for(home, row) for row in chain(first, rows))
    with Claude(home.settings.llm) as claude:
        if threshold and len(first) >= threshold:
            return Batches(home, claude, Budget(home)).send(requests)
        return send_all(
            claude, Budget(home), requests, partial(_keep_reply, home), partial(_keep_refusal, home)
        )


def _keep_reply(home: Home, request: Request, reply: Reply) -> Request | None:
    record = judge(uuid.uuid4().hex[:16], request.subject, reply)
    reply_journal(home, request.subject["part"]).append([record])
    if "failure" not in record:
        return None
    again = second_try(request, record["failure"])
    if again is None:
        logger.warning("%s has no reflection after two tries: %s", record["decision_id"], record["failure"])
    return again


def _keep_refusal(home: Home, request: Request, cause: str) -> None:
    """It counts as a try, so that one entry cannot fail every run for good."""
    record = failure_record(uuid.uuid4().hex[:16], request.subject, cause)
    reply_journal(home, request.subject["part"]).append([record])


def _keep_results(home: Home, results: Sequence[Result]) -> None:
    """What expired or met a passing error leaves no record, and so is asked again."""
    by_part = defaultdict(list)
    for result in results:
        if result.reply:
            by_part[result.subject["part"]].append(judge(result.call, result.subject, result.reply))
        elif result.invalid:
            by_part[result.subject["part"]].append(
                failure_record(result.call, result.subject, result.invalid)
            )
    for part, records in by_part.items():
        reply_journal(home, part).append(records)
