from datetime import UTC, date, datetime

import pytest

from reflection_assets.tabular.columns.date_spellings import read_moment


@pytest.mark.parametrize(
    "typed",
    [
        *("2024-03-04", "2024/3/4", "20240304", "45355", "2024年3月4日", "4 Mar 2024", "04-Mar-24"),
        *("March 4th, 2024", "Monday, March 4, 2024", "4. März 2024", "04MAR2024", "4 de marzo de 2024"),
    ],
)
def test_dates_with_one_reading(typed):
    assert read_moment(typed) == (date(2024, 3, 4),) * 2


@pytest.mark.parametrize("typed", ["2024-03-04 17:30", "March 4, 2024 05:30 PM", "45355.729166667"])
def test_times_with_no_offset(typed):
    assert read_moment(typed) == (datetime(2024, 3, 4, 17, 30),) * 2


@pytest.mark.parametrize(
    "typed",
    [
        *("2024-03-04T22:30:00Z", "2024-03-04 17:30:00-05:00", "2024-03-04 22:30:00 UTC"),
        *("Mar 4 2024 5:30pm ET", "Mon, 04 Mar 2024 23:30:00 +0100", "1709591400", "1709591400000"),
    ],
)
def test_times_with_an_offset(typed):
    assert read_moment(typed) == (datetime(2024, 3, 4, 22, 30, tzinfo=UTC),) * 2


def test_both_orders_are_offered():
    assert read_moment("03/04/2024") == (date(2024, 4, 3), date(2024, 3, 4))
    assert read_moment("25.03.24") == (date(2024, 3, 25), None)


@pytest.mark.parametrize(
    "typed", ["", "March 2024", "4 March", "2024", "2024-02-30", "Q1 2024", "240304", "2024-03-04 17:30 CST"]
)
def test_a_part_of_a_date_is_never_filled_in(typed):
    assert read_moment(typed) == (None, None)
