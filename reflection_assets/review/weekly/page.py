"""One HTML page for a week, with no scripts and nothing to fetch, so that it can be mailed."""

from datetime import date
from typing import Any

import numpy as np

from reflection_assets.domain.clock import day_number, from_day_number
from reflection_assets.review.memory_evaluation import evaluate_memory
from reflection_assets.review.prompts.measures import brier_score, graded, reliability
from reflection_assets.review.rendering import render
from reflection_assets.review.scorecards import score
from reflection_assets.review.timeline import ALL_HISTORY, Timeline, end_day
from reflection_assets.review.weekly import charts
from reflection_assets.review.weekly.facts import WeekFacts
from reflection_assets.review.weeks import WEEK, weeks_between


def render_page(timeline: Timeline, facts: WeekFacts, prose: str | None) -> str:
    return render("weekly.html.j2", facts=facts, prose=prose, zip=zip, **_record(timeline, facts.week_start))


def _record(timeline: Timeline, week: date) -> dict[str, Any]:
    """The whole record up to the week's end."""
    calls, closed = timeline.calls, timeline.closed.rows(week, ALL_HISTORY)
    scored = closed[calls.won[closed] >= 0]
    if not len(scored):
        return {"charts": []}
    made, known = calls.day < end_day(week), calls.closed_day < end_day(week)
    record, *cards = score(calls, made, known, ("all", "regime", "rating")).to_pylist()

    weeks_back = (day_number(week) + 6 - calls.closed_day[scored]) // 7
    weekly_alpha = np.bincount(weeks_back, calls.signed_alpha[scored])
    weeks = weeks_between(week - int(weeks_back.max()) * WEEK, week)
    with_conviction = graded(calls, closed)
    return {
        "record": record,
        "since": from_day_number(calls.day[scored].min()),
        "memory": evaluate_memory(calls, timeline.stance, made, known),
        "charts": [
            charts.cumulative_alpha(weeks, weekly_alpha[::-1]),
            *(
                charts.hit_rates(
                    name, [card for card in cards if card["group_by"] == name and card["scored"]]
                )
                for name in ("regime", "rating")
            ),
            charts.calibration(reliability(calls, with_conviction), brier_score(calls, with_conviction)),
        ],
    }
