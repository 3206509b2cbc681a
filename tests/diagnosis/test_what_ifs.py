"""Each what-if against a plain loop over the bars, and the cases in which a what-if is easy to fake."""

import pandas as pd
import pytest
from pytest import approx

from benchmarks.baselines import daily_loss_by_loop, equal_size_by_loop, exit_by_loop
from benchmarks.trades import random_trades, write_trades
from reflection_assets import InputError, ReviewAgent
from reflection_assets.pipeline.runs import THROUGH_FINDINGS, run_steps
from tests.diagnosis.traders import measured, points_of
from tests.support.commands import command
from tests.support.homes import make_home, sessions, write_prices

DAYS = [str(day) for day in sessions("2024-03-04", 30)]


@pytest.fixture(scope="module", params=["timed", "at the close"])
def traded(request, bars, prices, tmp_path_factory):
    timed = request.param == "timed"
    trades = random_trades(bars, 600, timed=timed)
    home = make_home(tmp_path_factory.mktemp("home"), prices={"source": str(prices)})
    run_steps(
        home, THROUGH_FINDINGS[:-1], files=[write_trades(home.root / "trades.parquet", trades, timed=timed)]
    )
    return home, trades, timed


def by_loop(bars, trades, kind, level):
    changes = [exit_by_loop(one, bars[one["ticker"]][one["first_bar"] :], kind, level) for one in trades]
    return sum(filter(None, changes)), changes.count(None)


@pytest.mark.parametrize(
    ("kind", "level"),
    [("stop", 0.01), ("stop", 0.07), ("take_profit", 0.03), ("max_days", 1), ("max_days", 8)],
)
def test_an_exit_rule_equals_the_loop(bars, traded, kind, level):
    home, trades, _ = traded
    difference, without_path = by_loop(bars, trades, kind, level)
    result = ReviewAgent(home).what_if(**{kind: level})
    assert result.difference == approx(difference)
    assert result.without_path == (0 if kind == "max_days" else without_path)
    assert result.calls + result.without_path == 600
    assert result.low < result.difference < result.high


def test_equal_size_and_a_daily_loss_equal_the_loop(traded):
    home, trades, timed = traded
    agent = ReviewAgent(home)
    assert agent.what_if(equal_size=True).difference == approx(equal_size_by_loop(trades))
    limited = agent.what_if(daily_loss=50)
    if timed:
        assert limited.difference == approx(daily_loss_by_loop(trades, 50))
        assert limited.changed > 20
    else:
        assert (limited.difference, limited.verdict) == (None, "no evidence")
        assert "a time of day" in limited.text


def test_a_level_that_we_choose_is_scored_on_the_later_trades_alone(bars, traded):
    home, trades, timed = traded
    opened = "entered_at" if timed else "day"
    middle = sorted(one[opened] for one in trades)[300]
    later = [one for one in trades if one[opened] >= middle]
    points = points_of(home)
    for kind in ("stop", "take_profit", "max_days"):
        assert points[kind]["amount"] == approx(
            by_loop(bars, later, kind, points[kind]["figures"]["level"])[0]
        )


def trade(exit_day, exit_price, **more):
    row = {"date": DAYS[0], "ticker": "AAA", "rating": "Buy", "entry": 100, "size": 10}
    return row | {"exit_date": None if exit_day is None else DAYS[exit_day], "exit_price": exit_price} | more


def home_with(root, rows, closes, **columns):
    write_prices(root, "AAA", closes, **columns)
    write_prices(root, "SPY", [100] * len(closes))
    return measured(root, root / "prices", rows)


def test_a_winner_that_dipped_first_is_stopped_and_a_gap_fills_at_the_open(tmp_path):
    ranges = {"open": [100, 99, 90, 104], "high": [101, 100, 95, 111], "low": [80, 96, 88, 103]}
    agent = ReviewAgent(home_with(tmp_path, [trade(3, 110)], [100, 97, 94, 110], **ranges))
    assert agent.what_if(stop="3%").difference == approx(-130)  # the entry day's low came before the entry
    assert agent.what_if(stop="5%").difference == approx(-200)


def test_closes_alone_fill_at_the_close_and_an_open_trade_counts(tmp_path):
    agent = ReviewAgent(home_with(tmp_path, [trade(None, None)], [100, 97, 92, 80]))
    assert agent.what_if(stop="5%").difference == approx(120)


def test_adjusted_closes_that_do_not_fit_the_fills_give_no_path(tmp_path):
    result = ReviewAgent(home_with(tmp_path, [trade(3, 101)], [90, 90, 90, 91])).what_if(stop="5%")
    assert (result.difference, result.without_path) == (None, 1)


def test_a_split_is_no_loss(tmp_path):
    home = home_with(tmp_path, [trade(3, 51)], [50, 50, 49.5, 51], stock_splits=[0, 0, 2, 0])
    assert ReviewAgent(home).what_if(stop="5%").difference == 0


def test_a_files_own_extremes_are_a_path_but_nothing_comes_after_its_stop(tmp_path):
    rows = [
        trade(0, 103, trade_id=1, min_rate=97, max_rate=104, exit_reason="signal"),
        trade(0, 99, trade_id=2, min_rate=90, max_rate=100, exit_reason="stop_loss"),
        trade(0, 99, trade_id=3, rating="Sell", min_rate=98, max_rate=105, exit_reason="signal"),
    ]
    result = ReviewAgent(home_with(tmp_path, rows, [100])).what_if(stop="2%")
    assert (result.difference, result.calls, result.changed) == (approx(-50 - 30), 3, 2)


def test_what_was_sold_is_out_of_a_rules_reach_and_counts_at_its_price(tmp_path):
    fills = [(DAYS[0], "buy", 100, 100), (DAYS[1], "sell", 90, 101)]
    rows = pd.DataFrame(fills, columns=["date", "side", "quantity", "price"]).assign(ticker="AAA")
    others = [
        {"date": DAYS[0], "side": "buy", "quantity": 1, "price": 50 + n, "ticker": "ZZZ"} for n in range(9)
    ]
    home = home_with(tmp_path, [*rows.to_dict("records"), *others], [100, 101, 120, 90])
    result = ReviewAgent(home).what_if(take_profit="10%")
    assert (result.difference, result.without_path) == (None, 1)
    assert points_of(home)["open_positions"]["amount"] == approx(90 - 100)


def test_a_rule_on_picks_is_in_alpha(tmp_path):
    home = home_with(
        tmp_path, [{"date": DAYS[0], "ticker": "AAA", "rating": "Sell"}], [100, 104, 90, 90, 90, 90]
    )
    result = ReviewAgent(home).what_if(stop=0.03)
    assert (result.difference, result.unit) == (approx(-0.14), "alpha")


def test_a_pick_that_is_the_market_gains_no_alpha_by_leaving_early(tmp_path):
    for ticker in ("AAA", "SPY"):
        write_prices(tmp_path, ticker, [100, 101, 103, 105, 107, 110])
    home = measured(tmp_path, tmp_path / "prices", [{"date": DAYS[0], "ticker": "AAA", "rating": "Sell"}])
    assert [ReviewAgent(home).what_if(**rule).difference for rule in ({"max_days": 1}, {"stop": 0.02})] == [
        0,
        0,
    ]


def test_a_column_that_marks_only_losers_is_refused_in_a_short_record_too(tmp_path):
    rows = [trade(1, 99 + 2 * (n % 2), trade_id=n, colour=["red", "green"][n % 2]) for n in range(30)]
    with pytest.raises(InputError, match="colour seems to be known only after"):
        ReviewAgent(home_with(tmp_path, rows, [100, 100])).what_if(skip="colour = red")


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    tags = [("fade, late", 99, 3), ("Fade", 98, 1), ("breakout", 105, 2), ("buy and hold", 104, 2)]
    rows = [
        trade(
            2,
            price,
            trade_id=number,
            setup=setup,
            grade="A",
            stars=stars,
            thesis=f"Pure hype {number}" if number else "",
        )
        for number, (setup, price, stars) in enumerate(tags)
    ]
    return home_with(tmp_path_factory.mktemp("tagged"), rows, [100, 100, 100])


@pytest.mark.parametrize(
    ("condition", "difference"),
    [
        ("setup = fade", 30),
        (" Setup=='FADE' ", 30),
        ("setup != fade", -90),
        ('setup = "buy and hold"', -40),
        ("setup has late AND stars ≥ 3", 10),
        ("stars < 2", 20),
        ("stars = 2.0 and side = buy", -90),
        ("thesis mentions pure hype and ticker is aaa", -70),
    ],
)
def test_skipping_takes_away_what_those_trades_made(tagged, condition, difference):
    found = command(tagged.root, "what-if", "--skip", condition, "--json").json
    assert (found["difference"], found["low"], found["verdict"]) == (approx(difference), None, "no evidence")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({}, "Give one rule"),
        ({"stop": "5%", "max_days": 3}, "Give one rule"),
        *(({"stop": typed}, "such as 5% or 0.05") for typed in ("5", 5, "", "0%", "nan", "$0.5", "0.5R")),
        ({"max_days": "2.5"}, "trading days"),
        ({"daily_loss": "2%"}, "an amount of money"),
        ({"skip": "setp = fade"}, "Did you mean setup"),
        ({"skip": "setup = fdae"}, "Its values include: Fade, breakout"),
        ({"skip": "setup > 3"}, "holds no numbers"),
        ({"skip": "stars > many"}, "needs a number"),
        ({"skip": "rsi > 70%"}, "no percentage"),
        ({"skip": "grade = A"}, "known only after"),
        ({"skip": "x" * 2000}, "1,000 characters"),
        *(({"skip": typed}, "cannot be read") for typed in ("", "fade", "setup =", "stars > 1 or stars < 1")),
        ({"skip": "__import__('os').system('touch ran') = 1"}, "nothing that is known"),
    ],
)
def test_a_rule_that_cannot_be_read_is_refused(tagged, rule, cause):
    with pytest.raises(InputError, match=cause):
        ReviewAgent(tagged).what_if(**rule)
