"""A position counts as it was held: less what was sold, and together with its hedge."""

from datetime import UTC, datetime

import pytest
from pytest import approx

from reflection_assets import ReviewAgent
from reflection_assets.calls.frame import load_calls
from reflection_assets.calls.spreads import with_closed_spreads_joined
from reflection_assets.findings.sample import ClosedCalls
from reflection_assets.pipeline.runs import run_core
from tests.support.homes import make_home, write_prices


def closed_calls(root, *fills):
    (root / "fills.csv").write_text("\n".join(["Time,Symbol,Action,Qty,Price", *fills]))
    home = make_home(root)
    run_core(home, [root / "fills.csv"])
    return ClosedCalls(home, load_calls(home))


def march(day):
    return int(datetime(2024, 3, day, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("opens", "closes", "sign"), [("Buy", "Sell", 1), ("Sell Short", "Buy to Cover", -1)]
)
def test_an_overdue_position_counts_what_was_sold_at_its_exit_from_then_on(tmp_path, opens, closes, sign):
    write_prices(tmp_path, "AAA", [100] * 3 + [110] * 7 + [80] * 20)
    closed = closed_calls(
        tmp_path,
        *("2024-03-04 10:00,BBB,Buy,1,10", "2024-03-05 10:00,BBB,Sell,1,11"),
        f"2024-03-04 10:00,AAA,{opens},100,100",
        f"2024-03-12 10:00,AAA,{closes},60,110",
        f"2024-03-20 10:00,AAA,{closes},30,81",
        f"2024-03-26 10:00,AAA,{closes},10,80",
    )
    marks = closed.overdue_outcomes([march(11), march(19), march(22)])
    gains = [1000, 600 - 40 * 20, 600 - 30 * 19 - 10 * 20]
    assert marks["gain"].to_list() == approx([sign * gain for gain in gains])


SPREAD = [
    "2024-03-04 10:00,AAA240419P00100000,Sell to Open,1,5",
    "2024-03-04 10:00,AAA240419P00095000,Buy to Open,1,2",
    "2024-03-11 10:00,AAA240419P00100000,Buy to Close,1,1",
    "2024-03-13 10:00,AAA240419P00095000,Sell to Close,1,0.5",
]


@pytest.fixture
def root(tmp_path):
    write_prices(tmp_path, "SPY", [100] * 20)
    return tmp_path


def test_a_spread_is_one_outcome_once_its_last_leg_has_closed(root):
    assert len(closed_calls(root, *SPREAD[:3])) == 0
    (spread,) = closed_calls(root, *SPREAD).outcomes.to_dicts()
    assert (spread["gain"], spread["won"], spread["direction"]) == (approx(400 - 150), True, 1)
    assert march(13) < spread["known_at"] < march(14)


@pytest.mark.parametrize(
    "fills",
    [
        [SPREAD[0], SPREAD[1].replace("10:00", "14:00"), *SPREAD[2:]],
        [SPREAD[0].replace("Sell", "Buy"), SPREAD[1], SPREAD[2].replace("Buy", "Sell"), SPREAD[3]],
    ],
    ids=["opened hours apart", "both bought"],
)
def test_other_options_count_each_on_its_own(root, fills):
    assert len(closed_calls(root, *fills)) == 2


def test_the_diagnosis_counts_a_closed_spread_as_one_trade(root):
    fills = [fill.replace("AAA", ticker * 3) for ticker in "ABCDEFGHIJ" for fill in SPREAD]
    closed_calls(root, *fills, *(fill.replace("AAA", "ZZZ") for fill in SPREAD[:3]))
    points = {point["name"]: point for point in ReviewAgent(root).diagnose()}
    assert points["bridge"]["headline"] == (
        "The 11 closed trades, counting 20 legs as 10 spreads, made 2,900 USD before fees"
    )
    assert points["payoff"]["lacks"] == "a win and a loss"


def test_a_joined_spreads_return_is_its_result_over_its_stake(root):
    (spread,) = with_closed_spreads_joined(load_calls(closed_calls(root, *SPREAD).home)).to_dicts()
    assert (spread["stake"], spread["direction"] * spread["raw_return"]) == approx((700, 250 / 700))


def test_legs_may_be_filled_a_second_apart(root):
    assert len(closed_calls(root, SPREAD[0], SPREAD[1].replace("10:00", "10:00:01"), *SPREAD[2:])) == 1


def test_without_times_a_day_trade_is_no_leg_of_what_stays_open(root):
    fills = [fill.replace(" 10:00", "") for fill in (*SPREAD[:2], SPREAD[3].replace("03-13", "03-04"))]
    assert closed_calls(root, *fills).outcomes["gain"].to_list() == approx([-150])
