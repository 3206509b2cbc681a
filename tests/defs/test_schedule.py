from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import dagster as dg
import pytest
from dagster._utils.schedules import schedule_execution_time_iterator

from reflection_assets.defs import build_definitions
from tests.defs.runs import execute, imported, metadata, small_home
from tests.support.commands import stop_clock
from tests.support.homes import EVERY_SWITCH, make_home, table

NEW_YORK = ZoneInfo("America/New_York")


def ticks(home, after, count):
    """The times at which Dagster's scheduler fires."""
    schedule = build_definitions(home.root).resolve_schedule_def("weekly_review_schedule")
    start = datetime.fromisoformat(after).replace(tzinfo=UTC).timestamp()
    times = schedule_execution_time_iterator(start, schedule.cron_schedule, schedule.execution_timezone)
    return list(islice(times, count))


def request_at(home, moment):
    definitions = build_definitions(home.root)
    repository = definitions.get_repository_def()
    schedule = repository.get_schedule_def("weekly_review_schedule")
    with dg.build_schedule_context(
        scheduled_execution_time=moment, repository_def=repository, resources=definitions.resources
    ) as context:
        (request,) = schedule.evaluate_tick(context).run_requests
    return request


def weeks_of(request):
    return {name: value for name, value in request.tags.items() if "partition" in name}


@pytest.mark.parametrize(
    ("after", "in_utc", "weeks"),
    [
        ("2024-03-01", ["03-04 13:00", "03-11 12:00"], ["2024-02-26", "2024-03-04"]),
        ("2024-10-25", ["10-28 12:00", "11-04 13:00"], ["2024-10-21", "2024-10-28"]),
    ],
)
def test_it_fires_on_monday_at_eight_across_a_clock_change(tmp_path, after, in_utc, weeks):
    home = make_home(tmp_path)
    times = ticks(home, after, 2)
    assert [f"{moment.astimezone(UTC):%m-%d %H:%M}" for moment in times] == in_utc
    assert [request_at(home, moment).tags["dagster/partition"] for moment in times] == weeks


@pytest.mark.parametrize(
    ("timezone", "day", "hour", "in_utc", "week"),
    [
        ("Asia/Tokyo", 0, 0, "03-10 15:00", "2024-03-04"),
        ("Europe/London", 4, 18, "03-08 18:00", "2024-03-01"),
        ("America/Los_Angeles", 6, 23, "03-11 06:00", "2024-03-03"),
    ],
)
@pytest.mark.slow
def test_the_day_hour_and_timezone_are_settings(tmp_path, timezone, day, hour, in_utc, week):
    review = {**EVERY_SWITCH, "weekly_reflection_day": day, "weekly_reflection_hour": hour}
    home = stop_clock(make_home(tmp_path, timezone=timezone, review_agent=review), "2024-03-13")
    (moment,) = ticks(home, "2024-03-06", 1)
    assert f"{moment.astimezone(UTC):%m-%d %H:%M}" == in_utc
    execute(home, "report_weeks", tags=request_at(home, moment).tags)
    assert table(tmp_path, "weekly_reports")["week_start"].tolist() == [date.fromisoformat(week)]


@pytest.mark.slow
def test_its_run_brings_the_core_up_to_date_first_and_the_next_takes_in_missed_weeks(tmp_path):
    home = imported(small_home(tmp_path, review_agent=EVERY_SWITCH))
    execute(home, "weekly_review", tags=request_at(home, datetime(2024, 3, 18, 8, tzinfo=NEW_YORK)).tags)
    assert table(tmp_path, "weekly_reports")["closed"].tolist() == [0, 1]

    later = request_at(home, datetime(2024, 4, 8, 8, tzinfo=NEW_YORK))
    with dg.DagsterInstance.ephemeral() as instance:
        result = execute(home, "weekly_review", instance, tags=later.tags)
        planned = instance.all_logs(result.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
    weeks = [str(date(2024, 3, 4) + number * timedelta(weeks=1)) for number in range(5)]
    assert [str(week) for week in table(tmp_path, "weekly_reports")["week_start"]] == weeks
    assert sorted(metadata(result, "prompt_evaluations")) == weeks[2:]
    assert len(planned) == 22  # one for each asset, however many weeks were missed


def test_a_home_whose_clock_stands_still_gets_no_later_week(tmp_path):
    home = make_home(tmp_path, review_agent=EVERY_SWITCH)
    with (tmp_path / "config.yaml").open("a") as config:
        config.write("as_of: 2024-03-18\n")
    request = request_at(home, datetime(2025, 1, 6, 8, tzinfo=NEW_YORK))
    assert weeks_of(request) == {"dagster/partition": "2024-03-11"}
