"""A backfill equals running live, and nothing that is shown as of a date depends on later prices."""

from datetime import timedelta

import pytest

from reflection_assets import DecisionLog, ReviewAgent
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from tests.support.homes import EVERY_SWITCH, assert_same_tables, make_home, sessions, table, write_picks
from tests.support.markets import START, TICKERS, make_picks, write_market
from tests.support.steps import (
    stale_weeks,
    update_memory_evaluations,
    update_prompt_evaluations,
    update_scorecards,
    update_weekly_reports,
)

REVIEW = {**EVERY_SWITCH, "max_lessons": 25, "win_measure": "alpha"}
DAYS = sessions(START, 290)


def new_home(root, seed, change_from=None):
    write_market(root, seed, 290, change_from)
    return make_home(root, review_agent=REVIEW)


def run(root, picks, as_of=None):
    run_core(Home.open(root, as_of=as_of), [write_picks(root / "picks.csv", picks)] if picks else [])


def review(root, as_of=None):
    home = Home.open(root, as_of=as_of)
    weeks = stale_weeks(home)
    update_weekly_reports(home, weeks)
    update_prompt_evaluations(home, weeks)
    update_scorecards(home)
    update_memory_evaluations(home)


def shown(root, as_of):
    log, agent = DecisionLog(root), ReviewAgent(root)
    return [
        (
            log.get_past_context(ticker, as_of=as_of),
            agent.get_similar_lessons(ticker, as_of, 99),
            agent.vft_section(ticker, as_of),
        )
        for ticker in [*TICKERS, "ZZZ"]
    ]


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.slow
def test_at_once_weekly_and_in_reverse_give_the_same_tables(tmp_path, seed):
    picks = make_picks(seed, 160, 225, 270)  # across a new year, and so across files
    at_once, weekly, reverse = (
        new_home(tmp_path / name, seed).root for name in ("at_once", "weekly", "reverse")
    )
    run(at_once, picks)
    mondays = [DAYS[224] + timedelta(days=7 * week - DAYS[224].weekday()) for week in range(12)]
    weeks = [
        [pick for pick in picks if str(monday - timedelta(7)) <= pick["date"] < str(monday)]
        for monday in mondays
    ]
    assert sum(map(len, weeks)) == len(picks)
    for monday, week in zip(mondays, weeks, strict=True):
        run(weekly, week, monday)
        assert shown(weekly, monday) == shown(at_once, monday)
    review(weekly, mondays[-1])
    run(weekly, [])
    for week in reversed(weeks):
        run(reverse, week[::-1])
    for root in (at_once, weekly, reverse):
        review(root)
    assert not table(at_once, "lessons").active.all()
    assert_same_tables(at_once, weekly)
    assert_same_tables(at_once, reverse)


@pytest.mark.parametrize(("seed", "changed"), [(4, 190), (5, 213), (6, 247), (7, 251)])
def test_later_closes_change_nothing_that_is_shown_as_of_a_date(tmp_path, seed, changed):
    picks, day = make_picks(seed, 250, last=280), DAYS[changed]
    true, altered = new_home(tmp_path / "true", seed).root, new_home(tmp_path / "altered", seed, changed).root
    for root in (true, altered):
        run(root, picks)
    for moment in (day, f"{day}T12:00-05:00"):
        assert all(context for context, *_ in shown(true, moment))
        assert shown(true, moment) == shown(altered, moment)
    assert shown(true, day + timedelta(7)) != shown(altered, day + timedelta(7))

    for root in (true, altered):
        run(root, [], day)
        review(root, day)
    derived = ["realized_returns", "market_contexts", "reflections", "lessons", "lesson_events", "scorecards"]
    assert_same_tables(true, altered, *derived, "memory_evaluations", "weekly_reports", "prompt_evaluations")
