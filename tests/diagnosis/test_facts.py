from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from reflection_assets import InputError, ReviewAgent
from reflection_assets.diagnosis.bridge import parts_in_words
from reflection_assets.diagnosis.catalog import NAMES
from reflection_assets.diagnosis.future_dates import future_quote
from tests.diagnosis.test_what_ifs import DAYS, home_with, trade
from tests.diagnosis.traders import measured, points_of
from tests.support.commands import command
from tests.support.homes import random_walk, table, write_prices
from tests.support.steps import update

ANY_TRADE = st.fixed_dictionaries(
    {
        "ticker": st.sampled_from(["AAA", "AAA", "NOPRICE"]),
        "rating": st.sampled_from(["Buy", "Sell"]),
        "account": st.sampled_from(["a", "b"]),
        "size": st.floats(0.01, 1e5),
        "fees": st.none() | st.floats(0, 50),
        "first": st.integers(0, 20),
        "held": st.integers(0, 9),
        "slip": st.floats(0.95, 1.05),
    }
)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(ANY_TRADE, min_size=10, max_size=25))
def test_the_bridge_adds_up_to_the_pnl(tmp_path_factory, drawn):
    closes = random_walk(1, 30)
    root = tmp_path_factory.mktemp("home")
    write_prices(root, "AAA", closes)
    write_prices(root, "SPY", random_walk(2, 30))
    rows = [
        {name: one[name] for name in ("ticker", "rating", "account", "size", "fees")}
        | {"trade_id": number, "date": DAYS[one["first"]], "entry": closes[one["first"]]}
        | {
            "exit_date": DAYS[one["first"] + one["held"]],
            "exit_price": closes[one["first"] + one["held"]] * one["slip"],
        }
        for number, one in enumerate(drawn)
    ]
    bridge = points_of(measured(root, root / "prices", rows))["bridge"]
    signs = {"Buy": 1, "Sell": -1}
    pnl = sum(
        signs[row["rating"]] * (row["exit_price"] - row["entry"]) * row["size"] - (row["fees"] or 0)
        for row in rows
    )
    assert bridge["amount"] == approx(pnl, abs=1e-5)
    assert sum(bridge["figures"].values()) == approx(pnl, abs=1e-5)
    shown = parts_in_words(bridge["figures"], "USD", len(rows))
    *parts, total = (float(text.split()[0].replace(",", "")) for text in shown.values())
    assert sum(parts) == approx(total)


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    """Eight small wins after a day, two large losses after four, and one trade that is still open."""
    root = tmp_path_factory.mktemp("worked")
    write_prices(root, "AAA", [100, 102, 99, 95, 90, 85])
    write_prices(root, "SPY", [100, 101, 101, 101, 101, 101])
    wins = [trade(1, 102, trade_id=number, fees=1) for number in range(8)]
    losses = [trade(4, 90, trade_id=number, size=35, fees=1, stop=96) for number in (8, 9)]
    return measured(root, root / "prices", [*wins, *losses, trade(None, None, trade_id=10)])


def test_each_fact_equals_a_hand_calculation(worked):
    points = points_of(worked)
    # The mean stake is 1,500, and the usual time one session, in which the stock gains 2% and SPY 1%.
    parts = {"market": 150, "picking": 150, "exits": -360, "sizing": -480, "costs": -10}
    assert points["bridge"]["figures"] == approx(parts)
    assert points["payoff"]["figures"]["needed_win_rate"] == approx(351 / 370)
    assert points["payoff"]["text"].startswith(
        "The 10 trades won 80% of the time, but need to win 95% to break even."
    )
    amounts = {
        "bridge": -550,
        "concentration": -351,
        "drawdown": -702,
        "open_positions": -150,
        "stops_overrun": -420,
    }
    assert {name: points[name]["amount"] for name in amounts} == approx(amounts)
    assert points["costs"]["figures"] == approx(
        {"fees": 10, "gross": -540, "turnover": 29_460, "most_invested": 15_000}
    )
    assert len(points["stops_overrun"]["decision_ids"]) == 2


def test_the_table_the_command_and_the_prompt_agree_and_the_costliest_is_first(worked):
    told = update(worked, "diagnoses")["told"]
    rows = command(worked.root, "diagnose", "--json").json
    assert [row["text"] for row in rows] == table(worked.root, "diagnoses").text.tolist()
    assert [(row["source"], row["account"]) for row in rows] == [(None, None)] * len(NAMES) + [
        ("", "")
    ] * len(NAMES)
    assert [row["name"] for row in rows[:3]] == ["payoff", "stops_overrun", "open_positions"]
    for shown in (
        "\n".join(told),
        command(worked.root, "diagnose").out,
        ReviewAgent(worked).vft_section("AAA"),
    ):
        assert rows[0]["text"] in shown
    assert "break even" not in ReviewAgent(worked).vft_section("AAA", as_of=DAYS[3])


def test_a_point_that_cannot_be_computed_says_what_it_lacks(worked, tmp_path):
    points = points_of(worked)
    assert (points["cites_the_future"]["lacks"], points["cites_the_future"]["amount"]) == ("theses", None)
    assert "10 winning trades" in points["holds_losers"]["text"]
    few = home_with(tmp_path, [trade(1, 101, trade_id=number) for number in range(9)], [100, 101])
    assert {row["lacks"] for row in points_of(few).values()} == {"10 decisions"}
    assert "It needs 10 decisions" in command(few.root, "diagnose").out
    assert "It needs 10 decisions" in command(tmp_path / "empty", "diagnose").out


def test_currencies_are_never_added_and_a_picker_can_be_named(tmp_path):
    rows = [trade(1, 101, trade_id=number, account="Main", currency="EUR") for number in range(10)]
    rows += [trade(1, 90, trade_id=10, account="Other", currency="USD")]
    home = home_with(tmp_path, rows, [100, 101])
    bridge = points_of(home)["bridge"]
    assert (bridge["amount"], bridge["unit"]) == (approx(100), "EUR")
    assert "leave out 1 call in another currency" in bridge["text"]
    assert {row["account"] for row in ReviewAgent(home).diagnose(account="main")} == {"Main"}
    with pytest.raises(InputError, match="There are: Main, Other"):
        ReviewAgent(home).diagnose(account="Mian")


def test_a_split_that_no_source_lists_gives_no_mark(tmp_path):
    rows = [*(trade(1, 101, trade_id=number) for number in range(9)), trade(None, None, trade_id=9)]
    point = points_of(home_with(tmp_path, rows, [100, 101, 2000]))["open_positions"]
    assert (point["amount"], point["calls"]) == (None, 1)


def test_picks_are_told_in_alpha_with_their_holds_and_the_rule_that_they_follow(tmp_path):
    write_prices(tmp_path, "AAA", [100 * 1.01**day for day in range(40)])
    write_prices(tmp_path, "SPY", [100] * 40)
    rows = [
        {"date": day, "ticker": "AAA", "rating": "Hold" if number >= 10 else "Buy"}
        for number, day in enumerate(DAYS[:25])
    ]
    points = points_of(measured(tmp_path, tmp_path / "prices", rows))
    each = 1.01**5 - 1
    assert points["bridge"]["figures"] == approx({"market": 0, "picking": 10 * each}, abs=1e-9)
    assert points["mostly_holds"]["headline"] == "60% of the 25 decisions take no side"
    assert (points["like_a_rule"]["amount"], points["like_a_rule"]["shown"]) == (approx(25 * each), True)
    assert points["stop"]["lacks"] == "trades with real fills"


@pytest.mark.parametrize(
    "thesis",
    [
        "The 2024-11-01 Hold taught us patience.",
        "Revenue rose 12% in Q3 2024.",
        "On March 3, 2025 the stock fell hard.",
        "Margins collapsed in 2025, and never recovered.",
        "The third quarter of 2024 was its best.",
        "Strong cash. Full-year fiscal 2025 income declined.",
    ],
)
def test_a_later_date_told_as_past_is_a_leak(thesis):
    assert future_quote(thesis, date(2024, 5, 10))


@pytest.mark.parametrize(
    "thesis",
    [
        "Revenue rose 12% in Q1 2024, and on 2024-05-10 it was flat.",
        "Q1 FY2025 revenue beat, and fiscal Q2 2025 was strong.",
        "We expect revenue to have doubled in 2026.",
        "Guidance for Q3 2024 was raised.",
        "Sales rose, and the vote is in March 2025.",
        "The ruling was delayed to March 2025.",
        "The stock fell, so I bought the Jan 2025 150 calls.",
        "I sold the 2024-06-21 180 put when it dropped.",
        "The notes that were issued last year mature in 2031.",
        "The index rose from 2025 to 2060, and gold was up in 2030.5 territory.",
        "The CEO warned of a slowdown in 2025.",
        "Shares fell on worries about a recession in 2025.",
        "The stock rose on hopes of rate cuts in December 2024.",
        "Management was upbeat on Q1 2025 demand.",
        "It fell. Earnings: August 2024.",
    ],
)
def test_a_forecast_an_expiry_or_a_fiscal_quarter_is_none(thesis):
    assert future_quote(thesis, date(2024, 5, 10)) is None


def test_a_companys_own_quarters_and_a_note_on_the_exit_are_no_leak(tmp_path):
    thesis = "Q2 2025 revenue rose 122%."
    assert [bool(future_quote(thesis, date(2024, 9, 3), ticker)) for ticker in ("NVDA", "KO")] == [
        False,
        True,
    ]
    rows = [trade(9, 99, trade_id=number, notes=f"Was stopped out on {DAYS[9]}.") for number in range(10)]
    assert not points_of(home_with(tmp_path, rows, [100] * 10))["cites_the_future"]["shown"]


def test_among_many_picks_a_prompt_is_told_of_the_trades_and_a_rule_of_the_picks(tmp_path):
    trades = [trade(1, 102 if number % 2 else 90, trade_id=number) for number in range(10)]
    picks = [{"date": day, "ticker": "AAA", "rating": "Buy"} for day in DAYS[1:21]]
    home = home_with(tmp_path, trades + picks, [100] + [100 + day for day in range(29)])
    assert "The 10 trades won 50% of the time" in ReviewAgent(home).vft_section("AAA")
    points = points_of(home)
    assert points["like_a_rule"]["amount"] == approx(points["bridge"]["figures"]["picking"])


def test_a_trade_that_is_held_back_for_its_exit_was_open_until_then(tmp_path):
    rows = [trade(1, 101, trade_id=number, profit=10) for number in range(9)] + [
        trade(9, 101, trade_id=9, profit=500)
    ]
    home = home_with(tmp_path, rows, [100, 101, 103, *[101] * 7])
    assert points_of(home)["bridge"]["calls"] == 9
    assert points_of(home, as_of=DAYS[3])["open_positions"]["amount"] == approx(30)


def test_a_leak_comes_first_and_its_quote_stays_text(tmp_path):
    rows = [{"date": day, "ticker": "AAA", "rating": "Buy", "raw_decision": "Cheap."} for day in DAYS[:10]]
    rows[3]["raw_decision"] = "<b>It \x1b[2J fell</b> on 2025-01-02"
    first = ReviewAgent(home_with(tmp_path, rows, [100] * 30)).diagnose()[0]
    assert (first["name"], first["decision_ids"]) == ("cites_the_future", [f"{DAYS[3]}:AAA"])
    assert not {"<", "\x1b"} & set(first["text"])
