"""Turns a hang into a message. Polars waits for ever in a process that was forked after its threads began."""

import os

from reflection_assets.errors import ReflectionError

_users: set[int] = set()  # the process that has worked on a frame of calls, if this one or its parent has


def refuse_fork() -> None:
    """Raise ReflectionError in a process whose parent had worked on a frame of calls before the fork."""
    if _users - {os.getpid()}:
        raise ReflectionError(
            "This process was forked from one that had already analysed calls, and would hang. Start it with "
            'multiprocessing.get_context("spawn"), or use threads.'
        )
    _users.add(os.getpid())
