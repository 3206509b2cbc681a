"""Which days make a week, and when a week is over.

A week is [week_start, week_start + 7 days). It knows what a bare as-of date of its end knows.
"""

from datetime import UTC, date, time, timedelta
from zoneinfo import ZoneInfo

from reflection_assets.config.settings import Settings
from reflection_assets.home import Home

WEEK = timedelta(days=7)
TRAILING_WEEKS = 26
REPORT_FOLDER = "logs/weekly_reflection"


def week_start_of(day: date, settings: Settings) -> date:
    """Return the last `weekly_reflection_day` on or before `day`."""
    return day - timedelta(days=(day.weekday() - settings.review_agent.weekly_reflection_day) % 7)


def last_finished_week(home: Home) -> date:
    """Return the start of the newest week that is over at the home's clock."""
    now = home.now().astimezone(UTC)
    today = now.astimezone(ZoneInfo(home.settings.timezone)).date()
    # A bare as-of date is 00:00 UTC, which west of Greenwich is still the evening before.
    if now == home.as_of and now.time() == time():
        today = now.date()
    return week_start_of(today, home.settings) - WEEK


def weeks_between(first: date, last: date) -> list[date]:
    """Return the week starts from `first` to `last`, both included."""
    return [first + number * WEEK for number in range((last - first) // WEEK + 1)]
