"""The lease, which lets one writer in at a time and runs out if that writer dies.

It is kept in the head, so whoever takes it over changes the head. A writer that wakes after that can
commit nothing, whatever its clock says.
"""

import logging
import os
import random
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from reflection_assets.bucket.layout import HEAD, Head
from reflection_assets.bucket.objects import BucketError, Condition, Conflict, Missing, Objects
from reflection_assets.errors import InputError, StorageError
from reflection_assets.storage.disk import replace_file
from reflection_assets.storage.schemas.spec import refuse_newer

logger = logging.getLogger(__name__)

_LENGTH_VARIABLE = "REFLECTION_LEASE_SECONDS"
_USUAL_SECONDS = "60"
_RENEWALS = 3  # within one length of the lease


class LeaseLost(BucketError):
    """Another writer has taken the lease over."""

    def __init__(self, url: str) -> None:
        super().__init__(
            f"{url}: this run was out of touch for too long, and another took over. "
            "It stops here, and has overwritten nothing."
        )


def read_head(objects: Objects) -> tuple[Head, Condition]:
    """Return the head with the condition for replacing it. A home that no run has touched has a blank one."""
    try:
        content, condition = objects.get(HEAD)
        head = Head.model_validate_json(content)
    except Missing:
        return Head(), {}
    except ValidationError:
        remedy = "Delete it, and the next run starts from the plain files."
        raise StorageError(f"{objects.url}/{HEAD} is damaged. {remedy}") from None
    refuse_newer(f"{objects.url}/{HEAD}", head.format)
    return head, condition


class Lease:
    """One writer's hold on a home. A thread renews it from `take` to `give_back`."""

    def __init__(self, objects: Objects, last_id_file: Path) -> None:
        """`last_id_file` notes the last lease of this disk. Hold a local lock that guards it."""
        self._objects = objects
        self._last_id_file = last_id_file
        self._id = uuid.uuid4().hex
        self._seconds = _length()
        self._guard = threading.Lock()
        self._is_over = threading.Event()
        self.head = Head()
        self._condition: Condition = {}

    def take(self) -> Head:
        """Wait until the lease is free, take it, and return the head as its last holder left it."""
        # A lease of this disk is free at once: its holder has lost the local lock, and so is dead.
        own = [self._id, *([self._last_id_file.read_text()] if self._last_id_file.exists() else [])]
        has_told = False
        while True:
            found, condition = read_head(self._objects)
            if found.expires_at < time.time() or found.lease in own:
                with suppress(Conflict):
                    self._replace(found, condition, host=socket.gethostname(), is_tidy=False)
                    break
            elif not has_told:
                logger.info("Waiting for a run on %s to end, or for its lease to run out.", found.host)
                has_told = True
            time.sleep(random.uniform(0.2, 1))
        replace_file(self._last_id_file, self._id.encode(), durable=False)
        if not condition:
            self._require_conditional_writes()
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return found

    def renew(self, **changes: Any) -> None:
        """Extend the lease, and change these fields of the head in the same write. May raise LeaseLost."""
        with self._guard:
            self._renew_holding_guard(**changes)

    def require(self) -> None:
        """Raise LeaseLost unless the lease is still ours. It asks the bucket only if that is in doubt."""
        if time.time() > self.head.expires_at - self._seconds / _RENEWALS:
            self.renew()

    def is_lost(self) -> bool:
        """Return whether another writer is known to have taken over."""
        try:
            self.require()
        except BucketError as error:
            return isinstance(error, LeaseLost)
        return False

    def give_back(self, *, is_tidy: bool) -> None:
        """Free the lease. If the bucket is down, it is left to run out."""
        self._is_over.set()
        with suppress(BucketError):
            self.renew(expires_at=0, is_tidy=is_tidy)

    def _renew_holding_guard(self, **changes: Any) -> None:
        """Do the work of `renew`."""
        try:
            self._replace(self.head, self._condition, **changes)
        except Conflict:
            # An earlier write of ours may have arrived although its answer did not.
            found, condition = read_head(self._objects)
            if found.lease != self._id:
                raise LeaseLost(self._objects.url) from None
            self._replace(found, condition, **changes)

    def _replace(self, found: Head, condition: Condition, **changes: Any) -> None:
        """Write the head as `found`, with our lease and these changes, if it still meets the condition."""
        ours = {"format": Head().format, "lease": self._id, "expires_at": time.time() + self._seconds}
        head = found.model_copy(update=ours | changes)
        self._condition = self._objects.put(HEAD, head.model_dump_json().encode(), condition)
        self.head = head

    def _keep_renewing(self) -> None:
        """Renew the lease until it is given back. A failure shows at the writer's next request."""
        while not self._is_over.wait(self._seconds / _RENEWALS):
            with self._guard, suppress(BucketError):
                if not self._is_over.is_set():
                    self._renew_holding_guard()

    def _require_conditional_writes(self) -> None:
        """Refuse a server that ignores the conditions of a write, since two writers would undo each other."""
        for unmet in ({}, {"e_tag": '"0"', "version": "1"}):
            with suppress(Conflict):
                self._objects.put(HEAD, self.head.model_dump_json().encode(), unmet)
                self._objects.delete([HEAD])
                raise StorageError(
                    f"{self._objects.url} cannot hold a home: its server ignores conditional writes."
                )


def _length() -> int:
    """Return for how many seconds a lease holds without being renewed."""
    typed = os.environ.get(_LENGTH_VARIABLE, "").strip() or _USUAL_SECONDS
    if not typed.isdecimal() or not int(typed):
        raise InputError(f"{_LENGTH_VARIABLE} must be a whole number of seconds, such as {_USUAL_SECONDS}.")
    return int(typed)
