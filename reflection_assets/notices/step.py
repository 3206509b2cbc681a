"""Decides what each channel has not been told yet, sends it, and keeps the record."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from reflection_assets.domain.clock import DAY, seconds
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError, ReflectionError, StorageError
from reflection_assets.home import Home
from reflection_assets.notices import messages
from reflection_assets.notices.channels import Channel, channels_of
from reflection_assets.notices.messages import RETIRED, STANDING, Finding, Message
from reflection_assets.reports.weeks import REPORT_FOLDER, last_finished_week
from reflection_assets.runner import Run
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal, Record
from reflection_assets.storage.schemas.findings import FINDINGS
from reflection_assets.storage.schemas.notices import NOTICES
from reflection_assets.storage.schemas.review import WEEKLY_REPORTS
from reflection_assets.storage.stamps import Due
from reflection_assets.storage.tables import WHOLE, Summary

logger = logging.getLogger(__name__)

_STILL_NEWS = timedelta(days=14)
_MOST_MESSAGES = 5  # on findings, in one run
_RESTATED_AWAY = "the corrected records do not bear it out"


def update_notices(run: Run) -> Summary:
    """Send what is due. A delivery that fails is tried again by a later run, and fails no run."""
    home = run.home
    sent = 0
    if home.settings.notify.url_env:
        with _journal(home).lock():
            for channel in _usable_channels(home):
                sent += _deliver(home, channel, _untold(home, channel))
    with home.warehouse.lock(NOTICES.name):
        delivered = [record for record in _journal(home).read() if "channel" in record]
        rows = [record | {"sent_at": datetime.fromtimestamp(record["at"], UTC)} for record in delivered]
        home.warehouse.table(NOTICES).write({WHOLE: NOTICES.from_rows(rows)})
    return {"rows": len(rows), "sent": sent}


def tell_of_failure(home: Home, cause: str) -> None:
    """Send word of a failed run, once a day for each cause.

    It goes out even if the home cannot be written.
    """
    key = f"failure {stored_digest(cause, int(time.time()) // DAY)}"
    for channel in _usable_channels(home):
        message = messages.failure_message(home, key, cause)
        try:
            home.refresh(at_once=True)
            if not any(record.get("failure") == key for record in _journal(home).read()):
                _journal(home).append([{"failure": key, "cause": cause, "at": time.time()}])
        except ReflectionError:
            channel.send(message)
            continue
        with suppress(StorageError), _journal(home).lock():
            if key not in _told(_journal(home).read(), channel):
                _deliver(home, channel, [message])


def undelivered(home: Home) -> dict[str, list[Message]]:
    """Return the messages that wait, by the name of their channel. Raise InputError for faulty URLs."""
    waiting = {channel.name: _untold(home, channel) for channel in channels_of(home)}
    return {name: own for name, own in waiting.items() if own}


def notices_due(home: Home) -> Iterator[Due]:
    """Yield a reason to run if some message waits."""
    with suppress(InputError):  # no run can mend that, and the check names it
        if waiting := sum(map(len, undelivered(home).values())):
            yield Due(f"{count(waiting, 'notice')} to deliver")


def _usable_channels(home: Home) -> list[Channel]:
    """Return the home's channels, or none with a warning if their URLs cannot be used."""
    try:
        return channels_of(home)
    except InputError as error:
        logger.warning("No notice can be sent. %s", error)
        return []


def _deliver(home: Home, channel: Channel, waiting: list[Message]) -> int:
    """Send the messages in order until one fails, and return how many went. Hold the journal's lock."""
    for done, message in enumerate(waiting):
        if not channel.send(message):
            logger.warning("%s did not take a notice. A later run tries again.", channel.name)
            return done
        record = {
            "channel": channel.name,
            "kind": message.kind,
            "title": message.title,
            "tells": message.tells,
        }
        _journal(home).append_holding_lock([record | {"at": time.time(), "clock": seconds(home.now())}])
        logger.info("Sent to %s: %s", channel.name, message.title)
    return len(waiting)


def _untold(home: Home, channel: Channel) -> list[Message]:
    """Return the messages that a channel is owed. If any of the news is old, one summary stands for all."""
    records = _journal(home).read()
    told = _told(records, channel)
    failures = [
        messages.failure_message(home, record["failure"], record["cause"])
        for record in records
        if "failure" in record and record["failure"] not in told and time.time() < record["at"] + DAY
    ]
    if seconds(home.now()) < max((record.get("clock", 0) for record in records), default=0):
        return failures  # a run as of an earlier day brings no news

    newest = last_finished_week(home)
    reported = home.warehouse.table(WEEKLY_REPORTS).read(["week_start", "closed"]).to_pylist()
    weeks = [row["week_start"] for row in reported if row["closed"] or row["week_start"] == newest]
    weeks = [week for week in weeks if messages.week_key(week) not in told]
    weeks = [week for week in weeks if (home.path(REPORT_FOLDER) / f"{week}.md").is_file()]
    findings = _changed_findings(home, told)
    long_ago = home.now().date() - _STILL_NEWS
    has_old_findings = any(
        messages.state_of(one) == STANDING and one["found_on"] < long_ago for one in findings
    )
    if has_old_findings or findings[_MOST_MESSAGES:] or any(week < newest for week in weeks):
        return [*failures, messages.summary_message(home, weeks, findings)]
    news = [messages.finding_message(home, finding) for finding in findings]
    return [*failures, *news, *(messages.report_message(home, week) for week in weeks)]


def _changed_findings(home: Home, told: dict[str, str]) -> list[Finding]:
    """Return the findings that stand or are retired, and of which the channel last heard otherwise."""
    rows = (
        home.warehouse.table(FINDINGS).read(["finding_id", "text", "found_on", "retired_because"]).to_pylist()
    )
    gone = {name for name, state in told.items() if state == STANDING} - {row["finding_id"] for row in rows}
    rows += [{"finding_id": name, "text": "", "retired_because": _RESTATED_AWAY} for name in sorted(gone)]
    return [row for row in rows if messages.state_of(row) != told.get(row["finding_id"], RETIRED)]


def _told(records: list[Record], channel: Channel) -> dict[str, str]:
    """Return what a channel last heard of each week, finding and failure."""
    own = [record["tells"] for record in records if record.get("channel") == channel.name]
    return {name: said for tells in own for name, said in tells.items()}


def _journal(home: Home) -> Journal:
    """Return the journal of deliveries, and of the failures to tell of."""
    return home.journal("notices", cannot_wait=True)
