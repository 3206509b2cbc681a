"""How many calls may be in flight: more while the service answers, fewer when it says to slow down."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    """The limit on calls in flight. It starts at one, so that a wrong key or model costs one request."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._allowed = 1.0
        self._active = 0
        self._was_slowed = False
        self._resume_at = 0.0
        self._changed = threading.Condition()

    @property
    def allowed(self) -> int:
        """The number of calls that may be in flight now."""
        return int(self._allowed)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until another call is allowed and no pause is on, and count the block as that call."""
        with self._changed:
            while self._active >= self.allowed or time.monotonic() < self._resume_at:
                self._changed.wait(self._resume_at - time.monotonic())
                self._changed.wait_for(lambda: self._active < self.allowed)
            self._active += 1
        try:
            yield
        finally:
            with self._changed:
                self._active -= 1
                self._changed.notify_all()

    def speed_up(self) -> None:
        """Allow one more call: after each answer at first, and after each round of them once slowed."""
        with self._changed:
            step = 1 / self._allowed if self._was_slowed else 1
            self._allowed = min(self._allowed + step, self._most)
            self._changed.notify_all()

    def slow_down(self, pause_seconds: float) -> None:
        """Halve the calls allowed, and pause all of them."""
        with self._changed:
            self._was_slowed = True
            self._allowed = max(self._allowed / 2, 1)
            self._resume_at = max(self._resume_at, time.monotonic() + pause_seconds)
