import numpy as np
import pytest

from reflection_assets.reports.timeline import load_timeline
from reflection_assets.reports.weekly.figures import week_reports
from reflection_assets.reports.weekly.habits import find_habits
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.tables import WHOLE
from tests.review.tables import pick, review_home, week
from tests.support.steps import update_findings, update_weekly_reports


def biases(root, picks):
    home = review_home(root, picks)
    update_findings(home)
    return week_reports(home, load_timeline(home), [week(26)])[0].outcome_biases


def background(rating="Buy", wins=0.55, name="B", per_week=8, **more):
    rng = np.random.default_rng(0)
    side = 1 if rating == "Buy" else -1
    return [
        pick(7 * number, f"{name}{place}", rating, side * (0.01 if rng.random() < wins else -0.01), **more)
        for number in range(26)
        for place in range(per_week)
    ]


@pytest.mark.parametrize("rating", ["Buy", "Sell"])
@pytest.mark.parametrize(
    ("flaw", "name", "words"),
    [
        ({"rsi": 75.0}, "rsi_band", "at an RSI of 75"),
        ({"regime": "volatile"}, "regime", "in a volatile market"),
        ({"conviction": 0.9}, "overconfidence", "conviction of 0.9"),
    ],
)
@pytest.mark.slow
def test_a_group_that_loses_is_named(tmp_path, rating, flaw, name, words):
    flawed = background(rating, 0.15, "F", 4, **flaw)
    usual = background(rating, conviction=0.5) + background(rating, name="C", conviction=0.4, rsi=40.0)
    (bias,) = biases(tmp_path, usual + flawed)
    assert (bias.name, bias.calls) == (name, 104)
    assert words in bias.title
    assert "The 104 such calls trailed the benchmark" in bias.description
    assert f"They win {sum(row['won'] for row in flawed) / 104:.0%}" in bias.description


def test_holding_losers_too_long(tmp_path):
    picks = [
        pick(
            (row["date"] - week(0)).days,
            row["ticker"],
            alpha=row["alpha"],
            days=3 if row["won"] else 8,
            is_trade=True,
        )
        for row in background()
    ]
    (bias,) = biases(tmp_path, picks)
    assert bias.name == "holds_losers"
    assert "held for 8 days, and the typical winner for 3 days" in bias.description


def test_sides_are_not_compared_with_each_other(tmp_path):
    rising_market = background("Buy", 0.8) + background("Sell", 0.2, "S", rsi=75.0)
    assert biases(tmp_path, rising_market) == []


def test_one_bad_week_is_not_a_bias(tmp_path):
    crash = [pick(70, f"C{place}", alpha=-0.1, regime="volatile") for place in range(60)]
    assert biases(tmp_path, background() + crash) == []


def test_windows_that_all_overlap_prove_nothing(tmp_path):
    picks = background() + background("Buy", 0.15, "F", 3, rsi=75.0)
    assert biases(tmp_path, [row | {"holding_days": 63} for row in picks]) == []


def test_habits_are_described(tmp_path):
    picks = [pick(day, "NVDA" if day < 10 else f"T{day}", "Buy" if day else "Sell") for day in range(20)]
    found = find_habits(load_timeline(review_home(tmp_path, picks)), [week(3)])
    habits = {bias.name: bias for bias in found[week(3)]}
    assert {name: (bias.calls, bias.p_value) for name, bias in habits.items()} == {
        "one_sided": (19, None),
        "concentrated": (10, None),
    }
    assert "NVDA" in habits["concentrated"].description


@pytest.mark.slow
def test_a_week_is_redone_when_only_the_threshold_of_a_finding_has_moved(tmp_path):
    home = review_home(tmp_path, background(per_week=16) + background("Buy", 0.15, "F", 4, rsi=75.0))
    update_findings(home)
    assert "at an RSI of 75" in update_weekly_reports(home, [week(26)])["markdown"]
    stored = home.warehouse.table(FINDING_EVENTS)
    events = stored.read().to_pylist()
    moved = [event | {"rule": event["rule"] and event["rule"].replace("75.0", "74.0")} for event in events]
    stored.write({WHOLE: FINDING_EVENTS.from_rows(moved)})
    assert "at an RSI of 74" in update_weekly_reports(home, [week(26)])["markdown"]
