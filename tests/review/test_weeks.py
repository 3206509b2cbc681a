from datetime import date

import pytest

from reflection_assets.config.settings import Settings
from reflection_assets.reports.weeks import last_finished_week, week_start_of
from tests.support.homes import make_home


@pytest.mark.parametrize(("weekday", "start"), [(0, 4), (2, 6), (3, 7), (4, 1), (6, 3)])
def test_a_week_starts_on_the_reflection_day(weekday, start):
    settings = Settings(review_agent={"weekly_reflection_day": weekday})
    assert week_start_of(date(2024, 3, 7), settings) == date(2024, 3, start)


@pytest.mark.parametrize(
    ("timezone", "as_of", "expected"),
    [
        ("America/New_York", "2024-03-11", "2024-03-04"),
        ("America/New_York", "2024-03-10", "2024-02-26"),
        ("America/New_York", "2024-03-10T23:00", "2024-02-26"),
        ("America/New_York", "2024-03-11T08:00", "2024-03-04"),
        ("Pacific/Auckland", "2024-03-11T08:00", "2024-03-04"),
        ("Pacific/Auckland", "2024-03-10", "2024-02-26"),
    ],
)
def test_a_week_is_over_at_local_midnight_or_on_its_bare_end_date(tmp_path, timezone, as_of, expected):
    assert str(last_finished_week(make_home(tmp_path, as_of=as_of, timezone=timezone))) == expected
