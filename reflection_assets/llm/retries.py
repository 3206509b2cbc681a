"""Decides whether a call that failed is tried again, and waits until then."""

import time

from reflection_assets.llm.messages import CallFailed
from reflection_assets.llm.pace import Pace

FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_TRIES = 3
_TRIES_WHEN_BUSY = 6


def wait_or_give_up(failure: CallFailed, tries: int, pace: Pace) -> CallFailed | None:
    """Wait for the next try of a call that has failed `tries` times, or return the error that ends it.

    A call that timed out may have been billed, so it is not repeated. A busy service slows down all calls
    that share the `pace`.
    """
    if failure.fatal or failure.timed_out or failure.rejected:
        return failure
    pause = FIRST_PAUSE_SECONDS * 2 ** (tries - 1) if failure.retry_after is None else failure.retry_after
    if pause > _LONGEST_PAUSE_SECONDS:
        message = f"{failure} It asks for a pause of {pause:,.0f} seconds. Run again later."
        return CallFailed(message, status=failure.status, fatal=True)
    if tries >= (_TRIES_WHEN_BUSY if failure.busy else _TRIES):
        failure.fatal = failure.busy  # a service that stays busy would turn the other requests away too
        return failure
    if failure.busy:
        pace.slow_down(pause)
    time.sleep(pause)
    return None
