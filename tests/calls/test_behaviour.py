"""Each measure of behaviour against a plain loop over the earlier calls."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.frame import load_calls
from tests.review.tables import pick, review_home

MONTH = 30 * 86_400
RANKS = ["Buy", "Overweight", "Hold", "Underweight", "Sell"]


def random_calls(root, seed):
    rng = np.random.default_rng(seed)
    picks = []
    for number in range(150):
        rating, source, ticker = (
            str(rng.choice(some)) for some in (RANKS, ["Ann", "Bo", "Cy"], ["AAPL", "MSFT"])
        )
        row = pick(number // 6, ticker, rating, float(rng.normal()), source=source, decision_id=str(number))
        made = datetime.combine(row["date"], time(14), UTC) + timedelta(minutes=number % 6 * 50)
        picks.append(
            row
            | {
                "time": made,
                "known_at": made + timedelta(minutes=int(rng.integers(1, 3000)), seconds=number % 59 + 1),
            }
        )
    return load_calls(review_home(root, picks))


def by_hand(call, calls):
    now = call["decided_at"]
    own = [one for one in calls if one["source"] == call["source"]]
    closed = sorted(
        (one for one in own if one["won"] is not None and one["known_at"] <= now),
        key=lambda one: one["known_at"],
    )
    streak = next((back for back, one in enumerate(reversed(closed)) if one["won"]), len(closed))
    midnight = now - call["clock"]
    on_ticker = sorted(
        (one for one in calls if one["ticker"] == call["ticker"] and one["decided_at"] < now),
        key=lambda one: one["decided_at"],
    )
    ranks = [RANKS.index(one["rating"]) for one in on_ticker if one in own]
    others = sum(one["direction"] for one in on_ticker if one not in own and one["decided_at"] >= now - MONTH)
    return {
        "losing_streak": min(streak, 20),
        "winning_streak": next(
            (back for back, one in enumerate(reversed(closed)) if not one["won"]), len(closed)
        ),
        "minutes_after_loss": (now - closed[-1]["known_at"]) // 60 if streak else np.inf,
        "losses_today": sum(not one["won"] and one["known_at"] >= midnight for one in closed),
        "nth_of_day": 1 + sum(bool(one["direction"]) and midnight <= one["decided_at"] < now for one in own),
        "rating_change": ["repeat", "upgrade", "downgrade"][np.sign(ranks[-1] - RANKS.index(call["rating"]))]
        if ranks
        else None,
        "crowd": [None, "with", "against"][np.sign(others * call["direction"])],
    }


@pytest.mark.parametrize("seed", range(2))
def test_each_measure_equals_a_plain_loop(tmp_path, seed):
    calls = random_calls(tmp_path, seed)
    rows = calls.to_dicts()
    expected = [by_hand(call, rows) for call in rows]
    for name in expected[0]:
        assert getattr(Behaviour(calls), name)(calls).to_list() == [one[name] for one in expected], name


def of_trades_by_hand(call, trades):
    now = call["decided_at"]
    own = [one for one in trades if one["source"] == call["source"] and one["decided_at"] < now]
    closed = sorted((one for one in own if one["known_at"] <= now), key=lambda one: one["known_at"])
    held = [one for one in own if one["known_at"] > now]
    alike = [one for one in held if (one["ticker"], one["direction"]) == (call["ticker"], call["direction"])]
    added_to = "none"
    if alike:
        cost = np.average([one["entry"] for one in alike], weights=[one["size"] for one in alike])
        added_to = "losing" if call["direction"] * (call["entry"] - cost) < 0 else "winning"
    totals = np.cumsum([0, *(one["pnl"] for one in closed)])
    exits = [one["known_at"] for one in closed if one["ticker"] == call["ticker"]]
    return {
        "open_positions": len(held),
        "position_added_to": added_to,
        "pnl_today": pytest.approx(
            sum(one["pnl"] for one in closed if one["known_at"] > now - call["clock"])
        ),
        "drawdown_so_far": pytest.approx(totals[-51:].max() - totals[-1]),
        "minutes_after_exit_on_ticker": (now - exits[-1]) // 60 if exits else np.inf,
    }


def test_each_measure_of_trades_equals_a_plain_loop_in_a_frame_and_alone(tmp_path):
    rng = np.random.default_rng(0)
    picks = random_calls(tmp_path, 0).filter(pl.col("direction") != 0)
    trades = picks.with_columns(
        size=rng.uniform(1, 9, len(picks)),
        entry=rng.uniform(90, 110, len(picks)),
        pnl=rng.normal(0, 50, len(picks)),
        currency=pl.lit("USD", pl.Categorical),
    )
    rows = trades.to_dicts()
    expected = [of_trades_by_hand(call, rows) for call in rows]
    for name in expected[0]:
        measure = getattr(Behaviour(trades), name)
        assert measure(trades).to_list() == [one[name] for one in expected], name
        assert [measure(trades[row]).item() for row in range(20)] == [one[name] for one in expected[:20]], (
            name
        )


@pytest.mark.parametrize("name", ["pnl_today", "hour", "minutes_after_loss", "losses_today", "nth_of_day"])
def test_a_single_call_without_a_time_has_no_measure_that_needs_one(tmp_path, name):
    calls = load_calls(review_home(tmp_path, [pick(0)]))
    assert getattr(Behaviour(calls), name)(calls).to_list() == [None]
