"""The Celery app of a worker, for the home in REFLECTION_HOME or else the current folder.

celery -A reflection_assets.defs.worker worker
"""

import time
from typing import Any

from celery import Celery, bootsteps
from celery.worker import state
from dagster_celery.tasks import create_task

import reflection_assets.defs.launch  # noqa: F401 - imported once, before the pool forks
from reflection_assets.defs.broker import BEAT_SECONDS, LOST_AFTER_SECONDS, celery_settings, presence_key
from reflection_assets.home import Home

_home = Home.open()


class Heartbeat(bootsteps.StartStopStep):
    """Shows that the worker is alive, and renews its claim on the steps that it holds.

    Redis delivers a step again after a fixed time, whether or not it is running. Renewing lets that time be
    short.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        """Beat once, and then on a timer."""
        channel = consumer.task_consumer.channel
        self._beat(channel)
        self._timer = consumer.timer.call_repeatedly(BEAT_SECONDS, self._beat, (channel,))

    def stop(self, consumer: Any) -> None:
        """Stop the timer."""
        if self._timer:
            self._timer.cancel()

    shutdown = stop

    @staticmethod
    def _beat(channel: Any) -> None:
        """Renew the presence key and the claims, and put back the steps of workers that are gone."""
        with channel.conn_or_acquire() as client:
            client.set(presence_key(_home), 1, ex=LOST_AFTER_SECONDS)
            held = {step.message.delivery_tag: time.time() for step in tuple(state.reserved_requests)}
            if held:
                client.zadd(channel.unacked_index_key, held, xx=True)
        channel.qos.restore_visible(interval=1)  # by itself, Celery looks for lost steps every 100 s


_url = _home.settings.execution.broker_url
app = Celery("reflection_assets", broker=_url, backend=_url)
app.conf.update(celery_settings(_home))
app.steps["consumer"].add(Heartbeat)
create_task(app)
