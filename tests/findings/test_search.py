"""What is found, and what must not be."""

import numpy as np
import pandas as pd
import pytest

from reflection_assets import InputError, ReviewAgent
from reflection_assets.pipeline.runs import run_core
from tests.findings import error_rates, journals
from tests.findings.journals import learned, planted
from tests.support.commands import command
from tests.support.homes import make_home, table
from tests.support.steps import update_findings


def standing(home):
    rows = table(home.root, "findings")
    return rows[rows.retired_on.isna()]


def conditions(home):
    return [{tuple(one.values()) for one in found} for found in standing(home).conditions]


def set_aside(home):
    return {one["column"]: one["reason"] for one in table(home.root, "finding_searches").set_aside.iloc[-1]}


def rewritten(prices, rewrite):
    """The calls with a planted tag, which `rewrite` turns into something else."""
    rng = np.random.default_rng(0)
    return [
        call | {"mood": "calm"} | rewrite(call, call["_habit"], rng)
        for call in planted(prices, 0, "tag", 900)
    ]


@pytest.mark.parametrize(
    ("habit", "features"),
    [
        ("tag", {"mood"}),
        ("phrase", {"thesis"}),
        ("number", {"risk"}),
        ("pair", {"setup", "screen"}),
        ("run-up", {"run_up_5"}),
        ("after a loss", {"minutes_after_loss"}),
    ],
)
def test_a_planted_habit_is_found_and_warned_of(tmp_path, prices, habit, features):
    calls = journals.day_trader(prices, 2) if habit == "after a loss" else planted(prices, 1, habit)
    home = learned(tmp_path, prices, calls)
    agent = ReviewAgent(home)
    checks = pd.DataFrame(
        {"habit": call["_habit"], "verdict": journals.check(agent, call).verdict} for call in calls[1000:]
    )
    warned = checks.verdict.eq("avoid").groupby(checks.habit).mean()

    assert [{feature for feature, _, _ in found} for found in conditions(home)] == [features]
    assert warned[True] >= 0.9
    assert warned[False] <= 0.05


@pytest.mark.parametrize("kind", ["plain", "crowded", "long holds", "rising market", "hindsight"])
def test_a_coin_flipper_gets_no_finding(tmp_path, prices, kind):
    home = learned(tmp_path, prices, journals.coin_flipper(prices, 1, kind, count=600, sessions=400))
    assert conditions(home) == []
    assert set(set_aside(home)) == (
        {"score", "colour", "stars", "code", "flag"} if kind == "hindsight" else set()
    )
    assert "Nothing stands out" in command(tmp_path, "findings").out


@pytest.mark.slow
def test_few_of_many_coin_flippers_get_an_order(prices):
    rows = error_rates.measure(prices, ["plain", "crowded"], range(100, 106))
    assert rows[["prompts", "checks"]].mean().max() <= 0.05


@pytest.mark.parametrize(
    ("rewrite", "expected"),
    [
        (
            lambda call, bad, rng: {
                "Tags": "Late; FOMO" if bad else rng.choice(["late", "plan", "plan, late"])
            },
            ("Tags", "has", "FOMO"),
        ),
        (lambda call, bad, rng: {"tilt": "yes" if bad else ""}, ("tilt", "=", "yes")),
        (lambda call, bad, rng: {"coffee": "3,5" if bad else "1,5"}, ("coffee", "=", "3.5")),
        (lambda call, bad, rng: {"weekday": "x" if bad else "y"}, ("fields.weekday", "=", "x")),
        (lambda call, bad, rng: {"source": "Desk B" if bad else "Desk A"}, ("source", "=", "Desk B")),
        (
            lambda call, bad, rng: {
                "thesis": rng.choice(["估值便宜，", "趋势向上，"]) + ("财报炒作。" if bad else "量能放大。")
            },
            ("thesis", "mentions", "财报炒作"),
        ),
        (
            lambda call, bad, rng: {
                "thesis": "आज " + ("बदला" if bad else rng.choice(["योजना", "रुझान", "सस्ता"])) + "।"
            },
            ("thesis", "mentions", "आज बदला"),
        ),
        (
            lambda call, bad, rng: {
                "thesis": "Heute schnell noch gekauft wegen "
                + ("Gerüchten" if bad else rng.choice(["Zahlen", "Margen", "Volumen"]))
            },
            ("thesis", "mentions", "gerüchten"),
        ),
        (lambda call, bad, rng: {"lever": "2,430" if bad else "0,875"}, ("lever", "=", "2.43")),
    ],
    ids=[
        "list",
        "blank otherwise",
        "decimal comma",
        "our name",
        "source",
        "Chinese",
        "Hindi",
        "German",
        "three decimals",
    ],
)
def test_a_habit_as_people_write_it(tmp_path, prices, rewrite, expected):
    assert conditions(learned(tmp_path, prices, rewritten(prices, rewrite))) == [{expected}]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda call, bad, rng: {"sleep": "" if bad else rng.integers(4, 40)},
        lambda call, bad, rng: {"desk": "" if bad else rng.choice(["north", "south"])},
        lambda call, bad, rng: {"thesis": f"Chart looks fine, as {'Acme' if bad else 'Bolt'} said of it."},
        lambda call, bad, rng: {"thesis": f"Chart looks fine. {2024 if bad else 2023}"},
    ],
    ids=["a missing number", "a missing category", "a name", "a number in a thesis"],
)
def test_what_is_no_condition(tmp_path, prices, rewrite):
    assert conditions(learned(tmp_path, prices, rewritten(prices, rewrite))) == []


def test_one_loss_under_two_names_is_one_finding(tmp_path, prices):
    twice = rewritten(
        prices, lambda call, bad, rng: {"mood": "revenge", "thesis": "Getting even."} if bad else {}
    )
    assert conditions(learned(tmp_path, prices, twice)) == [{("mood", "=", "revenge")}]


def test_a_middling_setup_is_no_mistake(tmp_path, prices):
    rng = np.random.default_rng(0)
    won = journals.alphas(prices) > 0
    shares = {True: [0.51, 0.38, 0.11], False: [0.16, 0.28, 0.56]}  # they win about 77%, 59% and 17%
    calls = [
        call
        | {
            "setup": rng.choice(
                ["best", "middling", "worst"], p=shares[bool(won.at[call["date"], call["ticker"]])]
            )
        }
        for call in planted(prices, 0, "none", 2000, stops_at=0)
    ]
    agent = ReviewAgent(learned(tmp_path, prices, calls))
    verdicts = {
        setup: agent.check("T1", "Buy", fields={"setup": setup}).verdict
        for setup in ("best", "middling", "worst")
    }
    assert (verdicts["best"], verdicts["worst"]) == ("favour", "avoid")
    assert verdicts["middling"] != "avoid"


def test_a_name_says_whether_it_looks_back(tmp_path, prices):
    later = [
        "Grade after exit",
        "Emotion after trade",
        "Post-trade rating",
        "mood_after",
        "Entry in hindsight",
    ]
    earlier = ["After loss", "Mood before", "Post earnings", "After hours", "Previous result"]
    calls = [call | dict.fromkeys(later + earlier, "x") for call in planted(prices, 0, "tag", 100)]
    assert set(set_aside(learned(tmp_path, prices, calls))) == set(later)


def test_ignore_and_trust_overrule_the_guards(tmp_path, prices):
    calls = rewritten(prices, lambda call, bad, rng: {"Mistake": "chased" if bad else "none seen"})
    home = learned(tmp_path, prices, calls)
    assert (conditions(home), list(set_aside(home))) == ([], ["Mistake"])
    assert "known only afterwards: Mistake" in command(tmp_path, "findings").out

    learned(tmp_path, prices, calls, findings={"trust": ["mistake"], "ignore": "setup, thesis"})
    assert conditions(home) == [{("Mistake", "=", "chased")}]
    assert {"setup", "thesis"} <= set_aside(home).keys()


def test_notes_that_were_written_after_the_exit_are_set_aside(tmp_path, prices):
    calls = journals.coin_flipper(prices, 2, "hindsight", count=500)
    home = learned(
        tmp_path, prices, [call | {"thesis": "Stopped early." if call["flag"] else "Fine."} for call in calls]
    )
    assert conditions(home) == []
    assert "gives the outcome away" in set_aside(home)["thesis"]


def test_reference_files(tmp_path, prices):
    calls = planted(prices, 0, "tag", 900)
    for number, call in enumerate(calls):  # each bad call gets a ticker of its own kind, with the same prices
        call |= {
            "mood": "calm",
            "trade_id": number,
            "ticker": ("E" if call["_habit"] else "") + call["ticker"],
        }
    closes = pd.read_parquet(prices)
    pd.concat([closes, closes.assign(ticker="E" + closes.ticker)]).to_parquet(
        both := tmp_path / "both.parquet"
    )
    lines = [
        f"{ticker.lower()};{'Energy' if ticker[0] == 'E' else 'Tech'}"
        for ticker in {call["ticker"] for call in calls}
    ]
    (tmp_path / "sectors.csv").write_text("\n".join(["Symbol;Sector", *lines]))

    home = learned(tmp_path, both, calls, reference={"tickers": "sectors.csv"})
    agent = ReviewAgent(home)
    assert conditions(home) == [{("Sector", "=", "Energy")}]
    assert [agent.check(ticker, "Buy").verdict for ticker in ("ET1", "T1")] == ["avoid", "no evidence"]
    assert "Findings that apply to ET1" in agent.vft_section("ET1")

    reports = [
        (call["ticker"], pd.Timestamp(call["date"]) + pd.offsets.BDay(3)) for call in calls if call["_habit"]
    ]
    reports += [(call["ticker"], pd.Timestamp("2030-01-15")) for call in calls]
    pd.DataFrame(reports, columns=["symbol", "report_date"]).to_csv(tmp_path / "earnings.csv", index=False)
    learned(tmp_path, both, calls, reference={"earnings": "earnings.csv"})
    assert conditions(home) == [{("before_earnings", "=", "yes")}]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "is no file"), ("name,sector\nAcme,Tech", "no ticker column")]
)
def test_a_faulty_reference_file_is_named(tmp_path, content, cause):
    if content:
        (tmp_path / "sectors.csv").write_text(content)
    with pytest.raises(InputError, match=rf"sectors\.csv.*{cause}"):
        update_findings(make_home(tmp_path, reference={"tickers": "sectors.csv"}))


def test_the_real_backtests_tags_are_found_and_its_results_set_aside(tmp_path, real_data):
    run_core(home := make_home(tmp_path), [real_data / "trades/freqtrade_backtest.json"])
    assert conditions(home) == [{("enter_tag", "=", f"liq_sweep_{side}")} for side in ("long", "short")]
    assert {"exit_reason", "profit_abs", "profit_ratio", "trade_duration"} <= set_aside(home).keys()
