"""Lets a long-lived reader keep tables in memory, at the cost of one `stat` per look-up."""

import os
import time

from reflection_assets.storage.disk import COARSE_NS
from reflection_assets.storage.tables import StoredTable


class TableWatch:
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
