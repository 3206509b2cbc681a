"""A home in a bucket, for whoever reads it and logs decisions. It takes no lease, so it waits for no run."""

import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from reflection_assets.bucket.cache import Append, Cache, Copy, Piece
from reflection_assets.bucket.layout import APPENDS, CONFIG, REPORTS, Head, is_ours, lies_in
from reflection_assets.bucket.lease import read_head
from reflection_assets.bucket.objects import BucketError, Conflict, Listed, Missing, Objects, plain_tag
from reflection_assets.bucket.snapshot import require_home, take_snapshot
from reflection_assets.errors import InputError
from reflection_assets.storage.manifest import hash_of

_FRESH_SECONDS = 1.0  # a picker's loop asks the bucket no more often than this
_TRIES = 20


class Reader:
    """The readers' copy of a home, which only ever holds committed versions and appends."""

    role = "read"

    def __init__(self, url: str) -> None:
        self.url = url
        self.objects = Objects(url)
        self.cache = Cache(self.objects)
        self.copy = Copy(self.cache, self.role)
        self.head = Head()
        self._only: Sequence[str] | None = [CONFIG]
        self._pulled_at = 0.0

    def pull(self, only: Sequence[str] | None, *, at_once: bool = True) -> None:
        """Bring the copy up to date.

        With `only`, that is our tables and journals, and these of the user's files.

        Unless `at_once`, a copy that was brought up to date within the last second is left as it is.
        """
        if not at_once and time.monotonic() - self._pulled_at < _FRESH_SECONDS:
            return
        self._only = only
        with self.cache.lock():
            self._pull_holding_lock()

    def append(self, file: Path, content: bytes, claim: str | None = None) -> bool:
        """Store an append in the bucket, and show it in the copy.

        Of several appends with one `claim`, only the first is stored. For the others this returns False.
        """
        try:
            self.send(file, content, claim)
        except Conflict:
            self.pull(self._only)
            return False
        self.pull(self._only)
        return True

    def send(self, file: Path, content: bytes, claim: str | None = None) -> Piece:
        """Store an append in the bucket, and return its piece. Raises Conflict if its claim is taken."""
        stored = Append(self.path_of(file), time.time_ns(), content).packed()
        key = f"{APPENDS}/{hash_of(claim.encode()) if claim else uuid.uuid4().hex}"
        written = self.objects.put(key, stored, {} if claim else None)
        return Piece.of_listed(Listed(key, plain_tag(written), len(stored), time.time()))

    def path_of(self, file: Path) -> str:
        """Return the path in the home of a file of the copy."""
        if not file.resolve().is_relative_to(self.copy.root):
            raise InputError(f"A home in a bucket keeps {file.name} within it. Give it a relative path.")
        return file.resolve().relative_to(self.copy.root).as_posix()

    def _pull_holding_lock(self) -> None:
        """Update the copy. If a commit comes in between and takes objects away, start over."""
        missing: BucketError = Conflict(f"{self.url} changes faster than it can be read. Try again.")
        self.head, _ = read_head(self.objects)
        for _ in range(_TRIES):
            head = self.head
            try:
                snapshot = take_snapshot(self.objects, self.cache, head, self._only)
                self.head, _ = read_head(self.objects)
                if self.head.index != head.index:
                    continue
                if CONFIG not in snapshot.plain:
                    require_home(self.objects)
                recipes = {path: recipe for path, recipe in snapshot.recipes.items() if self._covers(path)}
                if self.copy.update(recipes, self._covers):
                    index = [Piece.of_version(head.index)] if head.index else []
                    self.cache.prune([*index, *(one for _, own in snapshot.recipes.values() for one in own)])
                self._pulled_at = time.monotonic()
                return
            except Missing as error:
                missing = error
                self.head, _ = read_head(self.objects)
        raise missing

    def _covers(self, path: str) -> bool:
        """Return whether the last pull was meant to bring this file up to date."""
        return self._only is None or path in self._only or (is_ours(path) and not lies_in(path, *REPORTS))
