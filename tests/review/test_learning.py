"""The review over the real pipeline: a planted bias is found, and random picks raise few alarms."""

import re
from datetime import date

import pytest

from reflection_assets.storage.schemas import review as schemas
from tests.review.false_alarms import alarm_rate, learn, trial
from tests.review.tables import rows_of
from tests.support.homes import random_walk, table, write_prices
from tests.support.pickers import overbought_loser, random_picker
from tests.support.steps import (
    stale_weeks,
    update_memory_evaluations,
    update_prompt_evaluations,
    update_scorecards,
    update_weekly_reports,
)

OUR_STEPS = "Trend Confirmation: up. Entry Signal: RSI. Final Decision: act."
START, END = date(2022, 1, 3), date(2023, 7, 3)


@pytest.fixture(scope="module", params=["generated", "real"])
def prices(request, tmp_path_factory):
    if request.param == "real":
        return request.getfixturevalue("real_data") / "prices" / "us"
    root = tmp_path_factory.mktemp("walks")
    for seed, ticker in enumerate(["SPY", *(f"T{number}" for number in range(30))]):
        write_prices(root, ticker, random_walk(seed, 700), start="2021-01-04")
    return root / "prices"


def review(home):
    weeks = stale_weeks(home)
    update_prompt_evaluations(home, weeks)
    update_scorecards(home)
    return update_weekly_reports(home, weeks), update_memory_evaluations(home)


def test_overbought_buys_that_lose_are_named_and_the_memory_helps(tmp_path, prices):
    report, memory = review(learn(tmp_path, prices, overbought_loser(prices, 0, date(2021, 7, 6), END), END))
    assert re.search(
        r"Long calls at an RSI of (69|70)\S* or more keep losing", report["markdown"].splitlines()[2]
    )
    assert memory["verdict"] == "helps"
    weeks = table(tmp_path, "weekly_reports")
    assert "repeats_mistake" in {bias["name"] for biases in weeks.biases for bias in biases}
    lessons = table(tmp_path, "lessons")
    proven = lessons[lessons.proven]
    assert len(proven) and proven.text.str.startswith("Do not buy at RSI above 70").all()
    gained, retired = (weeks[column].map(len).sum() for column in ("lessons_gained", "lessons_retired"))
    assert gained - retired == lessons.active.sum() > 0


@pytest.mark.slow
def test_random_picks_raise_few_alarms(tmp_path, prices):
    end = date(2022, 12, 19)
    picks = [random_picker(prices, seed, START, end, per_year=500) for seed in range(10)]
    trials = [trial(learn(tmp_path / str(seed), prices, own, end)) for seed, own in enumerate(picks)]
    assert alarm_rate(trials) <= 0.1
    assert sum(each.verdict != "no evidence" for each in trials) <= 1


@pytest.mark.slow
def test_later_picks_and_lessons_change_nothing_in_an_earlier_week(tmp_path, prices):
    then, later = date(2022, 3, 7), date(2022, 6, 6)
    picks = [row | {"text": OUR_STEPS} for row in random_picker(prices, 1, START, later)]
    live = learn(tmp_path / "live", prices, [row for row in picks if row["date"] < str(then)], then)
    backfill = learn(tmp_path / "backfill", prices, picks, later)
    weeks = stale_weeks(live)
    for home in (live, backfill):
        update_weekly_reports(home, weeks[:-1])
        update_weekly_reports(home, weeks[-1:], full=True)
        update_prompt_evaluations(home, weeks)
    for spec in (schemas.WEEKLY_REPORTS, schemas.PROMPT_EVALUATIONS):
        assert rows_of(live, spec) == rows_of(backfill, spec)
    assert rows_of(live, schemas.PROMPT_EVALUATIONS)[-1]["lesson_citation_rate"] == 0
    files = [path.relative_to(live.root) for path in live.root.glob("logs/*/*")]
    assert {path.suffix for path in files} == {".md", ".html", ".diff", ".txt"}
    for path in files:
        assert (live.root / path).read_bytes() == (backfill.root / path).read_bytes(), path


def test_an_id_is_a_citation_only_once_its_lesson_exists(tmp_path, prices):
    end = date(2022, 2, 7)
    picks = random_picker(prices, 2, START, end, per_year=500)
    learn(tmp_path / "first", prices, picks, end)
    lesson = table(tmp_path / "first", "lessons").sort_values("first_seen").iloc[-1]
    later = [row | {"date": str(end)} for row in {row["ticker"]: row for row in picks}.values()]
    citing = [row | {"text": f"{OUR_STEPS} See {lesson.lesson_id}."} for row in picks + later]
    home = learn(tmp_path / "second", prices, citing, date(2022, 2, 14))
    update_prompt_evaluations(home, stale_weeks(home))
    rates = table(home.root, "prompt_evaluations").set_index("week_start").lesson_citation_rate
    assert (rates[date(2022, 1, 17)], rates[end]) == (0, 1)
