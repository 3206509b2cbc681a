"""A home whose clock runs, and ways to look into its Dagster instance."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    ScheduleInstigatorData,
)

from reflection_assets.reports.weeks import week_start_of
from tests.support.homes import EVERY_SWITCH, make_home, random_walk, sessions, write_picks, write_prices
from tests.support.servers import wait_for

TICKERS = ("AAA", "BOLT", "CORE")  # in three buckets
FIRST_DAY = date.today() - timedelta(days=500)
DAYS = [day for day in sessions(FIRST_DAY, 400) if day < date.today() - timedelta(days=2)]


def live_home(root, picked_on, **settings):
    """Prices up to this week, and a file with a pick on each of the days `picked_on`."""
    home = make_home(root, review_agent=EVERY_SWITCH, **settings)
    for seed, ticker in enumerate([*TICKERS, "SPY"]):
        write_prices(root, ticker, random_walk(seed, len(DAYS)), FIRST_DAY)
    picks = [
        {
            "date": day,
            "ticker": TICKERS[n % len(TICKERS)],
            "rating": ("Buy", "Sell")[n % 2],
            "thesis": "Cheap.",
        }
        for n, day in enumerate(picked_on)
    ]
    return home, write_picks(root / "picks.csv", picks)


def miss_one_monday(home, instance):
    """Leaves what a daemon would have left that was stopped an hour before the last scheduled run."""
    zone = ZoneInfo(home.settings.timezone)
    monday = week_start_of((datetime.now(zone) - timedelta(hours=8)).date(), home.settings)
    stopped = datetime.combine(monday, time(7), zone)
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("reflection_assets"), "__repository__")
    instance.add_instigator_state(
        InstigatorState(
            RemoteInstigatorOrigin(repository, "weekly_review_schedule"),
            InstigatorType.SCHEDULE,
            InstigatorStatus.DECLARED_IN_CODE,
            ScheduleInstigatorData("0 8 * * 1", stopped.timestamp()),
        )
    )


def finished_run(instance, server, matches):
    """The newest run that `matches`, once it has succeeded."""

    def found():
        return next((run for run in instance.get_runs() if matches(run) and run.is_finished), None)

    run = wait_for("a run", found, server)
    assert run.status == dg.DagsterRunStatus.SUCCESS, server.output[-4000:]
    return run


def let_sensor_rest(server):
    """A run that the sensor starts beside the scheduled one would take a new pick under another reason."""
    seen = server.output.count("Nothing is new")
    wait_for("the sensor to rest", lambda: server.output.count("Nothing is new") > seen, server)


def materialized(instance, run):
    """The asset and partition of each materialization, in order."""
    entries = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
    return [(each.dagster_event.asset_key.to_user_string(), each.dagster_event.partition) for each in entries]
