"""Tries a call again after a fault that may pass."""

from collections.abc import Callable
from typing import NoReturn, cast

from tenacity import RetryCallState, Retrying, retry_if_exception

from reflection_assets.llm.messages import CallFailed, Reply
from reflection_assets.llm.pace import Pace

FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_TRIES = 3
_TRIES_WHEN_BUSY = 6


def send_with_retries(send: Callable[[], Reply], pace: Pace) -> Reply:
    """Each try waits its turn, and a busy service slows down all calls that share the `pace`."""

    def slow_down_if_busy(state: RetryCallState) -> None:
        if _failure(state).busy:
            pace.slow_down(_pause(state))

    for attempt in Retrying(
        retry=retry_if_exception(_may_pass),
        wait=_pause,
        before_sleep=slow_down_if_busy,
        stop=_is_hopeless,
        retry_error_callback=_give_up,
    ):
        with attempt, pace.turn():
            reply = send()
    pace.speed_up()
    return reply


def _may_pass(error: BaseException) -> bool:
    """A call that timed out may have been billed, so it is not repeated."""
    return isinstance(error, CallFailed) and not (error.fatal or error.timed_out or error.rejected)


def _pause(state: RetryCallState) -> float:
    asked_for = _failure(state).retry_after
    return FIRST_PAUSE_SECONDS * 2 ** (state.attempt_number - 1) if asked_for is None else asked_for


def _is_hopeless(state: RetryCallState) -> bool:
    tries = _TRIES_WHEN_BUSY if _failure(state).busy else _TRIES
    return state.attempt_number >= tries or _pause(state) > _LONGEST_PAUSE_SECONDS


def _give_up(state: RetryCallState) -> NoReturn:
    failure = _failure(state)
    if _pause(state) > _LONGEST_PAUSE_SECONDS:
        message = f"{failure} It asks for a pause of {_pause(state):,.0f} seconds. Run again later."
        raise CallFailed(message, status=failure.status, fatal=True)
    failure.fatal = failure.busy  # a service that stays busy would turn the other requests away too
    raise failure


def _failure(state: RetryCallState) -> CallFailed:
    return cast(CallFailed, state.outcome and state.outcome.exception())
