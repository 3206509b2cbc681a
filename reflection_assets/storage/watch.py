"""Lets a process keep what it has read in memory, for as long as the files behind it stay the same."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from reflection_assets.storage.disk import COARSE_NS
from reflection_assets.storage.tables import StoredTable

Loaded = TypeVar("Loaded")


class TableWatch:
    """Tells a long-lived reader whether a table has changed, at the cost of one `stat` per look-up."""

    def __init__(self, table: StoredTable) -> None:
        self.table = table
        self._folder = str(table.folder)
        self._trusted: int | None = None  # the folder's time, once no change can hide behind it
        self._versions: dict[str, str] = {}

    def versions(self) -> dict[str, str]:
        """Return each part's content hash. It is the same object for as long as nothing changed."""
        try:
            modified = os.stat(self._folder).st_mtime_ns  # noqa: PTH116 - called in pickers' hot loops
        except (FileNotFoundError, NotADirectoryError):
            modified = 0
        if modified != self._trusted:
            # Some file systems keep whole seconds only.
            margin = COARSE_NS if modified % 1_000_000_000 else 2_000_000_000
            settled = time.time_ns() - modified > margin
            current = self.table.versions()
            if current != self._versions:
                self._versions = current
            self._trusted = modified if settled else None
        return self._versions


def kept_until_changed(version: Callable[..., object], load: Callable[..., Loaded]) -> Callable[..., Loaded]:
    """Return a function that gives what `load` gave last, and loads anew whenever `version` has changed.

    Both are called with that function's arguments. Threads may share it.
    """
    guard = threading.RLock()
    kept: list[Any] = []  # the version, and what was loaded at it

    def current(*arguments: Any) -> Loaded:
        with guard:
            now = version(*arguments)
            if kept and kept[0] == now:
                return kept[1]
            kept.clear()  # first, so that two are never in memory
            loaded = load(*arguments)
            if version(*arguments) == now:  # or else it may be newer, and the old version may come back
                kept.extend([now, loaded])
            return loaded

    return current
