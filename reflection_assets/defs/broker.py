"""What a run and its Celery workers agree on: the queue, and how a worker shows that it is alive."""

import re
from typing import Any

import redis

from reflection_assets.errors import InputError, ReflectionError
from reflection_assets.home import Home
from reflection_assets.storage.digests import stored_digest

BEAT_SECONDS = 3
LOST_AFTER_SECONDS = 30  # without a beat, a worker's steps go to another
_PATIENCE = 5  # seconds


def queue_of(home: Home) -> str:
    """Return the home's own queue, so that homes can share a broker and never get each other's workers."""
    return f"reflection-assets-{stored_digest(str(home.root))}"


def presence_key(home: Home) -> str:
    """Return the Redis key that exists while a worker serves the home."""
    return f"{queue_of(home)}:served"


def celery_settings(home: Home) -> dict[str, Any]:
    """Return the settings of Celery that a run and its workers share."""
    return {
        "task_default_queue": queue_of(home),
        # A step is acknowledged once it is done, so one that dies with its worker is delivered again.
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "worker_prefetch_multiplier": 1,
        "broker_transport_options": {"visibility_timeout": LOST_AFTER_SECONDS, "max_retries": 3},
        "broker_connection_retry_on_startup": True,
    }


def require_workers(home: Home) -> None:
    """Raise an error unless a worker serves the home, since the run would otherwise wait for ever."""
    url = home.settings.execution.broker_url
    shown = re.sub(r"(?<=//).*@|\?.*", "", url)  # without the password
    try:
        with redis.Redis.from_url(url, socket_connect_timeout=_PATIENCE, socket_timeout=_PATIENCE) as client:
            is_served = client.exists(presence_key(home))
    except ValueError:
        raise InputError(
            f"execution.broker_url is {shown}. It must name a Redis server, such as redis://localhost:6379/0."
        ) from None
    except redis.RedisError as error:
        raise ReflectionError(
            f"The broker at {shown} cannot be reached: {str(error).rstrip('.')}. "
            "Start Redis, or correct execution.broker_url."
        ) from None
    if not is_served:
        raise ReflectionError(
            f"No worker serves this home on {shown}. "
            f"Start one: REFLECTION_HOME={home.root} celery -A reflection_assets.defs.worker worker"
        )
